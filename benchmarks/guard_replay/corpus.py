"""Builds the replay cases of a repository, and caches them, because scanning takes far longer than the guard."""

import pickle
import random
import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.guard_replay.commits import Commit, find_clean_up_commits, read_file
from benchmarks.guard_replay.findings import find_fixed_issues, is_single_purpose
from orchestrator.domain.issues import Issue, Rule
from orchestrator.git.command import Git
from orchestrator.git.patches import Change

TEST_PATH_BY_LANGUAGE = {
    "java": re.compile(r"src/test/.*Tests?\.java$"),
    "typescript": re.compile(r"[._](test|spec)\.ts$"),
    "python": re.compile(r"(^|/)(test_\w+|tests)\.py$"),
}
_SAMPLED_TEST_FILE_COUNT = 3


@dataclass(frozen=True, slots=True)
class ReplayCase:
    commit: Commit
    issues: list[Issue]
    rules: dict[str, Rule]
    other_test_files: list[Change]  # unchanged test files of the commit's tree, for mutants to weaken


def load_cases(repository: Path, max_commit_count: int, cache_directory: Path) -> list[ReplayCase]:
    """Return a case for each of the newest `max_commit_count` clean-up commits that mainly fixes findings."""
    git = Git(repository)
    cache_file = cache_directory / f"{git.get_output('rev-parse', 'HEAD')}-{max_commit_count}.pickle"
    if not cache_file.exists():
        commits = find_clean_up_commits(git, max_commit_count)
        issues_by_commit, rules = find_fixed_issues(commits)
        cases = [
            ReplayCase(commit, issues, rules, _sample_test_files(git, commit))
            for commit in commits
            if is_single_purpose(commit, issues := issues_by_commit[commit.id])
        ]
        cache_directory.mkdir(parents=True, exist_ok=True)
        cache_file.write_bytes(pickle.dumps(cases))
    return pickle.loads(cache_file.read_bytes())


def _sample_test_files(git: Git, commit: Commit) -> list[Change]:
    all_paths = {*git.get_entries("ls-tree", "-r", "-z", "--name-only", commit.id)}
    other_paths = all_paths - {change.path for change in commit.changes}
    test_paths = sorted(filter(TEST_PATH_BY_LANGUAGE[commit.language].search, other_paths))
    sampled_paths = random.Random(commit.id).sample(test_paths, min(len(test_paths), _SAMPLED_TEST_FILE_COUNT))
    return [Change(path, content, content) for path in sampled_paths if (content := read_file(git, commit.id, path))]
