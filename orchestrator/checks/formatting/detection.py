"""Finds the formatter that a repository configures for a file."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from orchestrator.checks.guard.paths import find_unscanned_path_components, is_test_path
from orchestrator.checks.suite import jvm, shell
from orchestrator.checks.suite.discovery import JVM, NODE, PYTHON, Ecosystem, SuiteSpec
from orchestrator.checks.suite.requirements import read_text
from orchestrator.git.worktree import Worktree

_WEB_SUFFIXES = (*NODE.source_suffixes, ".css", ".scss", ".less", ".html", ".json", ".yml", ".yaml")
_GRADLE_FILES = ("build.gradle", "build.gradle.kts")
_PYTHON_TASK_FILES = (".pre-commit-config.yaml", "pyproject.toml", "tox.ini", "noxfile.py", "Makefile")
_COMMENT = re.compile(r"(?s:<!--.*?-->)|(?m:^[ \t]*(?:#|//).*)")


@dataclass(frozen=True, slots=True)
class Formatter:
    name: str
    command: str  # a shell command with the placeholders of `build_command`
    directory: str  # the working directory of `command`, relative to the repository root
    ecosystem: Ecosystem | None = None  # whose environment has the executable; None for the default suite's
    needs_setup: bool = False

    @property
    def setup_spec(self) -> SuiteSpec | None:
        return SuiteSpec("" if self.directory == "." else self.directory, self.ecosystem) if self.ecosystem else None

    def build_command(self, paths: Sequence[str]) -> str:
        """Return `command` with `paths` in place of `{files}`, and a regex for each in place of `{file_patterns}`."""
        # The `./` prefix prevents a file name from being parsed as an option.
        arguments = [f"./{relpath(f'/{path}', f'/{self.directory}')}" for path in paths]
        patterns = [".*" + re.sub(r"[^A-Za-z0-9/]", ".", argument[1:]) for argument in arguments]
        values = {"{files}": shlex.join(arguments), "{file_patterns}": shlex.quote(",".join(patterns))}
        return re.sub(r"\{files\}|\{file_patterns\}", lambda placeholder: values[placeholder[0]], self.command)


def find_formatter(
    format_command: str | None, worktree: Worktree, path: str, test_command: str | None = None
) -> Formatter | None:
    """Return the formatter of `path`: `format_command` unless it is `off`, or the detected one if it is unset."""
    if not format_command:
        return detect_formatter(worktree.root, path, test_command)
    if format_command.lower() == "off":
        return None
    return Formatter("FORMAT_COMMAND", format_command, relpath(worktree.directory, worktree.root), needs_setup=True)


def detect_formatter(root: Path, path: str, test_command: str | None = None) -> Formatter | None:
    """Return the formatter of the file `path` in the repository at `root`, or None if none is configured."""
    directories = list_parent_directories(root, path)
    excluded_detector = _detect_gradle_formatter if is_maven_preferred(directories, test_command) else None
    detectors = (
        detect for suffixes, detect in _DETECTORS if path.endswith(suffixes) and detect is not excluded_detector
    )
    return next(filter(None, (detect(directories) for detect in detectors)), None)


def is_maven_preferred(directories: Sequence[Path], test_command: str | None) -> bool:
    """Return whether `test_command` selects the Maven build above `directories`, which may also have a Gradle build."""
    return shell.invokes_executable(test_command or "", jvm.MAVEN) and find_maven_root(directories) is not None


def select_sample_paths(paths: Iterable[str]) -> list[str]:
    """Return one source file of `paths` for each suffix and top-level directory, outside test data."""
    suffixes = (*JVM.source_suffixes, *NODE.source_suffixes, ".py", ".go", ".rs")
    samples = {
        (*path.split("/")[:-1][:1], path.rpartition(".")[2]): path
        for path in sorted(paths, reverse=True)
        if path.endswith(suffixes) and not is_test_path(path) and not find_unscanned_path_components(path)
    }
    return sorted(samples.values())


def list_parent_directories(root: Path, path: str) -> list[Path]:
    """Return the directories from that of the file `path` up to `root`."""
    return [root / parent for parent in Path(path).parents if not parent.is_absolute() and ".." not in parent.parts]


def read_config(directory: Path, file_names: Iterable[str]) -> str:
    """Return the text of the files `file_names` in `directory`, without XML comments and comment lines."""
    return _COMMENT.sub("", "\n".join(read_text(directory / file_name) for file_name in file_names))


def find_maven_root(directories: Sequence[Path]) -> Path | None:
    """Return the innermost of `directories` that has a Maven build and is not a module of another one."""
    return next(
        (
            directory
            for directory in directories
            if (directory / "pom.xml").is_file() and not jvm.is_build_module(directory, directories[-1])
        ),
        None,
    )


def find_gradle_root(directories: Sequence[Path]) -> Path | None:
    """Return the innermost of `directories` with a settings file, or else with a build file."""
    roots = (
        directory
        for glob in ("settings.gradle*", "build.gradle*")
        for directory in directories
        if any(directory.glob(glob))
    )
    return next(roots, None)


def read_gradle_scripts(directories: Sequence[Path], gradle_root: Path) -> str:
    """Return the build scripts in `directories`, and the convention plugins of the build at `gradle_root`."""
    convention_globs = ("gradle/*.gradle*", "buildSrc/src/main/*/*.gradle*", "build-logic/src/main/*/*.gradle*")
    convention_paths = [str(path) for glob in convention_globs for path in sorted(gradle_root.glob(glob))]
    scripts = [read_config(directory, _GRADLE_FILES) for directory in directories]
    return "\n".join([*scripts, read_config(gradle_root, convention_paths)])


def find_package_directory(directories: Sequence[Path], package: str) -> Path | None:
    """Return the first of `directories` whose package.json depends on `package`."""
    return _find_directory(directories, ["package.json"], rf'[dD]ependencies"\s*:\s*\{{[^}}]*"{package}"')


def find_node_launcher(directories: Sequence[Path], npm_launcher: str = "npx --no-install") -> str:
    """Return `npm_launcher`, except for Yarn 2 or later, which may install no node_modules."""
    return "yarn run" if any((directory / ".yarnrc.yml").is_file() for directory in directories) else npm_launcher


def _find_directory(directories: Iterable[Path], file_names: Sequence[str], pattern: str) -> Path | None:
    """Return the first of `directories` in which one of `file_names` matches the regex `pattern`."""
    return next(
        (directory for directory in directories if re.search(pattern, read_config(directory, file_names))), None
    )


def _detect_gradle_formatter(directories: Sequence[Path]) -> Formatter | None:
    if (gradle_root := find_gradle_root(directories)) is None:
        return None
    scripts = read_gradle_scripts(directories, gradle_root)
    launcher = f"{jvm.find_gradle_launcher(gradle_root)} --no-daemon --quiet"
    if re.search(r"io\.spring\.javaformat|plugins\.spring\.?[jJ]avaformat", scripts):
        return Formatter("spring-javaformat", f"{launcher} format", relpath(gradle_root, directories[-1]))
    if "spotless" in scripts:
        return Formatter("Spotless", f"{launcher} spotlessApply", relpath(gradle_root, directories[-1]))
    return None


def _detect_maven_formatter(directories: Sequence[Path]) -> Formatter | None:
    if (maven_root := find_maven_root(directories)) is None:
        return None
    for name, artifact_id, goal in (
        ("spring-javaformat", "spring-javaformat-maven-plugin", "spring-javaformat:apply"),
        ("Spotless", "spotless-maven-plugin", "spotless:apply -DspotlessFiles={file_patterns}"),
    ):
        build_directories = directories[: directories.index(maven_root) + 1]
        if directory := _find_directory(build_directories, ["pom.xml"], artifact_id):
            # Maven resolves the goal's prefix from the plugins of the POM that it starts with.
            pom_option = "" if directory == maven_root else f" -f {shlex.quote(relpath(directory, maven_root))}"
            command = f"{jvm.find_maven_launcher(maven_root)} -B -q{pom_option} {goal}"
            return Formatter(name, command, relpath(maven_root, directories[-1]))
    return None


def _detect_prettier(directories: Sequence[Path]) -> Formatter | None:
    # A dependency alone may be a library for generated code or snapshots.
    is_used = _find_directory(directories, ["package.json"], r'"prettier"\s*:\s*[{]|\bprettier +[-.\\\'"\w]') or any(
        any(directory.glob(glob)) for directory in directories for glob in (".prettierrc*", "prettier.config.*")
    )
    return (
        _create_node_formatter("Prettier", "prettier", "prettier --write --ignore-unknown", directories)
        if is_used
        else None
    )


def _detect_biome(directories: Sequence[Path]) -> Formatter | None:
    if not _find_directory(directories, ["biome.json", "biome.jsonc"], r"\S"):
        return None
    command = "biome format --write --no-errors-on-unmatched"
    return _create_node_formatter("Biome", "@biomejs/biome", command, directories)


def _create_node_formatter(name: str, package: str, command: str, directories: Sequence[Path]) -> Formatter | None:
    """Return a formatter that runs the project's own version of `package`, or None if it is not a dependency."""
    if (directory := find_package_directory(directories, package)) is None:
        return None
    launcher = find_node_launcher(directories)
    return Formatter(
        name, f"{launcher} {command} {{files}}", relpath(directory, directories[-1]), NODE, needs_setup=True
    )


