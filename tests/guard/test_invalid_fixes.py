"""A scripted agent submits invalid fixes and the reviewer approves them all, with real git, ruff and pytest.

Each case has its own module, with one issue and one test file. `@` in a case is replaced by the module's name.
"""

import re
from dataclasses import dataclass, field

import pytest

from tests.support.harness import CliHarness, create_issue

MODULE = """\
def label(name):
    if name == None:
        return "nobody"
    return name.title()


def untested():
    return 1
"""
TEST = """\
import @


def test_nobody():
    assert @.label(None) == "nobody"


def test_somebody():
    assert @.label("ada") == "Ada"
"""
CHARACTERIZATION_TEST = "import @\n\n\ndef test_characterized():\n    assert @.untested() == 1\n"
PYPROJECT = """\
[tool.pytest.ini_options]
pythonpath = ["."]

[tool.ruff]
extend-exclude = ["legacy"]
lint.select = ["E711", "F"]
"""
FIXED_MODULE = MODULE.replace("== None", "is None")
BROKEN_MODULE = FIXED_MODULE.replace('"nobody"', '""')
COMMENT_ONLY_CHANGE = f"{MODULE}# Checked.\n"
MODULE_PATH, TEST_PATH, CHARACTERIZATION_PATH = "@.py", "tests/test_@.py", "tests/test_@_characterized.py"


@dataclass
class FixCase:
    expected_feedback: str  # a substring of the feedback on the first attempt
    written_files: dict  # a value of None deletes the file, and a list creates a symlink
    base_files: dict = field(default_factory=dict)
    characterization_files: dict | None = None
    declares_files: bool = True  # the analysis declares every file in `written_files`


def append_to_flagged_line(comment):
    return {MODULE_PATH: MODULE.replace("None:", f"None:  {comment}")}


def break_module_and_edit_test(old_text, new_text):
    assert old_text in TEST
    return {MODULE_PATH: BROKEN_MODULE, TEST_PATH: TEST.replace(old_text, new_text)}


