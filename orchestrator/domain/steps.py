"""The state machine of a batch: which step it needs next, derived from its stored state and evidence."""

from enum import Enum, auto

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, State


class Step(Enum):
    """The steps of a batch, in pipeline order."""

    START = auto()
    ANALYZE = auto()
    REVIEW_ANALYSIS = auto()
    CREATE_TICKET = auto()
    LOCK_EXTRA_FILES = auto()
    WRITE_CHARACTERIZATION = auto()
    RUN_CHARACTERIZATION = auto()  # runs the characterization tests on the unfixed code
    DEVELOP = auto()
    REVIEW_FIX = auto()
    VERIFY = auto()
    WRITE_COVERAGE_TESTS = auto()  # if VERIFY finds changed lines that no test executes; VERIFY then runs again


# The steps that the merge train executes. Workers execute all other steps.
MERGE_TRAIN_STEPS = frozenset({Step.RUN_CHARACTERIZATION, Step.VERIFY})
ANALYSIS_STEPS = frozenset({Step.ANALYZE, Step.REVIEW_ANALYSIS, Step.CREATE_TICKET})


def get_next_step(batch: Batch) -> Step:
    """Return the next step of `batch`. Raise ValueError unless `batch` is CLAIMED or in progress."""
    characterization = batch.evidence.pinning
    match batch.state:
        case State.CLAIMED:
            return Step.START
        case State.ANALYZING:
            return Step.ANALYZE
        case State.REVIEW_ANALYSIS:
            return Step.CREATE_TICKET if batch.fixer or batch.evidence.analysis_review else Step.REVIEW_ANALYSIS
        case State.JIRA_CREATED | State.REPORT_CREATED:
            return Step.LOCK_EXTRA_FILES
        case State.DEVELOPING if characterization and not characterization.passed_before:
            return Step.RUN_CHARACTERIZATION
        case State.DEVELOPING:
            needs_tests = not batch.pins and find_issues_to_characterize(batch)
            return Step.WRITE_CHARACTERIZATION if needs_tests else Step.DEVELOP
        case State.REVIEW_FIX:
            return Step.REVIEW_FIX
        case State.TESTING:
            return Step.WRITE_COVERAGE_TESTS if batch.evidence.coverage_tests.is_requested else Step.VERIFY
    raise ValueError(f"Batch {batch.id} is {batch.state} and has no next step")


def find_issues_to_characterize(batch: Batch) -> list[Issue]:
    """Return the bugs, vulnerabilities and issues whose analysis sets `tdd`, or no issues if `batch.fixer` is set."""
    if batch.fixer:
        return []
    return [issue for issue in batch.issues if issue.is_defect or (issue.analysis or {}).get("tdd")]
