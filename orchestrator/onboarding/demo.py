"""Creates the demo workspace, isolated from the user's settings and environment."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.errors import UsageError
from orchestrator.git.command import ISOLATED_ENVIRONMENT
from orchestrator.onboarding import sample
from orchestrator.workspace.workspace import Workspace

_ENV_FILE_CONTENT = f"""\
SONARQUBE_PROJECT_KEY={sample.PROJECT_NAME}
ASSIGNEE_NAME=demo
# With claude or codex here, `sonar run` also processes the issues that need a model.
AGENT_CLI=none
# A small batch size, so that the sample produces more than one patch.
ISSUES_PER_BATCH=4
"""
# The variables that git, Python, Java and terminal output require.
_PRESERVED_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|TMPDIR|LANG|LC_\w+|XDG_\w+|(DY)?LD_LIBRARY_PATH|PYTHON(PATH|HOME)|GIT_EXEC_PATH"
    r"|TERM|COLORTERM|NO_COLOR|COLUMNS|JAVA_HOME"
)
REPORT_FILE_NAME = "sonarqube-issues.json"


class LanguageSample(NamedTuple):
    """A sample that needs only its language's toolchain. Its issues are a saved analysis by SonarQube."""

    language: str
    project_name: str
    executable: str
    test_command: str


LANGUAGE_SAMPLES = (
    LanguageSample(
        "Java",
        "shipping",
        "javac",
        "javac -d build src/shipping/*.java test/shipping/*.java && java -ea -cp build shipping.ShipmentTest",
    ),
    LanguageSample("JavaScript", "cart", "node", "node --test"),
)


def has_toolchain(language_sample: LanguageSample) -> bool:
    """Whether the sample's executable runs. macOS has a `javac` on PATH even without a JDK."""
    executable = shutil.which(language_sample.executable)
    return executable is not None and process.run_process([executable, "--version"]).exit_code == 0


def create_language_workspace(demo_directory: Path, language_sample: LanguageSample) -> Workspace:
    sample_name = language_sample.language.lower()
    directory = demo_directory / sample.LANGUAGES_DIRECTORY_NAME / sample_name
    sample.create_language_repository(directory, sample_name)
    (directory / ".env").write_text(
        f"SONARQUBE_PROJECT_KEY={language_sample.project_name}\nASSIGNEE_NAME=demo\nAGENT_CLI=none\n"
        f"TEST_COMMAND={language_sample.test_command}\n"
    )
    return Workspace(directory)


@contextmanager
def create_demo_workspace(directory: Path | None) -> Iterator[Workspace]:
    """Yield a sample workspace in `directory`. `os.environ` is cleared in the block, since it overrides `.env`."""
    original_environment = dict(os.environ)
    os.environ.clear()
    os.environ.update(
        {name: value for name, value in original_environment.items() if _PRESERVED_VARIABLES.fullmatch(name)}
        | ISOLATED_ENVIRONMENT
    )
    try:
        directory = _create_empty_directory(directory) if directory else Path(tempfile.mkdtemp(prefix="sonar-demo-"))
        sample.create_repository(directory)
        (directory / ".env").write_text(_ENV_FILE_CONTENT)
        yield Workspace(directory)
    finally:
        os.environ.clear()
        os.environ.update(original_environment)


def _create_empty_directory(directory: Path) -> Path:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UsageError(
            f"{directory} is not an empty directory. Specify a new one, or omit it to use a temporary one."
        )
    directory.mkdir(parents=True, exist_ok=True)
    return directory.resolve()
