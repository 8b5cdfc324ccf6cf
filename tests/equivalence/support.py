"""Compares file versions in-process, with class files from the real Java compiler."""

import subprocess
from difflib import diff_bytes, unified_diff
from pathlib import Path

from orchestrator.checks.equivalence.build_output import BuildOutput, write_archive
from orchestrator.checks.equivalence.comparison import compare_file
from orchestrator.checks.equivalence.java import JavaComparer
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.git.patches import Change, FileDiff, split_lines
from tests.support.executables import require_executable


def create_diff(change):
    diff_lines = list(diff_bytes(unified_diff, split_lines(change.before), split_lines(change.after)))[2:]
    header = f"diff --git a/{change.path} b/{change.path}\n".encode()
    return FileDiff(header + b"".join(line.removesuffix(b"\n") + b"\n" for line in diff_lines))


def compare_texts(path, old_text, new_text, java_comparer=None):
    assert old_text != new_text
    change = Change(path, old_text.encode(), new_text.encode())
    return compare_file(change, create_diff(change), java_comparer)


class JavaProjects:
    """Versions of a project, each a dict of source text by path. One JVM compiles all of them."""

    def __init__(self, directory, versions):
        self._directory = directory
        self._indexes = {key: index for index, key in enumerate(dict.fromkeys(map(_get_key, versions)))}
        for files, index in self._indexes.items():
            for path, text in files:
                (directory / str(index) / path).parent.mkdir(parents=True, exist_ok=True)
                (directory / str(index) / path).write_text(text)
        self._start_time_ns = max(path.stat().st_mtime_ns for path in directory.rglob("*.java"))
        require_executable("java")
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command = ["java", *options, Path(__file__).with_name("CompileProjects.java"), directory]
        self._failed_indexes = set(map(int, subprocess.check_output(command).split()))

    def is_compiled(self, files):
        return self._indexes[_get_key(files)] not in self._failed_indexes

    def get_directory(self, files):
        return self._directory / str(self._indexes[_get_key(files)])

    def compare_versions(self, old_files, new_files, path, patch_texts=None):
        """Compare `path` in a merge train from `old_files` to `new_files`. `patch_texts` are one patch's versions."""
        assert self.is_compiled(old_files) and self.is_compiled(new_files)
        train_changes = [
            Change(path, old_files[path].encode(), text.encode())
            for path, text in new_files.items()
            if old_files[path] != text
        ]
        with self._open_build(old_files) as old_build, self._open_build(new_files) as new_build:
            comparer = JavaComparer(old_build, new_build, train_changes, old_files)
            return compare_texts(path, *(patch_texts or (old_files[path], new_files[path])), comparer)

    def _open_build(self, files):
        project_directory = self.get_directory(files)
        archive_path = project_directory.with_suffix(".zip")
        write_archive(archive_path, FileIndex(project_directory), self._start_time_ns)
        return BuildOutput([archive_path])


def _get_key(files):
    return tuple(files.items())
