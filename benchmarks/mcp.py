"""Times a path-filtered `listIssues` on 30,000 issues against paging through 10,000, and each server's startup.

    python -m benchmarks.mcp [--real] [--rounds N]

SonarQube is a fake server with 50 ms of latency. `--real` starts SonarQube and scans generated code, which is slow.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support import real_sonarqube
from tests.support.mcp_client import (
    SyncClient,
    build_server_environment,
    connect_client,
    create_stdio_parameters,
    get_no_ide_settings,
    reserve_closed_port,
)
from tests.support.sonarqube import FakeSonarQube

PROJECT = "shop"
LATENCY_SECONDS = 0.05
ISSUES_PER_FILE = 10
FILE_PATHS = [f"module_{index // 500}/package_{index // 50 % 10}/file_{index % 50}.py" for index in range(3000)]
PATH_PREFIXES = ("module_5/package_3/file_7.py", "module_5/package_3", "module_5")


@contextmanager
def start_fake_sonarqube() -> Iterator[dict[str, str]]:
    """Run a fake SonarQube in a child process, so that it does not compete for the GIL with the timed paging."""
    server = FakeSonarQube(latency=LATENCY_SECONDS)
    for path in FILE_PATHS:
        for line in range(1, ISSUES_PER_FILE + 1):
            server.add_issue(PROJECT, path, line=line, hash="0" * 32)

    def run_server() -> None:
        with server:
            time.sleep(3600)

    server_process = multiprocessing.get_context("fork").Process(target=run_server, daemon=True)
    server_process.start()
    try:
        yield server.get_settings(PROJECT)
    finally:
        server_process.kill()


@contextmanager
def start_real_sonarqube() -> Iterator[dict[str, str]]:
    with real_sonarqube.start_sonarqube() as server, tempfile.TemporaryDirectory() as directory:
        for relative_path in FILE_PATHS:
            (path := Path(directory, relative_path)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"# TODO number {index}\n" for index in range(ISSUES_PER_FILE)))
        server.scan_directory(Path(directory), PROJECT)
        yield server.get_settings(PROJECT)


def count_issues_by_paging(http_client: httpx.Client, path_prefix: str) -> int:
    """Fetch 20 pages of 500 issues sequentially, then count those under `path_prefix`, as the legacy server does."""
    search_parameters = {"componentKeys": PROJECT, "statuses": "OPEN,CONFIRMED,REOPENED", "resolved": False, "ps": 500}
    pages = (
        http_client.get("api/issues/search", params=search_parameters | {"p": page}).json() for page in range(1, 21)
    )
    components = [issue["component"] for page in pages for issue in page["issues"]]
    return sum(f"{component}/".startswith(f"{PROJECT}:{path_prefix}/") for component in components)


def time_call(function: Callable[..., int], *arguments: object) -> tuple[float, int]:
    start_time = time.perf_counter()
    issue_count = function(*arguments)
    return time.perf_counter() - start_time, issue_count


def compare_queries(client: SyncClient, http_client: httpx.Client, path_prefix: str, round_count: int) -> str:
    """Time `listIssues` and paging alternately under `path_prefix` for `round_count` rounds, after a warm-up round."""

    def count_listed_issues() -> int:
        return client.call_tool("listIssues", componentPathPrefix=path_prefix)["total"]

    round_results = [
        (*time_call(count_listed_issues), *time_call(count_issues_by_paging, http_client, path_prefix))
        for _ in range(round_count + 1)
    ]
    mcp_durations, mcp_counts, paging_durations, paging_counts = zip(*round_results[1:], strict=True)
    expected_count = ISSUES_PER_FILE * sum(f"{path}/".startswith(f"{path_prefix}/") for path in FILE_PATHS)
    listed_issues = client.call_tool("listIssues", componentPathPrefix=path_prefix, limit=expected_count + 1)["items"]
    if {*mcp_counts, len({issue["key"] for issue in listed_issues})} != {expected_count}:
        raise SystemExit(f"listIssues is not complete under {path_prefix}: {mcp_counts} of {expected_count}.")
    mcp_seconds, paging_seconds = statistics.median(mcp_durations), statistics.median(paging_durations)
    return (
        f"{expected_count:,} | {mcp_seconds:.2f} s, {expected_count:,} found "
        f"| {paging_seconds:.2f} s, {min(paging_counts):,} found "
        f"| {paging_seconds / mcp_seconds:.1f}x"
    )


def measure_startup(server_name: str, directory: Path, env: dict[str, str], round_count: int) -> str:
    """Return the median time from the start of `server_name` to its `tools/list` response, and its median RSS."""
    round_results = []
    for _ in range(round_count + 1):
        start_time = time.perf_counter()
        with connect_client(create_stdio_parameters(server_name, directory, env)) as client:
            client.list_tools()
            startup_seconds = time.perf_counter() - start_time
            (server_process,) = (
                child for child in psutil.Process().children() if child.cmdline()[-2:] == ["mcp", server_name]
            )
            round_results.append((startup_seconds, server_process.memory_info().rss / 2**20))
    startup_seconds, memory_megabytes = map(statistics.median, zip(*round_results[1:], strict=True))
    return f"{startup_seconds:.2f} s | {memory_megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name, reserve_closed_port() as port:
        directory = Path(directory_name)
        env = build_server_environment(directory, get_no_ide_settings(port))
        print("| Server | Startup | Memory |\n|---|---|---|")
        for server_name in ("sonar", "ide"):
            print(
                f"| sonar mcp {server_name} | {measure_startup(server_name, directory, env, options.rounds)} |",
                flush=True,
            )
        print("\n| Path | Issues | listIssues | Paging through 10,000 | Speed-up |\n|---|---|---|---|---|")
        with (
            start_real_sonarqube() if options.real else start_fake_sonarqube() as settings,
            connect_client(create_stdio_parameters("sonar", directory, env | settings)) as client,
            httpx.Client(
                base_url=settings["SONARQUBE_URL"], auth=(settings["SONARQUBE_TOKEN"], ""), timeout=120
            ) as http_client,
        ):
            for path_prefix in PATH_PREFIXES:
                print(
                    f"| {path_prefix} | {compare_queries(client, http_client, path_prefix, options.rounds)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
