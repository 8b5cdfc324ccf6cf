"""After a fault at any write or subprocess, the working tree and the index are byte-identical or fully updated."""

import itertools
import shutil
from functools import partial

import pytest

from orchestrator.git.checkout import Checkout
from orchestrator.git.transaction import apply_updates, recover_transaction
from tests.support.fault_injection import (
    FaultInjector,
    append_atomically,
    capture_state,
    run_function_with_fault,
    run_sonar_with_fault,
)
from tests.support.harness import create_issue, generate_module

SLOW = pytest.mark.slow


class AtomicityChecker:
    """Checks that the repositories are either unchanged or fully updated, and resets them after each run."""

    def __init__(self, harnesses, run_without_fault):
        self._harnesses = harnesses
        for harness in harnesses:
            shutil.copytree(harness.repository, harness.directory / "original")
        self._original_states = [capture_state(harness) for harness in harnesses]
        run_without_fault()
        self._updated_states = self._capture_updated_states()
        assert all(
            original_state["files"] != updated_state["files"]
            for original_state, updated_state in zip(self._original_states, self._updated_states, strict=True)
        )
        self.reset_repositories()

    def check_atomicity(self, event):
        """Return whether the repositories were updated. `event` describes the injected fault."""
        if [capture_state(harness) for harness in self._harnesses] == self._original_states:
            return False
        assert self._capture_updated_states() == self._updated_states, event
        self.reset_repositories()
        return True

    def reset_repositories(self):
        for harness in self._harnesses:
            shutil.rmtree(harness.repository)
            shutil.copytree(harness.directory / "original", harness.repository)

    def _capture_updated_states(self):
        """Capture each repository with index entries, not index bytes, because a rewritten index has new timestamps."""
        return [
            capture_state(harness) | {"index": harness.run_git("ls-files", "--stage")} for harness in self._harnesses
        ]


def add_local_changes(harness, *, commit):
    shutil.rmtree(harness.repository / ".git/hooks", ignore_errors=True)
    harness.write_files({"staged.txt": "staged\n"})
    harness.run_git("add", "staged.txt")
    harness.write_files(
        {"staged.txt": "edited again\n"} | ({} if commit else {"a.py": generate_module(1) + "LOCAL = 1\n"})
    )


@pytest.fixture
def plan_update(create_harness, monkeypatch):
    """A factory that returns a harness and an `Update` that edits, creates and deletes a file in its repository."""

    def create_update(*, commit):
        harness = create_harness({"a.py": generate_module(1), "old/b.py": "B = 1\n"})
        for variable_name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"):
            monkeypatch.setenv(variable_name, harness.env[variable_name])
        changes = {"a.py": generate_module(1).replace("smell", "clean"), "old/b.py": None, "new/c.py": "C = 1\n"}
        harness.write_files(changes)
        harness.run_git("add", "--all")
        patch = harness.run_git("diff", "--cached", "--no-renames").encode()
        harness.run_git("reset", "--hard")
        add_local_changes(harness, commit=commit)
        checkout = Checkout(harness.repository)
        return harness, checkout.plan_update(checkout.create_snapshot(changes), patch, "Fix\n" if commit else None)

    return create_update


@pytest.mark.parametrize(
    ("fault", "commit", "repository_count", "has_exchange"),
    [
        ("error", False, 1, True),
        ("disk_full", False, 1, True),
        ("SIGKILL", False, 1, False),
        ("SIGKILL", True, 1, True),
        pytest.param("disk_full", True, 1, False, marks=SLOW),
        pytest.param("SIGHUP", False, 2, False, marks=SLOW),
        pytest.param("SIGKILL", True, 2, True, marks=SLOW),
    ],
)
def test_transaction_is_atomic_at_every_fault_point(
    plan_update, tmp_path, fault, commit, repository_count, has_exchange
):
    harnesses, updates = zip(*(plan_update(commit=commit) for _ in range(repository_count)), strict=True)
    journal_path = tmp_path / "journal"
    checker = AtomicityChecker(harnesses, partial(apply_updates, journal_path, updates))
    is_updated_values = set()
    for point_index in itertools.count():
        injector = FaultInjector(tmp_path, fault, point_index, has_exchange=has_exchange)
        exit_code = run_function_with_fault(injector, harnesses[0].env, apply_updates, journal_path, updates)
        if not (event := injector.get_injected_event()):
            break
        if fault == "SIGKILL":
            recover_transaction(journal_path)
        is_updated = checker.check_atomicity(event)
        if not fault.startswith("SIG"):
            assert is_updated == (exit_code == 0), event
        is_updated_values.add(is_updated)
    assert is_updated_values == {False, True}


def test_concurrent_edit_at_any_fault_point_is_kept(plan_update, tmp_path):
    harness, update = plan_update(commit=False)
    arguments = (tmp_path / "journal", [update])
    checker = AtomicityChecker([harness], partial(apply_updates, *arguments))
    save_edit = partial(append_atomically, harness.repository / "a.py", b"SAVED = 1\n")
    exit_codes = set()
    for point_index in itertools.count():
        injector = FaultInjector(tmp_path, save_edit, point_index)
        exit_code = run_function_with_fault(injector, harness.env, apply_updates, *arguments)
        if not (event := injector.get_injected_event()):
            break
        expected_source = generate_module(1) if exit_code else generate_module(1).replace("smell", "clean")
        assert harness.read_file("a.py") == expected_source + "LOCAL = 1\nSAVED = 1\n", event
        assert (harness.repository / "new/c.py").exists() == (exit_code == 0), event
        exit_codes.add(exit_code)
        checker.reset_repositories()
    assert exit_codes == {0, 1}


@SLOW
@pytest.mark.parametrize("fault", ["error", "SIGINT"])
@pytest.mark.parametrize("options", [[], ["--commit"]], ids=["apply", "commit"])
def test_apply_command_is_atomic_at_every_fault_point(create_harness, tmp_path, fault, options):
    harness = create_harness({"a.py": generate_module(1), "b.py": generate_module(1)}, AGENT_SANDBOX="off")
    harness.add_issues(create_issue("a1", "a.py"), create_issue("b1", "b.py"))
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    add_local_changes(harness, commit=bool(options))
    checker = AtomicityChecker([harness], partial(harness.run_sonar, "apply", *options))
    is_updated_values = set()
    for point_index in itertools.count():
        injector = FaultInjector(tmp_path, fault, point_index)
        exit_code, stderr = run_sonar_with_fault(injector, harness, "apply", *options)
        if not (event := injector.get_injected_event()):
            break
        assert "bug in sonar" not in stderr, event
        is_updated = checker.check_atomicity(event)
        assert is_updated or exit_code, event
        is_updated_values.add(is_updated)
    assert (is_updated_values, exit_code) == ({False, True}, 0)
