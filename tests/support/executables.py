"""Finds the external executables that tests need. A missing executable skips the test, or fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
TOOLS_DIRECTORY = REPOSITORY_ROOT / ".tools"


def require_executable(executable_name):
    path = shutil.which(executable_name, path=f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return path or skip_or_fail(f"{executable_name} is not installed (see .ci/install/)")


def skip_or_fail(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
