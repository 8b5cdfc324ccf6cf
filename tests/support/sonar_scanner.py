"""A fake SonarQube server with the API for re-scans, and a fake `sonar-scanner` that uploads to it.

The only rule flags each TODO in a Python file. As with the real server, a file with a syntax error is accepted without
an error, and results are visible only after the background task has finished.
"""

import ast
import json
import os
import sys
from pathlib import Path

from orchestrator.domain.issues import hash_line
from tests.support.sonarqube import Branch, FakeSonarQube, SonarQubeResponse

RULE = "python:S1135"
SCANNER = """\
import json, os, pathlib, sys, urllib.parse, urllib.request
properties = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
files = {str(path): path.read_text() for path in pathlib.Path().rglob("*.py")}
form = urllib.parse.urlencode({**properties, "files": json.dumps(files)}).encode()
headers = {"Authorization": "Bearer " + os.environ["SONAR_TOKEN"]}
response = json.load(urllib.request.urlopen(urllib.request.Request(properties["sonar.host.url"] + "/api/ce/submit", form, headers)))
metadata_path = pathlib.Path(properties["sonar.scanner.metadataFilePath"])
metadata_path.parent.mkdir(exist_ok=True)
metadata_path.write_text("ceTaskId=" + response["taskId"] + "\\n")
"""  # noqa: E501


def install_scanner(directory, script=SCANNER):
    """Write `script` as `sonar-scanner` into `directory`, and return a PATH that includes it."""
    executable = Path(directory, "sonar-scanner")
    executable.parent.mkdir(exist_ok=True)
    executable.write_text(f"#!{os.path.realpath(sys.executable)}\n{script}")
    executable.chmod(0o755)
    return f"{directory}{os.pathsep}{os.environ['PATH']}"


class FakeScanningSonarQube(FakeSonarQube):
    def __init__(self, *, pending_polls=0, **options):
        super().__init__(**options)
        self.pending_polls = pending_polls
        self.tasks, self.current_task_ids = {}, {}
        self.profiles, self.settings, self.versions, self.parsed_paths = {}, {}, {}, {}

    def analyse_files(self, project_key, files, version="not provided"):
        self.add_project(project_key).branches["main"] = Branch()
        self.versions[project_key], self.parsed_paths[project_key] = (
            version,
            set(filter(lambda path: _is_valid_python(files[path]), files)),
        )
        for path, content in files.items():
            self.add_file(project_key, path)
            for line_number, line in enumerate(
                content.splitlines() if path in self.parsed_paths[project_key] else (), 1
            ):
                if "TODO" in line:
                    fields = {"message": "Complete this task.", "hash": hash_line(line.encode())}
                    self.add_issue(project_key, path, line=line_number, rule=RULE, **fields)
        self.clear_caches()

    def api_components_show(self, params):
        response = super().api_components_show(params)
        if project_version := self.versions.get(params["component"]):
            response["component"]["version"] = project_version
        return response

    def api_projects_create(self, params):
        self.add_project(params["project"]).branches["main"].analysed_at = None
        return {"project": {"key": params["project"]}}

    def api_qualityprofiles_search(self, params):
        profile_name = self.profiles.get(self.get_project(params["project"]).key, "Sonar way")
        return {"profiles": [{"name": profile_name, "language": "py"}]}

    def api_qualityprofiles_add_project(self, params):
        self.profiles[params["project"]] = params["qualityProfile"]

    def api_settings_values(self, params):
        project_settings = self.settings.get(params["component"], {})
        inherited_setting = {"key": "sonar.python.file.suffixes", "values": ["py"], "inherited": True}
        return {
            "settings": [
                inherited_setting,
                *({"key": key, _get_field_name(value): value} for key, value in project_settings.items()),
            ]
        }

    def api_settings_set(self, params):
        records = [json.loads(record) for record in params.get_all("fieldValues")]
        provided_values = [value for value in (params.get("value"), params.get_all("values"), records) if value]
        if len(provided_values) != 1:
            raise SonarQubeResponse(400, "Either 'value', 'values' or 'fieldValues' must be provided")
        self.settings.setdefault(params["component"], {})[params["key"]] = provided_values[0]

    def api_settings_reset(self, params):
        for key in params["keys"].split(","):
            del self.settings[params["component"]][key]

    def api_measures_component_tree(self, params):
        response = self.api_components_tree(params)
        parsed_paths = self.parsed_paths.get(params["component"], ())
        measures = {True: [{"metric": "ncloc", "value": "1"}], False: []}
        files = [file | {"measures": measures[file["path"] in parsed_paths]} for file in response["components"]]
        return response | {"components": files}

    def api_ce_submit(self, params):
        task = {"id": f"task-{len(self.tasks)}", "status": "PENDING", "polls": 0, "upload": params}
        self.tasks[task["id"]] = task
        return {"taskId": task["id"]}

    def api_ce_task(self, params):
        if not (task := self.tasks.get(params["id"])):
            raise SonarQubeResponse(404, f"No activity found for task '{params['id']}'")
        task["polls"] += 1
        if task["status"] == "PENDING" and task["polls"] > self.pending_polls:
            upload, task["status"] = task["upload"], "SUCCESS"
            self.analyse_files(upload["sonar.projectKey"], json.loads(upload["files"]), upload["sonar.projectVersion"])
            self.current_task_ids[upload["sonar.projectKey"]] = task["id"]
        return {"task": {name: task[name] for name in ("id", "status", "errorMessage") if name in task}}

    def api_ce_component(self, params):
        task_id = self.current_task_ids.get(params["component"])
        return {"queue": []} | ({"current": {"id": task_id, "status": "SUCCESS"}} if task_id else {})


def _get_field_name(value):
    return "value" if isinstance(value, str) else "fieldValues" if isinstance(value[0], dict) else "values"


def _is_valid_python(source_code):
    try:
        return bool(ast.parse(source_code))
    except SyntaxError:
        return False
