"""Chooses the file names of characterization tests, in the repository's own convention.

A name derives from the flagged file, which has one owner, so patches from different workspaces do not collide.
"""

import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple

from orchestrator.agents.tasks import NewTestFile
from orchestrator.checks.suite.discovery import NODE

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")


class _Convention(NamedTuple):
    """A test file's name is `prefix`, the words of its subject joined by `separator`, `suffix` and an extension."""

    prefix: str
    suffix: str
    separator: str  # empty for PascalCase


# The first convention of a language is its default.
_PASCAL_CASE_CONVENTIONS = (_Convention("", "Test", ""), _Convention("", "Tests", ""))
_CONVENTIONS_BY_EXTENSIONS: dict[tuple[str, ...], tuple[_Convention, ...]] = {
    (".java", ".kt", ".groovy", ".scala", ".cs", ".php"): _PASCAL_CASE_CONVENTIONS,
    NODE.source_suffixes: tuple(_Convention("", suffix, ".") for suffix in (".test", ".spec", "-test", "_test")),
    (".py",): (_Convention("test_", "", "_"), _Convention("", "_test", "_")),
    (".rb",): (_Convention("", "_test", "_"), _Convention("", "_spec", "_")),
}
_DEFAULT_CONVENTIONS = (_Convention("", "_test", "_"),)
# In these languages a test is in its subject's package, so equal names in two packages do not collide.
_PACKAGE_SCOPED_EXTENSIONS = (".java", ".kt", ".groovy", ".scala", ".go")


class FileNameRegistry:
    """Reserves names for concurrent batches, whose tests are not yet in any worktree. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owner_keys: dict[tuple[str, str], str] = {}  # by scope and normalized name

    def reserve_test_file(
        self, path: str, function_name: str | None, owner_key: str, tracked_paths: Sequence[str]
    ) -> NewTestFile:
        """Return an unused test file name for the source file `path`. A retry of `owner_key` gets the same name."""
        source = PurePosixPath(path)
        extensions, conventions = next(
            (entry for entry in _CONVENTIONS_BY_EXTENSIONS.items() if source.suffix in entry[0]),
            ((source.suffix,), _DEFAULT_CONVENTIONS),
        )
        language_paths = [tracked_path for tracked_path in tracked_paths if tracked_path.endswith(extensions)]
        existing_tests = list(_find_tests(language_paths, conventions))
        example_path, convention, _ = max(
            existing_tests,
            key=lambda test: (test[2] == _normalize_name(source.stem), *_measure_proximity(test[0], path)),
            default=(None, conventions[0], ""),
        )
        is_package_scoped = source.suffix in _PACKAGE_SCOPED_EXTENSIONS
        subject = [source.stem] if is_package_scoped else _qualify_stem(source, language_paths)
        existing_subjects = {test_subject for _, _, test_subject in existing_tests}
        scope = str(source.parent) if is_package_scoped else ""
        with self._lock:
            words = next(
                words
                for words in _iter_subjects(subject, function_name)
                if (name := _normalize_name("".join(words))) not in existing_subjects
                and self._owner_keys.setdefault((scope, name), owner_key) == owner_key
            )
        return NewTestFile(_format_name(words, convention) + _choose_extension(source, example_path), example_path)


def _find_tests(paths: Sequence[str], conventions: Sequence[_Convention]) -> Iterator[tuple[str, _Convention, str]]:
    """Yield the path, the convention and the normalized subject of each test file in `paths`."""
    for path in paths:
        stem = _get_stem(path)
        for convention in conventions:
            if stem.startswith(convention.prefix) and stem.endswith(convention.suffix):
                subject = stem.removeprefix(convention.prefix).removesuffix(convention.suffix)
                yield path, convention, _normalize_name(subject)


def _measure_proximity(test_path: str, source_path: str) -> tuple[int, int]:
    """Return the length of the common path of both paths, and the number of directory names that they share."""
    test_directories, source_directories = test_path.split("/")[:-1], source_path.split("/")[:-1]
    return len(posixpath.commonpath([test_path, source_path])), len({*test_directories} & {*source_directories})


def _qualify_stem(source: PurePosixPath, paths: Sequence[str]) -> list[str]:
    """Return the stem of `source`, after as many of its directories as distinguish it from the other `paths`."""
    components = source.with_suffix("").parts
    other_components = [PurePosixPath(path).with_suffix("").parts for path in paths if _get_stem(path) == source.stem]
    for length in range(1, len(components)):
        if sum(parts[-length:] == components[-length:] for parts in other_components) <= 1:
            return list(components[-length:])
    return list(components)


def _iter_subjects(subject: list[str], function_name: str | None) -> Iterator[list[str]]:
    yield subject
    if function_name and _normalize_name(function_name) not in ("", _normalize_name(subject[-1])):
        yield [*subject, function_name]
    yield [*subject, "characterization"]
    yield from ([*subject, "characterization", str(number)] for number in count(2))


def _format_name(words: Sequence[str], convention: _Convention) -> str:
    if convention.separator == "_":
        subject = "_".join(_WORD.findall(" ".join(words))).lower()
    elif convention.separator:
        subject = convention.separator.join(re.sub(r"[^\w.-]", "", word) for word in words)
    else:
        subject = "".join(word[0].upper() + word[1:] for word in _WORD.findall(" ".join(words)))
    return f"{convention.prefix}{subject}{convention.suffix}"


def _choose_extension(source: PurePosixPath, example_path: str | None) -> str:
    """Return the extension of `example_path`, which the test runner is known to find, unless `source` has JSX."""
    if source.suffix in (".jsx", ".tsx"):
        return source.suffix
    default_extension = ".js" if source.suffix in (".vue", ".svelte") else source.suffix
    return posixpath.splitext(example_path)[1] if example_path else default_extension


def _get_stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
