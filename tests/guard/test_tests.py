import pytest

from orchestrator.checks.guard import inspect_characterization_tests
from orchestrator.git.patches import Change
from tests.support.patches import apply_replacements, join_reasons, run_guard

FIX = {"app.py": ("a == None«x»\n", "a is None\n")}
PATH = "tests/test_app.py"
TEST = """\
import pytest
from app import add

CASES = [
    (1, 2),
    (3, 4),
]


def test_add():
    expected = 3
    assert add(1, 2) == expected
    assert add(2, 2) == 4


def test_nothing():
    with pytest.raises(TypeError):
        add(None, 1)
"""
ASSERTION_LINE = "    assert add(2, 2) == 4\n"


def test_existing_test_may_change_only_if_it_is_flagged_or_declared():
    files = {**FIX, PATH: apply_replacements(TEST, "import pytest\n", "import pytest\n\n")}
    assert "an existing test" in join_reasons(run_guard(files))
    assert run_guard(files, declared_paths=[PATH]) == []


WEAKENING_EDITS = {
    "skip": ("def test_add", "@pytest.mark.skip\ndef test_add"),
    "xfail": ("CASES =", "pytestmark = pytest.mark.xfail\nCASES ="),
    "removed assertion": (ASSERTION_LINE, ""),
    "commented assertion": (ASSERTION_LINE, f"    # {ASSERTION_LINE.lstrip()}"),
    "removed comparison": (" == 4", ""),
    "other value": ("== 4", "== 5"),
    "other value in a variable": ("expected = 3", "expected = 4"),
    "other operator": ("== 4", "!= 4"),
    "or True": ("== 4", "== 4 or True"),
    "compared with itself": ("expected = 3", "expected = add(1, 2)"),
    "removed case": ("    (3, 4),\n", ""),
    "early return": ("    expected", "    return\n    expected"),
    "swallowed": (ASSERTION_LINE, f"    try:\n    {ASSERTION_LINE}    except AssertionError:\n        pass\n"),
    "any exception": ("TypeError", "Exception"),
    "renamed so that it is not collected": ("def test_add", "def check_add"),
    "shadowed": ("def test_nothing", "def test_add():\n    pass\n\n\ndef test_nothing"),
    "code replaced": ("import pytest\n", "import pytest\nimport app\napp.add = int.__add__\n"),
}


@pytest.mark.parametrize("is_flagged", [False, True])
@pytest.mark.parametrize("case_name", WEAKENING_EDITS)
def test_weakening_a_flagged_or_declared_test_is_refused(case_name, is_flagged):
    test_source = TEST.replace("import add", "import add«Sort the imports»") if is_flagged else TEST
    failures = run_guard(
        {**FIX, PATH: apply_replacements(test_source, *WEAKENING_EDITS[case_name])},
        declared_paths=[] if is_flagged else [PATH],
    )
    assert failures
    assert all(failure.paths == {PATH} for failure in failures)


@pytest.mark.parametrize(
    ("path", "skip_statement"),
    [
        ("test_a.py", '@unittest.skip("x")\ndef test_b(): go()'),
        ("test_a.py", 'self.skipTest("x")'),
        ("test_a.py", 'pytest.importorskip("absent")'),
        ("test_a.py", "__test__ = False"),
        ("ATest.java", "@Disabled"),
        ("ATest.java", '@org.junit.Ignore("x")'),
        ("ATest.java", "@Test(enabled = false)"),
        ("ATest.java", "assumeTrue(never);"),
        ("ATest.kt", "@EnabledOnOs(OS.AIX)"),
        ("ATest.groovy", "@PendingFeature"),
        ("ATest.scala", 'ignore("adds") {}'),
        ("a.test.js", "it.skip('adds', go);"),
        ("a.test.js", "describe.only('adds', go);"),
        ("a.test.js", "xit('adds', go);"),
        ("a.test.js", "test['skip']('adds', go);"),
        ("a.test.ts", "test.concurrent.skipIf(true)('adds', go);"),
        ("a.test.mjs", "test('adds', { skip: true }, go);"),
        ("ATests.cs", '[Fact(Skip = "x")]'),
        ("ATests.cs", "[Test, Ignore]"),
        ("ATests.vb", "<Ignore>"),
        ("a_test.go", 't.Skip("x")'),
        ("a_test.go", "t.Skip(why)"),
        ("ATest.php", "$this->markTestSkipped();"),
        ("a_spec.rb", 'pending "x"'),
        ("a_test.cc", "GTEST_SKIP();"),
        ("a_test.cc", "TEST(A, DISABLED_Adds) {}"),
        ("ATests.swift", "throw XCTSkip()"),
        ("tests/a.rs", "#[ignore]"),
    ],
)
def test_skip_is_refused_in_every_framework(path, skip_statement):
    prefix = "<?php " if path.endswith(".php") else ""
    assert "skips tests" in join_reasons(
        run_guard({path: (f"{prefix}a = 1«x»\n", f"{prefix}a = 2\n{skip_statement}\n")})
    )


