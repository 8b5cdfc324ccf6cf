import itertools
import signal

import pytest
from hypothesis import settings

from orchestrator import redaction
from tests.support.deadline import pytest_collection_modifyitems, pytest_runtest_setup  # noqa: F401 (hooks)
from tests.support.harness import CliHarness
from tests.support.real_sonarqube import real_sonarqube  # noqa: F401 (imported once, so that one server starts)

# A background job inherits SIGINT as ignored, and so would the child processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolate_cache_directory(monkeypatch, tmp_path):
    """Set XDG_CACHE_HOME to a temporary directory, so that no test leaves a private clone in the home directory."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def _clear_secret_registry():
    """Clear the process-wide secret registry before each test."""
    redaction.clear_registry()


@pytest.fixture
def create_harness(tmp_path):
    """A factory of `CliHarness` objects, each with a repository of `files` and a workspace with `settings`."""
    harness_numbers = itertools.count()
    return lambda files, **settings: CliHarness(tmp_path / f"harness-{next(harness_numbers)}", files, **settings)
