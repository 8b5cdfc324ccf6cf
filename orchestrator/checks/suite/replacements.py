"""Adjusts a baseline for the tests that patches were allowed to rename, merge or remove.

A test leaves the baseline only if its replacement passes, so the usual comparison reports every other missing test.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from orchestrator.checks.suite.baseline import Baseline
from orchestrator.checks.suite.results import SuiteResult
from orchestrator.domain.allowed_changes import AllowedChanges, CaseReplacement
from orchestrator.domain.evidence import CaseReference

_SEPARATOR = r"(?:::| > |[ .$+])"  # between a container and its member, in the ids of all runners
_ARGUMENTS = r"(?:[\[(/{].*)?(?: #\d+)?"  # parameters, a Go subtest, and the suffix of a duplicate id
_PLACEHOLDER = re.compile(r"%[sdifjop#$]|[$#]?\{[^{}]*\}|\$[\w.#]+")
_GRADLE_INVOCATION = r"\[\d+\] .*"  # Gradle reports an invocation of a parameterized test without the method name.


def adjust_baseline(baseline: Baseline, result: SuiteResult, allowed_changes: AllowedChanges) -> Baseline:
    """Return `baseline` with the ids that its tests have in `result`, as far as `allowed_changes` explains them."""
    if not (allowed_changes.replacements or allowed_changes.renamed_files):
        return baseline
    baseline_ids = baseline.passed | baseline.failed | baseline.flaky
    missing_ids, new_ids = baseline_ids - result.cases.keys(), result.cases.keys() - baseline_ids
    renamed_ids = _pair_ids_in_renamed_files(missing_ids, new_ids, allowed_changes.renamed_files)
    missing_ids, new_ids = missing_ids - renamed_ids.keys(), new_ids - {*renamed_ids.values()}
    removed_ids: set[str] = set()
    for replacement, cases in _group_by_replacement(allowed_changes.replacements).items():
        duplicate_ids = _select_ids(missing_ids, [case.original for case in cases if case.is_removed])
        if duplicate_ids and (replacement is None or _select_ids(result.passed_test_ids, [replacement])):
            removed_ids.update(duplicate_ids)
        old_ids = _select_ids(missing_ids, [case.original for case in cases if not case.is_removed])
        replacement_ids = _select_ids(new_ids, [replacement]) if replacement else []
        # Each case must have its own successor, so a parameterized test cannot drop a row.
        if len(replacement_ids) >= len(old_ids):
            old_ids.sort(key=baseline.failed.__contains__, reverse=True)
            replacement_ids.sort(key=result.failed_test_ids.__contains__, reverse=True)
            renamed_ids |= zip(old_ids, replacement_ids, strict=False)
            new_ids.difference_update(replacement_ids[: len(old_ids)])

    def rename_ids(test_ids: frozenset[str]) -> frozenset[str]:
        return frozenset(renamed_ids.get(test_id, test_id) for test_id in test_ids - removed_ids)

    # A flaky test is exempt only after reruns at the base, where its new id does not exist. It must therefore pass.
    flaky_ids = baseline.flaky - removed_ids - renamed_ids.keys()
    passed_ids = rename_ids(baseline.passed | (baseline.flaky & renamed_ids.keys()))
    return baseline.model_copy(update={"passed": passed_ids, "failed": rename_ids(baseline.failed), "flaky": flaky_ids})


def _group_by_replacement(cases: Iterable[CaseReplacement]) -> dict[CaseReference | None, list[CaseReplacement]]:
    cases_by_replacement = defaultdict(list)
    for case in cases:
        cases_by_replacement[case.replacement].append(case)
    return cases_by_replacement


def _pair_ids_in_renamed_files(
    missing_ids: Iterable[str], new_ids: Iterable[str], renamed_files: Mapping[str, str]
) -> dict[str, str]:
    """Map each of `missing_ids` to the one of `new_ids` that has the same name in the renamed file."""
    new_paths = {*renamed_files.values()}
    new_ids_by_name = {
        (path, _remove_module_name(test_name, path)): test_id
        for test_id in new_ids
        for path, _, test_name in [test_id.partition("::")]
        if path in new_paths
    }
    return {
        test_id: new_id
        for test_id in missing_ids
        for path, _, test_name in [test_id.partition("::")]
        if path in renamed_files
        if (new_id := new_ids_by_name.get((renamed_files[path], _remove_module_name(test_name, path))))
    }


def _remove_module_name(test_name: str, path: str) -> str:
    """Remove the leading package and class or module name, which change with `path`, from `test_name`."""
    return re.sub(rf"^(?:[\w-]+\.)*{re.escape(PurePosixPath(path).stem)}(?=[.$:])", "", test_name)


def _select_ids(test_ids: Iterable[str], tests: Sequence[CaseReference]) -> list[str]:
    """Return, sorted, the `test_ids` that are cases of one of `tests`."""
    if not tests:
        return []
    id_pattern = re.compile("|".join(map(_build_id_pattern, tests)), re.DOTALL)
    return sorted(filter(id_pattern.fullmatch, test_ids))


def _build_id_pattern(test: CaseReference) -> str:
    path = PurePosixPath(test.path)
    names = [_build_name_pattern(name) for name in (test.name, test.display_name) if name]
    if path.suffix in (".java", ".kt"):
        names.append(_GRADLE_INVOCATION)
    # Go reports the import path of the package in place of the file.
    location = r"[^:]+" if path.suffix == ".go" else re.escape(test.path)
    containers = "".join(_build_name_pattern(container) + _SEPARATOR for container in test.containers)
    # JUnit XML qualifies a class with its package, and reports the module of a Python function as its class.
    package = r"(?:[\w-]+\.)*" if containers else rf"(?:(?:[\w-]+\.)*{re.escape(path.stem)}::)?"
    return f"(?:{location}::{package}{containers}(?:{'|'.join(names)}){_ARGUMENTS})"


def _build_name_pattern(name: str) -> str:
    return ".*".join(map(re.escape, _PLACEHOLDER.split(name)))
