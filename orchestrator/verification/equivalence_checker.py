"""Compares each patch of a merge train with the code before it, and records equivalence and public API changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import FileEquivalence
from orchestrator.git.clone import Clone
from orchestrator.git.patches import Change, FileDiff, parse_patch
from orchestrator.syntax import Language, detect_language
from orchestrator.verification.check_runner import CheckRunner
lazy from orchestrator.checks.equivalence import comparison
lazy from orchestrator.checks.equivalence.build_output import BuildOutput
lazy from orchestrator.checks.equivalence.java import JavaComparer
lazy from orchestrator.checks.public_api import find_api_changes


class _PatchedFile(NamedTuple):
    change: Change  # the file's contents before and after one patch
    diff: FileDiff


@dataclass
class EquivalenceChecker:
    """The patches must be rebased, so that their object ids name the file versions that the merge train verifies."""

    _clone: Clone
    _check_runner: CheckRunner

    def compare_sources(self, batches: Sequence[Batch]) -> list[Batch]:
        """Replace the API changes and the equivalence of `batches` with the results that need no build."""
        patched_files = self._read_patched_files(batches, detect_language)
        return [
            batch.with_evidence(
                equivalence=_compare_files([file for file in files if not _is_java(file.diff.path)]),
                api_changes=find_api_changes([file.change for file in files]) if files else [],
            )
            for batch, files in zip(batches, patched_files, strict=True)
        ]

    def compare_builds(self, head_commit: str, patched_commit: str, batches: Sequence[Batch]) -> list[Batch]:
        """Add the equivalence of Java files. The suites must have run on `patched_commit`, which has `batches`."""
        patched_files = self._read_patched_files(batches, _is_java)
        java_paths = [file.diff.path for files in patched_files for file in files]
        if not java_paths:
            return list(batches)
        modified_paths = [
            change.path for files in patched_files for change, _ in files if change.before and change.after
        ]
        old_archives, new_archives = self._find_archives(head_commit, patched_commit, modified_paths)
        try:
            with BuildOutput(old_archives) as old_build, BuildOutput(new_archives) as new_build:
                train_changes = self._clone.get_changes(head_commit, patched_commit)
                tracked_paths = {*self._clone.list_paths(head_commit), *java_paths}
                comparer = JavaComparer(old_build, new_build, train_changes, tracked_paths)
                results = [_compare_files(files, comparer) for files in patched_files]
        except BadZipFile, FileNotFoundError:  # A crash can truncate an archive, and another process can evict it.
            return list(batches)
        return [
            batch.with_evidence(equivalence=batch.evidence.equivalence | result)
            for batch, result in zip(batches, results, strict=True)
        ]

    def _find_archives(
        self, head_commit: str, patched_commit: str, paths: Sequence[str]
    ) -> tuple[list[Path], list[Path]]:
        """Return the archives of both commits from the suites that cover `paths`. Compile the head if it has none."""
        old_archives: list[Path] = []
        new_archives: list[Path] = []
        head_tree, patched_tree = map(self._clone.get_tree, (head_commit, patched_commit))
        for runner in self._check_runner.select_suites(paths).runners if paths else ():
            if new_archive := runner.find_build_archive(patched_tree):
                if not runner.find_build_archive(head_tree):
                    runner.compile_sources(head_commit, paths)
                new_archives.append(new_archive)
                old_archives += filter(None, [runner.find_build_archive(head_tree)])
        return old_archives, new_archives

    def _read_patched_files(
        self, batches: Sequence[Batch], is_selected: Callable[[str], object]
    ) -> list[list[_PatchedFile]]:
        """Return for each of `batches` its changes to the files whose path `is_selected`."""
        diffs_by_batch = [[diff for diff in parse_patch(batch.patch) if is_selected(diff.path)] for batch in batches]
        all_diffs = [diff for diffs in diffs_by_batch for diff in diffs]
        blobs = self._clone.read_blobs(object_id for diff in all_diffs for object_id in (diff.old_id, diff.new_id))
        return [
            [
                _PatchedFile(
                    Change(diff.path, blobs.get(diff.old_id), blobs.get(diff.new_id), diff.old_mode, diff.new_mode),
                    diff,
                )
                for diff in diffs
            ]
            for diffs in diffs_by_batch
        ]


def _is_java(path: str) -> bool:
    return detect_language(path) is Language.JAVA


def _compare_files(
    files: Sequence[_PatchedFile], java_comparer: JavaComparer | None = None
) -> dict[str, FileEquivalence]:
    results = {file.diff.path: comparison.compare_file(file.change, file.diff, java_comparer) for file in files}
    return {path: result for path, result in results.items() if result}
