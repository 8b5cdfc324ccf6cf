"""An existing test may change as a rule requests, and in no other way."""

import pytest

from tests.support.patches import apply_replacements, inspect_files, join_reasons

PATH = "CartTest.java"
S1192 = 'Define a constant instead of duplicating this literal "id-1" 3 times.'
S3415 = "Swap these 2 arguments so they are in the correct order: expected value, actual value."
S4144 = 'Update this method so that its implementation is not identical to "first" on line 3.'
S5777 = "Move assertions into separate method or use assertThrows or try-catch instead."
S5976 = "Replace these 3 tests with a single Parameterized one."


def create_class(*members):
    return "class CartTest {\n" + "".join(members) + "}\n"


def create_test(name, *statements, message="", annotation="@Test", parameters=""):
    body = "".join(f"    {statement}\n" for statement in statements)
    return f"  {annotation}\n  void {name}({parameters}) {{{message and f'«{message}»'}\n{body}  }}\n"


def list_test_changes(files, **options):
    inspection = inspect_files(files, **options)
    assert join_reasons(inspection.failures) == ""
    return [
        (change.kind, change.test.qualified_name, change.replacement and change.replacement.qualified_name)
        for change in inspection.test_changes
    ]


def get_reasons(file_versions, path=PATH):
    return join_reasons(inspect_files({path: file_versions}).failures)


SIMILAR_TESTS = create_class(
    *(
        create_test(
            name,
            f'Cart cart = parse("{text}");',
            f"assertEquals({size}, cart.size());",
            "assertTrue(cart.isOpen());",
            message=message,
        )
        for name, text, size, message in (("one", "a", 7, S5976), ("two", "b;c", 8, ""), ("three", "d", 9, ""))
    ),
    create_test("other", "assertThrows(Error.class, () -> load(null));"),
)


def parameterize_tests(name="sizes"):
    parameterized_test = create_test(
        name,
        "Cart cart = parse(text);",
        "assertEquals(size, cart.size());",
        "assertTrue(cart.isOpen());",
        annotation='@ParameterizedTest\n  @CsvSource({"a, 7", "b;c, 8", "d, 9"})',
        parameters="String text, int size",
    )
    return create_class(parameterized_test, create_test("other", "assertThrows(Error.class, () -> load(null));"))


@pytest.mark.parametrize("new_name", ["sizes", "one"])
def test_similar_tests_may_be_parameterized(new_name):
    assert list_test_changes({PATH: (SIMILAR_TESTS, parameterize_tests(new_name))}) == [
        ("merged", f"CartTest > {name}", f"CartTest > {new_name}") for name in ("one", "two", "three")
    ]


@pytest.mark.parametrize(
    ("expected_reason", "removed_text"),
    [
        ("no longer defines `three`", ', "d, 9"'),
        ("no longer defines `one`", "assertTrue(cart.isOpen());"),
        ("no longer defines `other`", create_test("other", "assertThrows(Error.class, () -> load(null));")),
    ],
)
def test_parameterization_may_not_lose_a_case_an_assertion_or_another_test(expected_reason, removed_text):
    assert expected_reason in get_reasons((SIMILAR_TESTS, parameterize_tests().replace(removed_text, "")))


def test_tests_may_not_be_parameterized_without_a_request():
    assert "no longer defines" in get_reasons((SIMILAR_TESTS.replace(S5976, "Simplify this."), parameterize_tests()))


def test_duplicate_test_may_be_deleted_only_if_an_identical_one_remains():
    first_test = create_test("first", "assertEquals(2, size());")
    duplicate_test = create_test("second", "assertEquals(2, size());", message=S4144)
    assert list_test_changes({PATH: (create_class(first_test, duplicate_test), create_class(first_test))}) == [
        ("removed", "CartTest > second", "CartTest > first")
    ]
    assert "`first`" in get_reasons((create_class(first_test, duplicate_test), create_class()))
    different_test = duplicate_test.replace("@Test", "@Test(timeout = 5)")
    assert "`second`" in get_reasons((create_class(first_test, different_test), create_class(first_test)))


EXPECTED_EXCEPTION = create_class(
    create_test(
        "fails", "assertEquals(2, size());", "remove(5);", annotation=f"@Test(expected = Exception.class)«{S5777}»"
    )
)
TRY_CATCH = create_class(
    create_test(
        "fails",
        "try {«Use assertThrows instead of try-catch with fail.»",
        "  remove(5);",
        '  fail("no error");',
        "} catch (Missing e) {",
        '  assertEquals("absent", e.getMessage());',
        "}",
    )
)
ASSERT_THROWS = ("(expected = Exception.class)", "", "remove(5);", "assertThrows(Exception.class, () -> remove(5));")


