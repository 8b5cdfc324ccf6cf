"""Applies a linter's fixes to many files, with one check of all the files in each pass."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from orchestrator.agents.fixers.edits import Edit
from orchestrator.agents.fixers.files import EditableFile
from orchestrator.agents.fixers.rewrite import SYNTAX_ERROR, Diagnostic, RewriteCoroutine, RewriteResult, rewrite_source

# Takes the sources by path, which match the files on disk, and returns the diagnostics by path.
FileChecker = Callable[[Mapping[Path, str]], dict[Path, list[Diagnostic]]]


def rewrite_files(
    source_files: Mapping[Path, EditableFile],
    check_files: FileChecker,
    assign_issue_keys: Callable[[Path, Sequence[Diagnostic]], list[Diagnostic]],
    create_fallback_edits: Callable[[Path, str, Diagnostic, Sequence[Diagnostic]], tuple[Edit, ...]],
    *,
    dry_run: bool,
) -> list[RewriteResult]:
    """Fix the diagnostics that `assign_issue_keys` gives a key. The files are restored if `dry_run` or on an error."""
    sources_by_path = {path: source_file.text for path, source_file in source_files.items()}
    coroutines = {
        path: rewrite_source(
            sources_by_path[path], assign_issue_keys(path, diagnostics), partial(create_fallback_edits, path)
        )
        for path, diagnostics in check_files(sources_by_path).items()
        if not any(diagnostic.rule == SYNTAX_ERROR for diagnostic in diagnostics)
    }
    results: dict[Path, RewriteResult] = {}
    try:
        results = _run_coroutines(coroutines, check_files, source_files)
    finally:
        for path in coroutines:
            source_files[path].write_text(results[path].source if results and not dry_run else sources_by_path[path])
    return list(results.values())


def _run_coroutines(
    coroutines: Mapping[Path, RewriteCoroutine], check_files: FileChecker, source_files: Mapping[Path, EditableFile]
) -> dict[Path, RewriteResult]:
    """Advance all `coroutines` one pass at a time. Each source is written to its path, so per-path settings apply."""
    results: dict[Path, RewriteResult] = {}
    diagnostics_by_path: dict[Path, list[Diagnostic]] = {}
    while len(results) < len(coroutines):
        sources_by_path = {}
        for path in coroutines.keys() - results.keys():
            try:
                sources_by_path[path] = (
                    coroutines[path].send(diagnostics_by_path[path]) if diagnostics_by_path else next(coroutines[path])
                )
            except StopIteration as stop:
                results[path] = stop.value
            else:
                source_files[path].write_text(sources_by_path[path])
        diagnostics_by_path = check_files(sources_by_path)
    return results
