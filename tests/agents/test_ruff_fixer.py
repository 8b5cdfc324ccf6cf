import json
import re
import subprocess

import pytest
from ruff import find_ruff_bin

from orchestrator import process
from orchestrator.agents.fixers.ruff_rules import SONAR_RULES
from orchestrator.errors import SonarError
from tests.support.agent_harness import create_issue

RUFF_OPTIONS = "--isolated --select E,F,W,B,UP,SIM,C4,RET,PIE,PLR,RUF"


def scan_worktree(agent_harness, ruff_options=RUFF_OPTIONS):
    command = [find_ruff_bin(), "check", "--no-cache", "--output-format=json", *ruff_options.split(), "."]
    worktree_root = agent_harness.get_worktree_path()
    findings = json.loads(subprocess.run(command, cwd=worktree_root, capture_output=True).stdout)
    return [
        create_issue(
            f"K{index}",
            finding["filename"].removeprefix(f"{worktree_root}/"),
            finding["location"]["row"],
            finding["code"],
            finding["message"],
        )
        for index, finding in enumerate(findings)
    ]


def create_ruff_fixer(agent_harness):
    [fixer, *_] = agent_harness.create_fixers(SCAN_COMMAND=f"ruff check {RUFF_OPTIONS} --output-format sarif . | cat")
    return fixer


def apply_ruff_fixes(agent_harness, source, should_fix=lambda issue: True, path="app.py", **other_files):
    agent_harness.commit_files({path: source, **other_files})
    create_ruff_fixer(agent_harness).fix_issues(
        agent_harness.worktree, list(filter(should_fix, scan_worktree(agent_harness)))
    )
    return agent_harness.read_file(path)


def test_other_findings_of_the_same_rule_are_not_fixed(agent_harness):
    assert (
        apply_ruff_fixes(agent_harness, "import os\nimport re\nimport sys\n", lambda issue: issue.line == 2)
        == "import os\nimport sys\n"
    )


def test_finding_inside_a_rewritten_block_is_fixed_only_if_requested(agent_harness):
    source = "def f(a):\n    if a:\n        return 1\n    else:\n        print(f'x')\n        return f'y'\n"
    fixed_source = apply_ruff_fixes(agent_harness, source, lambda issue: issue.line != 5)
    assert fixed_source == "def f(a):\n    if a:\n        return 1\n    print(f'x')\n    return 'y'\n"


def test_overlapping_fixes_are_applied_and_the_unused_import_is_removed(agent_harness):
    source = "from typing import List, Union\n\n\ndef f(a: Union[List[Union[int, str]], None]):\n    return a\n"
    fixed_source = apply_ruff_fixes(agent_harness, source, lambda issue: issue.rule != "UP035")
    assert fixed_source == "def f(a: list[int | str] | None):\n    return a\n"


def test_finding_introduced_by_a_fix_is_also_fixed(agent_harness):
    source = "def f(a, b):\n    if a:\n        return 1\n    elif b:\n        return 2\n"
    source += "    else:\n        return 3\n"
    assert (
        apply_ruff_fixes(agent_harness, source)
        == "def f(a, b):\n    if a:\n        return 1\n    if b:\n        return 2\n    return 3\n"
    )


def test_unused_standard_import_is_removed_from_init_module_and_reexports_are_kept(agent_harness):
    source = "from typing import List\nfrom os import sep\nfrom .core import run\n\nnames: List[str] = []\n"
    fixed_source = apply_ruff_fixes(agent_harness, source, lambda issue: issue.rule == "UP006", path="shop/__init__.py")
    assert fixed_source == "from os import sep\nfrom .core import run\n\nnames: list[str] = []\n"


def test_two_deletions_do_not_leave_an_empty_block(agent_harness):
    assert apply_ruff_fixes(agent_harness, "def f():\n    import os\n    import re\n") == "def f():\n    pass\n"


def test_deletion_collapses_blank_lines_like_a_formatter(agent_harness):
    source = '«import os\n\n\n»class A:\n    """An A."""\n«\n    pass\n»\n\ndef f():\n«    import re\n\n»    print()\n'
    source += '\n\n\nclass B:\n    """A B."""\n«\n    pass\n»'
    assert apply_ruff_fixes(agent_harness, re.sub("[«»]", "", source)) == re.sub("«[^»]*»", "", source)


