"""The guard's entry points, which run every check on a patch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.checks.guard.configuration import find_configuration_changes, is_configuration_path
from orchestrator.checks.guard.definitions import DefinitionReview, find_removed_declarations
from orchestrator.checks.guard.disabling import (
    find_commented_out_code,
    find_emptied_file,
    find_minified_code,
    find_moved_code,
)
from orchestrator.checks.guard.edit import REGULAR_MODES, FileEdit
from orchestrator.checks.guard.encoding import find_encoding_errors
from orchestrator.checks.guard.existing_tests import EditedTestFile
from orchestrator.checks.guard.generated import is_generated
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.masks import find_copied_masks
from orchestrator.checks.guard.matching import DefinitionMatching
from orchestrator.checks.guard.patch_names import PatchNames
from orchestrator.checks.guard.paths import find_unscanned_path_components, has_test_file_name, is_test_path
from orchestrator.checks.guard.scope import Scope, normalize_path
from orchestrator.checks.guard.source import IDENTIFIER, Source
from orchestrator.checks.guard.stubs import find_stubbed_bodies
from orchestrator.checks.guard.suppressions import find_new_suppressions
from orchestrator.checks.guard.syntax import find_syntax_errors
from orchestrator.checks.guard.tampering import find_runner_tampering
from orchestrator.checks.guard.testcode import find_weakening_patterns, has_assertions, inspect_new_test
from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import AllowedTestChange
from orchestrator.git.patches import Change

_DATA_SUFFIXES = (
    *(".json", ".toml", ".xml", ".yml", ".yaml", ".properties", ".cfg", ".ini", ".csv", ".snap"),
    *(".md", ".rst", ".txt", ".adoc"),
)


@dataclass(frozen=True, slots=True)
class FixInspection:
    failures: list[Failure]
    test_changes: list[AllowedTestChange]
    renamed_files: dict[str, str]  # old path to new path
    unparsed_paths: list[str]  # the source files whose structure could not be checked


def inspect_fix(changes: Sequence[Change], scope: Scope) -> FixInspection:
    """Run every check on `changes`. The caller must first apply `restore_file_format` to each change."""
    changes = [change for change in changes if _is_file_modified(change)]
    failures = [*_find_unchanged_files(changes, scope), *_find_links_and_submodules(changes)]
    edits = []
    for edit in _iter_edits([change for change in changes if _is_regular_file(change)], scope):
        if failure := next(find_configuration_changes(edit, scope.commands), None) or _find_scope_violation(
            edit, scope
        ):
            failures.append(failure)
        elif failure := next(find_encoding_errors(edit), None) or next(find_emptied_file(edit), None):
            failures.append(failure)  # any other failure in this file would be a consequence of `failure`
        else:
            edits.append(edit)
    for edit in edits:
        for check in (find_new_suppressions, find_commented_out_code, find_minified_code, find_runner_tampering):
            failures += check(edit)
    failures += [*find_moved_code(edits), *find_copied_masks(edits), *find_removed_declarations(edits)]
    syntax_failures = [failure for edit in edits for failure in find_syntax_errors(edit)]
    invalid_paths = {path for failure in syntax_failures for path in failure.paths}
    structure_failures, test_changes = _inspect_structure(
        [edit for edit in edits if edit.path not in invalid_paths], scope
    )
    failures += [*syntax_failures, *structure_failures]
    for edit in edits:
        if is_test_path(edit.path):
            failures += inspect_new_test(edit) if edit.is_new else find_weakening_patterns(edit)
    return FixInspection(
        failures,
        test_changes,
        renamed_files={edit.old_source.path: edit.path for edit in edits if edit.old_source.path != edit.path},
        unparsed_paths=[edit.path for edit in edits if _has_unchecked_structure(edit)],
    )


def _inspect_structure(edits: list[FileEdit], scope: Scope) -> tuple[list[Failure], list[AllowedTestChange]]:
    """Run the checks that compare the definitions and statements of the old and new syntax trees."""
    matching = DefinitionMatching(edits)
    review, patch_names = DefinitionReview(edits, matching), PatchNames(edits, matching)
    test_files = [
        EditedTestFile(edit, review, patch_names, scope.find_behaviour_rule(edit.path))
        for edit in edits
        if is_test_path(edit.path) and not edit.is_new
    ]
    failures = [*review.find_failures(), *find_stubbed_bodies(review)]
    failures += [failure for test_file in test_files for failure in test_file.failures]
    return failures, [test_change for test_file in test_files for test_change in test_file.test_changes]


def _has_unchecked_structure(edit: FileEdit) -> bool:
    if edit.new_source.language is None:
        return not edit.path.lower().endswith(_DATA_SUFFIXES)
    return not (edit.old_source.is_fully_parsed and edit.new_source.is_fully_parsed)


def inspect_characterization_tests(changes: Sequence[Change], declared_paths: Sequence[str]) -> list[Failure]:
    """Return all failures in `changes`, which must only add characterization tests, including `declared_paths`."""
    changes = [change for change in changes if _is_file_modified(change)]
    failures = list(_find_links_and_submodules(changes))
    test_edits = {}
    for edit in [FileEdit(change) for change in changes if _is_regular_file(change)]:
        if failure := next(find_configuration_changes(edit), None):
            failures.append(failure)
        elif not edit.is_new or not is_test_path(edit.path):
            description = "is not a test" if edit.is_new else "already existed"
            suggestion = "Only add test files, named and located like the project's tests. Change no existing file."
            failures.append(
                edit.create_failure(f"{edit.path} {description}, and characterization may only add tests.", suggestion)
            )
        else:
            test_edits[edit.path] = edit
            for check in (inspect_new_test, find_new_suppressions, find_syntax_errors, find_runner_tampering):
                failures += check(edit)
    return [*failures, *_check_declared_tests({normalize_path(path) for path in declared_paths}, test_edits)]


def _check_declared_tests(declared_paths: set[str], test_edits: dict[str, FileEdit]) -> Iterator[Failure]:
    suggestion = "Write a new test file that asserts what the code does now, and list its path in `tests`."
    if not declared_paths:
        yield Failure("No characterization test was declared.", suggestions=(suggestion,))
    for path in sorted(declared_paths - test_edits.keys()):
        yield Failure(
            f"{path} was declared, but is not a new test file.", frozenset(), frozenset({path}), (suggestion,)
        )
    declared_edits = [test_edits[path] for path in sorted(declared_paths & test_edits.keys())]
    # `declared_paths` may include helpers and data files, and a JavaScript test may have any name.
    edits_without_assertions = [edit for edit in declared_edits if not has_assertions(edit)]
    for edit in edits_without_assertions:
        if has_test_file_name(edit.path) or len(edits_without_assertions) == len(declared_edits):
            yield edit.create_failure(f"{edit.path} asserts nothing.", suggestion)


def _is_file_modified(change: Change) -> bool:
    return change.before != change.after or change.mode_before != change.mode_after


def _is_regular_file(change: Change) -> bool:
    return {change.mode_before, change.mode_after} <= {*REGULAR_MODES, None, "000000"}


def _find_links_and_submodules(changes: Sequence[Change]) -> Iterator[Failure]:
    for change in changes:
        if not _is_regular_file(change):
            reason = f"{change.path} is a symbolic link or a submodule, which a fix may not add or change."
            yield Failure(reason, paths=frozenset({change.path}), suggestions=("Edit regular files only.",))


def _find_unchanged_files(changes: Sequence[Change], scope: Scope) -> Iterator[Failure]:
    """Detect unchanged flagged files. For an issue without a line number, a change in a declared file suffices."""
    changed_paths = {change.path for change in changes}
    keys_by_path = defaultdict(set)
    for issue in scope.issues:
        if issue.path not in changed_paths and (
            issue.line or changed_paths.isdisjoint(scope.get_declared_paths(issue.key))
        ):
            keys_by_path[issue.path].add(issue.key)
    for path, keys in keys_by_path.items():
        yield Failure(
            f"{path or 'The project'} is unchanged, so its issues are not fixed.",
            frozenset(keys),
            frozenset({path}),
            ("Edit the flagged code and save the file. Line endings and file modes alone do not count.",),
        )


def _iter_edits(changes: list[Change], scope: Scope) -> Iterator[FileEdit]:
    """Yield one edit per file. A file that is renamed at an issue's request is compared with its old content."""
    requests_by_path = defaultdict(list)
    for issue in scope.issues:
        requests_by_path[issue.path].append(IssueRequest(issue, scope.rules.get(issue.rule)))
    created_files_by_path = {change.path: change for change in changes if change.before is None}
    for change in changes:
        if change.before is None:
            continue
        requests = requests_by_path[change.path]
        may_move = change.after is None and _is_file_rename_requested(FileEdit(change, requests))
        rename_target = next(
            (
                created_file
                for created_file in created_files_by_path.values()
                if may_move and _is_rename(change, created_file)
            ),
            None,
        )
        if rename_target:
            yield FileEdit(
                Change(rename_target.path, change.before, created_files_by_path.pop(rename_target.path).after),
                requests,
                change.path,
            )
        else:
            yield FileEdit(change, requests)
    yield from map(FileEdit, created_files_by_path.values())


