"""Derives a patch's evidence level from its measurements. `docs/evidence.md` defines the levels."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from orchestrator.domain.evidence import Evidence, FileCoverage


class EvidenceLevel(StrEnum):
    """What the checks show about a patch's effect on behaviour. The members are ordered from strongest to weakest."""

    EQUIVALENT = "equivalent"
    COVERED = "covered"
    UNKNOWN = "unknown"
    UNCOVERED = "uncovered"

    @property
    def rank(self) -> int:
        """The index of this level. A higher rank is weaker."""
        return list(EvidenceLevel).index(self)


LEVEL_DESCRIPTIONS = {
    EvidenceLevel.EQUIVALENT: "The program is the same before and after the patch.",
    EvidenceLevel.COVERED: "Passing tests executed every changed executable line. They may not assert its result.",
    EvidenceLevel.UNKNOWN: "No measurement shows that a test executed the changed lines.",
    EvidenceLevel.UNCOVERED: "A changed executable line was executed by no passing test.",
}


def format_level_counts(counts: Mapping[EvidenceLevel, int]) -> str:
    """Return the non-zero `counts`, strongest level first: "3 equivalent, 1 uncovered"."""
    return ", ".join(f"{counts[level]:,} {level}" for level in EvidenceLevel if counts.get(level))


def derive_patch_level(evidence: Evidence, paths: Iterable[str]) -> EvidenceLevel:
    """Return the weakest level among `paths`, the files that the patch changes."""
    levels = derive_file_levels(evidence, paths).values()
    return max(levels, key=lambda level: level.rank, default=EvidenceLevel.UNKNOWN)


def derive_file_levels(evidence: Evidence, paths: Iterable[str]) -> dict[str, EvidenceLevel]:
    """Return the level of each of `paths`. Characterization tests have none, because they are not part of the fix."""
    test_paths = evidence.pinning.paths if evidence.pinning else []
    return {path: _derive_file_level(evidence, path) for path in paths if path not in test_paths}


def get_differing_coverage(evidence: Evidence, path: str) -> FileCoverage | None:
    """Return the coverage of the changed lines of `path` that are not equivalent, or None if there is none."""
    equivalence, coverage = evidence.equivalence.get(path), evidence.coverage.get(path)
    if coverage is None or equivalence is None:
        return coverage
    if equivalence.is_equivalent:
        return None
    return coverage.with_changes(
        executed=coverage.executed - equivalence.lines, unexecuted=coverage.unexecuted - equivalence.lines
    )


def _derive_file_level(evidence: Evidence, path: str) -> EvidenceLevel:
    equivalence, coverage = evidence.equivalence.get(path), get_differing_coverage(evidence, path)
    if equivalence and equivalence.is_equivalent:
        return EvidenceLevel.EQUIVALENT
    if coverage and coverage.unexecuted:
        return EvidenceLevel.UNCOVERED
    # Coverage with no executed line shows nothing about a program that may differ.
    if coverage and coverage.executed:
        return EvidenceLevel.COVERED
    has_no_suite = evidence.suite is not None and path in evidence.suite.untested_paths
    return EvidenceLevel.UNCOVERED if has_no_suite else EvidenceLevel.UNKNOWN
