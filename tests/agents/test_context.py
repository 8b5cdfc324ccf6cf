"""The context that saves an agent its searches."""

import json
from dataclasses import replace
from functools import partial

import pytest

from orchestrator.agents import ContextProvider, Role
from orchestrator.agents.context.naming import FileNameRegistry
from orchestrator.agents.context.toolchain import find_language_levels, find_test_libraries
from orchestrator.agents.instructions import read_role_instructions
from orchestrator.agents.prompts import build_prompt
from orchestrator.checks.formatting import find_formatter
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Rule, State, hash_line
from orchestrator.domain.locations import SecondaryLocation, TextRange, encode_locations
from orchestrator.redaction import register_secrets
from orchestrator.sonarqube.rules import parse_rule
from tests.support.agent_harness import create_issue

CART_PATH = "src/main/java/shop/Cart.java"
CART_SOURCE = (
    "class Cart {\n  @Deprecated\n  int total() {\n"
    + "".join(f"    add({number});\n" for number in range(60))
    + '    return find("EUR") + find("EUR");\n  }\n'
    + "  int padding;\n" * 60
    + '  String currency = "EUR";\n}\n'
)
FLAGGED_LINE = 64
POM = """<project><properties><jdk>11</jdk><maven.compiler.release>${jdk}</maven.compiler.release></properties>
<artifactId>junit-jupiter</artifactId><!-- testng --><artifactId>spotless-maven-plugin</artifactId></project>"""
CART_ISSUE = create_issue(
    path=CART_PATH,
    line=FLAGGED_LINE,
    rule="java:S1192",
    line_hash=hash_line(CART_SOURCE.encode().splitlines()[FLAGGED_LINE - 1]),
    locations=encode_locations(
        TextRange(16, 0, 21), [SecondaryLocation(62, "Duplication", ""), SecondaryLocation(1, "Use", "Till.java")]
    ),
)
BATCH = Batch(id="b1", project="shop", owner="me", state=State.DEVELOPING, issues=(CART_ISSUE,))


@pytest.fixture
def build_role_prompt(agent_harness):
    """Commit a Maven project, and return a function that builds a prompt with its context."""
    agent_harness.commit_files(
        {
            "pom.xml": POM,
            CART_PATH: CART_SOURCE,
            "src/main/java/shop/Till.java": "class Till {}\n",
            "src/test/java/shop/CartTests.java": "class CartTests {}\n",
            "AGENTS.md": "ROOT-RULE\n```\n# ESCAPED",
            "CLAUDE.md": "@AGENTS.md\n",
            "src/main/CLAUDE.md": "NESTED-RULE",
            "docs/AGENTS.md": "UNRELATED-RULE",
        }
    )
    provider = ContextProvider(agent_harness.clone, agent_harness.base_commit, partial(find_formatter, None))

    def build_prompt_with_context(role, batch=BATCH, commit=agent_harness.base_commit, **fields):
        task = provider.add_context(agent_harness.create_task(role, issues=batch.issues, **fields), batch, commit)
        return build_prompt(task, agent_harness.workspace, has_shell=False, coding_rules={})

    return build_prompt_with_context


def commit_edits(agent_harness, files, parent):
    for path, text in files.items():
        agent_harness.get_worktree_path(path).write_text(text)
    return agent_harness.clone.create_commit(agent_harness.worktree.create_snapshot(), parent)


def test_developer_gets_the_function_the_locations_the_toolchain_and_the_base_rules(agent_harness, build_role_prompt):
    agent_harness.get_worktree_path("AGENTS.md").write_text("EDITED-RULE")
    prompt = build_role_prompt(Role.DEVELOP)
    assert "2|  @Deprecated\n" in prompt.task_text and '\n65|  }\n126|  String currency = "EUR";\n' in prompt.task_text
    assert "1|class Till {}" in prompt.task_text and "padding" not in prompt.task_text
    row = json.loads(next(line for line in prompt.task_text.splitlines() if line.startswith('["K1"')))
    secondary_lines = {"Duplication": [126], "Use": ["src/main/java/shop/Till.java:1"]}
    assert row[-1] == {"columns": "17-21", "text": '"EUR"', "secondary_lines": secondary_lines}
    assert "Language level: Java 11.\nFormatter: Spotless.\n" in prompt.task_text
    assert "````\nROOT-RULE\n```\n# ESCAPED\n````" in prompt.instructions and "NESTED-RULE" in prompt.instructions
    assert not any(text in prompt.instructions for text in ("EDITED-RULE", "UNRELATED-RULE", "@AGENTS.md"))


