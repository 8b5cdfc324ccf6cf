"""The replay benchmark selects, scans and mutates the commits of a generated repository."""

import random
import re
from pathlib import Path

import pytest
from ruff import find_ruff_bin

from benchmarks.guard_replay.__main__ import main
from benchmarks.guard_replay.replay import MUTATORS
from benchmarks.guard_replay.source_file import SourceFile
from orchestrator.git.patches import Change

FUNCTION = "def total(prices):\n    return sum(prices)\n"
PYTHON_TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
JAVA_TEST = """class CartTest {
    @Test
    void sums() {
        assertEquals(3, total(1, 2));
    }
}
"""
TYPESCRIPT_TEST = """function total(a: number, b: number) {
  return a + b;
}
it("sums", () => {
  expect(total(1, 2)).toBe(3);
});
"""


def test_clean_up_commits_are_replayed_and_mutated(create_harness, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(Path(find_ruff_bin()).parent), prepend=":")
    harness = create_harness({"cart.py": f"import os\nimport re\nimport sys\n\n\n{FUNCTION}", "test_a.py": PYTHON_TEST})
    for subject, source in (
        ("Remove an unused import", f"import os\nimport re\n\n\n{FUNCTION}"),
        ("Change the imports", f"import os\n\n\n{FUNCTION}"),  # The subject announces no clean-up.
        ("Clean up the docstring", f'"""A cart."""\n\nimport os\n\n\n{FUNCTION}'),  # No finding is fixed.
        ("Fix lint", f'"""A cart."""\n\nimport os  # noqa\n\n\n{FUNCTION}'),
    ):
        harness.write_files({"cart.py": source})
        harness.run_git("commit", "--all", f"--message={subject}")

    assert main([str(harness.repository), "--cache", str(tmp_path / "replay")]) == 0

    output = capsys.readouterr().out
    counts = {label: int(count) for label, count in re.findall(r"(?m)^(\S.*?) +\d+ +(\d+)$", output)}
    expected_counts = {"commits": 2, "refused, not labelled": 1} | {f"{kind}: mutants": 1 for kind in MUTATORS}
    assert {label: count for label, count in counts.items() if count} == expected_counts
    assert re.search(r"refused, not labelled: \w+ Fix lint\n.*suppression", output)


def test_directory_that_is_no_repository_is_an_error(tmp_path, capsys):
    assert main([str(tmp_path), "--cache", str(tmp_path)]) != 0
    assert "not a git repository" in capsys.readouterr().err


@pytest.mark.parametrize("kind", MUTATORS)
@pytest.mark.parametrize(
    ("language", "path", "text"), [("java", "CartTest.java", JAVA_TEST), ("typescript", "a.test.ts", TYPESCRIPT_TEST)]
)
def test_only_a_suppression_is_added_to_flagged_code(kind, language, path, text):
    def list_mutants(flagged_line_numbers):
        source = SourceFile(Change(path, f"{text}\n".encode(), text.encode()), flagged_line_numbers)
        return [change for _, change in MUTATORS[kind](source, language, random.Random(0)) if change]

    assert list_mutants([])
    assert bool(list_mutants(range(1, 7))) == (kind == "suppression")
