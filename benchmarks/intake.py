"""Times `sonar intake` of 30,000 issues against `sonar-findings-export`, on a fake server with 50 ms of latency.

    python -m benchmarks.intake [--peer PATH] [--rounds N]

Without `--peer`, `sonar-findings-export` is installed from PyPI into a temporary virtual environment.
"""

import argparse
import csv
import itertools
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import backlog
from tests.support.sonarqube import FakeSonarQube

BASELINE_PACKAGE = "sonar-tools==3.22"
ISSUE_COUNT = 30_000
LATENCY_SECONDS = 0.05
RULES = [f"python:{rule}" for rule in backlog.RULES]
SEVERITIES = ("MINOR", "MAJOR", "CRITICAL", "MINOR", "MAJOR", "INFO", "MAJOR", "BLOCKER")


class FakeSonarQubeWithExportApi(FakeSonarQube):
    """Adds the endpoints that `sonar-findings-export` calls before it searches."""

    def __init__(self) -> None:
        super().__init__(version="10.7.0.96327", latency=LATENCY_SECONDS, token="squ_" + "0" * 40)

    def api_settings_list_definitions(self, params: dict) -> dict:
        return {"definitions": []}

    def api_settings_values(self, params: dict) -> dict:
        values_by_key = {"projects.default.visibility": "public", "sonar.core.serverBaseURL": self.url}
        settings = [
            {"key": key, "value": value} for key, value in values_by_key.items() if params.get("keys", key) == key
        ]
        return {"settings": settings, "setSecuredSettings": []}

    def api_new_code_periods_show(self, params: dict) -> dict:
        return {"type": "PREVIOUS_VERSION"}

    def api_navigation_global(self, params: dict) -> dict:
        return {"edition": "community", "version": self.version}

    def api_components_search_projects(self, params: dict) -> dict:
        projects = [{"key": key, "name": key, "qualifier": "TRK", "visibility": "public"} for key in self.projects]
        return {"components": projects, "paging": self.paginate_items(projects, params)[1]}

    def api_hotspots_search(self, params: dict) -> dict:
        return {"hotspots": [], "components": [], "paging": self.paginate_items([], params)[1]}

    def api_languages_list(self, params: dict) -> dict:
        return {"languages": [{"key": "py", "name": "Python"}]}

    def api_rules_search(self, params: dict) -> dict:
        common_fields = {"repo": "python", "lang": "py", "severity": "MAJOR", "type": "CODE_SMELL", "status": "READY"}
        common_fields |= {"createdAt": "2020-01-01T00:00:00+0000", "isTemplate": False, "params": [], "impacts": []}
        rules, paging = self.paginate_items([common_fields | {"key": key, "name": key} for key in RULES], params)
        return {"rules": rules, "paging": paging, "total": paging["total"]}


def add_typical_backlog(server: FakeSonarQubeWithExportApi) -> None:
    """Add five years of issues in three projects and about 3,000 files. The largest file has 2,000 issues."""
    rng = random.Random(1)
    for project, remaining_count in (("shop", 15_000), ("billing", 9_000), ("portal", 6_000)):
        for file_number in itertools.count():
            file_issue_count = 2_000 if (project, file_number) == ("shop", 0) else int(rng.lognormvariate(1.4, 1.3)) + 1
            for line in range(1, min(file_issue_count, remaining_count) + 1):
                creation_date = f"{rng.randint(2021, 2025)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
                add_issue(
                    server, rng, project, f"src/package_{file_number % 60}/module_{file_number}.py", line, creation_date
                )
            if (remaining_count := remaining_count - file_issue_count) <= 0:
                break


def add_similar_issues(server: FakeSonarQubeWithExportApi) -> None:
    """Add one project in which 21,000 issues share a rule, a creation time and a directory."""
    rng = random.Random(2)
    for issue_index in range(ISSUE_COUNT):
        rule = RULES[0] if issue_index < 21_000 else None
        add_issue(
            server, rng, "shop", f"src/module_{issue_index % 3000}.py", issue_index // 3000 + 1, "2025-06-01", rule
        )


