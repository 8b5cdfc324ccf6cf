"""The scratch project that receives re-scans. It is the only resource on the server that is written to."""

import json
import re
import time

from orchestrator import process
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeProject, SonarQubeRequestError

# The project version of every re-scan. It distinguishes a scratch project from a real one.
SCRATCH_VERSION = "scratch-for-re-scans"
_ANALYZERS = (
    "abap|ansible|apex|azureresourcemanager|c|cfamily|cloudformation|cobol|cpp|cs|css|dart|docker|flex|githubactions"
    "|go|html|java|javascript|jcl|json|kotlin|kubernetes|lang|objc|php|pli|plsql|python|rpg|ruby|rust|scala|shell"
    "|swift|terraform|text|tsql|typescript|vb|vbnet|xml|yaml"
)
# The settings that decide which issues an analysis reports.
_ANALYSIS_SETTING = re.compile(
    r"sonar\.(?:(?:.*\.)?(?:exclusions|inclusions|suffixes|patterns)|issue\.(?:ignore|enforce)\.\w+"
    rf"|sourceEncoding|filesize\.limit|(?:{_ANALYZERS})\.(?!.*(?i:report|secured)).+)"
)


class ScratchProject:
    def __init__(self, server: SonarQube, project_key: str, original_project: SonarQubeProject) -> None:
        self.key = project_key
        self._server = server
        self._original_project = original_project

    def prepare_project(self) -> None:
        """Create the project if it is missing, and copy the original project's quality profiles and settings."""
        try:
            self._ensure_project()
            self._copy_profiles()
            self._copy_settings()
        except SonarQubeRequestError as error:
            raise UsageError(
                f"{error} Re-scans need the Create Projects permission or an existing project {self.key}, "
                "and Browse, Administer and Execute Analysis on it. Request them, or unset RESCAN_PROJECT_KEY."
            ) from None

    def wait_for_task(self, task_id: str, timeout_seconds: float) -> Json:
        """Poll `task_id` and return the finished task. Raise `ServiceUnavailableError` after `timeout_seconds`."""
        deadline, delay_seconds = time.monotonic() + timeout_seconds, 0.1
        while (task := self._server.get("ce/task", id=task_id)["task"])["status"] in (
            "PENDING",
            "IN_PROGRESS",
        ):
            if time.monotonic() > deadline:
                raise ServiceUnavailableError(
                    f"SonarQube has not yet processed the scan (task {task_id}). Run again later."
                )
            process.sleep_interruptibly(delay_seconds)
            delay_seconds = min(delay_seconds * 2, 2)
        return dict(task)

    def is_latest_task(self, task_id: str) -> bool:
        """Whether the project's results are still those of `task_id`. The file lock does not cover other machines."""
        tasks = self._server.get("ce/component", component=self.key)
        is_busy = any(task["status"] == "IN_PROGRESS" for task in tasks.get("queue", ()))
        return not is_busy and tasks.get("current", {}).get("id") == task_id

    def _ensure_project(self) -> None:
        try:
            component = self._server.get("components/show", component=self.key)["component"]
        except SonarQubeRequestError as error:
            if error.status != 404:
                raise
            parameters = {"project": self.key, "name": self.key, "visibility": "private"}
            self._server.post("projects/create", **parameters, organization=self._server.organization)
            return
        if component.get("version", SCRATCH_VERSION) != SCRATCH_VERSION:
            raise UsageError(
                f"RESCAN_PROJECT_KEY names {self.key}, which has an analysis that is not a re-scan, "
                "and a re-scan would overwrite it. Choose a key that is not in use."
            )

    def _copy_profiles(self) -> None:
        current_profiles = self._fetch_profiles(self.key)
        for language, profile in self._fetch_profiles(self._original_project.key).items():
            if current_profiles.get(language, {}).get("name") != profile["name"]:
                parameters = {"project": self.key, "language": language, "qualityProfile": profile["name"]}
                self._server.post("qualityprofiles/add_project", **parameters, organization=self._server.organization)

    def _copy_settings(self) -> None:
        current_settings, original_settings = (
            self._fetch_settings(self.key),
            self._fetch_settings(self._original_project.key),
        )
        if stale_keys := sorted(current_settings.keys() - original_settings.keys()):
            self._server.post("settings/reset", component=self.key, keys=",".join(stale_keys))
        for key, parameters in original_settings.items():
            if current_settings.get(key) != parameters:
                self._server.post("settings/set", component=self.key, key=key, **parameters)

    def _fetch_profiles(self, project_key: str) -> dict[str, Json]:
        response = self._server.get(
            "qualityprofiles/search", project=project_key, organization=self._server.organization
        )
        return {profile["language"]: profile for profile in response["profiles"]}

    def _fetch_settings(self, project_key: str) -> dict[str, Json]:
        """Return the non-inherited analysis settings of `project_key`, each as the parameters for `settings/set`."""
        return {
            setting["key"]: parameters
            for setting in self._server.get("settings/values", component=project_key)["settings"]
            if _ANALYSIS_SETTING.fullmatch(setting["key"]) and not setting.get("inherited")
            if (parameters := _encode_setting(setting))
        }


def _encode_setting(setting: Json) -> Json:
    """Encode `setting`, which has one value, a list of values or a list of records, as `settings/set` parameters."""
    if records := setting.get("fieldValues"):
        return {"fieldValues": [json.dumps(record, sort_keys=True) for record in records]}
    return {field_name: setting[field_name] for field_name in ("value", "values") if setting.get(field_name)}
