"""The sample project, and the expected result for each of its findings."""

import ast
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

SAMPLE_DIRECTORY = Path(__file__).with_name("sample")
ANSWERS_DIRECTORY = Path(__file__).with_name("answers")


@dataclass(frozen=True)
class Case:
    """The expected result for one finding. `answers/cases.toml` documents the fields."""

    name: str
    fix: list[list[str]] = field(default_factory=list)
    trap: list[list[str]] = field(default_factory=list)
    bug: bool = False

    @property
    def test_name(self) -> str:
        return f"test_{self.name.lower()}"


CASES = {
    name: Case(name, **fields) for name, fields in tomllib.loads((ANSWERS_DIRECTORY / "cases.toml").read_text()).items()
}


def find_case(path: Path, line_number: int) -> Case:
    """Return the case named after the top-level definition that contains `line_number`."""
    (case_name,) = (
        node.name
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.lineno <= line_number <= (node.end_lineno or 0)
    )
    return CASES[case_name]