def add_issue(
    server: FakeSonarQubeWithExportApi,
    rng: random.Random,
    project: str,
    path: str,
    line: int,
    creation_date: str,
    rule: str | None = None,
) -> None:
    rule = rule or rng.choices(RULES, cum_weights=backlog.RULE_WEIGHTS)[0]
    rule_number = int(rule[-3:])
    server.add_issue(
        project,
        path,
        line=line,
        rule=rule,
        severity=SEVERITIES[rule_number % len(SEVERITIES)],
        type="BUG" if rule_number % 15 == 14 else "CODE_SMELL",
        message=f'Remove the unused local variable "name_{rng.getrandbits(16)}".',
        hash=f"{rng.getrandbits(128):032x}",
        creationDate=f"{creation_date}T07:12:13+0000",
    )


def measure_intake(server: FakeSonarQubeWithExportApi, directory: Path) -> tuple[float, int]:
    command = [sys.executable, "-m", "orchestrator", "--workspace", str(directory), "intake", *server.projects]
    duration_seconds = time_command(command, server.get_settings())
    with closing(sqlite3.connect(directory / "sonar.db")) as connection:
        return duration_seconds, connection.execute("SELECT count(*) FROM issues").fetchone()[0]


def measure_baseline_export(
    baseline_executable: str, server: FakeSonarQubeWithExportApi, directory: Path
) -> tuple[float, int]:
    export_path = directory / "findings.csv"
    options = ["--url", server.url, "--file", str(export_path), "--skipVersionCheck"]
    duration_seconds = time_command([baseline_executable, *options], {"SONAR_TOKEN": server.token})
    with export_path.open(newline="") as file:
        return duration_seconds, len({row[0] for row in csv.reader(file) if row and row[0].startswith("AZ")})


def time_command(command: list[str], settings: dict[str, str]) -> float:
    start_time = time.perf_counter()
    process = subprocess.run(command, env={"PATH": os.environ["PATH"], **settings}, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{process.stderr[-2000:]}")
    return time.perf_counter() - start_time


def install_baseline(directory: Path) -> str:
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    subprocess.run([directory / "bin/pip", "install", "--quiet", BASELINE_PACKAGE], check=True)
    return str(directory / "bin/sonar-findings-export")


def compare_tools(
    server: FakeSonarQubeWithExportApi, baseline_executable: str, round_count: int, temp_directory: str
) -> str:
    """Time `sonar intake` and `baseline_executable` alternately for `round_count` rounds, after a warm-up round."""
    round_results = []
    for _ in range(round_count + 1):
        directory = Path(tempfile.mkdtemp(dir=temp_directory))
        round_results.append(
            (*measure_intake(server, directory), *measure_baseline_export(baseline_executable, server, directory))
        )
    intake_durations, stored_counts, baseline_durations, exported_counts = zip(*round_results[1:], strict=True)
    intake_seconds, baseline_seconds = statistics.median(intake_durations), statistics.median(baseline_durations)
    return (
        f"{intake_seconds:.2f} s, {min(stored_counts):,} issues "
        f"| {baseline_seconds:.2f} s, {min(exported_counts):,} issues "
        f"| {baseline_seconds / intake_seconds:.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="an installed sonar-findings-export")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        baseline_executable = options.peer or install_baseline(Path(temp_directory, "venv"))
        print("| Backlog | sonar intake | sonar-findings-export | Speed-up |\n|---|---|---|---|")
        for backlog_label, add_issues in (
            ("Three projects", add_typical_backlog),
            ("21,000 similar issues", add_similar_issues),
        ):
            with FakeSonarQubeWithExportApi() as server:
                add_issues(server)
                comparison = compare_tools(server, baseline_executable, options.rounds, temp_directory)
                print(f"| {backlog_label} | {comparison} |", flush=True)


if __name__ == "__main__":
    main()
