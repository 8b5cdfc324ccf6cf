"""Mutates real code: the JDK, Python's standard library, and installed npm packages. No mutant may be equivalent.

The minimum counts of the three tests add up to 1,000.
"""

import random
import re
import sysconfig
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.equivalence.mutations import apply_edit, list_controls, list_mutations
from tests.equivalence.support import JavaProjects, compare_texts
from tests.support.executables import TOOLS_DIRECTORY, require_executable, skip_or_fail

pytestmark = pytest.mark.slow

REQUIRED_KINDS = {"inlined constant", "annotation", "parameter name", "evaluation order"}
JDK_CLASSES = (
    *("java.base/java/util/IntSummaryStatistics", "java.base/java/util/Observable", "java.base/java/io/FilterWriter"),
    *("java.base/java/io/StringBufferInputStream", "java.base/java/io/LineNumberInputStream"),
    *(
        "java.desktop/java/awt/DisplayMode",
        "java.desktop/javax/swing/SizeSequence",
        "java.desktop/java/awt/Transparency",
    ),
)
PYTHON_MODULES = (
    *("bisect.py", "colorsys.py", "stat.py", "email/base64mime.py", "email/iterators.py", "email/encoders.py"),
    *("json/scanner.py", "asyncio/constants.py", "curses/ascii.py", "asyncio/base_tasks.py"),
)
NPM_FILES = (
    *("@jridgewell/sourcemap-codec/src/vlq.ts", "@jridgewell/sourcemap-codec/src/strings.ts"),
    *("@jridgewell/trace-mapping/src/binary-search.ts", "@jridgewell/remapping/src/source-map.ts"),
    *("eslint/lib/shared/severity.js", "eslint/lib/shared/serialization.js", "eslint/lib/shared/naming.js"),
    *("@jridgewell/trace-mapping/src/sort.ts", "natural-compare/index.js", "yocto-queue/index.js"),
)


def sample_edits(sources, list_edits, edit_count):
    """Return `edit_count` tuples of a kind, a path and the edited text. The kinds take turns."""
    edits_by_kind = defaultdict(list)
    for path, text in sources.items():
        for kind, edits in list_edits(path, text).items():
            edits_by_kind[kind] += [(path, edit) for edit in edits if edit]
    generator = random.Random(15)
    ranked_edits = [
        (rank, kind, path, edit)
        for kind, edits in edits_by_kind.items()
        for rank, (path, edit) in enumerate(generator.sample(edits, len(edits)))
    ]
    return [(kind, path, apply_edit(sources[path], edit)) for _, kind, path, edit in sorted(ranked_edits)[:edit_count]]


def check_edits(mutants, controls, compare_edit, minimum_count):
    """`compare_edit` returns None for an edit that does not compile."""
    compared_kinds = Counter()
    for kind, path, text in mutants:
        result = compare_edit(path, text)
        assert not (result and (result.is_equivalent or result.lines)), f"{kind} in {path}:\n{text}"
        # A mutant counts only if the comparison found the difference, and did not refuse the file.
        compared_kinds[kind] += bool(result and result.difference.startswith("The patch changes"))
    assert compared_kinds.total() >= minimum_count and all(compared_kinds[kind] for kind in REQUIRED_KINDS)
    assert {kind for kind, _, _ in controls} == {"comment", "parentheses", "local variable name"}
    for kind, path, text in controls:
        result = compare_edit(path, text)
        assert result and result.is_equivalent, f"{kind} in {path}: {result}\n{text}"


def check_interpreted_sources(sources):
    mutants, controls = sample_edits(sources, list_mutations, 420), sample_edits(sources, list_controls, 24)
    check_edits(mutants, controls, lambda path, text: compare_texts(path, sources[path], text), 390)


def test_no_python_mutant_is_equivalent():
    library_directory = Path(sysconfig.get_path("stdlib"))
    check_interpreted_sources({path: (library_directory / path).read_text() for path in PYTHON_MODULES})


def test_no_javascript_or_typescript_mutant_is_equivalent():
    require_executable("eslint")
    modules_directory = TOOLS_DIRECTORY / "suites/node/node_modules"
    check_interpreted_sources({path: (modules_directory / path).read_text() for path in NPM_FILES})


def test_no_java_mutant_is_equivalent(tmp_path):
    archive_path = Path(require_executable("javac")).resolve().parents[1] / "lib/src.zip"
    if not archive_path.is_file():
        skip_or_fail(f"The JDK's sources are not installed: {archive_path}")
    sources = {}
    with zipfile.ZipFile(archive_path) as archive:
        for name in JDK_CLASSES:
            # Only the JDK can declare a class in its own packages.
            text = archive.read(f"{name}.java").decode().replace("\npackage ", "\npackage sample; import ", 1)
            sources[f"{Path(name).name}.java"] = re.sub(r"(package sample; import [\w.]+);", r"\1.*;", text)
    mutants, controls = sample_edits(sources, list_mutations, 320), sample_edits(sources, list_controls, 12)
    versions = [*sources.items(), *((path, text) for _, path, text in mutants + controls)]
    projects = JavaProjects(tmp_path, [{path: text} for path, text in versions])

    def compare_edit(path, text):
        is_compiled = projects.is_compiled({path: text})
        return projects.compare_versions({path: sources[path]}, {path: text}, path) if is_compiled else None

    check_edits(mutants, controls, compare_edit, 220)
