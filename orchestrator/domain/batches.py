"""A batch: issues that are processed together and produce one patch, with the evidence that each step records."""

import base64
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from orchestrator.domain.evidence import CoverageTests, Evidence, Signature
from orchestrator.domain.issues import Issue, State, get_utc_now
from orchestrator.domain.levels import EvidenceLevel, derive_file_levels, derive_patch_level


class Analysis(BaseModel):
    """The analyst agent's result for one issue."""

    key: str
    decision: Literal["fix", "decline"]
    cause: str = ""
    plan: str = ""
    tdd: bool = False
    files: list[str] = []  # paths besides the flagged file that the fix must edit
    changes_behaviour: bool = False  # if true, the fix may change the characterization tests' expectations
    alternative: str = ""
    impact: str = ""
    risks: str = ""
    verification: str = ""
    tdd_reason: str = ""


_NO_EVIDENCE = Evidence()  # One instance is shared, because a run plans thousands of batches at once


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """Issues that share one state and one patch. `issues` is in path order; output names a batch by its first key."""

    id: str
    project: str
    owner: str
    state: State
    issues: tuple[Issue, ...]
    fixer: str | None = None  # name of the deterministic fixer; None if an agent makes the fix
    ticket: str | None = None
    base: str | None = None  # base commit on which the patch and its predecessors were last verified
    pins: bytes | None = None  # patch that contains only the characterization tests
    patch: bytes | None = None  # patch in `git apply` format, including the characterization tests
    paths: tuple[str, ...] = ()  # paths of the files that `patch` changes
    digest: str | None = None  # digest of the original patch, preserved by a rebase; decisions are bound to it
    sequence: int | None = None  # index in the order of patch application; None until the batch is verified
    evidence: Evidence = field(default_factory=lambda: _NO_EVIDENCE)
    updated_at: datetime | None = None

    @property
    def keys(self) -> list[str]:
        return [issue.key for issue in self.issues]

    @property
    def analyses(self) -> list[Analysis]:
        return [Analysis.model_validate(issue.analysis) for issue in self.issues if issue.analysis]

    @property
    def flagged_paths(self) -> set[str]:
        return {issue.path for issue in self.issues}

    @property
    def extra_paths(self) -> set[str]:
        return {path for issue in self.issues if issue.analysis for path in issue.analysis["files"]}

    @property
    def characterization_paths(self) -> list[str]:
        return self.evidence.pinning.paths if self.evidence.pinning else []

    @property
    def fix_digest(self) -> str:
        """The digest by which later patches refer to this one. Added coverage tests do not change it."""
        return self.evidence.digest_before_coverage_tests or self.digest or ""

    @property
    def predecessor_digests(self) -> list[str]:
        return self.evidence.predecessor_digests

    @property
    def complete_patch(self) -> bytes:
        """The patch with every edit of the fix, including edits that `patch` omits because the base has them."""
        encoded_patch = self.evidence.original_patch
        return base64.b64decode(encoded_patch) if encoded_patch else self.patch or b""

    def with_original_patch(self, patch: bytes | None) -> Batch:
        return self.with_evidence(original_patch=patch and base64.b64encode(patch).decode())

    @property
    def untested_paths(self) -> list[str]:
        """The files of the patch that are `uncovered` because no test suite can cover them."""
        suite, levels = self.evidence.suite, derive_file_levels(self.evidence, self.paths)
        paths = suite.untested_paths if suite else []
        return sorted(path for path in paths if levels.get(path) is EvidenceLevel.UNCOVERED)

    @property
    def evidence_level(self) -> EvidenceLevel:
        return derive_patch_level(self.evidence, self.paths)

    @property
    def rescanned(self) -> bool:
        return all(issue.rescanned for issue in self.issues)

    def with_evidence(self, **changes: object) -> Batch:
        return replace(self, evidence=self.evidence.with_changes(**changes))

    def with_signature(self, role: str, actor: str) -> Batch:
        return self.with_evidence(signatures={**self.evidence.signatures, role: Signature(by=actor)})

    def select_issues(self, issues: Iterable[Issue]) -> Batch:
        """Return a batch of `issues`. A proper subset inherits the ticket and the analysis, but no patch or tests."""
        selected_issues = tuple(issues)
        if len(selected_issues) == len(self.issues):
            return replace(self, issues=selected_issues)
        evidence = Evidence(signatures=self.evidence.signatures, analysis_review=self.evidence.analysis_review)
        return replace(
            self.without_patch(), id=generate_batch_id(), issues=selected_issues, evidence=evidence, pins=None
        )

    def without_characterization(self) -> Batch:
        return replace(self, pins=None).with_evidence(pinning=None)

    def without_patch(self) -> Batch:
        """Return a copy without the patch and the evidence of the DEVELOP step and later steps."""
        characterization = self.evidence.pinning
        evidence = Evidence(
            signatures=self.evidence.signatures,
            analysis_review=self.evidence.analysis_review,
            pinning=characterization
            and characterization.with_changes(passed_after=False, log_after="", expectations_changed=False),
            coverage_tests=CoverageTests(run_count=self.evidence.coverage_tests.run_count),
        )
        return replace(self, patch=None, paths=(), digest=None, sequence=None, evidence=evidence)


def get_patch_sort_key(batch: Batch) -> tuple[bool, int]:
    return batch.sequence is None, batch.sequence or 0


def find_dependents(batch: Batch, candidates: Iterable[Batch]) -> list[Batch]:
    """Return the `candidates` that follow `batch` in one of its files, directly or transitively, in patch order."""
    paths, dependents = set(batch.paths), []
    for candidate in candidates:
        if get_patch_sort_key(candidate) > get_patch_sort_key(batch) and not paths.isdisjoint(candidate.paths):
            paths.update(candidate.paths)
            dependents.append(candidate)
    return dependents


def find_required_batches(requested_batches: Iterable[Batch], candidates: Sequence[Batch]) -> list[Batch]:
    """Return `requested_batches` and all earlier `candidates` that change their files.

    `candidates` must be in patch order, which the result preserves.
    """
    requested_ids = {batch.id for batch in requested_batches}
    paths: set[str] = set()
    selected_batches = []
    for batch in reversed(candidates):
        if batch.id in requested_ids or not paths.isdisjoint(batch.paths):
            paths.update(batch.paths)
            selected_batches.append(batch)
    return selected_batches[::-1]


def generate_batch_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a step failed, and which issues or files caused it.

    List an issue in `keys` only if it certainly caused the failure, because the issue then consumes an attempt.
    `paths` consumes no attempt: it only determines how a merge train or a batch is split.
    """

    reason: str
    keys: frozenset[str] = frozenset()
    paths: frozenset[str] = frozenset()
    suggestions: tuple[str, ...] = ()

    def with_mentioned_paths(self, paths: Iterable[str]) -> Failure:
        """Return a copy that points to those of `paths` whose file name occurs in `reason`."""
        return replace(self, paths=frozenset(path for path in paths if path.rpartition("/")[2] in self.reason))

    @classmethod
    def merge_all(cls, failures: Sequence[Failure]) -> Failure:
        return cls(
            "\n".join(dict.fromkeys(failure.reason for failure in failures)),
            frozenset().union(*(failure.keys for failure in failures)),
            frozenset().union(*(failure.paths for failure in failures)),
            tuple(dict.fromkeys(suggestion for failure in failures for suggestion in failure.suggestions)),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """A person's approval or rejection of one exact patch."""

    batch_id: str
    digest: str
    approved: bool
    by: str
    via: str  # cli, desk (the review UI), sheet or jira
    reason: str | None = None
    at: datetime = field(default_factory=get_utc_now)
