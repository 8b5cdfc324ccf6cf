"""Selects the canonical form for a changed file's language, and compares the file's two versions in it."""

from orchestrator.checks.equivalence.ecmascript import read_ecmascript_program
from orchestrator.checks.equivalence.java import JavaComparer
from orchestrator.checks.equivalence.program import (
    NotComparableError,
    compare_programs,
    require_git_line_breaks,
)
from orchestrator.checks.equivalence.python import read_python_program
from orchestrator.domain.evidence import FileEquivalence
from orchestrator.git.patches import Change, FileDiff
from orchestrator.syntax import Language, detect_language

_METHODS = {
    Language.JAVA: "class files",
    Language.PYTHON: "Python syntax trees",
    Language.JAVASCRIPT: "JavaScript syntax trees",
    Language.TYPESCRIPT: "TypeScript syntax trees",
    Language.TSX: "TypeScript syntax trees",
}
_MAX_FILE_BYTES = 1_000_000


def compare_file(change: Change, diff: FileDiff, java_comparer: JavaComparer | None = None) -> FileEquivalence | None:
    """Compare the two versions in `change`, whose diff is `diff`. Return None if its language has no canonical form.

    A Java file needs a `java_comparer`.
    """
    language = detect_language(change.path)
    if language is None or language not in _METHODS:
        return None
    try:
        old_content, new_content = _require_comparable_contents(change)
        if language is Language.JAVA:
            assert java_comparer is not None
            programs = java_comparer.read_programs(change)
        elif language is Language.PYTHON:
            programs = read_python_program(old_content), read_python_program(new_content)
        else:
            programs = (
                read_ecmascript_program(change.path, old_content),
                read_ecmascript_program(change.path, new_content),
            )
        return compare_programs(_METHODS[language], *programs, diff)
    except NotComparableError as error:
        difference = str(error)
    except RecursionError:
        difference = "The code is nested too deeply."
    return FileEquivalence(method=_METHODS[language], is_equivalent=False, difference=difference)


def _require_comparable_contents(change: Change) -> tuple[bytes, bytes]:
    if change.before is None or change.after is None:
        raise NotComparableError(f"The patch {'adds' if change.before is None else 'deletes'} the file.")
    if change.mode_before != change.mode_after or not (change.mode_after or "").startswith("100"):
        raise NotComparableError("The patch changes a file mode or a symbolic link.")
    for content in (change.before, change.after):
        if len(content) > _MAX_FILE_BYTES:
            raise NotComparableError("The file is larger than 1 MB.")
        require_git_line_breaks(content)
    return change.before, change.after
