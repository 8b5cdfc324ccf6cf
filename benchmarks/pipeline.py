"""Measures the cost per issue and the duration of `sonar run --all`. Linux only.

    python -m benchmarks.pipeline [--issues N] [--seed N] [smooth] [troubled] [timed]

`smooth` measures costs when every first attempt passes, and `troubled` with injected failures. `timed` compares the
duration with a baseline that processes each issue separately.
"""

import argparse
import subprocess

from benchmarks.backlog import PROJECTS, BacklogGenerator
from benchmarks.harness import open_harness
from orchestrator.store import history, issue_queries
from orchestrator.workspace.workspace import Workspace

WORKER_COUNT = 5
AGENT_SECONDS, SUITE_SECONDS = 2, 10
BASELINE_ISSUE_COUNT = 45
_LABELS_BY_USAGE_KIND = {"suite": "suite", "scan": "scan", "pinning": "characterization"}


def measure_costs(generator: BacklogGenerator, *, inject_failures: bool) -> None:
    """Print call counts and resource usage per issue of `generator`. The fake agent and suite run without a delay."""
    with open_harness(generator) as harness:
        harness.configure_fake_commands(inject_failures=inject_failures)
        harness.env["MAX_RUN_COST_USD"] = "1000"
        harness.run_sonar("intake", *PROJECTS)
        measurement = harness.run_sonar("run", "--all")
        database = Workspace(harness.workspace).database
        with database.connect() as connection:
            usage_by_kind = history.sum_usage_by_kind(connection)
            state_counts = dict(issue_queries.count_issues_by_columns(connection, issue_queries.ALL_ISSUES, "state"))
        cache_directory = harness.cache_directory
        disk_megabytes = subprocess.check_output(["du", "-sm", cache_directory]).split()[0].decode()
        worktree_count = len(list(cache_directory.glob("sonar/*/*/*/.git")))
    issue_count = generator.issue_count
    agent_usages = [usage_by_kind[role] for role in history.AGENT_ROLES if role in usage_by_kind]
    sonar_cpu_ms = measurement.process_cpu_seconds / issue_count * 1000
    children_cpu_ms = measurement.children_cpu_seconds / issue_count * 1000
    values_by_label = {
        "agent runs per issue": f"{sum(usage.runs for usage in agent_usages) / issue_count:.3f}",
        "prompt KB per issue": f"{sum(usage.prompt_bytes for usage in agent_usages) / issue_count / 1000:.2f}",
        **{
            f"{label} runs per issue": f"{usage_by_kind[kind].runs / issue_count:.4f}"
            for kind, label in _LABELS_BY_USAGE_KIND.items()
            if kind in usage_by_kind
        },
        "CPU ms per issue": f"{sonar_cpu_ms:.1f} in sonar, {children_cpu_ms:.1f} in git and other child processes",
        "peak memory, disk": f"{measurement.peak_megabytes:.0f} MB; {disk_megabytes} MB in {worktree_count} worktrees",
        "wall time": f"{measurement.duration_seconds:.0f} s",
    }
    print(
        f"{issue_count:,} issues, {'injected failures' if inject_failures else 'first attempts pass'}: {state_counts}"
    )
    for label, value in values_by_label.items():
        print(f"  {label:<33}{value}", flush=True)


def compare_wall_time(generator: BacklogGenerator) -> None:
    unbatched_settings = {"ISSUES_PER_BATCH": "1", "PATCHES_PER_TRAIN": "1"}
    # The baseline's backlog has no large file and its setup time is excluded. Both choices favour the baseline.
    baseline_generator = BacklogGenerator(BASELINE_ISSUE_COUNT, generator.seed, largest_file_issue_count=1)
    baseline_seconds, _ = _measure_run(baseline_generator, unbatched_settings, include_setup=False)
    batched_seconds, utilization = _measure_run(generator, {}, include_setup=True)
    speedup = baseline_seconds / batched_seconds
    print(f"Agents take {AGENT_SECONDS} s and the suite {SUITE_SECONDS} s, with {WORKER_COUNT} workers:")
    print(f"  one pipeline per issue    {baseline_seconds:.3f} s per issue, on {BASELINE_ISSUE_COUNT}")
    print(
        f"  batches and merge trains  {batched_seconds:.3f} s per issue, on {generator.issue_count:,}: {speedup:.1f}x"
    )
    print(f"  worker utilization        {utilization:.1%} until the last batch starts", flush=True)


def _measure_run(generator: BacklogGenerator, settings: dict[str, str], *, include_setup: bool) -> tuple[float, float]:
    """Return the seconds per issue, and the fraction of time that workers spend in agent calls."""
    with open_harness(generator) as harness:
        harness.configure_fake_commands(agent_seconds=AGENT_SECONDS, suite_seconds=SUITE_SECONDS)
        harness.env |= settings
        harness.run_sonar("intake", *PROJECTS)
        measurement = harness.run_sonar("run", "--all")
        command_log = harness.read_command_log()
    agent_intervals = [
        (start_time, end_time)
        for command_name, start_time, end_time in command_log
        if command_name in ("agent", "analyst")
    ]
    first_start_time = min(agent_intervals)[0]
    last_batch_start_time = max(start_time for command_name, start_time, _ in command_log if command_name == "analyst")
    busy_seconds = sum(
        min(end_time, last_batch_start_time) - start_time
        for start_time, end_time in agent_intervals
        if start_time < last_batch_start_time
    )
    duration_seconds = (
        measurement.duration_seconds
        if include_setup
        else max(end_time for _, _, end_time in command_log) - first_start_time
    )
    return duration_seconds / generator.issue_count, busy_seconds / WORKER_COUNT / (
        last_batch_start_time - first_start_time
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["smooth", "troubled", "timed"])
    parser.add_argument("--issues", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    generator = BacklogGenerator(options.issues, options.seed)
    for scenario in options.scenarios:
        if scenario == "timed":
            compare_wall_time(generator)
        else:
            measure_costs(generator, inject_failures=scenario == "troubled")


if __name__ == "__main__":
    main()
