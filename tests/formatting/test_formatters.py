"""Real formatters on a patch's files."""

import json

import pytest

from orchestrator.checks.formatting import confine_formatting, detect_formatter, find_style_builds
from orchestrator.domain.evidence import ToolEvidence
from tests.support.executables import require_executable
from tests.support.suites import write_files

RUFF_CONFIG = {"ruff.toml": "[format]\n"}
# For each language: a first line that is not formatted, a base, its edit, and the formatted edit.
PYTHON_SOURCES = ("a.py", "x  =  0\n", "y = 1\nz = 2\n", "y = 1\nz = f( 'a' )\n", 'y = 1\nz = f("a")\n')
TYPESCRIPT_SOURCES = ("a.ts", "let x  =  0\n", "f();\ng();\n", "f();\ng( 'a' )\n", 'f();\ng("a");\n')
GO_SOURCES = ("a.go", "//x \n", "package a\n\nvar y = 1\n", "package a\n\nvar y  =2\n", "package a\n\nvar y = 2\n")
RUST_SOURCES = ("a.rs", "fn  x() {}\n", "fn y() {}\nfn z() {}\n", "fn y() {}\nfn w( ){}\n", "fn y() {}\nfn w() {}\n")


def create_manifest(package):
    return json.dumps({"devDependencies": {package: "*"}})


@pytest.mark.parametrize(
    ("name", "config_files", "sources"),
    [
        ("ruff format", RUFF_CONFIG, PYTHON_SOURCES),
        ("gofmt", {"go.mod": "module a\n"}, GO_SOURCES),
        ("rustfmt", {"Cargo.toml": '[package]\nedition = "2024"\n'}, RUST_SOURCES),
        *(
            pytest.param(*parameters, marks=pytest.mark.slow)
            for parameters in [
                ("Black", {"pyproject.toml": "[tool.black]\n"}, PYTHON_SOURCES),
                ("Prettier", {"package.json": create_manifest("prettier"), ".prettierrc": "{}"}, TYPESCRIPT_SOURCES),
                ("Biome", {"package.json": create_manifest("@biomejs/biome"), "biome.json": "{}"}, TYPESCRIPT_SOURCES),
            ]
        ),
    ],
)
def test_detected_formatter_changes_only_the_patched_lines_of_an_unformatted_file(
    create_tool_harness, formatter_setup_command, name, config_files, sources
):
    if name in ("gofmt", "rustfmt"):
        require_executable(name)
    path, unformatted_line, base_text, edited_text, expected_text = sources
    harness = create_tool_harness(
        config_files | {path: unformatted_line + base_text}, SETUP_COMMAND=formatter_setup_command
    )
    texts, result = harness.format_files({path: unformatted_line + edited_text, f"new {path}": edited_text})
    assert texts == {path: unformatted_line + expected_text, f"new {path}": expected_text}, harness.messages
    assert result.formatters == [ToolEvidence(name=name)]


def test_file_that_was_formatted_is_formatted_beyond_the_patched_lines(create_tool_harness):
    base_text = f"total = add(\n    {'a' * 90}, b\n)\n".replace(", b\n", ",\n    b,\n")
    harness = create_tool_harness({"ruff.toml": "[format]\nskip-magic-trailing-comma = true\n", "a.py": base_text})
    assert harness.format_files({"a.py": base_text.replace("a" * 90, "a")})[0] == {"a.py": "total = add(a, b)\n"}


def test_renamed_file_keeps_its_layout_and_its_line_endings(create_tool_harness):
    base_text = "a  =  1\r\nb  =  2\r\nc  =  3\r\n"
    harness = create_tool_harness({"ruff.toml": '[format]\nline-ending = "lf"\n', "Old.py": base_text})
    texts, _ = harness.format_files({"Old.py": None, "new.py": base_text + "d  =  4\r\n"})
    assert texts == {"Old.py": None, "new.py": base_text + "d = 4\r\n"}


def test_format_command_gets_quoted_files_and_cannot_change_other_files(create_tool_harness):
    path = "-a $(touch x).txt"
    command = "sed -i s/b/B/ {files} other.txt && touch extra.txt"
    harness = create_tool_harness({path: "a\n", "other.txt": "b\n"}, FORMAT_COMMAND=command)
    assert harness.format_files({path: "a\nb\n"})[0] == {path: "a\nB\n"}


@pytest.mark.parametrize("command", ["echo lost >a.py; exit 3", ": >a.py", "ln -sf b.py a.py", "no-such-formatter"])
def test_output_of_a_failed_formatter_is_discarded_with_one_warning(create_tool_harness, command):
    harness = create_tool_harness({"a.py": "a = 1\n", "b.py": "b = 1\n"}, FORMAT_COMMAND=command)
    for _ in range(2):
        texts, result = harness.format_files({"a.py": "a  = 2\n"})
        assert texts == {"a.py": "a  = 2\n"}
        assert result.formatters == [ToolEvidence(name="FORMAT_COMMAND", is_usable=False)]
    [message] = harness.messages
    assert "FORMAT_COMMAND" in message


