"""Locates resource directories, which are at the root of a checkout and inside the package in a wheel."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent


def get_resource_directory(directory_name: str) -> Path:
    installed_directory = _PACKAGE_DIRECTORY / "bundled" / directory_name
    return installed_directory if installed_directory.is_dir() else _PACKAGE_DIRECTORY.parent / directory_name
