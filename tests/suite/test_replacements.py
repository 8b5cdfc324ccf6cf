"""The per-test comparison accepts exactly the test changes that the guard allowed."""

import pytest

from orchestrator.checks.suite import Baseline, CaseResult, SuiteResult
from orchestrator.checks.suite.replacements import adjust_baseline
from orchestrator.domain.allowed_changes import NO_ALLOWED_CHANGES
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import AllowedTestChange, CaseReference, Evidence
from orchestrator.domain.issues import State

JAVA_PATH = "src/test/java/shop/CartTest.java"
JAVA_CLASS = f"{JAVA_PATH}::shop.CartTest"


def create_result(outcomes_by_id):
    cases = {test_id: CaseResult(test_id, outcome) for test_id, outcome in outcomes_by_id.items()}
    return SuiteResult(command="test", per_test=True, cases=cases)


def mark_passed(*test_ids):
    return dict.fromkeys(test_ids, "passed")


def create_change(kind, old_name, new_name, *, path="t.py", containers=(), display_name=""):
    test = CaseReference(path=path, containers=containers, name=old_name)
    replacement = new_name and test.with_changes(name=new_name, display_name=display_name)
    return AllowedTestChange(kind=kind, rule="rule", test=test, replacement=replacement)


def find_broken_tests(outcomes_before, outcomes_after, *patches):
    """Compare two runs. Each of `patches` is a list of test changes, or a mapping of renamed files."""
    batches = [
        Batch(id="", project="", owner="", state=State.DONE, issues=(), evidence=evidence)
        for patch in patches
        for evidence in [Evidence(renamed_files=patch) if isinstance(patch, dict) else Evidence(test_changes=patch)]
    ]
    baseline = Baseline.from_runs([create_result(outcomes_before | mark_passed("other"))])
    result = create_result(outcomes_after | mark_passed("other"))
    return adjust_baseline(baseline, result, NO_ALLOWED_CHANGES.with_batches(batches)).find_broken_tests(result)


@pytest.mark.parametrize(
    ("path", "containers", "new_name", "display_name", "old_id", "new_id"),
    [
        pytest.param("t.py", ("TestA",), "all", "", "t.py::TestA::{}", "t.py::TestA::all[{}]", id="pytest"),
        pytest.param("a/t.py", (), "all", "", "a/t.py::a.t::{}", "a/t.py::a.t::all[{}]", id="pytest-junit-xml"),
        pytest.param("t.py", ("TestA",), "all", "", "t.py::TestA.{}", "t.py::TestA.all[{}]", id="unittest"),
        pytest.param(
            JAVA_PATH, ("CartTest",), "all", "", f"{JAVA_CLASS}::{{}}", f"{JAVA_CLASS}::all(int)[{{}}]", id="maven"
        ),
        pytest.param(
            JAVA_PATH,
            ("CartTest", "Sum"),
            "all",
            "",
            f"{JAVA_CLASS}$Sum::{{}}()",
            f"{JAVA_CLASS}$Sum::[1] {{}}",
            id="gradle",
        ),
        pytest.param(
            JAVA_PATH,
            ("CartTest",),
            "all",
            "{0} is valid",
            f"{JAVA_CLASS}::{{}}()",
            f"{JAVA_CLASS}::{{}} is valid",
            id="display-name",
        ),
        pytest.param(
            "a.test.ts",
            ("cart (new)",),
            "adds %s",
            "",
            "a.test.ts::cart (new) > {}",
            "a.test.ts::cart (new) > adds {}",
            id="jest",
        ),
        pytest.param("a.js", ("cart",), "adds ${item}", "", "a.js::cart {}", "a.js::cart adds {}", id="mocha"),
        pytest.param("a/a_test.go", (), "TestAll", "", "example.com/a::{}", "example.com/a::TestAll/{}", id="go"),
    ],
)
def test_merged_tests_need_one_passing_case_each(path, containers, new_name, display_name, old_id, new_id):
    changes = [
        create_change("merged", name, new_name, path=path, containers=containers, display_name=display_name)
        for name in ("one", "two")
    ]
    old_ids, new_ids = ([template.format(name) for name in ("one", "two")] for template in (old_id, new_id))
    outcomes_before = mark_passed(*old_ids)

    assert not find_broken_tests(outcomes_before, mark_passed(*new_ids), changes)
    assert find_broken_tests(outcomes_before, mark_passed(*new_ids)) == {*old_ids}
    assert find_broken_tests(outcomes_before, mark_passed(new_ids[0]), changes) == {*old_ids}
    for outcome in ("failed", "skipped"):
        assert find_broken_tests(outcomes_before, {new_ids[0]: "passed", new_ids[1]: outcome}, changes) == {new_ids[1]}