def _detect_python_formatter(directories: Sequence[Path]) -> Formatter | None:
    for directory in directories:
        workflow_paths = map(str, directory.glob(".github/workflows/*.y*ml"))
        config = read_config(directory, (*_PYTHON_TASK_FILES, "ruff.toml", ".ruff.toml", *workflow_paths))
        if re.search(r"(?m)\bruff[ -]format\b|^\[(tool\.ruff\.)?format\]", config):
            command = "ruff format --no-cache --force-exclude {files}"
            return Formatter("ruff format", command, relpath(directory, directories[-1]), PYTHON)
        if re.search(r"(?m)^\[tool\.black\]|\bid: *black\b|psf/black|\bblack (--check|\.)", config):
            return Formatter(
                "Black", "black --quiet {files}", relpath(directory, directories[-1]), PYTHON, needs_setup=True
            )
    return None


def _detect_gofmt(directories: Sequence[Path]) -> Formatter | None:
    directory = _find_directory(directories, ["go.mod"], "module")
    return Formatter("gofmt", "gofmt -w {files}", relpath(directory, directories[-1])) if directory else None


def _detect_rustfmt(directories: Sequence[Path]) -> Formatter | None:
    manifests = "\n".join(read_config(directory, ["Cargo.toml"]) for directory in directories)
    edition_match = re.search(r"""(?m)^edition\s*=\s*["'](\d+)""", manifests)
    directory = _find_directory(directories, ["Cargo.toml"], r"\S")
    command = f"rustfmt --edition {edition_match[1] if edition_match else 2015} {{files}}"
    return Formatter("rustfmt", command, relpath(directory, directories[-1])) if directory else None


# Gradle precedes Maven, as it does for the detected test command.
_DETECTORS: tuple[tuple[tuple[str, ...], Callable[[Sequence[Path]], Formatter | None]], ...] = (
    (JVM.source_suffixes, _detect_gradle_formatter),
    (JVM.source_suffixes, _detect_maven_formatter),
    (_WEB_SUFFIXES, _detect_prettier),
    (_WEB_SUFFIXES, _detect_biome),
    ((".py", ".pyi"), _detect_python_formatter),
    ((".go",), _detect_gofmt),
    ((".rs",), _detect_rustfmt),
)
