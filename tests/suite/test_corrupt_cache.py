"""A corrupt cache is rebuilt, and finished patches are preserved."""

import random
import shutil

import pytest

from orchestrator.git.integrity import remove_corrupt_git_directories
from tests.support.harness import create_issue, generate_module
from tests.support.suites import write_files

CACHE_FILE_PATTERNS = [
    "clone.git/objects/??/*",
    "clone.git/worktrees/*/set-up*.json",
    "clone.git/worktrees/*/index",
    "clone.git/worktrees/*/HEAD",
    "clone.git/worktrees/*/commondir",
    "clone.git/HEAD",
    "clone.git/config",
    "clone.git/info/exclude",
    "clone.git/refs/sonar/*",
    "*/.git",
    "baselines/*",
    "last-passed",
]


def overwrite_file(path, content):
    path.chmod(0o644)
    path.write_bytes(content)


@pytest.mark.slow
@pytest.mark.parametrize("content", [b"", random.Random(1).randbytes(64)], ids=["empty", "random"])
def test_each_corrupt_cache_file_is_rebuilt(create_harness, content):
    harness = create_harness(
        {f"m{index}.py": generate_module(1) for index in range(2)},
        SETUP_COMMAND="cp m0.py copy.txt",
        TEST_COMMAND="git status && cmp m0.py copy.txt",
        SCAN_COMMAND=None,
    )
    harness.add_issues(create_issue("first", "m0.py"))
    harness.run_sonar("run", "--all")
    (cache_directory,) = (path.parent for path in (harness.directory / "cache").rglob("clone.git"))

    for pattern in CACHE_FILE_PATTERNS:
        paths = list(cache_directory.glob(pattern))
        assert paths, pattern
        for path in paths:
            overwrite_file(path, content)
        assert "No check failed" in harness.run_sonar("doctor", "tests").stdout, pattern

    harness.add_issues(create_issue("second", "m1.py"))
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"first": "DONE", "second": "DONE"}


@pytest.mark.parametrize("corruption_kind", ["truncated pack", "flipped byte", "no objects", "empty baseline"])
def test_a_run_rebuilds_corrupt_objects_and_baselines(create_harness, corruption_kind):
    # With 100 objects or more, git always keeps a fetched pack.
    harness = create_harness({f"m{index}.py": generate_module(index + 1) for index in range(101)}, SCAN_COMMAND=None)
    harness.run_sonar("doctor", "tests")
    (pack_file,) = (harness.directory / "cache").rglob("*.pack")
    (baseline_file,) = (harness.directory / "cache").rglob("baselines/*")
    content = pack_file.read_bytes()
    middle_offset = len(content) // 2
    match corruption_kind:
        case "truncated pack":
            overwrite_file(pack_file, content[:middle_offset])
        case "flipped byte":
            overwrite_file(
                pack_file, content[:middle_offset] + bytes([content[middle_offset] ^ 1]) + content[middle_offset + 1 :]
            )
        case "no objects":
            shutil.rmtree(pack_file.parent)
        case "empty baseline":
            overwrite_file(baseline_file, b"")
    harness.add_issues(create_issue("a", "m0.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "DONE"}


def test_a_valid_clone_is_kept_while_another_process_creates_a_worktree(create_suite_harness):
    harness = create_suite_harness({"a.py": ""})
    local_commit = harness.clone.create_commit(harness.clone.get_tree(harness.base_commit), harness.base_commit)
    metadata_directory = harness.clone.git_directory / "worktrees" / "new"
    write_files(metadata_directory, {"locked": "initializing\n", "HEAD": f"{'0' * 40}\n"})

    remove_corrupt_git_directories(harness.clone.git, harness.clone.git_directory)

    assert harness.clone.has_commit(local_commit)
    assert metadata_directory.exists() and harness.worktree.git_directory.exists()
