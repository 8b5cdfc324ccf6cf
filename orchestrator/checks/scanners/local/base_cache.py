"""Stores the analysis of the base on disk, so that later runs on the same base need no full scan."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from orchestrator.checks.scanners.local.report import Analysis
from orchestrator.sonarqube.client import SonarQube


class BaseAnalysisCache:
    """Holds one analysis, which is valid while `fingerprint` is unchanged."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._path = path
        self._fingerprint = fingerprint
        self._adapter = TypeAdapter(tuple[str, Analysis])

    def load_analysis(self) -> Analysis | None:
        with suppress(FileNotFoundError, ValidationError):  # an interrupted write leaves invalid JSON
            fingerprint, analysis = self._adapter.validate_json(self._path.read_bytes())
            if fingerprint == self._fingerprint:
                return analysis
        return None

    def save_analysis(self, analysis: Analysis) -> None:
        self._path.write_bytes(self._adapter.dump_json((self._fingerprint, analysis)))


def compute_fingerprint(server: SonarQube, project_key: str, local_inputs: object) -> str:
    """Return a digest of `local_inputs`, and of the server's rules, settings and analyzers for `project_key`."""
    profiles = server.get("qualityprofiles/search", project=project_key).get("profiles", [])
    plugins = server.get("plugins/installed").get("plugins", [])
    settings = server.get("settings/values", component=project_key).get("settings", [])
    inputs = [
        local_inputs,
        server.url,
        project_key,
        sorted([profile["key"], profile.get("rulesUpdatedAt", "")] for profile in profiles),
        sorted([plugin["key"], plugin.get("hash", "")] for plugin in plugins),
        sorted(json.dumps(setting, sort_keys=True) for setting in settings),
    ]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
