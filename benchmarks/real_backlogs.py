"""Measures how much of a real project's SonarQube backlog becomes DONE with no model and default settings.

    python -m benchmarks.real_backlogs PROJECT...

A real SonarQube analyzes a clone of each project: through Maven or Gradle, or else its `src` directory.
"""

import json
import shlex
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks.real_projects import CURRENT_VERSION, clone_project, create_parser, open_server, run_sonar
from orchestrator.checks.guard import is_test_path
from orchestrator.checks.scanners.launch import build_scanner_command
from tests.support.real_sonarqube import RealSonarQube

_COLUMNS = ("Issues", "DONE", "Re-scanned", "BLOCKED", "DONE outside tests", "Of those, equivalent", "Run (s)")


def measure_backlog(project: Path, server: RealSonarQube, directory: Path) -> list[object]:
    """Return the values of `_COLUMNS` for `project`."""
    project_key, clone = f"{project.name}-{uuid.uuid4().hex[:8]}", directory / project.name
    clone_project(project, clone)
    has_build = any((clone / name).exists() for name in ("pom.xml", "build.gradle", "build.gradle.kts"))
    scanner_args = [] if has_build else ["-Dsonar.sources=src"]
    server.scan_directory(
        clone, project_key, *scanner_args, command=build_scanner_command(clone) if has_build else None
    )
    settings = server.get_settings(project_key) | {
        "REPO_PATH": str(clone),
        "ASSIGNEE_NAME": "A",
        "AGENT_CLI": "none",
        "SCANNER_ARGS": shlex.join(scanner_args),
    }
    workspace = directory / f"{project.name}-workspace"
    run_sonar(CURRENT_VERSION, workspace, settings, "intake")
    start_time = time.monotonic()
    output = run_sonar(CURRENT_VERSION, workspace, settings, "run", "--all")
    run_seconds = time.monotonic() - start_time
    (workspace / "run.log").write_text(output)
    issues = json.loads(run_sonar(CURRENT_VERSION, workspace, settings, "list", "--json"))
    done_issues = [issue for issue in issues if issue["state"] == "DONE"]
    main_code_issues = [issue for issue in done_issues if not is_test_path(issue["path"])]
    return [
        len(issues),
        f"{len(done_issues)} ({len(done_issues) / max(len(issues), 1):.0%})",
        sum(bool(issue["rescanned"]) for issue in done_issues),
        sum(issue["state"] == "BLOCKED" for issue in issues),
        len(main_code_issues),
        sum(issue["evidence"] == "equivalent" for issue in main_code_issues),
        round(run_seconds),
    ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--output-directory", type=Path, help="keeps the workspaces, each with its run.log")
    arguments = parser.parse_args()
    with open_server(arguments.server_url) as server, tempfile.TemporaryDirectory() as temporary_directory:
        print(f"| Project | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 1)}|")
        for project in arguments.projects:
            values = measure_backlog(
                project, server, (arguments.output_directory or Path(temporary_directory)).resolve()
            )
            print(f"| {project.name} | {' | '.join(map(str, values))} |", flush=True)


if __name__ == "__main__":
    main()
