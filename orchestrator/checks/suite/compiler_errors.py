"""Extracts the compiler's errors from a build log."""

import re
from itertools import takewhile

_MAX_LINE_CHARACTERS = 300
_MAX_DETAIL_LINES = 8
# Maven's log level, or the task name with which Turborepo and pnpm prefix a package's output.
_LOG_PREFIX = re.compile(r"^(?:\[ERROR\] ?|[\w@/.-]+[: ](?:build|test|typecheck): )")
_ERROR_START = re.compile(
    r"""
      [^:]+\.\w+:\[\d+(,\d+)?\]\                                     # Maven's compiler plugin
    | [^:]+\.\w+:\d+(:\d+)?(:|\ -)\ (fatal\ )?error\b                # javac, GCC, Clang, mypy, `tsc --pretty`
    | [^:]+\.\w+\(\d+,\d+\):\ error\b                                # tsc, C#
    | (e:\ )?(file://)?[^:]+\.kts?:(\d+:\d+\ |\ \(\d+,\ ?\d+\))      # Kotlin
    | (vet:\ )?[^:\s]+\.go:\d+:\d+:\                                 # Go
    | error(\[E\d+\]:|:\ (?!aborting|could\ not\ compile).*\n\s*-->) # rustc
    """,
    re.VERBOSE,
)
# A compiler indents the source line and the details of an error, or starts them with a line number.
_DETAIL_LINE = re.compile(r"\s+\S|\d+ +\|")
_NON_ERROR_LINE = re.compile(r"\s|\[(WARN|WARNING|INFO)\]|w: ")  # a detail line or a warning


def extract_compiler_errors(log: str) -> list[str]:
    """Return each distinct compiler error in `log`, with its detail lines."""
    lines = [_LOG_PREFIX.sub("", line[:_MAX_LINE_CHARACTERS]).rstrip() for line in log.splitlines()]
    errors_by_words: dict[tuple[str, ...], str] = {}
    for index, line in enumerate(lines):
        following_lines = lines[index + 1 : index + 1 + _MAX_DETAIL_LINES]
        error = "\n".join([line, *takewhile(_DETAIL_LINE.match, following_lines)])
        if not _NON_ERROR_LINE.match(line) and _ERROR_START.match(error):
            # Maven prints each error twice, with different indentation.
            errors_by_words.setdefault(tuple(error.split()), error)
    return list(errors_by_words.values())
