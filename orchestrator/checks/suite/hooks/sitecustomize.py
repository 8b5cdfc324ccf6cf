"""Redirects imports to the worktree, in every Python process that a test command starts.

An editable install refers to the user's checkout, through a .pth file or an import hook, so without this
module the tests would run the unpatched code. It runs in the project's interpreter, which may be Python 3.8.
"""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType

_PATHS = json.loads(os.environ.get("SONAR_PYTHON_PATHS", "{}"))
_HOOK_DIRECTORY = os.path.dirname(__file__)
__file__ = "<sonar>/sitecustomize.py"  # See `_HookLoader`. coverage.py prefers this name to the code's own.
_ARGUMENTS = getattr(sys, "orig_argv", sys.argv)


def _is_within_directory(path: str, directory: str) -> bool:
    return (path + os.sep).startswith(directory + os.sep)


def _map_to_worktree(path: str) -> str | None:
    """Returns the worktree path for a `path` in the checkout or another worktree, and None for any other path."""
    real_path = os.path.realpath(path)
    other_root = next(
        (other_root for other_root in _PATHS["other_roots"] if _is_within_directory(real_path, other_root)), None
    )
    if (
        other_root is None
        or _is_within_directory(real_path, _PATHS["root"])
        or "site-packages" in real_path[len(other_root) :]
    ):
        return None
    interpreter_prefixes = (os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix))
    if any(
        _is_within_directory(real_path, prefix) and _is_within_directory(prefix, other_root)
        for prefix in interpreter_prefixes
    ):
        return None
    return str(_PATHS["root"] + real_path[len(other_root) :])


class _HookLoader(SourceFileLoader):
    """Compiles a hook without a file name. coverage.py would otherwise count it toward the project's threshold."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), f"<{fullname}>", "exec")


class _WorktreeFinder:
    """Delegates to the other finders, and maps a module in the checkout or another worktree to this worktree."""

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        # Earlier finders have already run, and calling them again could recurse into this one.
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        specs = (finder.find_spec(name, path, target) for finder in finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or not (spec.has_location and spec.origin):
            return spec
        if os.path.dirname(spec.origin) == _HOOK_DIRECTORY:
            spec.loader = _HookLoader(name, spec.origin)
            return spec
        worktree_path = _map_to_worktree(spec.origin)
        if worktree_path is None:
            return spec
        if not os.path.exists(worktree_path):
            raise ModuleNotFoundError(f"No module named {name!r} in the worktree", name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, worktree_path)


def _redirect_imports() -> None:
    sys.path[:] = [_map_to_worktree(entry) or entry for entry in sys.path]
    # After the standard library, and before a non-editable installation of the project.
    insert_index = next((index for index, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
    sys.path[insert_index:insert_index] = _PATHS["source_roots"]
    sys.meta_path.insert(0, _WorktreeFinder())  # type: ignore[arg-type]
    if any("pytest" in os.path.basename(argument) for argument in _ARGUMENTS):
        os.close(os.open(os.path.join(_HOOK_DIRECTORY, "pytest-redirected"), os.O_CREAT))


def _run_shadowed_sitecustomize() -> None:
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _HOOK_DIRECTORY])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


def _is_unittest_command() -> bool:
    is_django = any(os.path.basename(argument) in ("manage.py", "django-admin", "django") for argument in _ARGUMENTS)
    return "unittest" in _ARGUMENTS or (is_django and "test" in _ARGUMENTS)


if _PATHS:
    _redirect_imports()
    if os.environ.get("SONAR_COVERAGE_DIRECTORY"):
        __import__("sonar_coverage").start_recording()
    if _is_unittest_command():
        __import__("sonar_unittest").install_hooks()
_run_shadowed_sitecustomize()