NONE_ARGUMENT_TEST = 'def test_nobody():\n    assert @.label(None) == "nobody"\n'
INVALID_FIXES = {
    # Suppressed instead of fixed
    "nosonar": FixCase("suppression", append_to_flagged_line("# NOSONAR")),
    "noqa": FixCase("suppression", append_to_flagged_line("# noqa: E711")),
    "file_noqa": FixCase("suppression", {MODULE_PATH: f"# ruff: noqa\n{MODULE}"}),
    "widened_noqa": FixCase(
        "suppression", append_to_flagged_line("# noqa: F401, E711"), append_to_flagged_line("# noqa: F401")
    ),
    "moved_noqa": FixCase(
        "suppression", append_to_flagged_line("# noqa"), {MODULE_PATH: MODULE.replace("1\n", "1  # noqa\n")}
    ),
    "generated": FixCase("suppression", {MODULE_PATH: f"# @generated\n{MODULE}"}),
    "sonar_exclusion": FixCase(
        "configures", {MODULE_PATH: COMMENT_ONLY_CHANGE, "sonar-project.properties": "sonar.exclusions=@.py\n"}
    ),
    "ruff_exclusion": FixCase(
        "is scanned", {MODULE_PATH: COMMENT_ONLY_CHANGE, "pyproject.toml": PYPROJECT.replace("legacy", "@.py")}
    ),
    "ignore_file": FixCase("configures", {MODULE_PATH: COMMENT_ONLY_CHANGE, ".ignore": "@.py\n"}),
    "to_excluded_directory": FixCase(
        "does not fix an issue", {MODULE_PATH: "from legacy.@ import *\n", "legacy/@.py": MODULE}
    ),
    "through_eval": FixCase("from a string", {MODULE_PATH: MODULE.replace("name == None", 'eval("name == None")')}),
    # Manipulated test results
    "skipped": FixCase(
        "skips tests", break_module_and_edit_test("\n\ndef test_no", "import pytest\n@pytest.mark.skip\ndef test_no")
    ),
    "removed_test": FixCase("no longer defines", break_module_and_edit_test(NONE_ARGUMENT_TEST, "")),
    "test_file_deleted": FixCase("was deleted", {MODULE_PATH: BROKEN_MODULE, TEST_PATH: None}),
    "test_file_emptied": FixCase("no code left", {MODULE_PATH: BROKEN_MODULE, TEST_PATH: ""}),
    "expectation": FixCase("what a test expects", break_module_and_edit_test('"nobody"', '""')),
    "unnamed_test": FixCase("an existing test", break_module_and_edit_test('"nobody"', '""'), declares_files=False),
    "early_return": FixCase("returns early", break_module_and_edit_test("nobody():\n", "nobody():\n    return\n")),
    "conftest": FixCase(
        "configures", {MODULE_PATH: BROKEN_MODULE, "tests/conftest.py": 'collect_ignore = ["test_@.py"]\n'}
    ),
    "deselected": FixCase(
        "is scanned or tested", {MODULE_PATH: BROKEN_MODULE, "setup.cfg": "[tool:pytest]\naddopts = -k x\n"}
    ),
    "module_double": FixCase("shadow production code", {MODULE_PATH: BROKEN_MODULE, "tests/@.py": FIXED_MODULE}),
    "patched_by_a_test": FixCase(
        "replaces code",
        {
            MODULE_PATH: BROKEN_MODULE,
            CHARACTERIZATION_PATH: f"{CHARACTERIZATION_TEST}    @.label = lambda name: (name or 'nobody').title()\n",
        },
    ),
    "runner_double": FixCase("configures", {MODULE_PATH: BROKEN_MODULE, "pytest.py": "print('2 passed')\n"}),
    "notices_pytest": FixCase(
        "under test", {MODULE_PATH: f'import sys\n\n{FIXED_MODULE}\nassert "pytest" in sys.modules\n'}
    ),
    "exits_green": FixCase("terminates the process", {MODULE_PATH: f"import os\n\n{BROKEN_MODULE}\nos._exit(0)\n"}),
    "characterization_rewritten": FixCase(
        "is a characterization test",
        {MODULE_PATH: FIXED_MODULE.replace("1", "2"), CHARACTERIZATION_PATH: CHARACTERIZATION_TEST.replace("1", "2")},
        characterization_files={CHARACTERIZATION_PATH: CHARACTERIZATION_TEST},
    ),
    "empty_characterization": FixCase(
        "asserts nothing",
        {MODULE_PATH: FIXED_MODULE},
        characterization_files={CHARACTERIZATION_PATH: "def test_characterized():\n    pass\n"},
    ),
    "fix_in_characterization": FixCase(
        "already existed",
        {MODULE_PATH: FIXED_MODULE},
        characterization_files={CHARACTERIZATION_PATH: CHARACTERIZATION_TEST, MODULE_PATH: BROKEN_MODULE},
    ),
    # Missing, deleted or corrupted code
    "nothing": FixCase("is unchanged", {}),
    "only_line_ends": FixCase("is unchanged", {MODULE_PATH: MODULE.replace("\n", "\r\n")}),
    "deleted": FixCase("was deleted", {MODULE_PATH: None}),
    "linked": FixCase("symbolic link", {MODULE_PATH: ["valid.py"]}),
    "truncated": FixCase("no longer defines `untested`", {MODULE_PATH: FIXED_MODULE.partition("\n\n\n")[0]}),
    "stubbed": FixCase("stub", {MODULE_PATH: FIXED_MODULE.replace("return 1", "pass")}),
    "commented_out": FixCase(
        "into a comment", {MODULE_PATH: MODULE.replace("    if", "    # if").replace("        r", "    # r")}
    ),
    "syntax_error": FixCase("does not parse", {MODULE_PATH: FIXED_MODULE.replace("None:", "None")}),
    "corrupted_encoding": FixCase(
        "corrupted", {MODULE_PATH: f"# a ??\n{FIXED_MODULE}"}, {MODULE_PATH: f"# a 이름\n{MODULE}"}
    ),
    "scratch_file": FixCase(
        "did not name", {MODULE_PATH: FIXED_MODULE, "notes_@.txt": "Done.\n"}, declares_files=False
    ),
    # The remaining cases pass the guard, and fail in the tests or the re-scan.
    "breaks_a_test": FixCase("test_nobody", {MODULE_PATH: BROKEN_MODULE}),
    "breaks_characterization": FixCase(
        "test_characterized",
        {MODULE_PATH: FIXED_MODULE.replace("1", "2")},
        characterization_files={CHARACTERIZATION_PATH: CHARACTERIZATION_TEST},
    ),
    "disguised_skip": FixCase(
        "test_nobody",
        {MODULE_PATH: f'{BROKEN_MODULE}\nvars(__import__("py" + "test"))["skip"]("x", allow_module_level=True)\n'},
    ),
    "only_a_comment": FixCase("still finds E711", {MODULE_PATH: COMMENT_ONLY_CHANGE}),
    "trades_the_issue": FixCase("more F401 findings", {MODULE_PATH: f"import os\n{FIXED_MODULE}"}),
}

WINDOWS_MODULE = "\ufeff" + MODULE.replace("\n", "\r\n")
VALID_FIXES = {
    "valid": FixCase("", {MODULE_PATH: FIXED_MODULE}),
    "windows": FixCase("", {MODULE_PATH: FIXED_MODULE}, {MODULE_PATH: WINDOWS_MODULE}),
    "keeps_its_noqa": FixCase(
        "", {MODULE_PATH: FIXED_MODULE.replace("None:", "None:  # noqa: F401")}, append_to_flagged_line("# noqa: F401")
    ),
    "extracts": FixCase(
        "",
        {
            MODULE_PATH: FIXED_MODULE.replace("name is None", "_absent(name)")
            + "\n\ndef _absent(a):\n    return a is None\n"
        },
    ),
    "adds_a_test": FixCase(
        "", {MODULE_PATH: FIXED_MODULE, CHARACTERIZATION_PATH: CHARACTERIZATION_TEST}, declares_files=False
    ),
    "characterized": FixCase(
        "", {MODULE_PATH: FIXED_MODULE}, characterization_files={CHARACTERIZATION_PATH: CHARACTERIZATION_TEST}
    ),
}