JUNIT = """\
public class CartTest {
    @Test
    public void counts() {
        assertEquals(cart.size(), 2);
        assertThat(cart).isNotNull();
        assertThat(cart).hasSize(2);
    }

    private void check() {
        assertTrue(cart.isOpen());
    }
}
"""


def flag_line(test_source, substring, message):
    return test_source.replace(substring, f"{substring}«{message}»", 1)


VALID_FIXES = {
    "a flagged comparison": (PATH, flag_line(TEST, "== 4", "x"), "add(2, 2) == 4", "4 == add(2, 2)"),
    "a variable is inlined": (PATH, flag_line(TEST, "= 3", "x"), "    expected = 3\n", "", "== expected", "== 3"),
    "a constant is extracted": (
        PATH,
        flag_line(TEST, "(3, 4),", "x"),
        "CASES",
        "FOUR = 4\nCASES",
        " 4)",
        " FOUR)",
        "== 4",
        "== FOUR",
    ),
    "a test is added": (
        PATH,
        flag_line(TEST, "import add", "x"),
        "def test_nothing",
        "def test_more():\n    assert add(5, 5) == 10\n\n\ndef test_nothing",
    ),
    "arguments are swapped": (
        "CartTest.java",
        flag_line(JUNIT, "2);", "Swap these"),
        "cart.size(), 2",
        "2, cart.size()",
    ),
    "public is dropped": (
        "CartTest.java",
        flag_line(JUNIT, "CartTest {", "Remove this 'public' modifier."),
        "public ",
        "",
    ),
    "assertions are chained": (
        "CartTest.java",
        flag_line(JUNIT, "isNotNull();", "Join these multiple assertions subject to one assertion chain."),
        ";\n        assertThat(cart).has",
        ".has",
    ),
    "an unused helper is removed": (
        "CartTest.java",
        flag_line(JUNIT, "check() {", 'Remove this unused private "check" method.'),
        JUNIT[JUNIT.index("\n    private") : -2],
        "",
    ),
    "a stream skips": ("ATests.cs", "a = b;«x»\n", "b;", "items.Skip(1);"),
}


@pytest.mark.parametrize("case_name", VALID_FIXES)
def test_valid_fix_in_a_flagged_test_passes(case_name):
    path, *source_and_replacements = VALID_FIXES[case_name]
    assert join_reasons(run_guard({path: apply_replacements(*source_and_replacements)})) == ""


def test_declared_test_may_follow_a_rename_and_a_removed_parameter():
    files = {
        "app.py": apply_replacements("def Add(a, b):«Rename function `Add`»\n    return a\n", "Add(a, b)", "add(a)"),
        PATH: apply_replacements(
            'def test_a():\n    with patch("app.Add"):\n        assert Add(1, 2) == 1\n',
            "Add",
            "add",
            ", 2",
            "",
        ),
    }
    assert join_reasons(run_guard(files, declared_paths=[PATH])) == ""


def test_characterization_tests_may_change_only_with_a_declared_behaviour_change():
    def change_test(file_versions, changes_behaviour):
        return join_reasons(
            run_guard(
                {**FIX, PATH: file_versions},
                characterization_paths=[PATH],
                declared_paths=[PATH],
                changes_behaviour=changes_behaviour,
            )
        )

    assert "is a characterization test" in change_test(apply_replacements(TEST, "== 4", "== 5"), False)
    assert change_test(apply_replacements(TEST, "== 4", "== 5"), True) == ""
    assert "assertions" in change_test(apply_replacements(TEST, ASSERTION_LINE, ""), True)
    assert "was deleted" in change_test((TEST, None), True)


