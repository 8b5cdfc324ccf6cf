"""Measures a team's load on its queue: requests to a fake Google Sheets, and claims on a real PostgreSQL.

    python -m benchmarks.teams [requests] [workers] [sheets] [postgres] [--scale 0.1]

`sheets` and `postgres` run the full team scenario with a scripted agent, and take several minutes each.
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from orchestrator.backlog import Backlog
from tests.support.harness import CliHarness
from tests.support.jira import FakeJira
from tests.support.postgres import PostgresServer
from tests.support.team import Member, Team, create_finding, create_findings
from tests.support.team_scenario import MEMBER_NAMES, PROJECTS, TeamScenario

ResultRows = Iterator[tuple[str, str]]

WORKER_COUNT = 32
ISSUES_PER_CLAIM = 50
GOOGLE_REQUESTS_PER_MINUTE = 60


def count_sheet_requests(directory: Path, scale: float) -> ResultRows:
    """Yield the Sheets request count of each command, run in a new workspace and including the board refresh."""
    issues = create_findings(round(600 * scale), 5)
    with Team("sheets", directory) as team:
        sheets = team.sheets
        team.add_member("lead").import_issues(issues)
        yield f"Requests to set up a sheet and import {len(issues):,} issues", str(len(sheets.calls))
        for member_name, arguments in (("A", ["10"]), ("B", ["--distribute", "--members", ",".join(MEMBER_NAMES)])):
            harness = CliHarness(directory / member_name, {}, ASSIGNEE_NAME=member_name)
            harness.update_settings(**team.create_settings(harness.workspace, member_name))
            sheets.calls.clear()
            harness.run_sonar("claim", *arguments)
            yield f"Requests for `sonar claim {arguments[0]}`", str(len(sheets.calls))
        assert all(record["Owner"] for record in sheets.board.get_records())


def measure_concurrent_claims(directory: Path, scale: float) -> ResultRows:
    issue_count, rng = round(100_000 * scale), random.Random(1)
    severities = ("BLOCKER", "MAJOR", "MINOR")
    issues = [
        create_finding(f"k{index}", f"f{rng.randrange(issue_count // 10)}.py", severity=rng.choice(severities))
        for index in range(issue_count)
    ]
    with PostgresServer(durable=True) as server:
        for lock_mode, use_row_locks in (("row locks", True), ("one global lock", False)):
            (directory / ".env").write_text(f"SONAR_QUEUE_URL={server.create_database()}\n")
            importer = Member("lead", directory)
            importer.import_issues(issues)
            importer.database.close()
            worker_arguments = [(f"worker-{index}", directory, use_row_locks) for index in range(WORKER_COUNT)]
            with multiprocessing.get_context("fork").Pool(WORKER_COUNT) as pool:
                start_time = time.perf_counter()
                claims_by_worker = pool.starmap(claim_until_empty, worker_arguments, 1)
                seconds = time.perf_counter() - start_time
            claims = [claim for worker_claims in claims_by_worker for claim in worker_claims]
            keys, paths = {key for key, _, _ in claims}, {path for _, path, _ in claims}
            duplicate_count = len(claims) - len(keys)
            shared_file_count = len({(path, owner) for _, path, owner in claims}) - len(paths)
            yield (
                f"{WORKER_COUNT} workers claim {issue_count:,} issues, {ISSUES_PER_CLAIM} at a time, with {lock_mode}",
                f"{len(keys):,} claimed, {duplicate_count} twice, {shared_file_count} files shared, {seconds:.1f} s",
            )
            assert (len(keys), duplicate_count, shared_file_count) == (issue_count, 0, 0)


def claim_until_empty(owner: str, directory: Path, use_row_locks: bool) -> list[tuple[str, str, str]]:
    """Return (key, path, owner) for each claimed issue."""
    if not use_row_locks:
        assert hasattr(Backlog, "_claim_concurrently")
        Backlog._claim_concurrently = lambda *_: []  # forces the fallback to the global lock
    member = Member(owner, directory)
    chunks = iter(partial(member.claim_issues, ISSUES_PER_CLAIM), [])
    return [(issue.key, issue.path, owner) for chunk in chunks for issue in chunk]


def run_team_scenario(queue_backend: str, directory: Path, scale: float) -> ResultRows:
    """Time `TeamScenario` with default settings, one shared Google account, and a Jira search lag of 20 s."""
    file_count = max(4, round(200 * scale))
    with Team(queue_backend, directory, requests_per_minute=GOOGLE_REQUESTS_PER_MINUTE) as team, FakeJira() as jira:
        jira.search_lag = timedelta(seconds=20)
        scenario = TeamScenario(
            team, jira, file_count=file_count, issues_per_file=5, JIRA_SETTLE_SECONDS=30, SHEET_REQUESTS_PER_MINUTE=None
        )
        start_time = time.perf_counter()
        scenario.run(tickets_before_kill=max(1, file_count * len(PROJECTS) // 75))
        seconds = time.perf_counter() - start_time
        counts_text = ", ".join(f"{count:,} {label}" for label, count in scenario.verify_results().items())
        yield (
            f"Five members on {queue_backend}, {scenario.issue_count:,} issues, one killed",
            f"{counts_text}; {seconds:.0f} s",
        )
        if sheets := team.sheets:
            read_count, write_count = map(sheets.get_peak_requests_per_minute, ("read", "write"))
            request_summary = f"{read_count} reads, {write_count} writes; {sheets.throttled_count} throttled"
            yield "Peak requests per minute, all members together", request_summary
            assert max(read_count, write_count) < GOOGLE_REQUESTS_PER_MINUTE


SCENARIOS = {
    "requests": count_sheet_requests,
    "workers": measure_concurrent_claims,
    "sheets": partial(run_team_scenario, "sheets"),
    "postgres": partial(run_team_scenario, "postgres"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the full number of issues")
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    for scenario in options.scenarios or SCENARIOS:
        with tempfile.TemporaryDirectory() as directory:
            for label, result in SCENARIOS[scenario](Path(directory), options.scale):
                print(f"| {label} | {result} |", flush=True)


if __name__ == "__main__":
    main()
