"""Detects pytest and Django projects, selects their interpreter, and redirects imports to the worktree."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orchestrator.checks.suite import requirements, shell
from orchestrator.errors import UsageError

_PROJECT_FILE_GLOBS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "conftest.py",
    "requirements*.txt",
)
_TEST_FILE_GLOBS = ("test_*.py", "*_test.py", "test*/*.py")
PYTEST_COMMAND = "python3 -m pytest"
_VENV_NAMES = (".venv", "venv")
_PYTHON_EXECUTABLES = re.compile(r"\b(?:pytest|python[\d.]*|manage\.py|coverage)\b")


def detect_command(directory: Path) -> str | None:
    if (directory / "manage.py").is_file() and not requirements.uses_pytest(directory):
        return "python3 manage.py test --noinput"
    if any(any(directory.glob(pattern)) for pattern in (*_PROJECT_FILE_GLOBS, *_TEST_FILE_GLOBS)):
        return PYTEST_COMMAND
    return None


def is_python_command(command: str) -> bool:
    return _PYTHON_EXECUTABLES.search(command) is not None


def find_user_environment(
    venv_path: str | None, checkout: Path | None, command: str, workspace: Path, subdirectory: Path = Path()
) -> Path | None:
    """Returns the user's virtual environment. `checkout` is the project directory in the user's repository.

    An environment in `subdirectory`, the directory of a nested suite, takes precedence.
    """
    if venv_path:
        configured_path = (checkout or workspace) / Path(venv_path).expanduser()
        if not _is_virtual_environment(configured_path):
            raise UsageError(f"VENV_PATH ({configured_path}) is not a Python environment. Fix the path, or unset it.")
        return configured_path
    active_environments = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    candidates = [checkout / parent / name for parent in (subdirectory, Path()) for name in _VENV_NAMES if checkout]
    candidates += [path for path in active_environments if path != Path(sys.prefix)]
    needs_pytest = "pytest" in command
    usable_candidates = (
        path for path in candidates if not needs_pytest or any(path.glob("lib/*/site-packages/pytest"))
    )
    return next(filter(_is_virtual_environment, usable_candidates), None)


def find_worktree_environment(directory: Path) -> Path | None:
    """Returns the environment that the setup created. Its interpreter's link target may exist only in the sandbox."""
    candidates = (directory / venv_name for venv_name in _VENV_NAMES)
    return next((path for path in candidates if (path / "bin" / "python").exists(follow_symlinks=False)), None)


def build_link_command(environment: Path, command: str) -> str | None:
    """Returns a setup step that links `environment` into the worktree, if `command` uses `.venv/bin/` or similar."""
    is_referenced = re.search(rf"(?:^|\s)(?:\./)?{re.escape(environment.name)}/bin/", command)
    return shlex.join(["ln", "-sfn", str(environment), environment.name]) if is_referenced else None


def is_executable_on_path(command: str) -> bool:
    """Whether the `pytest` or `python` that `command` names is on the user's PATH."""
    return all(
        shutil.which(executable_name)
        for executable_name in ("pytest", "python")
        if re.search(rf"\b{executable_name}\b", command)
    )


def find_installed_directories(environment: Path, checkout: Path) -> list[Path]:
    """Returns the directories, relative to `checkout`, that are installed in `environment`."""
    paths = []
    for direct_url_path in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        if url_match := re.search(r'"url":\s*"(file:[^"]*)"', requirements.read_text(direct_url_path)):
            paths.append(Path(unquote(urlsplit(url_match[1]).path)))
    for pattern in ("*.pth", "*.egg-link"):
        links = environment.glob(f"lib/*/site-packages/{pattern}")
        paths += [Path(line) for link in links for line in requirements.read_config_lines(link) if line.startswith("/")]
    resolved_paths = (path.resolve() for path in paths if not path.is_relative_to(environment))
    return sorted({path.relative_to(checkout) for path in resolved_paths if path.is_relative_to(checkout)})


def install_hooks(
    hook_directory: Path, *, project_directories: list[Path], other_roots: list[Path], worktree_root: Path
) -> dict[str, str]:
    """Registers the pytest plugin. Returns variables that redirect imports from `other_roots` to `worktree_root`."""
    metadata_directory = hook_directory / "sonar_pytest-0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: sonar-pytest\nVersion: 0\n")
    (metadata_directory / "entry_points.txt").write_text("[pytest11]\nsonar_pytest = sonar_pytest\n")
    candidates = [
        project_directory / directory_name
        for project_directory in project_directories
        for directory_name in ("src", "lib", "")
    ]
    source_roots = [str(path) for path in candidates if path.is_dir() and not (path / "__init__.py").exists()]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(hook_directory), os.environ.get("PYTHONPATH")))),
        "SONAR_PYTHON_HOOKS": str(hook_directory),
        "SONAR_PYTHON_PATHS": json.dumps(
            {"root": str(worktree_root), "other_roots": list(map(str, other_roots)), "source_roots": source_roots}
        ),
    }


def add_launchers(hook_directory: Path, environment: Path) -> None:
    """Wraps the executables of `environment`, so that the hooks still load after a script replaces PYTHONPATH."""
    for executable_name in ("python", "python3", "pytest", "coverage", "django-admin"):
        if (executable := environment / "bin" / executable_name).exists(follow_symlinks=False):
            shell.write_launcher(hook_directory / "bin", executable, "PYTHONPATH", str(hook_directory), os.pathsep)


def instrument_command(command: str) -> str:
    """Prepends the hook directory to every PYTHONPATH assignment in `command`."""
    return re.sub(r"(?<![\w${])PYTHONPATH=", "PYTHONPATH=${SONAR_PYTHON_HOOKS}:", command)


def _is_virtual_environment(directory: Path) -> bool:
    return (directory / "bin" / "python").exists()