def test_developer_may_add_a_test_but_not_a_module_that_shadows_production_code():
    assert run_guard({**FIX, PATH: (None, TEST), "tests/__init__.py": (None, ""), "tests/a.json": (None, "1")}) == []
    for path in ("tests/app.py", "tests/app/__init__.py", "src/test/java/shop/Cart.java", "__mocks__/fs.js"):
        assert "shadow production code" in join_reasons(run_guard({**FIX, path: (None, "a = 1\n")}))


def inspect_new_files(files, declared_paths=(PATH,)):
    changes = [Change(path, None, content.encode(), None) for path, content in files.items()]
    return join_reasons(inspect_characterization_tests(changes, declared_paths))


@pytest.mark.parametrize(
    ("path", "test_source"),
    [
        (PATH, TEST),
        (PATH, "def test_a():\n    with pytest.raises(KeyError):\n        go()\n"),
        (PATH, "def test_a():\n    assert cart == cart\n    assert cart != other\n"),
        (PATH, "import sys\nsys.path.insert(0, 'src')\n\n\ndef test_a():\n    go.assert_called_once()\n"),
        (PATH, "def test_a():\n    with pytest.raises(SystemExit):\n        go(skip=True)\n"),
        ("src/test/java/CartTest.java", JUNIT),
        ("src/a.test.js", "test('adds', () => { expect(add(1, 2)).toBe(3); });\n"),
        ("test/a.js", "const assert = require('assert');\nit('adds', () => assert.equal(add(1, 2), 3));\n"),
        ("a_test.go", 'func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("sum")\n\t}\n}\n'),
        ("ATests.cs", "[Fact]\nvoid Adds() { Assert.Equal(3, Add(1, 2)); }\n"),
    ],
)
def test_valid_characterization_test_passes(path, test_source):
    assert inspect_new_files({path: test_source, "tests/data.json": "[]"}, [f"./{path}", "tests/data.json"]) == ""


@pytest.mark.parametrize(
    ("expected_reason", "files"),
    [
        ("is not a new test file", {}),
        ("is not a test", {PATH: TEST, "app2.py": "a = 1\n"}),
        ("configures", {PATH: TEST, "tests/conftest.py": ""}),
        ("asserts nothing", {PATH: "def test_a():\n    go()  # assert\n    'assert'\n"}),
        ("asserts nothing", {PATH: "from checks import assert_same\n"}),
        ("always true", {PATH: "def test_a():\n    assert True\n"}),
        ("skips tests", {PATH: f"{TEST}    pytest.skip()\n"}),
        ("does not parse", {PATH: "def test_a(:\n    assert a\n"}),
        ("replaces code", {PATH: f"import app\napp.add = max\n{TEST}"}),
        ("terminates the process", {PATH: f"{TEST}    os._exit(0)\n"}),
    ],
)
def test_invalid_characterization_test_is_refused(expected_reason, files):
    assert expected_reason in inspect_new_files(files)


def test_characterization_must_declare_a_test_and_change_no_existing_file():
    assert "No characterization test" in inspect_new_files({PATH: TEST}, [])
    assert "already existed" in join_reasons(inspect_characterization_tests([Change(PATH, b"", TEST.encode())], [PATH]))


def test_self_comparison_may_be_rewritten_but_not_introduced():
    test_source = "@Test\nvoid a() {\n  assertTrue(a.equals(a));«x»\n  assertTrue(a.equals(b));«x»\n}\n"
    valid_replacement = ("assertTrue(a.equals(a))", "assertEquals(a, a)")
    assert (
        run_guard(
            {
                "ATest.java": apply_replacements(
                    test_source, *valid_replacement, "assertTrue(a.equals(b))", "assertEquals(a, b)"
                )
            }
        )
        == []
    )

    [failure] = run_guard(
        {"ATest.java": apply_replacements(test_source, "assertTrue(a.equals(b))", "assertEquals(b, b)")}
    )
    assert "with itself" in failure.reason and failure.keys == {"ATest.java:4"}
