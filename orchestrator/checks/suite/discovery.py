"""Finds the test suites of a repository, and selects those that can cover given files.

To support another runner, add an `Ecosystem` to `ECOSYSTEMS`.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from orchestrator.checks.suite import go, jvm, node, python
from orchestrator.checks.suite.requirements import read_text
from orchestrator.errors import SonarError


@dataclass(frozen=True, slots=True)
class Ecosystem:
    name: str
    detect_command: Callable[[Path, Path], str | None]  # arguments: project directory, repository root
    manifest_globs: tuple[str, ...]  # globs of the file names that mark a project directory
    source_suffixes: tuple[str, ...] = ()  # empty if the test command can test any language
    test_file_pattern: str = ""  # a non-default project needs a path that matches this pattern
    is_workspace_member: Callable[[Path, Path], bool] = lambda _directory, _root: (
        False
    )  # whether a parent build includes it
    fallback_command: str | None = None  # for a directory that has test files and no manifest


def _detect_make_command(directory: Path, _repository_root: Path) -> str | None:
    makefiles = (read_text(directory / file_name) for file_name in MAKE.manifest_globs)
    has_target = any(re.search(r"(?m)^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *:(?!=)", makefile) for makefile in makefiles)
    return "make test" if has_target else None


JVM = Ecosystem(
    "jvm",
    lambda directory, _: jvm.detect_command(directory),
    ("pom.xml", "*.gradle", "*.gradle.kts"),
    (".java", ".kt", ".kts", ".groovy", ".scala"),
    r"(?:^|/)src/\w*[tT]est/",
    jvm.is_build_module,
)
NODE = Ecosystem(
    "node",
    node.detect_command,
    ("package.json", "pnpm-workspace.yaml"),
    (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
)
GO = Ecosystem(
    "go",
    lambda directory, _: go.detect_command(directory),
    ("go.mod", "go.work"),
    (".go",),
    r"_test\.go$",
    go.is_workspace_member,
)
PYTHON = Ecosystem(
    "python",
    lambda directory, _: python.detect_command(directory),
    ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py", "requirements*.txt"),
    (".py", ".pyi", ".pyx"),
    r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests|tests?/.*)\.py$",
    fallback_command=python.PYTEST_COMMAND,
)
MAKE = Ecosystem("make", _detect_make_command, ("GNUmakefile", "makefile", "Makefile"))
ECOSYSTEMS = (JVM, NODE, GO, PYTHON, MAKE)  # the first match in the project directory is the default suite

# Any other file is data, which a test in any language may read.
_SOURCE_FILE = re.compile(
    r"(?i)\.(?:[ch]|cc|[ch]pp|cxx|mm?|cs|fs|vb|rb|php|rs|swift|dart|exs?|erl|hs|lua|pl|r|sh|bash|ps1|clj|zig|tf)$|"
    + "|".join(f"{re.escape(suffix)}$" for ecosystem in ECOSYSTEMS for suffix in ecosystem.source_suffixes)
)
_TEST_DIRECTORIES = frozenset({"test", "tests"})
_NON_PROJECT_DIRECTORIES = _TEST_DIRECTORIES | {"__tests__", "fixtures", "__fixtures__", "testdata", "node_modules"}
_AUXILIARY_DIRECTORIES = frozenset({"example", "examples", "sample", "samples", "docs", "benchmarks", "vendor"})
_RELATIVE_PATH = re.compile(r"(?<![\w./])\.\.(?:/[\w.@-]+)*")


@dataclass(frozen=True, slots=True)
class SuiteSpec:
    directory: str  # relative to the repository root, which is ""
    ecosystem: Ecosystem
    is_default: bool = False  # the first suite detected in the project directory
    dependency_directories: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def is_auxiliary(self) -> bool:
        """Whether the suite is in an example, benchmark or vendored project. It then runs only if its files change."""
        return not self.is_default and not _AUXILIARY_DIRECTORIES.isdisjoint(self.directory.split("/"))

    def is_required_for_paths(self, paths: Collection[str]) -> bool:
        """Whether a change to `paths` must not be verified without this suite."""
        has_own_source = any(
            self.contains_path(path) and path.endswith(self.ecosystem.source_suffixes) for path in paths
        )
        return self.is_default or (has_own_source and not self.is_auxiliary)

    def contains_path(self, path: str) -> bool:
        return _is_within_directory(path, self.directory)

    def can_load_path(self, path: str) -> bool:
        suffixes = self.ecosystem.source_suffixes
        return not suffixes or path.endswith(suffixes) or not _SOURCE_FILE.search(path)

    def can_cover_path(self, path: str) -> bool:
        is_dependency = any(_is_within_directory(path, directory) for directory in self.dependency_directories)
        return self.can_load_path(path) and (self.contains_path(path) or is_dependency)


def detect_default_suite(directory: Path, repository_root: Path) -> tuple[Ecosystem, str] | None:
    commands = ((ecosystem, ecosystem.detect_command(directory, repository_root)) for ecosystem in ECOSYSTEMS)
    return next(((ecosystem, command) for ecosystem, command in commands if command), None)


def discover_suites(repository_root: Path, project_directory: str, tracked_paths: Sequence[str]) -> list[SuiteSpec]:
    """Returns the suites in and below `project_directory`: the default suite first, then parents before children."""
    paths = [path for path in tracked_paths if _is_within_directory(path, project_directory)]
    specs = [
        SuiteSpec(directory, ecosystem)
        for ecosystem in ECOSYSTEMS
        for directory in _find_project_directories(ecosystem, repository_root, project_directory, paths)
    ]
    if default_suite := detect_default_suite(repository_root / project_directory, repository_root):
        default_spec = SuiteSpec(project_directory, default_suite[0])
        # A root pyproject.toml without tests of its own often only configures linters.
        is_replaced = (
            default_spec.ecosystem is PYTHON
            and default_spec not in specs
            and PYTHON in {spec.ecosystem for spec in specs}
        )
        if not is_replaced:
            specs = [replace(default_spec, is_default=True), *(spec for spec in specs if spec != default_spec)]
    specs.sort(key=lambda spec: (not spec.is_default, spec.directory))
    packages = _index_node_packages(repository_root, paths) if len(specs) > 1 else {}
    return [replace(spec, dependency_directories=_find_dependencies(spec, repository_root, packages)) for spec in specs]


def select_suites(specs: Sequence[SuiteSpec], paths: Collection[str]) -> tuple[list[SuiteSpec], list[str]]:
    """Returns the suites to run for a change to `paths`, and the paths that none of them can cover."""
    selected_specs = {spec for spec in specs if spec.is_default}  # The default suite may run code in any language.
    untested_paths = []
    for path in sorted(paths):
        covering_specs = [spec for spec in specs if spec.can_cover_path(path)]
        # If the file's language has its own runner, `make test` is usually only a wrapper for it.
        selected_specs.update([spec for spec in covering_specs if spec.ecosystem is not MAKE] or covering_specs)
        if not covering_specs:
            untested_paths.append(path)
    if untested_paths or not selected_specs:  # Code outside every project may still be imported by a project.
        selected_specs.update(
            spec
            for spec in specs
            if spec.ecosystem is not MAKE
            and not spec.is_auxiliary
            and any(map(spec.can_load_path, untested_paths or paths))
        )
    return [spec for spec in specs if spec in selected_specs] or list(specs[:1]), untested_paths


def _find_project_directories(
    ecosystem: Ecosystem, repository_root: Path, project_directory: str, paths: Sequence[str]
) -> Iterator[str]:
    manifest_pattern = re.compile("|".join(re.escape(glob).replace(r"\*", ".*") for glob in ecosystem.manifest_globs))
    directories = {
        directory
        for directory, file_name in map(posixpath.split, paths)
        if manifest_pattern.fullmatch(file_name)
        and _NON_PROJECT_DIRECTORIES.isdisjoint(directory[len(project_directory) :].split("/"))
    }
    directories = {
        path
        for path in directories
        if not ecosystem.is_workspace_member(repository_root / path, repository_root / project_directory)
    }
    if ecosystem.test_file_pattern:
        test_file_pattern = re.compile(ecosystem.test_file_pattern)
        test_paths = {posixpath.dirname(path): path for path in paths if test_file_pattern.search(path)}.values()
        directories_by_test_path = {path: _find_enclosing_project_directory(path, directories) for path in test_paths}
        directories = {
            enclosing_directory
            for enclosing_directory in directories_by_test_path.values()
            if enclosing_directory is not None
        }
        if ecosystem.fallback_command:
            unowned_paths = (
                path for path, enclosing_directory in directories_by_test_path.items() if enclosing_directory is None
            )
            directories |= {_find_import_root(repository_root, project_directory, path) for path in unowned_paths}
    for directory in directories:
        with suppress(SonarError):  # The manifest of a project template need not parse.
            if ecosystem.detect_command(repository_root / directory, repository_root) or ecosystem.fallback_command:
                yield directory


def _find_enclosing_project_directory(path: str, directories: Collection[str]) -> str | None:
    while path:
        if (path := posixpath.dirname(path)) in directories:
            return path
    return None


def _find_import_root(repository_root: Path, project_directory: str, test_path: str) -> str:
    """Returns the nearest parent of `test_path` that is neither a test directory nor a Python package."""
    directory = posixpath.dirname(test_path)
    while directory != project_directory and (
        not _TEST_DIRECTORIES.isdisjoint(directory[len(project_directory) :].split("/"))
        or (repository_root / directory / "__init__.py").exists()
    ):
        directory = posixpath.dirname(directory)
    return directory


def _index_node_packages(repository_root: Path, paths: Sequence[str]) -> dict[str, str]:
    """Maps the name of each npm package in the repository to its directory."""
    directories = (directory for directory, name in map(posixpath.split, paths) if name == "package.json")
    project_directories = (
        directory for directory in directories if _NON_PROJECT_DIRECTORIES.isdisjoint(directory.split("/"))
    )
    return {
        name: directory
        for directory in project_directories
        if (name := node.read_package_name(repository_root / directory))
    }


def _find_dependencies(spec: SuiteSpec, repository_root: Path, node_packages: dict[str, str]) -> frozenset[str]:
    """Returns the directories that the manifests of `spec` reference by path or package name, transitively."""
    dependencies: set[str] = set()
    pending_directories = [spec.directory] if not spec.is_auxiliary and spec.ecosystem is not MAKE else []
    while pending_directories:
        directory = pending_directories.pop()
        globs = (*spec.ecosystem.manifest_globs, "tsconfig.json")
        manifest_paths = [
            path
            for path in (repository_root / directory).glob("*")
            if any(fnmatchcase(path.name, glob) for glob in globs)
        ]
        manifest_text = "\n".join(map(read_text, manifest_paths))
        referenced_directories = {
            posixpath.normpath(posixpath.join(directory, path)) for path in _RELATIVE_PATH.findall(manifest_text)
        }
        referenced_directories = {
            "" if path == "." else path for path in referenced_directories if not path.startswith("..")
        }
        if spec.ecosystem is NODE:
            referenced_directories |= {
                node_packages[package_name]
                for package_name in re.findall(r'"([^"]+)"\s*:', manifest_text)
                if package_name in node_packages
            }
        pending_directories += referenced_directories - dependencies
        dependencies |= referenced_directories
    return frozenset(dependencies)


def _is_within_directory(path: str, directory: str) -> bool:
    return not directory or f"{path}/".startswith(f"{directory}/")
