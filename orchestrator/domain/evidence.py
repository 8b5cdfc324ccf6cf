"""The recorded results of a batch's checks, which are stored as JSON in `batches.evidence`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.domain.issues import get_utc_now


class ReviewCheck(BaseModel):
    name: str
    passed: bool
    remark: str = ""


class Review(BaseModel):
    verdict: Literal["PASS", "FAIL"]
    reason: str = ""
    suggestions: list[str] = []
    keys: list[str] = []  # keys of the issues that caused the failure, if known
    checks: list[ReviewCheck] = []


class EvidenceModel(BaseModel):
    """Base class of evidence, validated on every write: an unknown field or a wrong type raises an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    def with_changes(self, **changes: object) -> Self:
        return self.model_validate(vars(self) | changes)


class Signature(EvidenceModel):
    """The actor (an agent with its model, or a fixer) and the completion time of a step."""

    by: str
    at: datetime = Field(default_factory=get_utc_now)


class CharacterizationEvidence(EvidenceModel):
    """Tests that are written before the fix, and assert the behaviour that it must preserve."""

    paths: list[str]
    passed_before: bool = False
    test_ids: list[str] = []  # empty if the test runner reports only an exit code
    log_before: str = ""
    passed_after: bool = False
    log_after: str = ""
    expectations_changed: bool = False


class SuiteEvidence(EvidenceModel):
    command: str
    per_test: bool  # false if only the exit code was available
    passed: int = 0
    old_failures: list[str] = []  # ids of tests that also fail on the base commit
    flaky: list[str] = []
    passed_on_rerun: list[str] = []  # flaky tests that have failed only with this patch
    log: str = ""
    seconds: float = 0
    patches_in_train: int = 1
    sandbox: str = ""
    untested_paths: list[str] = []  # changed files of the merge train that no detected suite can cover


class RuleCount(EvidenceModel):
    rule: str
    path: str
    before: int
    after: int


class ScanEvidence(EvidenceModel):
    scanner: str
    counts: list[RuleCount] = []
    unseen: list[str] = []  # keys of issues that this scanner does not report


class GateCondition(EvidenceModel):
    """A condition of a quality gate, which fails if the metric is greater (GT) or less (LT) than `threshold`."""

    metric: str
    operator: str
    threshold: float


class QualityGate(EvidenceModel):
    name: str
    conditions: list[GateCondition]
    ignores_small_changes: bool = True


class NewIssue(EvidenceModel):
    """A finding that SonarQube would match with no issue of the base."""

    rule: str
    path: str
    line: int | None
    message: str
    severity: str
    type: str | None  # None if the server did not return the rule


class GateEvidence(EvidenceModel):
    """The input for predicting SonarQube's quality gate, from the local re-scan."""

    quality_gate: QualityGate | None  # None if the server did not return it
    new_issues: list[NewIssue]  # in the patch's files, with all verified patches to those files applied
    main_paths: list[str]  # the patch's files that the scanner analyzes as main code


class ChangedLines(EvidenceModel):
    """A subset of the lines that a patch changes in one file.

    A line is its zero-based index among the file diff's removed lines, or among its added lines. Unlike a line number,
    that index survives a rebase. `git.changed_lines.select_changed_lines` converts line numbers.
    """

    removed: list[int] = []
    added: list[int] = []

    def __len__(self) -> int:
        return len(self.removed) + len(self.added)

    def __sub__(self, other: ChangedLines) -> ChangedLines:
        return ChangedLines(
            removed=sorted({*self.removed} - {*other.removed}), added=sorted({*self.added} - {*other.added})
        )


class FileEquivalence(EvidenceModel):
    """The comparison of one file's program before and after the patch."""

    method: str  # what was compared, as a noun phrase: "class files", "Python syntax trees"
    is_equivalent: bool  # the verdict for the whole file
    lines: ChangedLines = ChangedLines()  # if not `is_equivalent`: the lines inside definitions that are equivalent
    difference: str = ""  # if not `is_equivalent`: the first difference, or why the comparison was impossible


class FileCoverage(EvidenceModel):
    """Which changed lines of one file passing tests executed: removed lines before the patch, added lines after it.

    A line that is in neither set is not executable.
    """

    tool: str
    executed: ChangedLines = ChangedLines()
    unexecuted: ChangedLines = ChangedLines()


class CoverageTests(EvidenceModel):
    """The state of an unfinished patch's request for tests that execute its unexecuted lines."""

    is_requested: bool = False  # true until the test author has run
    run_count: int = 0  # the test author's runs for this patch
    patch: bytes = b""  # new tests that have not run yet
    discarded_patch: bytes = b""  # the last tests, if they were not accepted
    feedback: str = ""  # why the last tests were not accepted


class ApiChange(EvidenceModel):
    """A public member that the patch changes incompatibly."""

    path: str
    member: str  # qualified name
    change: str  # a predicate of `member`: "was removed or renamed", "was narrowed from public to private"


class CaseReference(EvidenceModel):
    """A test as its source file declares it."""

    path: str
    containers: tuple[str, ...] = ()  # the enclosing classes or `describe` titles, outermost first
    name: str  # the function name, or the title of a JavaScript or RSpec test
    display_name: str = ""  # a name or name template that the runner may report instead, as from `@DisplayName`

    @property
    def qualified_name(self) -> str:
        return " > ".join((*self.containers, self.name))

    def with_renamed_path(self, renames: Mapping[str, str]) -> Self:
        return self.with_changes(path=renames.get(self.path, self.path))