def test_blank_lines_required_by_a_rule_are_kept(agent_harness):
    agent_harness.commit_files(
        {"app.py": "import re\n\nimport absent\n\ndef f():\n    return re\n", "ruff.toml": "lint.select = ['I']\n"}
    )
    agent_harness.create_fixers()[0].fix_issues(agent_harness.worktree, scan_worktree(agent_harness, "--select I,F401"))
    assert agent_harness.read_file("app.py") == "import re\n\n\ndef f():\n    return re\n"


def test_line_that_becomes_too_long_is_wrapped(agent_harness):
    full_line = f"print('{'x' * 72}', '\\dd')"
    assert len(full_line) == 88
    source = f"print(1,\n      2  +  3)\n{full_line}\n"
    fixed_source = apply_ruff_fixes(agent_harness, source, lambda issue: issue.rule == "W605")
    assert "r'\\dd'" in fixed_source and "2  +  3" in fixed_source
    assert not {"E501", "W605"} & {issue.rule for issue in scan_worktree(agent_harness)}


def test_only_the_issue_whose_fix_adds_a_finding_is_unfixable(agent_harness):
    long_line = f"p = '\\d{'x' * 80}'\n"
    assert len(long_line) == 88 + 1
    agent_harness.commit_files({"app.py": f"import os\n{long_line}"})
    import_issue, escape_issue = scan_worktree(agent_harness)
    assert create_ruff_fixer(agent_harness).find_fixable_keys(agent_harness.worktree, [import_issue, escape_issue]) == {
        import_issue.key
    }
    assert agent_harness.is_worktree_unmodified()
    with pytest.raises(SonarError, match="E501"):
        create_ruff_fixer(agent_harness).fix_issues(agent_harness.worktree, [escape_issue])
    assert agent_harness.is_worktree_unmodified()


def test_issue_with_an_unsafe_fix_is_unfixable(agent_harness):
    agent_harness.commit_files({"app.py": "def f(a, b):\n    return not a == b\n"})
    [negation_issue] = scan_worktree(agent_harness)
    assert create_ruff_fixer(agent_harness).find_fixable_keys(agent_harness.worktree, [negation_issue]) == set()


def test_findings_on_one_line_are_distinguished_by_name(agent_harness):
    agent_harness.commit_files({"app.py": "from typing import Dict, Iterable\n\nprint(Dict, Iterable)\n"})
    issues = scan_worktree(agent_harness)
    fixable_keys = create_ruff_fixer(agent_harness).find_fixable_keys(agent_harness.worktree, issues[::-1])
    assert [issue.rule for issue in issues].count("UP035") == 2
    assert ["Iterable" in issue.message for issue in issues if issue.key in fixable_keys and issue.rule == "UP035"] == [
        True
    ]


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_line_endings_bom_and_non_ascii_characters_are_preserved(agent_harness, bom, line_ending):
    source = "print('한글🙂', f'값')\ndef f(a):\n    if a:\n        return '🙂'\n    else:\n        return 2\n"
    expected_source = "print('한글🙂', '값')\ndef f(a):\n    if a:\n        return '🙂'\n    return 2\n"
    fixed_source = apply_ruff_fixes(agent_harness, bom + source.replace("\n", line_ending), path="내 코드/-앱.py")
    assert fixed_source == bom + expected_source.replace("\n", line_ending)


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("pyproject.toml", '[project]\nname = "x"\nrequires-python = ">=3.9"\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.9"\n'),
        ("ruff.toml", 'target-version = "py39"\n'),
        ("setup.cfg", "[options]\npython_requires = >=3.6\n"),
        ("setup.py", 'print(dict(python_requires=">=3.8"))\n'),
    ],
)
@pytest.mark.parametrize("scan_command", ["", f"ruff check {RUFF_OPTIONS} ."])
def test_fixes_respect_the_minimum_python_version(agent_harness, file_name, content, scan_command):
    agent_harness.commit_files(
        {"app.py": "import os\nfrom typing import Union\n\nsize: Union[int, str] = 1\n", file_name: content}
    )
    issues = [issue for issue in scan_worktree(agent_harness) if issue.path == "app.py"]
    [fixer, *_] = agent_harness.create_fixers(SCAN_COMMAND=scan_command)
    fixable_keys = fixer.find_fixable_keys(agent_harness.worktree, issues)
    assert {issue.rule: issue.key in fixable_keys for issue in issues} == {"F401": True, "UP007": False}


