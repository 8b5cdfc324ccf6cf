"""Loads a server's settings. The directory does not need to contain a queue."""

import os
import re
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.settings import Settings, load_settings

_LOOPBACK_PATTERN = re.compile(r"(?i)(localhost|127(\.\d+){3}|\[::1\])([:/]|$)")


def read_settings(workspace_directory: Path) -> Settings:
    if not workspace_directory.is_dir():
        raise UsageError(f"The workspace {workspace_directory} is not a directory. Pass another, or omit --workspace.")
    # Configurations written for igorolv/sonar-mcp-server may omit the scheme.
    # Plain HTTP would expose the token, so it is assumed only on loopback.
    if (url := os.environ.get("SONAR_URL", "").strip()) and "://" not in url:
        scheme = "http" if _LOOPBACK_PATTERN.match(url) else "https"
        os.environ["SONAR_URL"] = f"{scheme}://{url}"
    return load_settings(workspace_directory.resolve())
