"""Times a ten-file merge train on real Maven projects, beside an earlier version that scans a scratch project.

    python -m benchmarks.merge_train --earlier-version CHECKOUT PROJECT...

In a clone of each project, ten main files get an unused local variable. A real SonarQube analyzes that commit, and
both versions remove the variables with the same FIXER_COMMAND. The projects' own checkouts are not changed.
"""

import sqlite3
import subprocess
import tempfile
import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks.backlog import GIT_ENV
from benchmarks.real_projects import CURRENT_VERSION, clone_project, create_parser, open_server, run_sonar
from orchestrator.checks.scanners.launch import build_scanner_command
from orchestrator.syntax import parse_source
from tests.support.real_sonarqube import RealSonarQube

_FILE_COUNT = 10
_SEEDED_FILE_COUNT = _FILE_COUNT + 1
_VARIABLE_NAME = "unusedSeed"
# A merge train starts as soon as a worker is idle. The last seeded file is a batch of its own, which is never fixed:
# it occupies one of two workers until both batches of five files wait for the merge train.
_FIXER_COMMAND = f"""set -- {{files}}; [ $# = 1 ] && exec sleep 10; sed -i '/int {_VARIABLE_NAME} = 0;/d' "$@";"""
_RULE = "java:S1481"


@dataclass(frozen=True)
class TrainTimes:
    train_seconds: float  # from the last patch's arrival in TESTING until all are DONE
    suite_seconds: float
    scan_seconds: float
    run_seconds: float  # the whole command, with the baseline, the scan of the base and first downloads


def create_seeded_clone(project: Path, clone: Path) -> None:
    """Clone `project`, and commit an unused variable to files that are evenly spaced in path order."""
    clone_project(project, clone)
    paths = sorted(clone.glob("**/src/main/java/**/*.java"))
    seeded_sources = [(path, source) for path in paths if (source := insert_unused_variable(path))]
    if len(seeded_sources) < _SEEDED_FILE_COUNT:
        raise SystemExit(f"{project} has fewer than {_SEEDED_FILE_COUNT} files with a method in src/main/java.")
    for index in range(_SEEDED_FILE_COUNT):
        path, source = seeded_sources[index * len(seeded_sources) // _SEEDED_FILE_COUNT]
        path.write_bytes(source)
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(
        ["git", *identity, "commit", "--quiet", "--all", "--message=Seed"], cwd=clone, env=GIT_ENV, check=True
    )


def insert_unused_variable(path: Path) -> bytes | None:
    """Return the source of `path` with the variable before the first statement of a method, if it has one."""
    source = path.read_bytes()
    tree = parse_source(path.name, source)
    for definition in tree.definitions if tree else ():
        if definition.node.type == "method_declaration" and definition.body and definition.body.named_children:
            statement_offset = definition.body.named_children[0].start_byte
            line_offset = source.rfind(b"\n", 0, statement_offset) + 1
            if (indentation := source[line_offset:statement_offset]).isspace():
                line_ending = b"\r\n" if b"\r\n" in source else b"\n"
                line = indentation + f"int {_VARIABLE_NAME} = 0;".encode() + line_ending
                return source[:line_offset] + line + source[line_offset:]
    return None


def measure_train(version: Path, workspace: Path, settings: dict[str, str]) -> TrainTimes:
    run_sonar(version, workspace, settings, "intake")
    with closing(sqlite3.connect(workspace / "sonar.db")) as database:
        query = "SELECT key FROM issues WHERE rule = ? AND instr(message, ?)"
        keys = [key for (key,) in database.execute(query, (_RULE, _VARIABLE_NAME)).fetchall()]
        start_time = time.monotonic()
        output = run_sonar(version, workspace, settings, "run", *keys)
        run_seconds = time.monotonic() - start_time
        query = "SELECT to_status, max(transitioned_at) FROM state_transitions GROUP BY to_status"
        timestamps = {state: datetime.fromisoformat(text) for state, text in database.execute(query)}
        query = "SELECT kind, seconds FROM expenses WHERE kind IN ('scan', 'suite') AND issues > 0 ORDER BY kind"
        durations = database.execute(query).fetchall()
        [(verified_count,)] = database.execute("SELECT count(*) FROM issues WHERE state = 'DONE' AND rescanned")
    if verified_count != _FILE_COUNT or [kind for kind, _ in durations] != ["scan", "suite"]:
        raise SystemExit(f"{version} did not verify {_FILE_COUNT} issues in one merge train: {durations}\n{output}")
    train_seconds = (timestamps["DONE"] - timestamps["TESTING"]).total_seconds()
    return TrainTimes(train_seconds, dict(durations)["suite"], dict(durations)["scan"], run_seconds)


def compare_versions(project: Path, earlier_version: Path, server: RealSonarQube, directory: Path) -> None:
    project_key, clone = f"{project.name}-{uuid.uuid4().hex[:8]}", directory / "project"
    create_seeded_clone(project, clone)
    server.scan_directory(clone, project_key, command=build_scanner_command(clone))
    settings = server.get_settings(project_key) | {
        "REPO_PATH": str(clone),
        "ASSIGNEE_NAME": "A",
        "TEST_COMMAND": "mvn test",  # a project may have a Gradle build too
        "AGENT_CLI": "none",
        "BUILTIN_FIXERS": "false",
        "FIXER_COMMAND": _FIXER_COMMAND,
        "FIXER_RULES": _RULE,
        "MAX_CONCURRENT_AGENTS": "2",
    }
    scratch_settings = settings | {"RESCAN_PROJECT_KEY": f"{project_key}-rescan"}
    earlier_times = measure_train(earlier_version, directory / "earlier", scratch_settings)
    current_times = measure_train(CURRENT_VERSION, directory / "current", settings)
    for label, times in (("earlier", earlier_times), ("current", current_times)):
        columns = (times.train_seconds, times.suite_seconds, times.scan_seconds, times.run_seconds)
        ratio = times.train_seconds / earlier_times.train_seconds
        print(
            f"| {project.name} | {label} | {' | '.join(f'{value:.1f}' for value in columns)} | {ratio:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--earlier-version", type=Path, required=True, help="a checkout of sonar to compare with")
    arguments = parser.parse_args()
    with open_server(arguments.server_url) as server:
        print("| Project | Version | Merge train (s) | Its tests (s) | Its scan (s) | Whole run (s) | Train ratio |")
        print("|---|---|---|---|---|---|---|")
        for project in arguments.projects:
            with tempfile.TemporaryDirectory(prefix="sonar-benchmark-", ignore_cleanup_errors=True) as directory:
                compare_versions(project, arguments.earlier_version.resolve(), server, Path(directory))


if __name__ == "__main__":
    main()
