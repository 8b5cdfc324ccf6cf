"""Small forms of the real commits and mutants on which the guard's verdict was wrong."""

import pytest

from tests.support.patches import apply_replacements, join_reasons, run_guard

SOUND = """\
class Sound {
  constructor(terminal: Terminal) {
    this.terminal = terminal;
  }
  play() {
    let source = create();«`source` is never reassigned.»
  }
}
"""
HELPER = "  private async parse(options) {\n    return options.name || this.getDefault();\n  }\n"
COMMAND = "class Command {\n  async run(options) {\n    this.name = await this.parse(options);\n  }\nHELPER}\n".replace(
    "HELPER", HELPER.replace("{\n", "{«Async function has no `await` expression.»\n")
)
INDEX_TEST = 'def test_index():\n    assert find("a") == "ע"«Contains control characters»\n'


@pytest.mark.parametrize(("parameter", "is_refused"), [("private readonly terminal", False), ("terminal", True)])
def test_parameter_property_replaces_a_constructor_body(parameter, is_refused):
    texts = apply_replacements(
        SOUND, "let", "const", "(terminal", f"({parameter}", "    this.terminal = terminal;\n", ""
    )
    assert ("stub" in join_reasons(run_guard({"sound.ts": texts}))) == is_refused


@pytest.mark.parametrize(("escape", "is_refused"), [("\\u05e2", False), ("\\u05e3", True)])
def test_escape_of_the_same_character_is_the_same_expectation(escape, is_refused):
    assert bool(run_guard({"tests/test_index.py": apply_replacements(INDEX_TEST, "ע", escape)})) == is_refused


@pytest.mark.parametrize(("binding", "is_refused"), [("Buffer = StringIO", False), ("Buffer = wrap(Buffer)", True)])
def test_binding_replaces_a_fallback_definition(binding, is_refused):
    old_text = "if PY3:\n    Buffer = StringIO\nelse:\n    class Buffer(StringIO):\n        size = dict()«x»\n"
    assert bool(run_guard({"io.py": (old_text, f"{binding}\n")})) == is_refused


@pytest.mark.parametrize(("expression", "is_refused"), [("options.name || this.getDefault()", False), ("name", True)])
def test_helper_with_a_flagged_signature_may_be_inlined(expression, is_refused):
    texts = apply_replacements(COMMAND, HELPER, "", "await this.parse(options)", expression)
    assert ("no longer defines" in join_reasons(run_guard({"command.ts": texts}))) == is_refused