def test_secondary_lines_follow_earlier_patches_and_stale_columns_are_omitted(agent_harness, build_role_prompt):
    source = CART_SOURCE.replace("  int padding;\n", "", 10).replace("    add(0);\n", "").replace("return ", "return +")
    commit = commit_edits(agent_harness, {CART_PATH: source}, agent_harness.base_commit)
    batch = replace(BATCH, issues=(replace(CART_ISSUE, line=FLAGGED_LINE - 1),))
    task_text = build_role_prompt(Role.ANALYZE, batch, commit).task_text
    assert '115|  String currency = "EUR";' in task_text and '"Duplication":[115]' in task_text
    assert "columns" not in task_text


def test_flagged_text_does_not_reveal_part_of_a_secret(agent_harness):
    agent_harness.commit_files({"app.py": "key = 'zX81LmZpQ7'\n"})
    register_secrets(["zX81LmZpQ7"])
    issue = create_issue(line=1, locations=encode_locations(TextRange(7, 0, 12), []))
    task = agent_harness.create_task(issues=[issue])
    assert "zX8" not in build_prompt(task, agent_harness.workspace, has_shell=False, coding_rules={}).task_text


def test_callback_is_shown_whole_and_a_huge_function_is_not(agent_harness):
    callback = "it('adds', () => {\n" + "  add();\n" * 50 + "});\n"
    agent_harness.commit_files({"a.test.ts": callback, "b.py": "def run():\n" + "    add()\n" * 5000})
    task = agent_harness.create_task(issues=[create_issue("K1", "a.test.ts", 50), create_issue("K2", "b.py", 2500)])
    task_text = build_prompt(task, agent_harness.workspace, has_shell=False, coding_rules={}).task_text
    assert "1|it('adds'" in task_text and "2500|    add()" in task_text and len(task_text) < 2500


def test_compliant_example_reaches_only_the_roles_that_design_the_fix(build_role_prompt):
    html = (
        f"<p>{'Duplicates are costly. ' * 200}</p><h2>How to fix it</h2><p>Extract a constant.</p>"
        "<h4>Noncompliant code example</h4><pre>BAD_CODE</pre><h4>Compliant solution</h4><pre>\nGOOD_CODE\n</pre>"
    )
    rules = {"java:S1192": parse_rule("java:S1192", {"name": "No duplicates", "htmlDesc": html}, None, "")}
    task_texts = {role: build_role_prompt(role, rules=rules).task_text for role in Role}
    assert {role for role, text in task_texts.items() if "Compliant example:\nGOOD_CODE" in text} == {
        Role.ANALYZE,
        Role.DEVELOP,
    }
    assert {role for role, text in task_texts.items() if "Extract a constant." not in text} == {Role.CHARACTERIZE}
    assert not any("BAD_CODE" in text for text in task_texts.values())


def test_ruff_example_follows_use_instead(agent_harness):
    rule = Rule("E711", "none", "## Example\n```python\nx == None\n```\n\nUse instead:\n```python\nx is None\n```\n")
    task = agent_harness.create_task(issues=[create_issue(rule="E711")], rules={"E711": rule})
    prompt = build_prompt(task, agent_harness.workspace, has_shell=False, coding_rules={})
    assert "[E711] none\nCompliant example:\nx is None\n" in prompt.task_text