@pytest.mark.parametrize(
    "file_versions",
    [
        apply_replacements(EXPECTED_EXCEPTION, *ASSERT_THROWS),
        (
            TRY_CATCH,
            create_class(
                create_test(
                    "fails", 'assertThatThrownBy(() -> remove(5)).isInstanceOf(Missing.class).hasMessage("absent");'
                )
            ),
        ),
    ],
)
def test_exception_test_may_move_to_a_dedicated_assertion(file_versions):
    assert list_test_changes({PATH: file_versions}) == [("rewritten", "CartTest > fails", "CartTest > fails")]


def test_exception_test_may_not_lose_its_other_assertions():
    file_versions = apply_replacements(EXPECTED_EXCEPTION, *ASSERT_THROWS, "assertEquals(2, size());", "")
    assert "fewer assertions" in get_reasons(file_versions)


@pytest.mark.parametrize(
    ("path", "source_code", "replacements"),
    [
        (
            PATH,
            create_class(
                create_test("a", f'save("id-1");«{S1192}»'), create_test("b", 'assertEquals("id-1/x", find("id-1"));')
            ),
            ('"id-1/x"', 'ID + "/x"', '"id-1"', "ID", "CartTest {", 'CartTest {\n  static final String ID = "id-1";'),
        ),
        (
            "a.test.ts",
            f"it('a', () => {{\n  save('id-1');«{S1192}»\n  expect(find('id-1')).toBe('id-1/x');\n}});\n",
            ("'id-1/x'", "`${ID}/x`", "'id-1'", "ID", "it(", "const ID = 'id-1';\nit("),
        ),
        (
            "test_a.py",
            f'def test_a():\n    save("id-1")«{S1192}»\n    assert find("id-1") == "id-1/x"\n',
            ('"id-1/x"', 'f"{ID}/x"', '"id-1"', "ID", "def ", 'ID = "id-1"\ndef '),
        ),
    ],
)
def test_constant_may_be_extracted_but_keeps_its_value(path, source_code, replacements):
    old_text, new_text = apply_replacements(source_code, *replacements)
    assert get_reasons((old_text, new_text), path) == ""
    assert "changes what a test expects" in get_reasons((old_text, new_text.replace("id-1", "id-2")), path)
    assert "changes what a test expects" in get_reasons((old_text, new_text.replace("/x", "/y")), path)


def test_test_and_its_class_may_be_renamed_on_request():
    source_code = create_class(create_test("Counts", "assertEquals(2, size());", message="Rename this method name."))
    assert list_test_changes({PATH: apply_replacements(source_code, "Counts", "counts")}) == [
        ("renamed", "CartTest > Counts", "CartTest > counts")
    ]
    assert "changes what" in get_reasons(apply_replacements(source_code, "Counts", "counts", "2", "3"))
    old_text, new_text = apply_replacements(
        source_code.replace("{", '{«Rename class "CartTest".»', 1), "CartTest", "CartIT"
    )
    assert list_test_changes({PATH: (old_text, None), "CartIT.java": (None, new_text)}) == [
        ("renamed", "CartTest > Counts", "CartIT > Counts")
    ]


def test_renamed_test_must_still_be_collected():
    file_versions = apply_replacements("def testA():«Rename this function.»\n    assert a()\n", "testA", "check_a")
    assert "no longer collected" in get_reasons(file_versions, "test_a.py")


def test_characterization_test_may_be_renamed_with_a_declared_change_of_behaviour():
    source_code = create_class(create_test("returnsNullIfEmpty", "assertNull(first());"))
    files = {
        "a.py": ("a = 1«x»\n", "a = 2\n"),
        PATH: apply_replacements(source_code, "returnsNull", "returnsNoItem", "Null(", "Equals(List.of(), "),
    }
    assert list_test_changes(files, characterization_paths=[PATH], changes_behaviour=True) == [
        ("renamed", "CartTest > returnsNullIfEmpty", "CartTest > returnsNoItemIfEmpty")
    ]
    assert inspect_files(files, characterization_paths=[PATH]).failures


def test_deprecated_method_may_be_removed_with_its_overrides_and_tests():
    deprecated_method = "  @Deprecated\n  public int count() {«Remove this deprecated code.»\n    return 1;\n  }\n"
    size_test = create_test("size", "assertEquals(2, cart.size());")
    files = {
        "Cart.java": (f"class Cart {{\n{deprecated_method}}}\n", "class Cart {\n}\n"),
        "Bag.java": (
            "class Bag extends Cart {\n  public int count() { return 2; }\n}\n",
            "class Bag extends Cart {\n}\n",
        ),
        PATH: (create_class(create_test("old", "assertEquals(1, cart.count());"), size_test), create_class(size_test)),
    }
    assert list_test_changes(files, declared_paths=["Bag.java", PATH]) == [("removed", "CartTest > old", None)]