class AllowedTestChange(EvidenceModel):
    """A change to an existing test that the guard allowed, because `rule` requests it."""

    kind: Literal["renamed", "merged", "removed", "rewritten"]  # a rewritten test keeps its name
    rule: str
    test: CaseReference  # before the patch
    # The test after the patch. For a removed duplicate it is the copy that remains.
    replacement: CaseReference | None = None

    def with_renamed_paths(self, renames: Mapping[str, str]) -> Self:
        replacement = self.replacement and self.replacement.with_renamed_path(renames)
        return self.with_changes(test=self.test.with_renamed_path(renames), replacement=replacement)


class FailedCheck(EvidenceModel):
    """A failure of the work of `role`, which is feedback for that role until it has replied again."""

    role: str
    kind: str  # the error kind of the check
    keys: list[str]  # the issues that the failure concerns
    is_attributed: bool = False  # true if `keys` certainly caused the failure
    messages: list[str]
    is_answered: bool = False


class PreviousPatch(EvidenceModel):
    """The developer agent's last edits, with the data that attributes each edit to an issue."""

    content: bytes  # in `git apply` format, without the characterization tests that the agent did not change
    lines: dict[str, int | None]  # by key, for each issue that `content` fixes: its line in the old side
    paths: dict[str, list[str]]  # by key: the flagged file, then the other files that the issue's fix may change
    is_complete: bool  # false if the agent did not finish, or if some of its files were not kept
    summary: str


class RepairState(EvidenceModel):
    """What an unfinished batch keeps from its failed attempts, so that no agent repeats work."""

    failed_checks: list[FailedCheck] = []  # oldest first
    reviewed_keys: list[str] = []  # the issues whose analysis passed a review that failed other issues
    previous_tests: bytes = b""  # a patch with the characterization tests that failed
    has_shared_tests: bool = False  # true if another part of a split batch has the same characterization tests
    previous_patch: PreviousPatch | None = None
    passed_review: Review | None = None  # the review of the patch with `reviewed_digest`
    reviewed_digest: str | None = None


class ToolEvidence(EvidenceModel):
    """A run of the project's formatter, or of one of its style or type checks."""

    name: str
    is_usable: bool = True  # false if the formatter failed, or if the check also fails without the patch
    old_error_count: int = 0  # the type errors that exist without the patch


class Evidence(EvidenceModel):
    """The data that the reports are rendered from. None means that the step did not run.

    Field names are stored in `batches.evidence`, so they cannot change. `pinning` is the characterization tests.
    """

    signatures: dict[str, Signature] = {}  # keyed by agent role
    analysis_review: Review | None = None
    pinning: CharacterizationEvidence | None = None
    summary: str = ""  # the developer agent's unverified description of the patch
    lines: dict[str, int | None] = {}  # maps an issue key to its line number before the patch
    restored: list[str] = []  # files whose encoding, line endings, indentation or mode the guard restored
    formatters: list[ToolEvidence] = []
    formatted: list[str] = []  # files that a formatter changed
    style_checks: list[ToolEvidence] = []
    type_checks: list[ToolEvidence] = []
    test_changes: list[AllowedTestChange] = []
    renamed_files: dict[str, str] = {}  # old path to new path, for each rename that an issue requested
    unparsed_paths: list[str] = []  # source files in which the guard ran only the checks that need no syntax tree
    quick_check: str | None = None  # the QUICK_CHECK_COMMAND that passed
    fix_review: Review | None = None
    suite: SuiteEvidence | None = None
    scan: ScanEvidence | None = None
    rescan_error: str = ""  # why the local re-scan did not verify every issue, as sentences
    gate: GateEvidence | None = None
    equivalence: dict[str, FileEquivalence] = {}  # by path; a file that was not compared has no entry
    coverage: dict[str, FileCoverage] = {}  # by path; a file that was not measured has no entry
    coverage_error: str = ""  # why coverage was not measured, as a sentence
    coverage_tests: CoverageTests = CoverageTests()  # empty once the batch is DONE
    digest_before_coverage_tests: str | None = None  # set if `coverage_tests` were added to the patch
    predecessor_digests: list[str] = []  # the unverified patches on which the patch was made; empty once it is DONE
    api_changes: list[ApiChange] = []
    settled_too: list[str] = []  # keys of additional issues that the re-scan shows as fixed
    repair: RepairState = RepairState()  # empty once the batch is DONE or BLOCKED
    is_reverted: bool = False  # true from the revert of a MERGED batch's fix until the batch is verified again
    original_patch: str | None = None  # the full patch in base64, if a rebase omitted edits that the base has

    def with_renamed_paths(self, renames: Mapping[str, str]) -> Self:
        """Return a copy with `renames` (old path to new path) applied to the records that later steps read."""

        def rename_paths(paths: Iterable[str]) -> list[str]:
            return [renames.get(path, path) for path in paths]

        return self.with_changes(
            pinning=self.pinning and self.pinning.with_changes(paths=rename_paths(self.pinning.paths)),
            suite=self.suite and self.suite.with_changes(untested_paths=rename_paths(self.suite.untested_paths)),
            test_changes=[change.with_renamed_paths(renames) for change in self.test_changes],
            renamed_files=dict(zip(rename_paths(self.renamed_files), self.renamed_files.values(), strict=True)),
            equivalence=dict(zip(rename_paths(self.equivalence), self.equivalence.values(), strict=True)),
            coverage=dict(zip(rename_paths(self.coverage), self.coverage.values(), strict=True)),
        )