def test_format_command_off_disables_detection(create_tool_harness):
    harness = create_tool_harness(RUFF_CONFIG, FORMAT_COMMAND="off")
    assert harness.format_files({"a.py": "a  = 2\n"})[0] == {"a.py": "a  = 2\n"}


@pytest.mark.parametrize(
    ("path", "files", "expected_command"),
    [
        ("a.py", {"pyproject.toml": "[tool.ruff]\n# ruff format\n"}, None),
        ("a.ts", {"package.json": create_manifest("prettier")}, None),
        ("a.ts", {".prettierrc": "{}", "package.json": "{}"}, None),
        ("A.java", {"pom.xml": "<!-- spotless-maven-plugin -->"}, None),
        (
            "web/A,B.java",
            {"pom.xml": "<module>web</module>", "web/pom.xml": "spotless-maven-plugin"},
            "mvn -B -q -f web spotless:apply -DspotlessFiles='.*/web/A.B.java'",
        ),
        ("A.kt", {"build.gradle.kts": 'id("com.diffplug.spotless")'}, "gradle --no-daemon --quiet spotlessApply"),
        ("A.java", {"build.gradle": "id 'io.spring.javaformat'"}, "gradle --no-daemon --quiet format"),
        (
            "ui/src/a.ts",
            {"ui/package.json": create_manifest("prettier"), "ui/.prettierrc": "{}", ".yarnrc.yml": ""},
            "yarn run prettier --write --ignore-unknown ./src/a.ts",
        ),
    ],
)
def test_formatter_is_detected_only_where_the_project_uses_it(tmp_path, path, files, expected_command):
    write_files(tmp_path, files)
    formatter = detect_formatter(tmp_path, path)
    assert (formatter and formatter.build_command([path])) == expected_command


@pytest.mark.parametrize(
    ("path", "base_text", "patched_text", "formatted_text", "expected_text"),
    [
        pytest.param(
            "a.ts",
            "f(a,\n  b)\ng()\nh(a,\n  b)\n",
            "f(a,\n  b)\ng(x =>\n  x)\nh(a,\n  b)\n",
            "f(a, b);\ng((x) => x);\nh(a, b);\n",
            "f(a,\n  b)\ng((x) => x);\nh(a,\n  b)\n",
            id="adjacent rewrapped statements",
        ),
        pytest.param(
            "A.java",
            "import z.Z;\nimport  y.Y;\nclass A {}\n",
            "import z.Z;\nimport  y.Y;\nimport a.A;\nclass A {}\n",
            "import a.A;\nimport y.Y;\nimport z.Z;\nclass A {}\n",
            None,
            id="half of a moved import",
        ),
        pytest.param(
            "a.py",
            "if a:\n  b()\n  c()\n",
            "if a:\n  b()\n  d( )\n",
            "if a:\n    b()\n    d()\n",
            None,
            id="another indentation than the surrounding lines",
        ),
        pytest.param(
            "a.py",
            "x  = 1\n\n\nimport a\n\n\ny = 1\n",
            "x  = 1\n\n\n\n\ny = 1\n",
            "x = 1\n\n\ny = 1\n",
            "x  = 1\n\n\ny = 1\n",
            id="blank lines around a deletion",
        ),
        pytest.param("a.py", "a = 1\nb", "a  = 2\nb", "a = 2\nb\n", "a = 2\nb", id="no final newline"),
        pytest.param("a.yml", "a:  1\n", "a:  1\nb:  2\n", "a: 1\nb: 2\n", None, id="no grammar"),
    ],
)
def test_confined_formatting_keeps_the_code(path, base_text, patched_text, formatted_text, expected_text):
    content = confine_formatting(path, base_text.encode(), patched_text.encode(), formatted_text.encode())
    assert content.decode() == (expected_text or patched_text)


@pytest.mark.parametrize(("test_command", "expected_tool"), [(None, "gradle"), ("mvn test", "mvn")])
def test_project_with_two_builds_uses_the_one_that_runs_its_tests(tmp_path, test_command, expected_tool):
    write_files(tmp_path, {"pom.xml": "spring-javaformat-maven-plugin", "build.gradle": "id 'io.spring.javaformat'"})
    [build] = find_style_builds(tmp_path, ["A.java"], test_command)
    formatter = detect_formatter(tmp_path, "A.java", test_command)
    assert formatter.command.split()[0] == build.command.split()[0] == expected_tool
