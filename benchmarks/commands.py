"""Times every command on small and large backlogs, and on a repository of 50,000 files. Linux only.

    python -m benchmarks.commands [30] [3000] [100000] [wide]

Up to 1,000 issues of each backlog are fixed first. `wide` has 2,000 issues in one file and 1,000 in other files,
in a repository of 50,000 files.
"""

import sys
from collections.abc import Iterator

from benchmarks.backlog import BacklogGenerator
from benchmarks.harness import BenchmarkHarness, Measurement, open_harness
from orchestrator.domain.issues import State
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace

MAX_FIXED_ISSUES = 1000
_STATUS_REPETITIONS = 7


def measure_commands(harness: BenchmarkHarness, generator: BacklogGenerator) -> Iterator[tuple[str, Measurement]]:
    def measure_sonar(command_line: str, *extra_arguments: str) -> tuple[str, Measurement]:
        return command_line, harness.run_sonar(*command_line.split(), *extra_arguments)

    yield measure_sonar("intake", *generator.projects)
    yield "intake, again", harness.run_sonar("intake", *generator.projects)
    yield measure_sonar("run --all --dry-run")
    yield measure_sonar("claim 10")
    yield measure_sonar(f"run --all --limit {MAX_FIXED_ISSUES}")
    yield measure_sonar("claim --distribute --members A,B,C,D,E")
    baseline_command = [sys.executable, "-c", "import sqlalchemy"]
    measurement_pairs = [
        (harness.measure_command(baseline_command), harness.run_sonar("status")) for _ in range(_STATUS_REPETITIONS)
    ]
    for label, measurements in zip(
        ("python -c 'import sqlalchemy'", "status"), zip(*measurement_pairs, strict=True), strict=True
    ):
        yield (
            label,
            sorted(measurements, key=lambda measurement: measurement.duration_seconds)[_STATUS_REPETITIONS // 2],
        )
    for command in ("list", "list --json", "group", "dashboard"):
        yield measure_sonar(command)
    issue_key = Workspace(harness.workspace).find_issues(IssueFilter(states=[State.DONE]))[0].key
    for command in ("show", "diff", "checkout", "reject --reason No", "retry"):
        yield measure_sonar(command, issue_key)
    for command in ("approve --all", "apply --commit", "sync"):
        yield measure_sonar(command)
    if generator.issue_count > MAX_FIXED_ISSUES:
        yield measure_sonar("release --from B")


def main() -> None:
    wide_generator = BacklogGenerator(
        3000, projects=("billing",), largest_file_issue_count=2000, extra_file_count=50_000
    )
    for backlog_size in sys.argv[1:] or ("30", "3000", "100000", "wide"):
        generator = wide_generator if backlog_size == "wide" else BacklogGenerator(int(backlog_size))
        print(f"{generator.issue_count:,} issues{', among 50,000 files' * (backlog_size == 'wide')}")
        with open_harness(generator) as harness:
            for label, measurement in measure_commands(harness, generator):
                print(
                    f"  {label:<42}{measurement.duration_seconds:7.2f} s {measurement.peak_megabytes:5.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
