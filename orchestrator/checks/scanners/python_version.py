"""Detects a project's minimum Python version, including from files that ruff does not read."""

import re
from collections.abc import Sequence
from pathlib import Path

_PROJECT_FILES = (".ruff.toml", "ruff.toml", "pyproject.toml", "setup.cfg", "setup.py")
_DECLARED_VERSION = re.compile(
    r"""(?m)(^target-version|^requires-python|^python|python_requires)\s*=\s*["']?(?:py3|[>=^~ ]*3\.)(\d+)"""
)
_CLASSIFIER = re.compile(r"(Python) :: 3\.(\d+)")
_MIN_MINOR_VERSION = 7


def build_target_version_options(
    directory: Path, options: Sequence[str] = (), *, use_classifiers: bool = True
) -> list[str]:
    """Return the `--target-version` option to add to `options`, so that ruff suggests only supported syntax.

    Package classifiers are only informative, so they are read only if `use_classifiers` is true.
    """
    config_text = "\n".join(
        (directory / name).read_text("latin-1") for name in _PROJECT_FILES if (directory / name).is_file()
    )
    declarations = _DECLARED_VERSION.findall(config_text) or (
        _CLASSIFIER.findall(config_text) if use_classifiers else []
    )
    is_read_by_ruff = any("-" in name for name, _ in declarations) and "--isolated" not in options
    if not declarations or is_read_by_ruff or any("target-version" in option for option in options):
        return []
    return [
        f"--target-version=py3{max(min(int(minor_version) for _, minor_version in declarations), _MIN_MINOR_VERSION)}"
    ]