@pytest.mark.parametrize("other_id", ["t.py::test_a_too", "t.py::TestB::test_a", "u.py::test_a"])
def test_allowed_removal_excuses_no_similar_test(other_id):
    changes = [create_change("removed", "test_a", None)]
    assert find_broken_tests(mark_passed("t.py::test_a", other_id), {}, changes) == {other_id}


def test_unrelated_new_test_is_not_a_replacement():
    changes = [create_change("renamed", "test_a", "test_b")]
    assert find_broken_tests(mark_passed("t.py::test_a"), mark_passed("t.py::test_c"), changes) == {"t.py::test_a"}


def test_rewritten_test_must_keep_running():
    changes = [create_change("rewritten", "test_a", "test_a")]
    assert find_broken_tests(mark_passed("t.py::test_a"), {}, changes) == {"t.py::test_a"}


@pytest.mark.parametrize(("outcome", "expected_ids"), [("passed", set()), ("skipped", {"t.py::test_a"})])
def test_duplicate_may_be_removed_only_if_its_copy_passes(outcome, expected_ids):
    outcomes_after = {"t.py::test_b": outcome}
    changes = [create_change("removed", "test_a", "test_b")]
    assert find_broken_tests(mark_passed("t.py::test_a") | outcomes_after, outcomes_after, changes) == expected_ids


def test_tests_follow_their_renamed_file_with_their_outcomes():
    new_path = "src/test/java/store/CartsTest.java"
    new_class = f"{new_path}::store.CartsTest"
    outcomes_before = {f"{JAVA_CLASS}::a": "passed", f"{JAVA_CLASS}$In::b": "passed", f"{JAVA_CLASS}::c": "failed"}
    outcomes_after = {f"{new_class}::a": "passed", f"{new_class}$In::b": "passed", f"{new_class}::c": "failed"}

    assert not find_broken_tests(outcomes_before, outcomes_after, {JAVA_PATH: new_path})
    outcomes_after[f"{new_class}::other"] = outcomes_after.pop(f"{new_class}::a")
    assert find_broken_tests(outcomes_before, outcomes_after, {JAVA_PATH: new_path}) == {f"{JAVA_CLASS}::a"}


def test_allowed_change_follows_a_rename_on_the_base():
    evidence = Evidence(test_changes=[create_change("renamed", "test_a", "test_b")])
    changes = evidence.with_renamed_paths({"t.py": "u.py"}).test_changes
    assert not find_broken_tests(mark_passed("u.py::test_a"), mark_passed("u.py::test_b"), changes)


def test_replacement_is_followed_through_later_patches():
    patches = (
        [create_change("renamed", "test_a", "test_b")],
        {"t.py": "u.py"},
        [create_change("merged", name, "test_all", path="u.py") for name in ("test_b", "test_c")],
        {"u.py": "v.py"},
    )
    outcomes_before = mark_passed("t.py::test_a", "t.py::test_c", "t.py::test_d")
    outcomes_after = mark_passed("v.py::test_all[1]", "v.py::test_all[2]", "v.py::test_d")

    assert not find_broken_tests(outcomes_before, outcomes_after, *patches)
    del outcomes_after["v.py::test_all[2]"]
    assert find_broken_tests(outcomes_before, outcomes_after, *patches) == {"t.py::test_a", "t.py::test_c"}
