"""Helpers for running the guard on inline patches.

In a file's old text, `«message»` at the end of a line reports an issue on that line.
"""

import re

from orchestrator.checks.guard import Scope, inspect_fix, restore_file_format
from orchestrator.domain.batches import Analysis
from orchestrator.domain.issues import Issue
from orchestrator.git.patches import Change

_ISSUE_MARKER = re.compile(r"«(.*?)»")


def create_issue(path, line=1, message="Simplify this.", key=None, rule="rule"):
    return Issue(key=key or f"{path}:{line}", project="p", path=path, line=line, rule=rule, message=message)


def inspect_files(files, *, declared_paths=(), changes_behaviour=False, issues=(), **scope_options):
    """Return the guard's inspection of `files`, which maps each path to (old text, new text)."""
    issues, changes = list(issues), []
    for path, (old_text, new_text) in files.items():
        for line_number, line in enumerate((old_text or "").split("\n"), 1):
            issues += [create_issue(path, line_number, message) for message in _ISSUE_MARKER.findall(line)]
        contents = [
            None if content is None else _ISSUE_MARKER.sub("", content).encode() for content in (old_text, new_text)
        ]
        changes.append(Change(path, *contents, *(None if content is None else "100644" for content in contents)))
    analyses = [
        Analysis(key=issue.key, decision="fix", files=list(declared_paths), changes_behaviour=changes_behaviour)
        for issue in issues
    ]
    return inspect_fix(
        [restore_file_format(change, issues) for change in changes], Scope(issues, analyses, **scope_options)
    )


def run_guard(files, **options):
    return inspect_files(files, **options).failures


def apply_replacements(original_text, *replacements):
    """Return (`original_text`, edited text). `replacements` alternates between old and new substrings."""
    edited_text = _ISSUE_MARKER.sub("", original_text)
    for old_substring, new_substring in zip(replacements[::2], replacements[1::2], strict=True):
        assert old_substring in edited_text, old_substring
        edited_text = edited_text.replace(old_substring, new_substring)
    return original_text, edited_text


def join_reasons(failures):
    return "\n".join(failure.reason for failure in failures)
