import os

import pytest

from orchestrator.checks.equivalence.class_file import parse_class_file
from orchestrator.checks.equivalence.program import NotComparableError
from orchestrator.domain.evidence import ChangedLines
from tests.equivalence.support import JavaProjects

CART_PATH, LIMITS_PATH = "src/shop/Cart.java", "src/shop/Limits.java"
# More than 256 constants, so that a new local variable name moves one across the boundary of `ldc`.
STRINGS = ", ".join(f'"s{index}"' for index in range(140))
CART = f"""\
package shop;

import java.lang.annotation.*;
import java.util.*;
import java.io.File;

public class Cart {{
    enum Size {{ SMALL, LARGE }}
    @Retention(RetentionPolicy.SOURCE) @interface Generate {{ int value() default 0; }}
    @Retention(RetentionPolicy.RUNTIME) @interface Column {{ String value(); }}

    final static int MAX_COUNT = 10;
    @Generate int width, height;
    @Column("total") long total;

    int count(List<String> items, boolean isOpen) {{
        List<String> Item_List = new ArrayList<String>(items);
        int first = 1, second = 2;
        if (isOpen) {{
            if (Item_List.isEmpty()) {{
                return (int) (first + second);
            }}
        }}
        return Limits.LOW; // The default.
    }}

    int price(Size size) {{
        switch (size) {{
            case SMALL: return 5;
            default: return 7;
        }}
    }}

    Runnable log(int captured) {{
        int number = captured;
        return new Runnable() {{ public void run() {{ System.out.println(number); }} }};
    }}

    public String toString() {{
        return total > 0 ? List.of({STRINGS}).toString() : "total " + total;
    }}
}}
"""
FILES = {CART_PATH: CART, LIMITS_PATH: "package shop;\nclass Limits { static final int LOW = 1, HIGH = 2; }\n"}


def edit_files(*replacements, files=FILES, path=CART_PATH):
    text = files[path]
    for old_text, new_text in zip(replacements[::2], replacements[1::2], strict=True):
        assert old_text in text
        text = text.replace(old_text, new_text)
    return files | {path: text}


EQUIVALENT_VERSIONS = {
    "local variable": edit_files("Item_List", "itemList"),
    "local variable that shifts the constant pool": edit_files("first", "total", "second", "width"),
    "diamond, cast and parentheses": edit_files("<String>(", "<>(", "(int) (first + second)", "first + second"),
    "split declaration": edit_files("1, second", "1;\n        int second"),
    "merged ifs": edit_files("isOpen) {\n            if (", "isOpen && ", "second);\n            }", "second);"),
    "comment, import and modifier order": edit_files(
        " // The default.", "", "import java.io.File;\n", "", "final static", "static final"
    ),
    "override annotation": edit_files("public String toString", "@Override\n    public String toString"),
}
DIFFERENT_VERSIONS = {
    "constant that only other classes inline": edit_files("MAX_COUNT = 10", "MAX_COUNT = 11"),
    "parameter name": edit_files("isOpen", "open"),
    "runtime annotation": edit_files('@Column("total")', '@Column("sum")'),
    "source annotation": edit_files("@Generate int", "@Generate(1) int"),
    "source annotation of a split field": edit_files("width, height", "width; int height"),
    "source annotation of a local variable": edit_files("int number", "@Generate int number"),
    "deprecation in a comment": edit_files("    @Column", "    /** @deprecated */ @Column"),
    "enum switch table": edit_files("case SMALL", "case LARGE"),
    "captured variable": edit_files("number", "value"),
    "concatenation recipe": edit_files('"total "', '"sum "'),
    "member order": edit_files("width, height", "height, width"),
    "generic signature": edit_files("List<String> items", "List<? extends String> items"),
}
RENAMED_VERSION = EQUIVALENT_VERSIONS["local variable"]
MIXED_VERSION = edit_files("return 7", "return 8", files=RENAMED_VERSION)
DEPENDENT_VERSION = edit_files("HIGH = 2", "HIGH = 1", files=edit_files("LOW", "HIGH"), path=LIMITS_PATH)
RETURN_VERSION = edit_files("return 7", "return 8")
COMMENT_VERSION = edit_files("return 7;", "return 7; // Large.")


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    versions = [*EQUIVALENT_VERSIONS.values(), *DIFFERENT_VERSIONS.values()]
    versions += [FILES, MIXED_VERSION, DEPENDENT_VERSION, COMMENT_VERSION]
    return JavaProjects(tmp_path_factory.mktemp("projects"), versions)


