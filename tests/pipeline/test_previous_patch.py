"""Each part of a split batch gets its own edits, and an agent is invoked whenever the attribution is uncertain."""

import pytest

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State
from orchestrator.git.clone import Clone
from orchestrator.git.patches import FileVersion
from orchestrator.git.repository import Repository
from orchestrator.pipeline.previous_patch import keep_edits, restore_patch
from orchestrator.pipeline.repair import select_part
from tests.support.harness import CliHarness, create_issue

LINES = {"k1": 20, "k2": 21, "k3": 40}


def generate_source(edited_lines=(), marker="fixed"):
    return "".join(f"{marker if line in edited_lines else 'line'} {line}\n" for line in range(1, 50))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    harness = CliHarness(tmp_path_factory.mktemp("previous-patch"), {"a.py": generate_source()})
    return Clone(harness.directory / "clone", Repository(harness.repository, str(harness.repository), None))


@pytest.fixture(scope="module")
def base_commit(clone):
    return clone.fetch_base()


def commit_file(clone, parent_commit, content, path="a.py", mode="100644"):
    with clone.open_index(parent_commit) as index:
        index.write_files({path: FileVersion.from_content(mode, content.encode(), 40)})
        return clone.create_commit(index.write_tree(), parent_commit)


def restore_part(clone, base_commit, edited_commit, keys, head_commit):
    issues = tuple(
        create_issue(key, "a.py", line, analysis={"key": key, "decision": "fix", "plan": f"Fix {key}.", "files": []})
        for key, line in LINES.items()
    )
    batch = Batch(id="1", project="shop", owner="A", state=State.DEVELOPING, issues=issues)
    batch = keep_edits(batch, clone.create_patch(base_commit, edited_commit), LINES)
    part = select_part(batch, [issue for issue in issues if issue.key in keys])
    return restore_patch(clone, part, head_commit, head_commit)


@pytest.mark.parametrize(
    ("edited_lines", "keys", "expected_lines", "is_complete"),
    [
        ({20, 21, 40, 42}, {"k1", "k3"}, {20, 40, 42}, True),
        ({20, 21, 40, 42}, {"k2"}, {21}, True),
        ({1, 20, 21, 40}, {"k1", "k2", "k3"}, {1, 20, 21, 40}, True),
        ({1, 20, 21, 40}, {"k3"}, {40}, False),
        ({20, 40}, {"k2", "k3"}, {40}, False),
    ],
    ids=["adjacent edits", "other part", "whole batch", "distant edit", "issue without an edit"],
)
def test_part_gets_the_edits_nearest_to_its_issues(clone, base_commit, edited_lines, keys, expected_lines, is_complete):
    edited_commit = commit_file(clone, base_commit, generate_source(edited_lines))
    restored_patch = restore_part(clone, base_commit, edited_commit, keys, base_commit)
    assert clone.read_files(restored_patch.tree, ["a.py"]) == {"a.py": generate_source(expected_lines).encode()}
    assert restored_patch.is_complete == is_complete
    assert ("Fix k3." in restored_patch.summary) == ("k3" in keys and len(keys) < len(LINES))


def test_conflict_with_another_patch_keeps_the_head_version(clone, base_commit):
    edited_commit = commit_file(clone, base_commit, generate_source({20, 21, 40}))
    head_commit = commit_file(clone, base_commit, generate_source({40}, "rewritten"))
    restored_patch = restore_part(clone, base_commit, edited_commit, {"k3"}, head_commit)
    assert (restored_patch.tree, restored_patch.is_complete) == (clone.get_tree(head_commit), False)


def test_symbolic_link_is_not_restored(clone, base_commit):
    edited_commit = commit_file(clone, base_commit, "a.py", path="link.py", mode="120000")
    restored_patch = restore_part(clone, base_commit, edited_commit, LINES, base_commit)
    assert (restored_patch.tree, restored_patch.is_complete) == (clone.get_tree(base_commit), False)


def test_shared_tests_apply_repeatedly_without_writing_files_and_different_versions_conflict(clone, base_commit):
    commits = [commit_file(clone, base_commit, f"assert {value}\n", "tests/test_a.py") for value in (1, 2)]
    patch, other_patch = (clone.create_patch(base_commit, commit) for commit in commits)

    for parent_commit in (base_commit, commits[0], commits[0]):
        assert clone.get_tree(clone.apply_test_patches(parent_commit, [patch, patch])) == clone.get_tree(commits[0])
    assert not (clone.directory / "tests").exists()
    assert clone.apply_test_patches(commits[0], [other_patch]) is None
    assert clone.apply_test_patches(base_commit, [patch, other_patch]) is None