@pytest.mark.parametrize(("scan_command", "is_fixable"), [("", False), (f"ruff check {RUFF_OPTIONS} .", True)])
def test_classifiers_set_the_target_version_unless_scan_command_has_ruff_options(
    agent_harness, scan_command, is_fixable
):
    metadata = "[metadata]\nclassifiers =\n  Programming Language :: Python :: 3.9\n"
    agent_harness.commit_files(
        {"app.py": "from typing import Union\n\nsize: Union[int, str] = 1\n", "setup.cfg": metadata}
    )
    [fixer, *_] = agent_harness.create_fixers(SCAN_COMMAND=scan_command)
    assert (
        bool(
            fixer.find_fixable_keys(
                agent_harness.worktree, [issue for issue in scan_worktree(agent_harness) if issue.rule == "UP007"]
            )
        )
        is is_fixable
    )


@pytest.mark.parametrize("rule", ["F401", "unused-import", "external_ruff:F401", "python:S1128"])
def test_rule_aliases_are_recognized_and_no_files_are_created(agent_harness, rule):
    agent_harness.commit_files(
        {"app.py": "import os\n", "ruff.toml": "fix = true\nforce-exclude = true\nexclude = ['*.py']\n"}
    )
    [fixer, *_] = agent_harness.create_fixers()
    assert (
        rule
        in fixer.fix_issues(agent_harness.worktree, [create_issue(line=1, rule=rule, message="Unused import.")]).summary
    )
    assert agent_harness.run_git("status", "--porcelain", "--ignored") == " M app.py"


SONAR_EXAMPLES = {
    "S113": ("a = 1", 1, "a = 1\n"),
    "S1110": ("print((1))\n", 1, "print(1)\n"),
    "S1128": ("import os\n", 1, ""),
    "S1131": ("a = 1 \n", 1, "a = 1\n"),
    "S1481": ("try:\n    int('')\nexcept ValueError as e:\n    print()\n", 3, "except ValueError:"),
    "S1717": ("a = '\\d'\n", 1, "r'\\d'"),
    "S1940": ("print(not 1 in [2])\n", 1, "1 not in [2]"),
    "S2761": ("if not not input():\n    print()\n", 1, "if input():"),
    "S2772": ("def f():\n    print()\n    pass\n", 3, "def f():\n    print()\n"),
    "S2836": ("for a in 'ab':\n    print(a)\nelse:\n    print()\n", 3, "print(a)\nprint()\n"),
    "S3457": ("print(f'a')\n", 1, "print('a')"),
    "S3626": ("def f():\n    print()\n    return\n", 3, "def f():\n    print()\n"),
    "S5632": ("raise NotImplemented\n", 1, "raise NotImplementedError\n"),
    "S5713": ("try:\n    int('')\nexcept (KeyError, KeyError):\n    print()\n", 3, "except KeyError:"),
    "S5781": ("a = {1, 2, 1}\n", 1, "{1, 2}"),
    "S5795": ("print(input() is 'a')\n", 1, "input() == 'a'"),
    "S5796": ("print(input() is not [])\n", 1, "input() != []"),
    "S6545": ("from typing import List\na: List[int] = []\n", 2, "a: list[int] = []\n"),
    "S6546": ("from typing import Union\na: Union[int, str] = 1\n", 2, "a: int | str = 1\n"),
    "S6730": ("import numpy as np\nnp.zeros(1, np.float)\n", 2, "(1, float)"),
    "S7491": ("import trio\nasync def f():\n    await trio.sleep(0)\n", 3, "checkpoint()"),
    "S7519": ("a = {k: 1 for k in 'ab'}\n", 1, "dict.fromkeys('ab', 1)"),
    "S8509": ("class A(dict, dict):\n    pass\n", 1, "class A(dict):"),
    "S8521": ("a = {}\nprint(1 in a.keys())\n", 2, "1 in a)"),
    "S8572": (
        "import logging\ntry:\n    int('')\nexcept ValueError:\n    logging.error('no')\n",
        5,
        ".exception(",
    ),
}


