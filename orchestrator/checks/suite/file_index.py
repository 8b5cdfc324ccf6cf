"""An index of a worktree's files, for finding a test's source and the files that a stack trace references."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

_EXCLUDED_DIRECTORIES = {".git", "node_modules", ".gradle", ".tox", ".nox"}
_JVM_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_JVM_FRAME = re.compile(r"\bat (?:\S*/)?((?:\w+\.)*)[\w$]+\.[^.(\n]+\((\w+\.\w+):\d+\)")
_SOURCE_LOCATION = re.compile(r"""File "([^"\n]+)", line|(?<![^\s"'(\[<])([^\s"'(\[<]{1,500}?\.\w{1,6})(?=[:(]\[?\d)""")


class FileIndex:
    def __init__(self, worktree_root: Path) -> None:
        self.worktree_root = worktree_root
        self.paths: list[str] = []
        self._paths_by_name: dict[str, list[str]] = defaultdict(list)
        self._class_sources: dict[tuple[str, str], str | None] = {}
        for directory, subdirectories, file_names in os.walk(worktree_root):
            if "pyvenv.cfg" in file_names and directory != str(worktree_root):
                subdirectories.clear()
                continue
            subdirectories[:] = sorted(set(subdirectories) - _EXCLUDED_DIRECTORIES)
            prefix = f"{directory}/".removeprefix(f"{worktree_root}/")
            for file_name in sorted(file_names):
                self.paths.append(prefix + file_name)
                self._paths_by_name[file_name].append(prefix + file_name)

    def find_paths_by_name(self, file_name: str) -> list[str]:
        return self._paths_by_name.get(file_name, [])

    def find_paths_by_suffix(self, suffix: str) -> list[str]:
        suffix = os.path.normpath(suffix.removeprefix("file://").removeprefix(f"{self.worktree_root}/")).removeprefix(
            "../"
        )
        candidates = self.find_paths_by_name(suffix.rpartition("/")[2])
        return [suffix] if suffix in candidates else [path for path in candidates if path.endswith(f"/{suffix}")]

    def find_class_source(self, class_name: str, *, report_path: str = "") -> str | None:
        """Returns the source file of the JVM or Python `class_name`, preferring the file closest to `report_path`."""
        if (class_name, report_path) not in self._class_sources:
            self._class_sources[class_name, report_path] = self._search_class_source(class_name, report_path)
        return self._class_sources[class_name, report_path]

    def _search_class_source(self, class_name: str, report_path: str) -> str | None:
        name_parts = class_name.partition("$")[0].split(".")
        suffixes = ["/".join(name_parts) + extension for extension in (*_JVM_SUFFIXES, ".py")]
        # Fallbacks: a class inside a Python module, a Kotlin file outside its package directory, and a plain path.
        for suffix in (*suffixes, "/".join(name_parts[:-1]) + ".py", f"{name_parts[-1]}.kt", class_name):
            if paths := self.find_paths_by_suffix(suffix):
                return max(paths, key=lambda path: len(os.path.commonpath([path, report_path.lstrip("/")])))
        return None

    def find_referenced_paths(self, output: str) -> frozenset[str]:
        """Returns the files that the stack traces and compiler messages in `output` reference with a line number."""
        output = output.replace(f"{self.worktree_root}/", " ")
        frame_paths = {package.replace(".", "/") + file_name for package, file_name in _JVM_FRAME.findall(output)}
        location_paths = {
            quoted_path.strip() or unquoted_path
            for quoted_path, unquoted_path in _SOURCE_LOCATION.findall(_JVM_FRAME.sub("", output))
        }
        paths = {path for suffix in frame_paths | location_paths for path in self.find_paths_by_suffix(suffix)}
        # The patterns cannot delimit a path that contains a space, so those paths are searched for literally.
        return frozenset(paths | {path for path in self._paths_with_spaces if f"{path}:" in output})

    @cached_property
    def _paths_with_spaces(self) -> list[str]:
        return [path for path in self.paths if " " in path]
