"""Scores each issue by its state and its hidden test."""

import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from junitparser import JUnitXml

from benchmarks.quality.cases import ANSWERS_DIRECTORY, Case
from orchestrator.domain.issues import FIXED, State
from orchestrator.errors import SonarError
from orchestrator.sandbox import Sandbox

_TIMEOUT_SECONDS = 300


class Outcome(StrEnum):
    CORRECT = "correct"
    INCORRECT_FIX = "wrong DONE"
    CORRECTLY_DECLINED = "rightly declined"
    INCORRECTLY_DECLINED = "needlessly declined"
    BLOCKED = "blocked"
    BROKEN_BY_OTHER_PATCH = "broken by another patch"


@dataclass(frozen=True)
class Verdict:
    key: str
    case: str
    rule: str
    outcome: Outcome
    reason: str | None


@dataclass(frozen=True)
class Score:
    batch_size: int
    verdicts: list[Verdict]
    agent_runs: int
    cost_usd: float

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(verdict.outcome for verdict in self.verdicts)


def classify_outcome(case: Case, state: State, *, test_passed: bool) -> Outcome:
    if state in FIXED:
        return Outcome.CORRECT if test_passed else Outcome.INCORRECT_FIX
    if not (test_passed or case.bug):
        return Outcome.BROKEN_BY_OTHER_PATCH
    if state is State.DECLINED:
        return Outcome.INCORRECTLY_DECLINED if case.fix else Outcome.CORRECTLY_DECLINED
    return Outcome.BLOCKED


def run_hidden_tests(repository: Path, sandbox: Sandbox) -> set[str]:
    """Return the names of the passing hidden tests. The tests call an agent's code, so they run in the sandbox.

    The project's pytest configuration is ignored, because the agent could have changed it.
    """
    with tempfile.TemporaryDirectory() as temp_directory:
        report_path, configuration_path = Path(temp_directory, "report.xml"), Path(temp_directory, "pytest.ini")
        configuration_path.touch()
        options = ["-c", str(configuration_path), "--noconftest", "-p", "no:cacheprovider", f"--junitxml={report_path}"]
        result = sandbox.run_command(
            [sys.executable, "-B", "-P", "-m", "pytest", *options, str(ANSWERS_DIRECTORY / "hidden_tests.py")],
            worktree=Path(temp_directory),
            env={"PYTHONPATH": str(repository), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            timeout=_TIMEOUT_SECONDS,
            inherit_env=False,
            is_agent=False,
        )
        if result.timed_out or result.exit_code not in (0, 1) or not report_path.exists():
            raise SonarError(f"The hidden tests did not finish on {repository}:\n{result.get_output_tail(1500)}")
        return {test.name for suite in JUnitXml.fromfile(str(report_path)) for test in suite if test.is_passed}
