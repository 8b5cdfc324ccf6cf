"""Sets up a worktree, runs the project's tests in it, and compares each result with a baseline."""

from orchestrator.checks.suite.baseline import WHOLE_SUITE, Baseline
from orchestrator.checks.suite.coverage.model import Coverage
from orchestrator.checks.suite.results import CaseResult, SuiteResult, merge_results
from orchestrator.checks.suite.setup import SetupError
from orchestrator.checks.suite.suite import Suite

__all__ = ["WHOLE_SUITE", "Baseline", "CaseResult", "Coverage", "SetupError", "Suite", "SuiteResult", "merge_results"]
