"""Determines which packages a Python project needs for its tests."""

import importlib.metadata
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

_TEST_GROUP_NAMES = ("test", "tests", "testing", "dev")
_PYTEST_CONFIG_FILES = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_DEVELOPMENT_TOOLS = re.compile(
    r"(?i)(?:coverage|codecov|coveralls|pycodestyle|pyflakes|pylint|black|isort|ruff|mypy|pyright|bandit|tox|nox"
    r"|pre[-_]commit|twine|wheel|build|(?:flake8|sphinx|mkdocs|types-)[\w-]*)(?![\w-])"
)


def detect_setup_command(directory: Path) -> str | None:
    """Returns a command that creates a virtual environment, or None if sonar's interpreter has every requirement."""
    requirement_files = _find_requirement_files(directory)
    declared_requirements = list(_list_declared_requirements(_read_pyproject(directory)))
    listed_requirements = [line for path in requirement_files for line in read_config_lines(path)]
    needs_build = _has_dynamic_dependencies(directory)
    if not needs_build and all(
        _is_requirement_installed(specifier) or _is_unused_development_tool(specifier, directory)
        for specifier in (*declared_requirements, *listed_requirements)
    ):
        return None
    pip_arguments = [
        argument for path in requirement_files for argument in ("-r", str(path.relative_to(directory)))
    ] + declared_requirements
    if needs_build:
        pip_arguments += ["-e", f".[{','.join(_TEST_GROUP_NAMES[:3])}]"]
    pip_command = [".venv/bin/python", "-m", "pip", "install", "--quiet", "--no-input", "pytest", *pip_arguments]
    return f"{shlex.quote(sys.executable)} -m venv .venv && echo '*' > .venv/.gitignore && {shlex.join(pip_command)}"


def uses_pytest(directory: Path) -> bool:
    if (directory / "pytest.ini").is_file() or (directory / "conftest.py").is_file():
        return True
    config_files = [directory / file_name for file_name in _PYTEST_CONFIG_FILES] + _find_requirement_files(directory)
    return any(re.search(r"pytest[-_]django|\[(tool[.:])?pytest", read_text(path)) for path in config_files)


def _find_requirement_files(directory: Path) -> list[Path]:
    file_names = ["requirements.txt", "requirements/base.txt"]
    for group_name in _TEST_GROUP_NAMES:
        name_templates = (
            "requirements-{}.txt",
            "requirements_{}.txt",
            "{}-requirements.txt",
            "requirements/{}.txt",
        )
        # Only the first existing group is used, because `dev` also contains linters and documentation tools.
        if existing_names := [
            name.format(group_name) for name in name_templates if (directory / name.format(group_name)).is_file()
        ]:
            file_names += existing_names
            break
    return [directory / name for name in file_names if (directory / name).is_file()]


def _list_declared_requirements(pyproject: dict[str, Any]) -> Iterator[str]:
    project_table = pyproject.get("project", {})
    yield from project_table.get("dependencies", [])
    groups = {**project_table.get("optional-dependencies", {}), **pyproject.get("dependency-groups", {})}
    pending_groups, visited_groups = [group_name for group_name in _TEST_GROUP_NAMES if group_name in groups][:1], set()
    while pending_groups:
        visited_groups.add(group := pending_groups.pop())
        for entry in groups.get(group, []):
            self_reference = re.fullmatch(rf"{re.escape(project_table.get('name', ''))}\[(.*)\]", str(entry))
            if isinstance(entry, str) and not self_reference:
                yield entry
            else:
                included_groups = (
                    self_reference[1].replace(" ", "").split(",") if self_reference else [entry.get("include-group")]
                )
                pending_groups += set(included_groups) - visited_groups


def _has_dynamic_dependencies(directory: Path) -> bool:
    """Whether the project in `directory` must be built to determine its dependencies."""
    pyproject = _read_pyproject(directory)
    if "dependencies" in pyproject.get("project", {}).get("dynamic", []):
        return not (directory / "requirements.txt").is_file()
    if set(pyproject.get("tool", {}).get("poetry", {}).get("dependencies", {})) - {"python"}:
        return True
    setup_source = read_text(directory / "setup.py") + read_text(directory / "setup.cfg")
    reads_requirements_file = "requirements.txt" in setup_source and (directory / "requirements.txt").is_file()
    return not reads_requirements_file and re.search(r"install_requires\s*=(?!\s*\[\s*\])", setup_source) is not None


def _is_requirement_installed(specifier: str) -> bool:
    try:
        requirement = Requirement(specifier)
        if requirement.marker and not requirement.marker.evaluate():
            return True
        installed_version = importlib.metadata.version(requirement.name)
    except InvalidRequirement, importlib.metadata.PackageNotFoundError:
        return False
    return not (requirement.url or requirement.extras) and requirement.specifier.contains(
        installed_version, prereleases=True
    )


def _is_unused_development_tool(specifier: str, directory: Path) -> bool:
    """Whether `specifier` names a development tool, such as a linter, that the tests do not need."""
    if re.match(r"pytest[-_]cov\b", specifier):
        return not any("--cov" in read_text(directory / file_name) for file_name in _PYTEST_CONFIG_FILES)
    return _DEVELOPMENT_TOOLS.match(specifier) is not None


def _read_pyproject(directory: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(directory / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return {}  # pytest reports the syntax error.


def read_config_lines(path: Path) -> list[str]:
    return [content for line in read_text(path).splitlines() if (content := re.sub(r"(^|\s)#.*", "", line).strip())]


def read_text(path: Path) -> str:
    content = path.read_bytes() if path.is_file() else b""
    return content.decode(json.detect_encoding(content), errors="replace")