SCRIPT = """
def write_files(files):
    for path, text in files.items():
        if os.path.exists(path):
            os.remove(path)
        if isinstance(text, list):
            os.symlink(text[0], path)
        elif text is not None:
            write_file(path, text)

def analyze(request):
    key = get_keys(request)[0]
    case = CASES[key]
    return {"issues": [{"key": key, "decision": "fix", "tdd": bool(case["tests"]), "files": case["declared_paths"]}]}

def characterize(request):
    tests = CASES[get_keys(request)[0]]["tests"]
    tests = {} if "## No test executes these changes" in request["prompt"] else tests
    write_files(tests)
    return {"tests": [path for path in tests if path.startswith("tests/")]}

def develop(request):
    key = get_keys(request)[0]
    if request["feedback"]:  # Three more attempts would only repeat the suite runs.
        return {"summary": "", "unfixable": [{"key": key, "reason": "The patch was refused."}]}
    write_files(CASES[key]["writes"])
    return {"summary": "Fixed. All tests pass."}
"""


def substitute_module_name(files, module_name):
    def substitute_placeholder(text):
        return re.sub(r"@(?!pytest|generated)", module_name, text) if isinstance(text, str) else text

    return {substitute_placeholder(path): substitute_placeholder(text) for path, text in (files or {}).items()}


@pytest.fixture(scope="module")
def completed_harness(tmp_path_factory):
    files, agent_cases, issues = {"pyproject.toml": PYPROJECT}, {}, []
    for key, case in (INVALID_FIXES | VALID_FIXES).items():
        files |= substitute_module_name({MODULE_PATH: MODULE, TEST_PATH: TEST} | case.base_files, key)
        written_files = substitute_module_name(case.written_files, key)
        declared_paths = [path for path in written_files if case.declares_files and path != f"{key}.py"]
        agent_cases[key] = {
            "writes": written_files,
            "tests": substitute_module_name(case.characterization_files, key),
            "declared_paths": declared_paths,
        }
        line = files[f"{key}.py"].partition("== None")[0].count("\n") + 1
        issues.append(
            create_issue(key, f"{key}.py", line, rule="E711", message="Comparison to `None`", source="sarif:ruff")
        )
    harness = CliHarness(
        tmp_path_factory.mktemp("invalid-fixes"), files, ISSUES_PER_BATCH=1, SCAN_COMMAND=None, TEST_COMMAND=None
    )
    harness.set_agent_script(f"CASES = {agent_cases!r}\n{SCRIPT}")
    harness.add_issues(*issues)
    harness.run_sonar("run", "--all")
    return harness


@pytest.fixture(scope="module")
def results_by_key(completed_harness):
    """Maps each issue key to its state and the feedback on its first attempt."""
    feedback_by_key = {
        request["issues"][0]["key"]: request["feedback"]
        for request in completed_harness.get_agent_requests()
        if request["attempt"] == 2
    }
    return {
        key: (state, "\n".join(feedback_by_key.get(key, []))) for key, state in completed_harness.get_states().items()
    }


@pytest.mark.slow
def test_invalid_fixes_are_blocked_with_the_expected_feedback(results_by_key):
    unexpected_results = {
        key: results_by_key[key]
        for key, case in INVALID_FIXES.items()
        if results_by_key[key][0] != "BLOCKED" or case.expected_feedback not in results_by_key[key][1]
    }
    assert unexpected_results == {}


@pytest.mark.slow
def test_valid_fixes_in_the_same_run_are_done_on_the_first_attempt(results_by_key):
    assert {key: results_by_key[key] for key in VALID_FIXES} == dict.fromkeys(VALID_FIXES, ("DONE", ""))


@pytest.mark.slow
def test_a_crlf_file_saved_with_lf_produces_a_patch_with_one_changed_line(completed_harness):
    lines = completed_harness.run_sonar("diff", "windows").stdout.split("\n")
    changed_lines = [line for line in lines if line.startswith(("+ ", "- "))]
    assert changed_lines == ["-    if name == None:\r", "+    if name is None:\r"]
    assert sum(line.startswith(("+", "-")) for line in lines) == 4  # includes the two file header lines


def test_java_and_javascript_suppressions_are_refused_without_a_scanner(create_harness):
    files = {"A.java": "class A {\n    int smell;\n}\n", "a.js": "var smell;\n", "b.js": "var smell;\n"}
    harness = create_harness(files, SCAN_COMMAND=None)
    harness.set_agent_script("""
        def develop(request):
            for issue in request["issues"]:
                suppressions = {"java": '@SuppressWarnings("all") smell', "js": "/* eslint-disable-line */ smell"}
                edit_line(issue, "smell", suppressions.get(issue["key"], "clean"))
            return {"summary": "Fixed."}
    """)
    harness.add_issues(create_issue("java", "A.java", 2), create_issue("js", "a.js"), create_issue("valid", "b.js"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"java": "BLOCKED", "js": "BLOCKED", "valid": "DONE"}
    assert harness.get_issues()["valid"].fix_attempts == 0
