"""Measures how well the agent configured in your environment fixes a sample project's issues. This costs money."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.quality.cases import CASES
from benchmarks.quality.scoring import Outcome, Score
from benchmarks.quality.trial import BenchmarkRun
from orchestrator.agents import get_agent_name
from orchestrator.errors import RunInterruptedError, SonarError, UsageError
from orchestrator.settings import Settings, load_settings

_AGENT_RUNS_PER_BATCH = (4, 5)  # without and with characterization tests


def main(arguments: Sequence[str] | None = None) -> int:
    options = _build_parser().parse_args(arguments)
    directory = (options.directory or Path(tempfile.mkdtemp(prefix="sonar-quality-"))).resolve()
    try:
        _run_benchmark(directory, list(dict.fromkeys(options.batch_sizes)), is_confirmed=options.yes)
    except (SonarError, KeyboardInterrupt) as exception:
        error = exception if isinstance(exception, SonarError) else RunInterruptedError("Interrupted.")
        print(error, file=sys.stderr)
        if not isinstance(error, UsageError):
            print(f"To resume without paying twice, repeat the command with --folder {directory}", file=sys.stderr)
        return error.exit_code
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--batch-sizes", type=_parse_batch_size, nargs="+", default=[20, 5, 1], metavar="N")
    parser.add_argument("--folder", dest="directory", type=Path, help="Output directory (default: a new temporary one)")
    parser.add_argument("--yes", action="store_true", help="Do not ask to confirm the cost")
    return parser


def _parse_batch_size(argument: str) -> int:
    if not (argument.isdecimal() and 1 <= int(argument) <= 500):
        raise argparse.ArgumentTypeError(f"{argument!r} is not a number from 1 to 500")
    return int(argument)


def _run_benchmark(directory: Path, batch_sizes: Sequence[int], *, is_confirmed: bool) -> None:
    settings = load_settings(directory)
    if get_agent_name(settings) == "none":
        raise UsageError("There is no agent to measure. Install Claude Code or Codex, or export AGENT_COMMAND.")
    runs = [BenchmarkRun(directory, batch_size) for batch_size in batch_sizes]
    for run in runs:
        run.prepare_workspace()
    print(_format_cost_estimate(runs, settings), flush=True)
    if not (is_confirmed or (sys.stdin.isatty() and input("Continue? [y/N] ").strip().lower() in ("y", "yes"))):
        raise UsageError("Nothing was spent. Pass --yes to confirm the cost.")
    scores = []
    for run in runs:
        print(f"\n== Batches of {run.batch_size}", flush=True)
        scores.append(score := run.run_and_score(settings))
        result_fields = {**asdict(score), "counts": score.counts}
        run.workspace.with_name("result.json").write_text(json.dumps(result_fields, indent=2))
        for line in _format_incorrect_verdicts(score):
            print(line, flush=True)
    print(f"\n{_format_table(scores)}\n\nPatches, reports and each size's result.json are in {directory}")


def _format_cost_estimate(runs: Sequence[BenchmarkRun], settings: Settings) -> str:
    lines = [f"{len(CASES)} issues, with AGENT_CLI={get_agent_name(settings)}."]
    for run in runs:
        min_count, max_count = (run.count_remaining_batches() * run_count for run_count in _AGENT_RUNS_PER_BATCH)
        lines.append(f"  Batches of {run.batch_size}: {min_count} to {max_count} agent runs, and more for retries.")
    max_cost_usd = settings.max_run_cost_usd
    lines.append(
        f"It may cost ${max_cost_usd * len(runs):.2f}: each size pauses at ${max_cost_usd:.2f} (MAX_RUN_COST_USD), "
        "plus the steps in progress.\n"
        "The limit counts only what the agent reports, and a subscription's use only if you set it."
    )
    return "\n".join(lines)


def _format_incorrect_verdicts(score: Score) -> list[str]:
    return [
        f"{verdict.outcome}: {verdict.case} ({verdict.rule}), {verdict.key}"
        for verdict in score.verdicts
        if verdict.outcome not in (Outcome.CORRECT, Outcome.CORRECTLY_DECLINED)
    ]


def _format_table(scores: Sequence[Score]) -> str:
    cells_by_label: dict[str, list[object]] = {"batch size": [score.batch_size for score in scores]}
    cells_by_label |= {outcome: [score.counts[outcome] for score in scores] for outcome in Outcome}
    cells_by_label["agent runs"] = [score.agent_runs for score in scores]
    cells_by_label["cost"] = [f"${score.cost_usd:.2f}" for score in scores]
    cells_by_label["cost per correct fix"] = [
        f"${score.cost_usd / correct_count:.3f}" if (correct_count := score.counts[Outcome.CORRECT]) else "-"
        for score in scores
    ]
    return "\n".join(
        f"{label:<24}" + "".join(f"{cell:>9}" for cell in cells) for label, cells in cells_by_label.items()
    )


if __name__ == "__main__":
    sys.exit(main())
