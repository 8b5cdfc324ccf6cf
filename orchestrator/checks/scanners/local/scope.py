"""Selects the files to analyze after a change, so that their findings equal those of a full analysis."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from orchestrator.checks.guard.paths import get_file_name, is_test_path
from orchestrator.checks.scanners.local.report import Analysis
from orchestrator.git.patches import Change
from orchestrator.git.worktree import Worktree
from orchestrator.syntax import parse_source

# A change to one of these files can change the findings of any other file.
_BUILD_FILE = re.compile(
    r"pom\.xml|.*\.gradle(?:\.kts)?|gradle\.properties|.*\.versions\.toml|sonar-project\.properties"
    r"|package\.json|[jt]sconfig.*\.json|.*\.d\.ts|go\.mod|lombok\.config"
)
_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue")
# Their analyzers need no other file, or read imported files from the disk.
_SELF_CONTAINED_SUFFIXES = frozenset(
    {*_SCRIPT_SUFFIXES, ".css", ".scss", ".less", ".html", ".xml", ".json", ".properties", ".md", ".txt"}
)
_PYTHON_IMPORT = re.compile(
    rb"(?m)(?:^|[:;])[ \t]*(?:lazy\s+)?(?:from\s+(\S+)\s+)?import\b\s*(\([^)]*\)|(?:.*\\\r?\n)*.*)"
)


def changes_build(changes: Iterable[Change]) -> bool:
    return any(_BUILD_FILE.fullmatch(get_file_name(change.path)) for change in changes)


def select_files(
    worktree: Worktree, changes: Sequence[Change], analysis: Analysis, *, has_class_files: bool
) -> dict[str, bool]:
    """Map each file to analyze to whether it is a test. `analysis` is that of the code before `changes`.

    With `has_class_files`, the Java analyzer resolves other files from the build's output.
    """
    deleted_paths = {change.path for change in changes if change.after is None}
    is_test_by_path = {path: file.is_test for path, file in analysis.items() if path not in deleted_paths}
    is_test_by_path |= {
        change.path: _predict_is_test(change.path, analysis) for change in changes if change.before is None
    }
    paths = {change.path for change in changes} | _find_dependents(worktree, changes)
    paths &= is_test_by_path.keys()
    paths_by_suffix = defaultdict(set)
    for path in is_test_by_path:
        paths_by_suffix[_get_suffix(path)].add(path)
    for suffix in {_get_suffix(path) for path in paths} - _SELF_CONTAINED_SUFFIXES:
        language_paths = paths_by_suffix[suffix]
        if suffix == ".py":
            paths |= _find_python_imports(worktree, paths & language_paths, language_paths)
        elif suffix == ".go":
            package_directories = {posixpath.dirname(path) for path in paths & language_paths}
            paths |= {path for path in language_paths if posixpath.dirname(path) in package_directories}
        elif not (suffix == ".java" and has_class_files):
            paths |= language_paths
    return {path: is_test_by_path[path] for path in paths}


def find_similar_path(new_path: str, analysis: Analysis) -> str | None:
    """Return the nearest analyzed file that has the suffix of `new_path`, and a test's name only if it has one too."""
    similar_paths = [
        path
        for path in analysis
        if _get_suffix(path) == _get_suffix(new_path) and is_test_path(path) == is_test_path(new_path)
    ]
    return max(similar_paths, key=lambda path: len(posixpath.commonpath([path, new_path])), default=None)


def _predict_is_test(new_path: str, analysis: Analysis) -> bool:
    similar_path = find_similar_path(new_path, analysis)
    return analysis[similar_path].is_test if similar_path else is_test_path(new_path)


def _find_dependents(worktree: Worktree, changes: Iterable[Change]) -> set[str]:
    """Return the files that name a definition whose signature `changes` modify or remove."""
    dependent_paths = set()
    for change in changes:
        outdated_signatures = _list_signatures(change.path, change.before) - _list_signatures(change.path, change.after)
        if not outdated_signatures:
            continue
        suffix = _get_suffix(change.path)
        paths = _find_files_with_words(worktree, {name for name, _ in outdated_signatures})
        if suffix == ".java":  # a method name alone, such as `get`, would select most of the project
            paths &= _find_files_with_words(worktree, [get_file_name(change.path).removesuffix(suffix)])
        suffixes = _SCRIPT_SUFFIXES if suffix in _SCRIPT_SUFFIXES else suffix
        dependent_paths |= {path for path in paths if path.endswith(suffixes)}
    return dependent_paths


def _list_signatures(path: str, content: bytes | None) -> set[tuple[str, bytes]]:
    """Return the name and the header of each definition that another file can use."""
    tree = parse_source(path, content) if content else None
    if tree is None:
        return set()
    signatures = set()
    for definition in tree.definitions:
        header_end = definition.body.start_byte if definition.body else definition.end_byte
        header_words = tree.content[definition.start_byte : header_end].split()
        if definition.name and not definition.is_local and b"private" not in header_words:
            signatures.add((definition.name, b"".join(header_words)))
    return signatures


def _find_files_with_words(worktree: Worktree, words: Iterable[str]) -> set[str]:
    options = ("--files-with-matches", "-z", "--word-regexp", "--fixed-strings", "-I", "-f", "-")
    result = worktree.git.run_unchecked("grep", *options, stdin="\n".join(words).encode(errors="replace"))
    return set(result.stdout.decode(errors="surrogateescape").split("\0"))


def _find_python_imports(worktree: Worktree, paths: Iterable[str], python_paths: Collection[str]) -> set[str]:
    """Return the `python_paths` that `paths` may import, transitively. The analyzer resolves only analyzed files.

    A module is matched by its last name alone, which selects too many files but needs no source roots.
    """
    paths_by_module_name = defaultdict(set)
    for path in python_paths:
        paths_by_module_name[get_file_name(path.removesuffix(".py").removesuffix("/__init__"))].add(path)
    selected_paths, pending_paths = set(paths), list(paths)
    while pending_paths:
        path = pending_paths.pop()
        file_path = worktree.root / path
        imports = _PYTHON_IMPORT.findall(file_path.read_bytes()) if file_path.is_file() else []
        import_text = b" ".join(b" ".join(groups) for groups in imports).decode(errors="replace")
        for module_name in (*re.findall(r"\w+", import_text), *path.split("/")[:-1]):
            imported_paths = paths_by_module_name.pop(module_name, set()) - selected_paths
            selected_paths |= imported_paths
            pending_paths += imported_paths
    return selected_paths


def _get_suffix(path: str) -> str:
    return posixpath.splitext(path)[1]
