import os

import pytest

from tests.support.executables import TOOLS_DIRECTORY
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS, SuiteHarness


@pytest.fixture
def create_suite_harness(tmp_path):
    return lambda files, **settings: SuiteHarness(tmp_path, files, **settings)


@pytest.fixture(autouse=True)
def configure_tool_environment(monkeypatch):
    monkeypatch.setenv("PATH", f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", FAST_STARTUP_JVM_OPTIONS)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