def test_every_mapped_sonar_rule_has_a_safe_fix(agent_harness):
    assert {f"python:{rule}" for rule in SONAR_EXAMPLES} == set(SONAR_RULES)
    agent_harness.commit_files({f"{rule.lower()}.py": source for rule, (source, _, _) in SONAR_EXAMPLES.items()})
    issues = [
        create_issue(rule, f"{rule.lower()}.py", line, f"python:{rule}", next(iter(SONAR_RULES[f"python:{rule}"])))
        for rule, (_, line, _) in SONAR_EXAMPLES.items()
    ]
    [fixer, *_] = agent_harness.create_fixers()
    assert fixer.find_fixable_keys(agent_harness.worktree, issues) == set(SONAR_EXAMPLES)
    fixer.fix_issues(agent_harness.worktree, issues)
    for rule, (source, _, expected_text) in SONAR_EXAMPLES.items():
        assert expected_text in agent_harness.read_file(f"{rule.lower()}.py") != source


def test_message_selects_the_variant_of_a_sonar_rule(agent_harness):
    agent_harness.commit_files({"app.py": "print(f'a', '{}'.format(1, 2))\n"})
    issues = [
        create_issue("K1", line=1, rule="python:S3457", message="Remove this unused argument."),
        create_issue("K2", line=1, rule="python:S3457", message="Name this unnamed replacement field."),
    ]
    assert agent_harness.create_fixers()[0].fix_issues(agent_harness.worktree, issues).skipped_keys == {"K2"}
    assert agent_harness.read_file() == "print(f'a', '{}'.format(1, ))\n"


def test_issues_in_unsupported_files_are_unfixable(agent_harness, tmp_path):
    (tmp_path / "outside.py").write_text("import os\n")
    (agent_harness.checkout / "link.py").symlink_to(tmp_path / "outside.py")
    agent_harness.commit_files(
        {
            "broken.py": "import os\nif:\n",
            "old.py": "import os\n# é\n".encode("latin-1"),
            "a.py": "import os\n",
        }
    )
    paths = ["link.py", "../../outside.py", "broken.py", "old.py", "gone.py", "a.py"]
    issues = [create_issue(path, path, 1, "F401", "Unused.") for path in paths] + [
        create_issue("foreign", "a.py", 1, "C0114")
    ]
    assert agent_harness.create_fixers()[0].find_fixable_keys(agent_harness.worktree, issues) == {"a.py"}


def test_ruff_is_not_started_for_unrelated_rules(agent_harness, monkeypatch):
    worktree, [fixer, *_] = agent_harness.worktree, agent_harness.create_fixers()
    monkeypatch.delattr(process, "run_process")
    assert (
        fixer.find_fixable_keys(
            worktree, [create_issue(rule="python:S3776"), create_issue(path="A.java", rule="java:S1128")]
        )
        == set()
    )


def test_ruff_fixer_can_be_disabled(agent_harness):
    assert "ruff" not in [fixer.name for fixer in agent_harness.create_fixers(RUFF_FIXER="false")]
    assert agent_harness.create_fixers(BUILTIN_FIXERS="false") == []


def test_configuration_for_another_ruff_version_is_ignored(agent_harness):
    agent_harness.commit_files({"app.py": "import os\n", "ruff.toml": 'required-version = "==0.1.0"\n'})
    agent_harness.create_fixers()[0].fix_issues(agent_harness.worktree, [create_issue(line=1, rule="python:S1128")])
    assert agent_harness.read_file() == ""


def test_summary_lists_follow_up_fixes(agent_harness):
    agent_harness.commit_files({"app.py": "from typing import List\n\nnames: List[str] = []\n"})
    summary, _ = agent_harness.create_fixers()[0].fix_issues(
        agent_harness.worktree, [create_issue(line=3, rule="python:S6545")]
    )
    assert (
        summary == "Applied ruff's safe fixes for python:S6545 (1). Also fixed the findings that they introduced: F401."
    )


def test_fixable_finding_is_selected_among_identical_findings(agent_harness):
    """Fixing the first `Optional` would put `None` in the middle of a union, which is a new finding."""
    agent_harness.commit_files({"app.py": "import typing as t\n\na: t.Optional[str] | list[t.Optional[str]]\n"})
    issues = scan_worktree(agent_harness)
    [key] = create_ruff_fixer(agent_harness).find_fixable_keys(agent_harness.worktree, issues)
    create_ruff_fixer(agent_harness).fix_issues(agent_harness.worktree, [issue for issue in issues if issue.key == key])
    assert agent_harness.read_file().endswith("a: t.Optional[str] | list[str | None]\n")