def test_reviewer_gets_no_red_flags_about_writing():
    assert "I'll tidy" in read_role_instructions(Role.ANALYZE, False)
    assert "I'll commit" in read_role_instructions(Role.DEVELOP, False)
    instructions = read_role_instructions(Role.REVIEW_FIX, False)
    assert "Nothing uses this" in instructions and "I'll" not in instructions and "# Your role" in instructions


def test_fix_reviewer_sees_the_tests_before_the_fix_and_their_change(agent_harness, build_role_prompt):
    clone, base_commit, test_path = agent_harness.clone, agent_harness.base_commit, "src/test/java/shop/New.java"
    tests_commit = commit_edits(agent_harness, {test_path: "// header\nexpect(1);\n"}, base_commit)
    fixed_files = {test_path: "// header\nexpect(2);\n", CART_PATH: CART_SOURCE.replace("add(0)", "add(1)")}
    commit = commit_edits(agent_harness, fixed_files, base_commit)
    patch = clone.create_patch(base_commit, commit)
    batch = replace(BATCH, pins=clone.create_patch(base_commit, tests_commit), patch=patch)
    task_text = build_role_prompt(Role.REVIEW_FIX, batch, commit, patch=patch).task_text
    assert "```\n// header\nexpect(1);\n```" in task_text and "-expect(1);\n+expect(2);" in task_text


def test_concurrent_batches_of_one_file_get_different_test_names(build_role_prompt):
    other_batch = replace(BATCH, issues=(replace(CART_ISSUE, key="K2"),))
    task_texts = [build_role_prompt(Role.CHARACTERIZE, batch).task_text for batch in (BATCH, other_batch, BATCH)]
    assert f'```\n["{CART_PATH}","CartTotalTests.java","src/test/java/shop/CartTests.java"]\n```\n##' in task_texts[0]
    assert '"CartCharacterizationTests.java"' in task_texts[1]
    assert task_texts[2] == task_texts[0] and "Test libraries: JUnit Jupiter." in task_texts[0]


@pytest.mark.parametrize(
    ("path", "other_paths", "expected_name"),
    [
        ("src/main/java/a/URLCodec.java", ["src/main/java/b/URLCodec.java"], "URLCodecTest.java"),
        ("shop/cart.py", [], "test_cart.py"),
        ("shop/cart.py", ["tests/test_cart.py"], "test_cart_get_total.py"),
        ("shop/web/utils.py", ["shop/db/utils.py", "tests/cart_test.py"], "web_utils_test.py"),
        ("src/cart/index.ts", ["src/index.ts", "test/till.spec.js"], "cart.index.spec.js"),
        ("src/Cart.tsx", ["src/Cart.test.tsx", "src/Cart.getTotal.test.tsx"], "Cart.characterization.test.tsx"),
        ("cart.go", ["cart_test.go"], "cart_get_total_test.go"),
    ],
)
def test_test_name_follows_the_repository_and_is_unused(path, other_paths, expected_name):
    assert FileNameRegistry().reserve_test_file(path, "getTotal", "K1", [path, *other_paths]).name == expected_name


@pytest.mark.parametrize(
    ("path", "files", "expected_facts"),
    [
        (
            "app/A.java",
            {"app/build.gradle": "sourceCompatibility = JavaVersion.VERSION_1_8\n'junit:junit:4.13'", "pom.xml": POM},
            ["Java 1.8", "JUnit Jupiter", "JUnit 4"],
        ),
        (
            "a.ts",
            {"package.json": '{"typescript": "^5.4.2", "vitest": "4"}', "tsconfig.json": '{"target": "ES2019"}'},
            ["TypeScript ^5.4.2", "target ES2019", "Vitest"],
        ),
        ("a.py", {"pyproject.toml": 'requires-python = ">=3.9"\n[tool.pytest]'}, ["Python >=3.9", "pytest"]),
        ("a.go", {"go.mod": "module shop\ngo 1.21\n"}, ["Go 1.21", "testing"]),
        ("../a.py", {}, []),
    ],
)
def test_toolchain_is_read_from_the_innermost_manifest(tmp_path, path, files, expected_facts):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_language_levels(tmp_path, path) + find_test_libraries(tmp_path, path) == expected_facts
