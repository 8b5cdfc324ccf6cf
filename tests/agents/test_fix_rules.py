from dataclasses import replace

import pytest

from orchestrator.agents.fixers.declarative.catalog import run_example
from orchestrator.agents.fixers.declarative.rule_files import list_rule_files, load_rule_file
from orchestrator.domain.issues import Issue, hash_line
from orchestrator.domain.locations import TextRange, encode_locations
from orchestrator.errors import UsageError
from orchestrator.resources import get_resource_directory

RULES_DIRECTORY = get_resource_directory("fix_rules")
CAMEL_CASE_MESSAGE = "Rename this local variable to match the regular expression '^[a-z][a-zA-Z0-9]*$'."
TEAM_RULE = """
title: Use the logger
language: java
rules: acme:NoPrintln
fixes:
  - match: System.out.println($TEXT)
    replace:
      node: LOG.info({{ TEXT }})
examples:
  - before: '«System.out.println("a")»;'
    after: 'LOG.info("a");'
"""


def create_flagged_issue(source, rule, flagged_text, message="", occurrence=0):
    """Return an issue on `flagged_text` in the A.java that holds `source`, with columns as SonarQube counts them."""
    prefix = flagged_text.join(source.split(flagged_text)[: occurrence + 1])
    line, column = prefix.count("\n") + 1, len(prefix.rpartition("\n")[2].encode("utf-16-le")) // 2
    return Issue(
        key=f"{rule}-{len(prefix)}",
        project="shop",
        path="A.java",
        line=line,
        line_hash=hash_line(source.splitlines()[line - 1].encode()),
        rule=rule,
        message=message,
        locations=encode_locations(TextRange(column, 0, column + len(flagged_text)), []),
    )


def apply_rules(agent_harness, source, issues, **settings):
    agent_harness.commit_files({"A.java": source})
    for fixer in agent_harness.create_fixers(**settings):
        if fixable_keys := fixer.find_fixable_keys(agent_harness.worktree, issues):
            fixer.fix_issues(agent_harness.worktree, [issue for issue in issues if issue.key in fixable_keys])
    return (agent_harness.worktree.root / "A.java").read_bytes().decode()