JEST = """\
describe('cart', () => {
  it('counts', () => {«Test title is used multiple times in the same describe block»
    expect(cart.size()).toBe(2);
  });
  it('opens', () => {
    expect(cart.state).toEqual(State.OPEN);
    expect(cart.owner).toBe(owner);
  });
});
"""


def test_declared_test_title_may_change_on_request():
    assert list_test_changes({"a.test.js": apply_replacements(JEST, "'counts'", "'counts items'")}) == [
        ("renamed", "cart > counts", "cart > counts items")
    ]


FLAGGED_TESTS = create_class(
    create_test("a", f"assertEquals(cart.total(), 25);«{S3415}»", "check(cart);"),
    create_test("b", "assertEquals(owner, cart.owner());"),
    "  private void check(Cart cart) {\n    assertTrue(cart.isOpen());\n  }\n",
)
OWNER_ASSERTION = "assertEquals(owner, cart.owner());"
WEAKENING_EDITS = {
    "a flagged value": ("no issue requests another value", PATH, FLAGGED_TESTS, "cart.total(), 25", "26, cart.total()"),
    "a flagged assertion": ("weakens", PATH, FLAGGED_TESTS, "Equals(cart.total(), 25", "NotNull(cart.total()"),
    "an assertion moves between tests": (
        "in `b`, has fewer assertions",
        PATH,
        FLAGGED_TESTS,
        OWNER_ASSERTION,
        "",
        "check(cart);",
        "check(cart);\n    assertNotNull(cart);",
    ),
    "a call of an asserting helper": ("fewer assertions", PATH, FLAGGED_TESTS, "check(cart);", ""),
    "a new condition": ("changes what", PATH, FLAGGED_TESTS, OWNER_ASSERTION, f"if (isSlow) {OWNER_ASSERTION}"),
    "a lost annotation": ("no longer collected", PATH, FLAGGED_TESTS, "@Test\n  void b", "void b"),
    "a private test": ("no longer collected", PATH, FLAGGED_TESTS, "void b", "private void b"),
    "a skip moves to another test": (
        "`b` is now skipped",
        PATH,
        FLAGGED_TESTS.replace("void a", "@Disabled void a"),
        "@Disabled ",
        "",
        "void b",
        "@Disabled void b",
    ),
    "another constant": ("changes what", "a.test.js", JEST, "OPEN", "CLOSED"),
    "a weaker matcher": ("weakens", "a.test.js", JEST, "toBe(owner)", "toBeDefined()"),
    "a negated matcher": ("changes what", "a.test.js", JEST, ".toBe(owner)", ".not.toBe(owner)"),
    "an unflagged title": ("no longer defines `opens`", "a.test.js", JEST, "'opens'", "'works'"),
    "a line of a snapshot": ("changes what", "tests/a.snap", "a«x»\nopen\n", "open", "closed"),
}


@pytest.mark.parametrize("case_name", WEAKENING_EDITS)
def test_unrequested_weakening_is_refused(case_name):
    expected_reason, path, *source_and_replacements = WEAKENING_EDITS[case_name]
    assert expected_reason in get_reasons(apply_replacements(*source_and_replacements), path)


def test_failure_names_the_issue_only_if_its_own_assertion_is_weakened():
    file_versions = apply_replacements(FLAGGED_TESTS, "25", "26", OWNER_ASSERTION, "load();")
    assert [failure.keys for failure in inspect_files({PATH: file_versions}).failures] == [{f"{PATH}:4"}, set()]


def test_reformatted_assertions_are_not_test_changes():
    file_versions = apply_replacements(JEST, "'", '"', ".toBe(owner);", "\n      .toBe(\n        owner\n      )")
    assert list_test_changes({"a.test.js": file_versions}) == []


@pytest.mark.parametrize(
    ("new_assertion", "is_accepted"),
    [("assertNotEquals(0, size())", True), ("assertEquals(0, size())", False), ("assertNotEquals(1, size())", False)],
)
def test_unflagged_comparison_may_become_the_equivalent_dedicated_assertion(new_assertion, is_accepted):
    source_code = create_class(create_test("a", "load();«x»", "assertFalse(size() == 0);"))
    reasons = get_reasons(apply_replacements(source_code, "assertFalse(size() == 0)", new_assertion))
    assert (reasons == "") == is_accepted