def _is_file_rename_requested(edit: FileEdit) -> bool:
    """Whether an issue requests another name or directory for the file, or for a type that the file is named after."""
    requests = [*edit.get_requests_with_intent(Intent.RENAME), *edit.get_requests_with_intent(Intent.MOVE)]
    type_requests = {
        request
        for definition in edit.old_source.definitions
        if definition.parent is None and not definition.is_callable
        for request in edit.get_requests_at_header(definition)
    }
    return any(
        not request.line_index or request in type_requests or request.has_intent(Intent.TARGETS_FILE)
        for request in requests
    )


def _is_rename(deleted_file: Change, created_file: Change) -> bool:
    old_path, new_path = deleted_file.path, created_file.path
    # A rename may make the runner collect a file, but must not hide one from it.
    keeps_kind = (
        old_path.rpartition(".")[2] == new_path.rpartition(".")[2]
        and is_test_path(old_path) == is_test_path(new_path)
        and has_test_file_name(old_path) <= has_test_file_name(new_path)
    )
    old_words, new_words = (
        set(IDENTIFIER.findall(Source(old_path, content).text)) for content in (deleted_file.before, created_file.after)
    )
    return keeps_kind and 2 * len(old_words & new_words) >= len(old_words)


def _find_scope_violation(edit: FileEdit, scope: Scope) -> Failure | None:
    path = edit.path
    if path in scope.characterization_paths:
        if scope.changes_behaviour:
            return None
        return edit.create_failure(
            f"{path} is a characterization test, and the reviewed analysis declares no change of behaviour.",
            "Do not change the characterization tests. Make the fix pass them.",
        )
    is_new_path = edit.is_new or path != edit.old_source.path
    if edit.is_new and is_test_path(path):
        return None
    keeps_directory = not edit.is_new and path.rpartition("/")[0] == edit.old_source.path.rpartition("/")[0]
    if not (edit.requests and keeps_directory) and path not in scope.get_declared_paths():
        description = "an existing test" if is_test_path(path) and not is_new_path else "a file"
        return edit.create_failure(
            f"{path} is {description} that has no issue in this batch, and that the reviewed analysis did not name.",
            "Edit only the flagged files and those that the analysis names. Delete any temporary files.",
        )
    if is_generated(edit.old_source):
        return edit.create_failure(
            f"{path} is generated, so a fix there is lost at the next build.",
            "Do not edit the file. The user must fix its generator, or exclude it from the scan.",
            edit.requests,
        )
    flagged_parts = (
        {part for issue in scope.issues for part in find_unscanned_path_components(issue.path)}
        if is_new_path
        else set()
    )
    if is_new_path and find_unscanned_path_components(path) - flagged_parts and not is_configuration_path(path):
        return edit.create_failure(
            f"{path} is a new file in a path that scanners exclude.",
            "Add new code in the directory of the flagged code.",
        )
    return None