@pytest.mark.parametrize("path", list_rule_files(RULES_DIRECTORY), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_rule_produces_its_examples(path):
    rule = load_rule_file(path)
    assert any(example.after for example in rule.examples)
    assert [run_example(rule, example) for example in rule.examples] == [example.after for example in rule.examples]


def test_only_the_flagged_occurrence_is_fixed_in_a_crlf_file_with_astral_characters(agent_harness):
    source = 'class A {\r\n  Object b = f("😀", new Box<T>(), new Box<T>());\r\n}\r\n'
    issue = create_flagged_issue(source, "java:S2293", "<T>", occurrence=1)
    assert apply_rules(agent_harness, source, [issue]) == source.replace("<T>());", "<>());")


def test_issue_without_current_columns_is_fixed_only_if_its_line_is_unambiguous(agent_harness):
    source = "class A {\n  Object b = f(new Box<T>(), new Box<T>());\n  Box<T> c = new Box<T>();\n}\n"
    issues = [
        replace(create_flagged_issue(source, "java:S2293", "<T>"), line_hash="edited since the scan"),
        replace(create_flagged_issue(source, "java:S2293", "<T>", occurrence=3), locations=None),
    ]
    assert apply_rules(agent_harness, source, issues) == source.replace("c = new Box<T>", "c = new Box<>")


def test_nested_fixes_are_all_applied(agent_harness):
    source = (
        "class A {\n\tvoid f() {\n\t\tif (a) {\n\t\t\tif (b) {\n"
        "\t\t\t\tBox<T> my_box = new Box<T>();\n\t\t\t\tg(my_box);\n\t\t\t}\n\t\t}\n\t}\n}\n"
    )
    issues = [
        create_flagged_issue(source, "java:S1066", "if", occurrence=1),
        create_flagged_issue(source, "java:S117", "my_box", CAMEL_CASE_MESSAGE),
        create_flagged_issue(source, "java:S2293", "<T>", occurrence=1),
    ]
    assert apply_rules(agent_harness, source, issues) == (
        "class A {\n\tvoid f() {\n\t\tif (a && b) {\n"
        "\t\t\tBox<T> myBox = new Box<>();\n\t\t\tg(myBox);\n\t\t}\n\t}\n}\n"
    )


def test_two_issues_on_one_declaration_do_not_delete_the_next_one(agent_harness):
    source = "class A {\n  void f() {\n    int a = 0;\n    int b = 0;\n    g();\n  }\n}\n"
    issues = [create_flagged_issue(source, "java:S1481", "a ="), create_flagged_issue(source, "java:S1854", "= 0")]
    assert apply_rules(agent_harness, source, issues) == source.replace("    int a = 0;\n", "")


def test_two_variables_do_not_get_the_same_name(agent_harness):
    source = "class A {\n  int f(int row_count, int RowCount) { return row_count - RowCount; }\n}\n"
    issues = [create_flagged_issue(source, "java:S117", name, CAMEL_CASE_MESSAGE) for name in ("RowCount", "row_count")]
    assert apply_rules(agent_harness, source, issues) == source.replace("RowCount", "rowCount")


def test_file_with_mixed_line_endings_is_skipped(agent_harness):
    source = "class A {\r\n  Box<T> b = new Box<T>();\n}\n"
    assert (
        apply_rules(agent_harness, source, [create_flagged_issue(source, "java:S2293", "<T>", occurrence=1)]) == source
    )


def test_fix_with_a_syntax_error_does_not_prevent_the_others(agent_harness, tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/println.yml").write_text(TEAM_RULE.replace("{{ TEXT }}", "{{ TEXT.text[:3] }}"))
    source = 'class A { void f() { System.out.println("long"); System.out.println("a"); } }\n'
    issues = [create_flagged_issue(source, "acme:NoPrintln", "System", occurrence=index) for index in (0, 1)]
    new_source = apply_rules(agent_harness, source, issues, FIXER_RULES_PATH=str(tmp_path / "rules"))
    assert new_source == source.replace('System.out.println("a")', 'LOG.info("a")')


def test_team_rule_is_applied_without_the_builtin_rules(agent_harness, tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/println.yml").write_text(TEAM_RULE)
    source = "class A { void f() { System.out.println(new Box<T>()); } }\n"
    issues = [
        create_flagged_issue(source, "acme:NoPrintln", "System"),
        create_flagged_issue(source, "java:S2293", "<T>"),
    ]
    settings = {"FIXER_RULES_PATH": str(tmp_path / "rules"), "BUILTIN_FIXERS": "false"}
    assert apply_rules(agent_harness, source, issues, **settings) == source.replace("System.out.println", "LOG.info")


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_error"),
    [
        ("'LOG.info(", "'LOG.warn(", r'example 1 produces:\nLOG.info\("a"\);'),
        ("replace:", "rewrite:", "fixes.0.rewrite: Extra inputs"),
        ("{{ TEXT }}", "{{ TEXT", "Example 1 .* cannot run"),
        ("System.out.println($TEXT)", "{kind: no_such_kind}", "Example 1 .* cannot run"),
        ("title:", "title: [", "cannot be read as YAML"),
    ],
)
def test_invalid_team_rule_is_reported_with_its_file(agent_harness, tmp_path, old_text, new_text, expected_error):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/println.yml").write_text(TEAM_RULE.replace(old_text, new_text))
    with pytest.raises(UsageError, match=expected_error) as error:
        agent_harness.create_fixers(FIXER_RULES_PATH=str(tmp_path / "rules"))
    assert "println.yml" in str(error.value)
