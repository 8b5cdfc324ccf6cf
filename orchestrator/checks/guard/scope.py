"""The files that a batch's patch is allowed to change."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.domain.batches import Analysis
from orchestrator.domain.issues import Issue, Rule


@dataclass(frozen=True, slots=True)
class Scope:
    issues: Sequence[Issue]  # issue line numbers refer to the code before the patch
    analyses: Sequence[Analysis] = ()  # only analyses that passed review
    characterization_paths: Collection[str] = ()  # characterization tests, which exist before the patch
    rules: Mapping[str, Rule] = field(default_factory=dict)
    # the setup, check, test and scan commands; a file that they name counts as configuration
    commands: Sequence[str] = ()

    @property
    def changes_behaviour(self) -> bool:
        return any(analysis.changes_behaviour for analysis in self.analyses)

    def find_behaviour_rule(self, test_path: str) -> str | None:
        """Return the rule of an issue whose declared change of behaviour may change what `test_path` expects."""
        keys = {
            analysis.key
            for analysis in self.analyses
            if analysis.changes_behaviour
            and test_path in {*self.characterization_paths, *map(normalize_path, analysis.files)}
        }
        return next((issue.rule for issue in self.issues if issue.key in keys), None)

    def get_declared_paths(self, issue_key: str | None = None) -> set[str]:
        """Return the additional files that the analysis of `issue_key` declares, or of all issues if it is None."""
        analyses = [analysis for analysis in self.analyses if issue_key in (None, analysis.key)]
        return {normalize_path(path) for analysis in analyses for path in analysis.files}


def normalize_path(path: str) -> str:
    """Convert a `path` written by an agent to git's format."""
    return path.replace("\\", "/").removeprefix("./")
