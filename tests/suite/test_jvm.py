import pytest

from orchestrator.checks.equivalence.build_output import BuildOutput
from orchestrator.checks.suite import WHOLE_SUITE, Baseline
from orchestrator.verification.build_store import BuildStore
from tests.support.executables import require_executable
from tests.support.suites import POM_XML, require_suite_tool, write_files

TOTAL_SOURCE = "package shop;\npublic class Total {\n  public static int of(int a, int b) { return a + b; }\n}\n"
TEST_SOURCE = """
    package shop;
    import static org.junit.jupiter.api.Assertions.*;
    import org.junit.jupiter.api.*;
    import org.junit.jupiter.params.*;
    import org.junit.jupiter.params.provider.*;

    class ShopTest {
      @Test void totals() { assertEquals(3, Total.of(1, 2)); }
      @Test void old() { fail("old"); }
      @Disabled @Test void skipped() {}
      @ParameterizedTest @ValueSource(ints = {1, 2}) void parameterized(int n) {}
      @Nested class Inner { @Test void runs() {} }
    }
"""
CHARACTERIZATION_SOURCE = """
    package shop.checks;
    import org.junit.jupiter.api.*;
    class Behavior { @Test void outer() {} @Nested class Inner { @Test void inner() {} } }
"""
SOURCE_PATH = "web/src/main/java/shop/Total.java"
CHARACTERIZATION_FILES = {"web/src/test/java/shop/checks/Behavior.java": CHARACTERIZATION_SOURCE}


def create_maven_files():
    require_executable("mvn")
    require_suite_tool("java")
    parent_xml = "<parent><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version></parent>"
    module_template = f"<project><modelVersion>4.0.0</modelVersion>{parent_xml}<artifactId>{{}}</artifactId></project>"
    modules_xml = "<packaging>pom</packaging><modules><module>core</module><module>web</module></modules>"
    return {
        "pom.xml": POM_XML.replace("<packaging>jar</packaging>", modules_xml),
        "core/pom.xml": module_template.format("core"),
        "web/pom.xml": module_template.format("web"),
        "mvnw": 'exec mvn "$@"\n',
        ".mvn/wrapper/maven-wrapper.properties": "",
    }


def create_gradle_files():
    require_executable("gradle")
    jars = f"fileTree(dir: '{require_suite_tool('java')}/lib', include: ['junit*', 'opentest*', 'apiguardian*'])"
    build_script = f"subprojects {{ apply plugin: 'java'; dependencies {{ testImplementation {jars} }}\n"
    return {
        "settings.gradle": "include 'core', 'web'\n",
        "build.gradle": build_script + "test { useJUnitPlatform(); failFast = true; include '**/*Test*' } }\n",
    }


def create_project_files(create_build_files):
    files = create_build_files()
    for module in ("core", "web"):
        files[f"{module}/src/main/java/shop/Total.java"] = TOTAL_SOURCE
        files[f"{module}/src/test/java/shop/ShopTest.java"] = TEST_SOURCE
    return files


@pytest.mark.slow
@pytest.mark.parametrize(
    ("create_build_files", "expected_command"),
    [(create_maven_files, "sh ./mvnw test"), (create_gradle_files, "gradle test")],
)
def test_every_module_is_reported_after_an_earlier_module_fails(
    create_suite_harness, create_build_files, expected_command
):
    harness = create_suite_harness(create_project_files(create_build_files))
    build_store = BuildStore(harness.directory)
    write_files(harness.worktree.root, {SOURCE_PATH: TOTAL_SOURCE.replace("a + b", "a / (b - 2)")})
    with build_store.record_build(harness.worktree, "suite"):
        result = harness.suite.run_tests(harness.worktree)

    with BuildOutput([build_store.find_archive(harness.worktree.write_index_tree(), "suite")]) as build_output:
        (class_path,) = build_output.find_classes(SOURCE_PATH, "shop")
    assert class_path in ("web/target/classes/shop/Total.class", "web/build/classes/java/main/shop/Total.class")
    assert result.command == expected_command
    assert (
        len(result.passed_test_ids),
        len(result.failed_test_ids),
        len(result.skipped_test_ids),
        result.exit_code,
    ) == (7, 3, 2, 0), result.log
    assert len(result.find_tests_in_files(["core/src/test/java/shop/ShopTest.java"])) == 6
    (broken_test,) = (test_id for test_id in result.failed_test_ids if "totals" in test_id)
    assert (result.cases[broken_test].file, result.cases[broken_test].line) == (
        "web/src/test/java/shop/ShopTest.java",
        8,
    )
    failure = harness.suite.explain_failure({broken_test}, result)
    assert "by zero" in failure.reason and SOURCE_PATH in failure.paths


@pytest.mark.parametrize(
    "create_build_files", [create_maven_files, pytest.param(create_gradle_files, marks=pytest.mark.slow)]
)
def test_characterization_tests_run_alone_regardless_of_class_name(create_suite_harness, create_build_files):
    result = create_suite_harness(create_project_files(create_build_files)).run_tests(
        CHARACTERIZATION_FILES, test_paths=list(CHARACTERIZATION_FILES)
    )
    assert result.is_successful, result.log
    assert (
        len(result.passed_test_ids) == 2
        and result.find_tests_in_files(CHARACTERIZATION_FILES) == result.passed_test_ids
    )


def test_compile_error_references_its_file_and_a_committed_report_is_ignored(create_suite_harness):
    report = '<testsuite><testcase classname="shop.ShopTest" name="totals"/></testsuite>'
    harness = create_suite_harness(
        create_project_files(create_maven_files) | {"web/target/surefire-reports/TEST-shop.ShopTest.xml": report}
    )
    source_path = "core/src/main/java/shop/Total.java"
    result = harness.run_tests({source_path: TOTAL_SOURCE.replace("a + b", "absent")})

    assert result.per_test and not result.cases
    broken_tests = Baseline(per_test=True, passed={"any"}).find_broken_tests(result)
    assert broken_tests == {WHOLE_SUITE}
    failure = harness.suite.explain_failure(broken_tests, result)
    assert "cannot find symbol" in failure.reason and failure.paths == {source_path}
