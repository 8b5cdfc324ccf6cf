"""Detects npm, pnpm and yarn projects. `hooks/runners.cjs` collects the results of their test runners."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from orchestrator.checks.suite import shell
from orchestrator.errors import SonarError

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_NODE_EXECUTABLES = re.compile(r"\b(?:npm|npx|pnpm|yarn|node|node_modules|jest|vitest|mocha|eslint|tsc)\b")


def detect_command(directory: Path, repository_root: Path) -> str | None:
    manifest = _read_manifest(directory)
    scripts = manifest.get("scripts")
    test_script = str(scripts.get("test", "")) if isinstance(scripts, dict) else ""
    package_manager, _ = _detect_package_manager(directory, repository_root)
    if test_script and "no test specified" not in test_script:
        # yarn puts its own `node` first on PATH, so a script that sets NODE_OPTIONS would bypass the launcher too.
        bypasses_hooks = (
            package_manager == "yarn" and "NODE_OPTIONS=" in test_script and not (directory / ".pnp.cjs").exists()
        )
        return "npm test" if bypasses_hooks else f"{_get_manager_command(package_manager)} test"
    if (directory / "pnpm-workspace.yaml").is_file():
        return f"{_get_manager_command('pnpm')} --recursive --if-present run test"
    return "npm test --workspaces --if-present" if manifest.get("workspaces") else None


def is_node_command(command: str) -> bool:
    return _NODE_EXECUTABLES.search(command) is not None


def detect_setup_command(directory: Path, repository_root: Path) -> str | None:
    manifest = _read_manifest(directory)
    has_dependencies = any(manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    if not has_dependencies and not (directory / "pnpm-workspace.yaml").is_file():
        return None
    package_manager, lock_file = _detect_package_manager(directory, repository_root)
    if package_manager == "npm":
        return "npm ci --no-audit --no-fund" if lock_file else "npm install --no-audit --no-fund --no-package-lock"
    if lock_file is None:
        return f"{_get_manager_command(package_manager)} install"
    is_berry = package_manager == "yarn" and b"\n__metadata:" in lock_file.read_bytes()
    return f"{_get_manager_command(package_manager)} install {'--immutable' if is_berry else '--frozen-lockfile'}"


def find_install_directory(directory: Path, project_directory: Path) -> Path:
    """Returns the root of the workspace that the package in `directory` belongs to, or else `directory`."""
    for parent in (parent for parent in directory.parents if parent.is_relative_to(project_directory)):
        if any((directory / file_name).is_file() for file_name in _LOCK_FILES):
            break
        if (parent / "pnpm-workspace.yaml").is_file() or _read_manifest(parent).get("workspaces"):
            return parent
    return directory


def read_package_name(directory: Path) -> str | None:
    try:
        return str(_read_manifest(directory).get("name", "")) or None
    except SonarError:
        return None


def install_hooks(hook_directory: Path, search_path: str, inherited_options: str) -> dict[str, str]:
    """Returns NODE_OPTIONS that load the hook, and adds a `node` launcher for scripts that replace the variable."""
    node_executable = shutil.which("node", path=search_path)
    if node_executable is None:
        return {}
    require_option = f"--require {json.dumps(str(hook_directory / 'runners.cjs'), ensure_ascii=False)}"
    if (
        Path(node_executable).parent.name != "shims"
    ):  # A version manager's shim may search PATH and call the launcher again.
        shell.write_launcher(hook_directory / "bin", Path(node_executable), "NODE_OPTIONS", require_option, " ")
    return {"NODE_OPTIONS": f"{require_option} {inherited_options}"}


def _detect_package_manager(directory: Path, repository_root: Path) -> tuple[str, Path | None]:
    """Returns the package manager and its lock file. A workspace member's lock file is in a parent directory."""
    declared_manager = str(_read_manifest(directory).get("packageManager", "")).partition("@")[0]
    for lock_directory in (
        parent for parent in (directory, *directory.parents) if parent.is_relative_to(repository_root)
    ):
        for file_name, manager in _LOCK_FILES.items():
            if (lock_directory / file_name).is_file() and declared_manager in ("", manager):
                return manager, lock_directory / file_name
    if declared_manager in ("pnpm", "yarn"):
        return declared_manager, None
    return "pnpm" if (directory / "pnpm-workspace.yaml").is_file() else "npm", None


def _get_manager_command(package_manager: str) -> str:
    return (
        f"corepack {package_manager}"
        if not shutil.which(package_manager) and shutil.which("corepack")
        else package_manager
    )


def _read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / "package.json"
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise SonarError(f"The repository's package.json cannot be read: {error}. Fix and commit it.") from None