def test_equivalent_edits_are_recognized(projects):
    for name, files in EQUIVALENT_VERSIONS.items():
        result = projects.compare_versions(FILES, files, CART_PATH)
        assert result.is_equivalent, (name, result.difference)


def test_observable_edits_are_not_equivalent(projects):
    for name, files in DIFFERENT_VERSIONS.items():
        result = projects.compare_versions(FILES, files, CART_PATH)
        assert not result.is_equivalent and not result.lines, name
        assert result.difference.startswith("The patch changes "), name


def test_only_lines_of_equivalent_methods_are_recorded(projects):
    result = projects.compare_versions(FILES, MIXED_VERSION, CART_PATH)
    assert (result.is_equivalent, result.lines) == (False, ChangedLines(removed=[0, 1], added=[0, 1]))


def test_patches_to_different_methods_of_one_file_are_judged_separately(projects):
    texts = [files[CART_PATH] for files in (FILES, RENAMED_VERSION, MIXED_VERSION)]
    results = [projects.compare_versions(FILES, MIXED_VERSION, CART_PATH, texts[index : index + 2]) for index in (0, 1)]
    assert [result.is_equivalent for result in results] == [True, False]


def test_patches_that_cancel_each_other_are_not_equivalent(projects):
    texts = [files[CART_PATH] for files in (FILES, RETURN_VERSION, COMMENT_VERSION)]
    for index in (0, 1):
        result = projects.compare_versions(FILES, COMMENT_VERSION, CART_PATH, texts[index : index + 2])
        assert result.difference == "Several patches of the merge train change Cart.price."


def test_equivalence_must_not_depend_on_another_patch(projects):
    result = projects.compare_versions(FILES, DEPENDENT_VERSION, CART_PATH)
    assert result.difference == "The file uses `HIGH`, which the same merge train changes."


@pytest.mark.parametrize(
    ("path", "expected_difference"),
    [
        ("target/classes/META-INF/Cart.json", "The build generates a different target/classes/META-INF/Cart.json."),
        ("src/java21/shop/Cart.java", "Another source file has the same package and name."),
        ("target/classes/git.properties", ""),
    ],
)
def test_other_files_of_the_build_can_prevent_equivalence(projects, path, expected_difference):
    file_path = projects.get_directory(RENAMED_VERSION) / path
    file_path.parent.mkdir(parents=True, exist_ok=True)
    file_path.write_text("package shop;\n")
    result = projects.compare_versions(FILES, RENAMED_VERSION, CART_PATH)
    file_path.unlink()
    assert (result.is_equivalent, result.difference) == (not expected_difference, expected_difference)


def test_stale_class_files_are_not_compared(projects):
    class_paths = list(projects.get_directory(RENAMED_VERSION).rglob("*.class"))
    for path in class_paths:
        os.utime(path, (0, 0))
    result = projects.compare_versions(FILES, RENAMED_VERSION, CART_PATH)
    for path in class_paths:
        path.touch()
    assert result.difference.startswith("The test command did not compile the file")


def test_truncated_class_file_is_not_comparable(projects):
    content = (projects.get_directory(FILES) / "target/classes/shop/Limits.class").read_bytes()
    for size in range(len(content)):
        with pytest.raises(NotComparableError):
            parse_class_file(content[:size])
