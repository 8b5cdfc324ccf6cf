"""Replays the clean-up commits of git repositories, and harmful mutants of them, through the guard."""

import argparse
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.guard_replay.corpus import ReplayCase, load_cases
from benchmarks.guard_replay.replay import MUTATORS, find_refusal_reasons, format_diff, iter_mutants
from orchestrator.errors import SonarError

_LABELS_FILE = Path(__file__).with_name("refusals.toml")
_COMMIT_ID_LENGTH = 10
_MAX_PRINTED_ISSUES = 12
_ROW_LABELS = (
    "commits",
    "refused, rightly",
    "refused, wrongly",
    "refused, not labelled",
    *(f"{kind}: {count_name}" for kind in MUTATORS for count_name in ("mutants", "accepted")),
)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _build_parser().parse_args(arguments)
    labels = tomllib.loads(_LABELS_FILE.read_text())
    counts_by_language: dict[str, Counter[str]] = defaultdict(Counter)
    try:
        for repository in options.repositories:
            for case in load_cases(repository, options.max_commits, options.cache):
                counts_by_language[case.commit.language].update(_replay_case(case, labels, options))
    except SonarError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    print(_format_table(counts_by_language))
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guard_replay", description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+", metavar="REPOSITORY", help="A clone with its history")
    parser.add_argument("--cache", type=Path, required=True, help="Directory for the selected and scanned commits")
    parser.add_argument("--max-commits", type=int, default=300, help="Commits to scan in each repository")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0], help="Each seed makes one mutant of each kind")
    parser.add_argument("--diffs", action="store_true", help="Print the issues and diff of each verdict to examine")
    return parser


def _replay_case(case: ReplayCase, labels: Mapping[str, Mapping[str, str]], options: argparse.Namespace) -> list[str]:
    """Print the verdicts on `case` that are wrong or not labelled, and return the table rows that it counts in."""
    commit_id = case.commit.id[:_COMMIT_ID_LENGTH]
    if reasons := find_refusal_reasons(case, case.commit.changes):
        label = next((label for label in ("rightly", "wrongly") if commit_id in labels[label]), "not labelled")
        if label != "rightly":
            print(f"== refused, {label}: {commit_id} {case.commit.subject}", *reasons, sep="\n")
            if options.diffs:
                print(*_format_issues(case), *map(format_diff, case.commit.changes), sep="\n")
        return ["commits", f"refused, {label}"]  # A mutant of a refused commit would prove nothing.
    rows = ["commits"]
    for mutant in (mutant for seed in options.seeds for mutant in iter_mutants(case, seed)):
        rows.append(f"{mutant.kind}: mutants")
        if not find_refusal_reasons(case, mutant.changes):
            rows.append(f"{mutant.kind}: accepted")
            print(f"== accepted {mutant.kind} ({mutant.form}): {commit_id} {mutant.mutation.path}")
            if options.diffs:
                print(*_format_issues(case), format_diff(mutant.mutation), sep="\n")
    return rows


def _format_issues(case: ReplayCase) -> list[str]:
    return [
        f"{Path(issue.path).name}:{issue.line} {issue.rule} {issue.message}"
        for issue in case.issues[:_MAX_PRINTED_ISSUES]
    ]


def _format_table(counts_by_language: Mapping[str, Counter[str]]) -> str:
    columns = dict(sorted(counts_by_language.items())) | {"total": sum(counts_by_language.values(), Counter())}
    rows = [("", *columns), *((label, *(counts[label] for counts in columns.values())) for label in _ROW_LABELS)]
    return "\n".join(f"{label:<28}" + "".join(f"{cell:>12}" for cell in cells) for label, *cells in rows)


if __name__ == "__main__":
    sys.exit(main())
