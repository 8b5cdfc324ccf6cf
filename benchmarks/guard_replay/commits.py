"""Selects small clean-up commits from a repository's history. The selection never consults the guard."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from orchestrator.git.command import Git
from orchestrator.git.patches import Change

SUFFIX_BY_LANGUAGE = {"java": ".java", "typescript": ".ts", "python": ".py"}

_CLEAN_UP_SUBJECT = re.compile(
    r"(?i)sonar|\bpmd\b|\b(es|ts|py)?lint|flake8|pyflakes|pep.?8|\bruff\b|(spot|find)bugs|inspection|code smell|unused"
    r"|unnecessar|unneeded|needless|redundant|useless|superfluous|simplif|dead code|clean.?up|tidy|diamond|moderni[sz]e"
    r"|(fix|resolv|address)\w* (\w+ ){0,2}warnings"
    r"|\b(use|prefer) .*(lambda|method ref|try.with|assert|isEmpty|f.string|comprehension|literal|const\b|for.?each)"
)
# These subjects announce a suppression, or something other than a clean-up.
_EXCLUDED_SUBJECT = re.compile(r"(?i)revert|suppress|ignor|disabl|silenc|noqa|^(feat|merge)")
_DOCUMENTATION_PATH = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)change(s|log)[^/]*$")
_MAX_FILE_COUNT = 5  # the limit of a batch
_MAX_CHANGED_LINE_COUNT = 100
_MAX_FILE_BYTES = 40_000  # Larger files would take most of the scan time.


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    subject: str
    language: str
    changes: list[Change]  # without documentation


def find_clean_up_commits(git: Git, max_count: int) -> list[Commit]:
    """Return those of the newest `max_count` clean-up commits in one language that change no large file."""
    return [
        commit
        for commit in islice(_iter_clean_up_commits(git), max_count)
        if all(len(change.after or b"") <= _MAX_FILE_BYTES for change in commit.changes)
    ]


def read_file(git: Git, revision: str, path: str) -> bytes | None:
    """Return the content of `path` at `revision`, or None if the repository does not have it."""
    result = git.run_unchecked("cat-file", "blob", f"{revision}:{path}")
    return None if result.exit_code else result.stdout


def _iter_clean_up_commits(git: Git) -> Iterator[Commit]:
    for entry in git.get_entries("log", "-z", "--no-merges", "--min-parents=1", "--format=%H %s"):
        commit_id, _, subject = entry.partition(" ")
        if not _CLEAN_UP_SUBJECT.search(subject) or _EXCLUDED_SUBJECT.search(subject):
            continue
        line_counts = _count_changed_lines(git, commit_id)
        suffixes = {PurePosixPath(path).suffix for path in line_counts}
        language = next((language for language, suffix in SUFFIX_BY_LANGUAGE.items() if suffixes == {suffix}), None)
        if not language or len(line_counts) > _MAX_FILE_COUNT or sum(line_counts.values()) > _MAX_CHANGED_LINE_COUNT:
            continue
        changes = [
            Change(path, read_file(git, f"{commit_id}^", path), read_file(git, commit_id, path)) for path in line_counts
        ]
        if all(change.after is not None for change in changes):
            yield Commit(commit_id, subject, language, changes)


def _count_changed_lines(git: Git, commit_id: str) -> dict[str, int]:
    """Return the number of added plus removed lines by path, without documentation."""
    output = git.run_optional("diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-commit-id", commit_id) or ""
    rows = (entry.split("\t", 2) for entry in output.split("\0") if entry)
    return {
        path: int(added_count) + int(removed_count) if added_count.isdigit() else 0
        for added_count, removed_count, path in rows
        if not _DOCUMENTATION_PATH.search(path)
    }
