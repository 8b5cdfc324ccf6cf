import pytest

from orchestrator.sandbox import policy
from tests.support.suites import SuiteHarness, require_sandbox


@pytest.fixture
def home_directory(tmp_path, tmp_path_factory, monkeypatch):
    """A home directory outside `tmp_path`. `tmp_path` is the sandbox's only temporary directory."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setattr(policy, "_get_temporary_directories", lambda: [tmp_path])
    return directory


@pytest.fixture
def create_sandboxed_harness(tmp_path, home_directory):
    """Returns a factory for a `SuiteHarness` whose commands run in the sandbox."""
    require_sandbox()
    return lambda **settings: SuiteHarness(tmp_path, {"shop.py": "x = 1\n"}, AGENT_SANDBOX="required", **settings)


@pytest.fixture(params=["auto", "off"])
def create_harness_in_each_mode(request, tmp_path, home_directory):
    """Returns a `SuiteHarness` factory, once with the sandbox and once without it."""
    if request.param == "auto":
        require_sandbox()
    return lambda **settings: SuiteHarness(tmp_path, {"shop.py": "x = 1\n"}, AGENT_SANDBOX=request.param, **settings)
