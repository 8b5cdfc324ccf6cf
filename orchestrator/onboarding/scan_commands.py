"""Detects a `SCAN_COMMAND` for a non-Python project that has no server."""

import shlex
import shutil
from pathlib import Path

from orchestrator.checks.suite import jvm
from orchestrator.onboarding.build_files import DetectedSetting

_FORMATTER_PACKAGE = "@microsoft/eslint-formatter-sarif"
# A separate prefix leaves `package.json` and the project's installed dependencies unchanged.
_INSTALL_PREFIX = "node_modules/.sarif"
_ESLINT_COMMAND = f"npx eslint --format {_FORMATTER_PACKAGE} ."
_ESLINT_INSTALL_AND_RUN_COMMAND = (
    f"npm install --prefix {_INSTALL_PREFIX} --prefer-offline --ignore-scripts {_FORMATTER_PACKAGE}@3.1.0"
    f" && npx eslint --format ./{_INSTALL_PREFIX}/node_modules/{_FORMATTER_PACKAGE}/sarif.js ."
)
_PMD_COMMAND_TEMPLATE = (
    "pmd check --no-progress --no-cache --dir {} --rulesets rulesets/java/quickstart.xml --format sarif"
)


def detect_scan_command(directory: Path) -> DetectedSetting | None:
    return _detect_pmd_command(directory) or _detect_eslint_command(directory)


def _detect_pmd_command(directory: Path) -> DetectedSetting | None:
    if not (jvm.detect_command(directory) and shutil.which("pmd")):
        return None
    # Listing the source directories excludes generated code in target/ and build/.
    source_directories = sorted(
        path.relative_to(directory).as_posix() for path in (*directory.glob("src"), *directory.glob("*/src"))
    )
    return DetectedSetting(_PMD_COMMAND_TEMPLATE.format(shlex.quote(",".join(source_directories) or ".")), "PATH")


def _detect_eslint_command(directory: Path) -> DetectedSetting | None:
    manifest_path = directory / "package.json"
    configuration_path = min((*directory.glob("eslint.config.*"), *directory.glob(".eslintrc*")), default=None)
    if not (configuration_path and manifest_path.is_file()):
        return None
    has_formatter = f'"{_FORMATTER_PACKAGE}"'.encode() in manifest_path.read_bytes()
    return DetectedSetting(
        _ESLINT_COMMAND if has_formatter else _ESLINT_INSTALL_AND_RUN_COMMAND, configuration_path.name
    )
