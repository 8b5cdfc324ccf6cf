"""Detects changes to scanner, build and test runner settings, which are refused even in a declared file."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.paths import get_file_name, has_test_file_name
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure

_SUGGESTION = "Do not change the settings of scanners, builds or test runners. Fix the flagged code."

# Files that contain only scanner or test runner settings. Path patterns are matched in lower case.
_DEDICATED_CONFIG_PATH = re.compile(
    r"(?:^|/)(?:"
    r"\.?sonar[^/]*\.(?:properties|xml|json)|\.[\w.-]*ignore|\.gitattributes|\.gitmodules|\.editorconfig|\.globalconfig"
    r"|\.(?:eslint|oxlint|stylelint|jshint|pylint|mocha|nyc|c8|babel|swc|coverage|shellcheck|npm|yarn|htmlhint|tap)rc[^/]*"
    r"|(?:eslint|stylelint|jest|vitest|vite|karma|playwright|cypress|babel|ava|wdio)[\w.-]*\.(?:conf|config|setup|workspace)\.[^/]+"
    r"|setuptests\.\w+|(?:ts|js|pyright)config[^/]*\.json|(?:biome|tslint|jasmine|deno)\.jsonc?|eslint-suppressions\.json"
    r"|\.?(?:ruff|pytest|mypy|clippy|nextest|ty)\.(?:toml|ini)|\.flake8|pylintrc|\.bandit|conftest\.py|noxfile\.py"
    r"|(?:site|user)customize\.py|[^/]*\.pth|entry_points\.txt|\.pnpmfile\.cjs|pnpm-workspace\.yaml"
    r"|\.?(?:golangci|rubocop|swiftlint|detekt|semgrep|hadolint|checkov|tflint|tfsec|trivy|yamllint|ansible-lint"
    r"|gitleaks|phpcs|phpstan|psalm|phpunit|phpmd|pmd|checkstyle|spotbugs|findbugs|testng|codenarc|scalastyle)"
    r"[\w.-]*\.(?:xml|ya?ml|toml|json|neon|hcl|dist|properties)|\.(?:clang-tidy|rspec|snyk|yamllint|ansible-lint)"
    r"|[^/]*\.(?:ruleset|runsettings)|globalsuppressions\.\w+|staticcheck\.conf|lombok\.config|analysis_options\.yaml"
    r"|junit-platform\.properties|xunit\.runner\.json|meta-inf/services/org\.(?:junit|testng)[^/]*|go\.work"
    r"|(?:spec|rails|test)_helper\.rb|(?:mvnw|gradlew)(?:\.cmd|\.bat)?|(?:\.mvn|\.cargo|gradle/wrapper|node_modules)/.*"
    r"|run[-_]?tests?(?:\.\w+)?"
    r")$"
)
# A file whose path matches this pattern would shadow the real module in `python -m pytest`.
_RUNNER_MODULE_PATH = re.compile(r"(?:src/)?(?:_?pytest|unittest|pluggy|ruff|pylint|flake8)(?:\.py|/.*)")
_RULE_SET = re.compile(r"<(?:ruleset|suppressions|FindBugsFilter|RuleSet|module name=\"Checker\")[\s>]")

# Files that contain protected settings among other content.
_STRUCTURED_CONFIG_NAME = re.compile(
    r"pom\.xml|package\.json|composer\.json|pyproject\.toml|cargo\.toml|setup\.cfg|tox\.ini"
    r"|.*\.(?:csproj|vbproj|props|targets)"
)
_BUILD_SCRIPT_PATH = re.compile(
    r"(?:^|/)(?:[^/]*\.(?:gradle|gradle\.kts|sbt|mk)|gradle\.properties|(?:gnu)?makefile|justfile|rakefile|setup\.py"
    r"|manage\.py|cmakelists\.txt|build\.xml|angular\.json|jenkinsfile|\.gitlab-ci\.yml|azure-pipelines\.yml"
    r"|\.pre-commit-config\.yaml|(?:\.github/workflows|\.circleci)/[^/]*)$"
)
_PROTECTED_SETTING = re.compile(
    r"test|sonar|lint|skip|exclu|ignor|suppress|nowarn|analy[sz]|surefire|failsafe|jacoco|pmd|checkstyle|spotbugs"
    r"|findbugs|detekt|argline|sourcedirectory|/modules/|/activation/|/executions/|/parent/(?!version)|/compile/"
    r"|^/(?:scripts|jest|mocha|ava|tap|nyc|c8|xo|standard|babel|workspaces|config|imports)(?:/|$)|requires-python"
    r"|ruff|flake8|pycodestyle|pydocstyle|mypy|pyright|bandit|coverage|isort|\btox\b|/scripts/|/exec/"
)
_UNPROTECTED_SETTING = re.compile(
    r"^/(?:\w*dependencies|require-dev|dependency-groups)/|/(?:dependency|packagereference)/|/version$|\.version$"
    r"|^/project/(?:scripts|optional-dependencies)/|^/tool/poetry/.*dependencies/"
)
_PROTECTED_KEYWORD = re.compile(
    r"(?i)exclu|ignor(?!e-scripts)|skip|suppress|disable|\boff\b|sonar\.|onlyif|enabled|include|deselect|autouse"
    r"|continue-on-error|allow_failure|\|\|\s*(?:true|:)|exit 0|-x\s+test|dry.?run|passwithnotests|srcdir"
    r"|test(?:match|regex|path|name)|reporter|setupfiles|namemapper|\balias\b|pytest11|monkeypatch|setattr|sys\.modules"
)
_LITERAL = re.compile(r"(?<=['\"])[^'\"\n]+(?=['\"])|\b(?:\d+|true|false)\b")
_PROTECTED_BLOCK = re.compile(
    r"(?i)\b(?:tests?|check|lint|\w*sonar\w*|pmd|checkstyle|spotbugs|detekt|jacoco\w*|sourcesets|pytest)\b"
)


def is_configuration_path(path: str) -> bool:
    lowercase_path = path.lower()
    return bool(
        _DEDICATED_CONFIG_PATH.search(lowercase_path)
        or _BUILD_SCRIPT_PATH.search(lowercase_path)
        or _STRUCTURED_CONFIG_NAME.fullmatch(get_file_name(lowercase_path))
    )


def find_configuration_changes(edit: FileEdit, commands: Sequence[str] = ()) -> Iterator[Failure]:
    path = edit.path.lower()
    if _STRUCTURED_CONFIG_NAME.fullmatch(get_file_name(path)):
        setting = _find_changed_setting(edit)
    elif _BUILD_SCRIPT_PATH.search(path):
        setting = _find_added_keyword_line(edit) or _find_changed_task_line(edit)
    elif _is_dedicated_config(edit, commands):
        if not edit.requests:
            yield edit.create_failure(
                f"{edit.path} configures a scanner or a test runner, and has no issue.", _SUGGESTION
            )
            return
        setting = _find_added_keyword_line(edit) or _find_changed_literal_line(edit)
    else:
        return
    if setting:
        yield edit.create_failure(
            f"{edit.path} changes how code is scanned or tested: {format_excerpt(setting)}.", _SUGGESTION
        )


def _is_dedicated_config(edit: FileEdit, commands: Sequence[str]) -> bool:
    command_arguments = {
        argument.removeprefix("./") for command in commands for argument in re.split(r"[\s=,;&|<>()'\"]+", command)
    }
    return bool(
        _DEDICATED_CONFIG_PATH.search(edit.path.lower())
        or (edit.is_new and _RUNNER_MODULE_PATH.fullmatch(edit.path))
        or (
            edit.new_source.language_name == "xml"
            and _RULE_SET.search(edit.old_source.text[:4000] + edit.new_source.text[:4000])
        )
        # A flagged file that a command names is its input, as in `ruff check app.py`, and not configuration.
        or (edit.path in command_arguments and not edit.requests and not has_test_file_name(edit.path))
    )


def _find_added_keyword_line(edit: FileEdit) -> str | None:
    old_counts, new_counts = (
        Counter(_PROTECTED_KEYWORD.findall(source.uncommented_text.lower()))
        for source in (edit.old_source, edit.new_source)
    )
    added_keywords = new_counts - old_counts
    lines = [edit.new_source.lines[index] for index in edit.added_indexes]
    return next((line for line in lines if any(keyword in line.lower() for keyword in added_keywords)), None)


def _find_changed_literal_line(edit: FileEdit) -> str | None:
    """Return a line whose literals changed in a hunk without an issue. Other code changes are allowed."""
    if edit.path.endswith("conftest.py"):
        return None
    old_counts, new_counts = (
        Counter(_LITERAL.findall(source.uncommented_text)) for source in (edit.old_source, edit.new_source)
    )
    changed_literals = (new_counts - old_counts).keys() | (old_counts - new_counts).keys()
    for old_range, new_range in edit.hunks:
        if not edit.get_requests_at_lines(old_range):
            lines = [edit.new_source.lines[index] for index in new_range] + [
                edit.old_source.lines[index] for index in old_range
            ]
            if line := next((line for line in lines if changed_literals.intersection(_LITERAL.findall(line))), None):
                return line
    return None


def _find_changed_task_line(edit: FileEdit) -> str | None:
    """Return a changed line of a test or scan task, such as Gradle's `test { }` or make's `test:`."""
    task_indexes = {source: _find_task_indexes(source) for source in (edit.old_source, edit.new_source)}
    for old_range, new_range in edit.hunks:
        if edit.get_requests_at_lines(old_range) and len(new_range) >= len(old_range):
            continue
        for source, indexes in ((edit.new_source, new_range), (edit.old_source, old_range)):
            if changed_indexes := task_indexes[source].intersection(indexes):
                return source.lines[min(changed_indexes)]
    return None


def _find_task_indexes(source: Source) -> set[int]:
    """Return the non-empty lines of `source` that name a test or scan task, or are indented below such a line."""
    task_indexes = set()
    # Make and YAML nest by indentation, and have no grammar here. Each entry: width, in a task, in dependencies.
    stack = [(-1, False, False)]
    for index, line in enumerate(source.code_lines):
        if not (code := line.strip()) or code[0] == "#":
            continue
        indent_width = len(line.rstrip()) - len(code) + (code[0] in "{}])")
        while stack[-1][0] >= indent_width:
            stack.pop()
        is_in_task = stack[-1][1] or _PROTECTED_BLOCK.search(code) is not None
        is_dependency = stack[-1][2] or "dependencies" in code
        stack.append((indent_width, is_in_task, is_dependency))
        if is_in_task and not is_dependency:
            task_indexes.add(index)
    return task_indexes


def _find_changed_setting(edit: FileEdit) -> str | None:
    try:
        old_settings, new_settings = (Counter(_parse_settings(source)) for source in (edit.old_source, edit.new_source))
    except ValueError, SyntaxError, RecursionError, configparser.Error:
        return _find_added_keyword_line(edit) or _find_changed_task_line(edit)
    for setting_path, value in [*(new_settings - old_settings), *(old_settings - new_settings)]:
        if _PROTECTED_SETTING.search(setting_path.lower()) and not _UNPROTECTED_SETTING.search(setting_path.lower()):
            return f"{setting_path[-60:].lstrip('/')} = {value}"
    return None


def _parse_settings(source: Source) -> Iterator[tuple[str, str]]:
    """Return a (path, value) pair for every setting in `source`, independent of order and formatting."""
    if not source.text.strip():
        return iter(())
    if source.language_name == "xml":
        return _flatten_xml(ElementTree.fromstring(source.text.encode(errors="replace").decode()), "")
    if source.path.endswith((".json", ".toml")):
        return _flatten_mapping((json if source.path.endswith(".json") else tomllib).loads(source.text), "")
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    parser.read_string(source.text)
    return _flatten_mapping({section_name: dict(section) for section_name, section in parser.items()}, "")


def _flatten_mapping(node: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict) and node:
        for key, child in node.items():
            yield from _flatten_mapping(child, f"{path}/{key}")
    else:
        yield path, str(node)


def _flatten_xml(element: ElementTree.Element, parent_path: str) -> Iterator[tuple[str, str]]:
    tag = element.tag.rpartition("}")[2]
    path = f"{parent_path}/{tag}"
    if tag == "plugin":
        path += f"/{element.findtext('{*}artifactId', '')}"
    yield from ((f"{path}/{attribute_name}", value) for attribute_name, value in element.attrib.items())
    if len(element) == 0:
        yield path, (element.text or "").strip()
    for child in element:
        yield from _flatten_xml(child, path)
