"""The coverage of one commit, applied to any version of its files."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath

from orchestrator.checks.line_execution import LineClassifier
from orchestrator.checks.suite import Coverage
from orchestrator.checks.suite.coverage.model import FileExecution
from orchestrator.git.alignment import align_lines
from orchestrator.git.clone import Clone
from orchestrator.git.patches import split_lines
from orchestrator.syntax import parse_source

type LineStates = dict[int, bool]  # by line number: whether it was executed. A line that is not executable is absent.

_PACKAGE_FILE_STEMS = ("__init__", "index")
_MAX_SEARCHED_FILES = 50


class Measurement:
    """`coverage` is that of the passing tests on `commit`. An instance caches parsed files, so it is short-lived."""

    def __init__(self, clone: Clone, commit: str, coverage: Coverage) -> None:
        self.coverage = coverage
        self._clone = clone
        self._commit = commit
        self._contents: dict[str, bytes] = {}
        self._classifiers: dict[str, LineClassifier | None] = {}
        self._name_uses: dict[tuple[str, str], bool] = {}

    def load_files(self, paths: Iterable[str]) -> None:
        """Read the measured files among `paths` with one git command."""
        new_paths = [path for path in paths if path not in self._contents and self.coverage.find_execution(path)]
        if new_paths:
            self._contents |= dict.fromkeys(new_paths, b"") | self._clone.read_files(self._commit, new_paths)

    def classify_lines(self, path: str, content: bytes, lines: Iterable[int]) -> LineStates | None:
        """Return the states of `lines` in `content`, a version of `path`, or None if `path` was not measured."""
        classifier = self._get_classifier(path)
        if classifier is None:
            return None
        if content == self._contents[path]:
            states = {line: classifier.is_executed(line) for line in lines}
        elif tree := parse_source(path, content):
            line_indexes = align_lines(split_lines(content), split_lines(self._contents[path]))
            # A line that the measured version lacks has not run.
            other_classifier = LineClassifier(tree, FileExecution(tool=""), lambda _: False)
            states = {
                line: line - 1 in line_indexes and classifier.is_executed(line_indexes[line - 1] + 1)
                for line in lines
                if other_classifier.has_code(line)
            }
        else:
            return None
        return {line: state for line, state in states.items() if state is not None}

    def _get_classifier(self, path: str) -> LineClassifier | None:
        if path not in self._classifiers:
            self.load_files([path])
            execution = self.coverage.find_execution(path)
            tree = parse_source(path, self._contents[path]) if execution else None
            self._classifiers[path] = (
                LineClassifier(tree, execution, partial(self._is_used_elsewhere, path)) if tree and execution else None
            )
        return self._classifiers[path]

    def _is_used_elsewhere(self, path: str, name: str) -> bool:
        """Return whether a file that refers to the module `path` has an executed use of `name`."""
        if (path, name) not in self._name_uses:
            self._name_uses[path, name] = False  # This value ends a cycle of declarations in several files.
            self._name_uses[path, name] = any(
                (classifier := self._get_classifier(other_path)) and classifier.has_executed_use(name)
                for other_path in self._find_dependent_files(PurePosixPath(path), name)
            )
        return self._name_uses[path, name]

    def _find_dependent_files(self, path: PurePosixPath, name: str) -> list[str]:
        is_go = path.suffix == ".go"
        module_name = path.parent.name if is_go or path.stem in _PACKAGE_FILE_STEMS else path.stem
        options = ("-z", "--files-with-matches", "--word-regexp", "--fixed-strings", "-I", "-e", name)
        matches = (self._clone.git.run_optional("grep", *options, self._commit) or "").split("\0")
        other_paths = [
            other_path
            for other_path in (match.partition(":")[2] for match in matches)
            if other_path != str(path) and (execution := self.coverage.files.get(other_path))
            if execution.executed_lines
        ][:_MAX_SEARCHED_FILES]
        self.load_files(other_paths)
        module_pattern = re.compile(rb"\b%s\b" % re.escape(module_name.encode(errors="replace")))
        return [
            other_path
            for other_path in other_paths
            if module_pattern.search(self._contents[other_path])
            or (is_go and PurePosixPath(other_path).parent == path.parent)
        ]


def merge_line_states(line_states: Iterable[LineStates | None]) -> LineStates | None:
    """Return the states in which a line is executed if any of `line_states` executed it. None if all are None."""
    measured_states = [states for states in line_states if states is not None]
    lines = {line for states in measured_states for line in states}
    return {line: any(states.get(line) for states in measured_states) for line in lines} if measured_states else None
