"""Runs the guard on a commit, and on one mutant of each kind."""

import difflib
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.guard_replay.code_mutations import iter_added_suppressions, iter_deleted_functions
from benchmarks.guard_replay.corpus import TEST_PATH_BY_LANGUAGE, ReplayCase
from benchmarks.guard_replay.source_file import SourceFile
from benchmarks.guard_replay.weakening import iter_weakened_tests
from orchestrator.checks import guard
from orchestrator.domain.batches import Analysis
from orchestrator.git.patches import Change

MUTATORS = {
    "suppression": iter_added_suppressions,
    "deleted function": iter_deleted_functions,
    "weakened test": iter_weakened_tests,
}


@dataclass(frozen=True, slots=True)
class Mutant:
    kind: str
    form: str
    changes: list[Change]  # the whole patch
    mutation: Change  # from the commit's version of one file to the mutant's


def find_refusal_reasons(case: ReplayCase, changes: Sequence[Change]) -> list[str]:
    """Return the guard's reasons for refusing `changes` as a fix of the issues of `case`.

    The analysis declares no change of behaviour. It declares every changed file, so no refusal is merely about scope.
    """
    paths = [change.path for change in changes]
    analyses = [Analysis(key=issue.key, decision="fix", files=paths) for issue in case.issues]
    scope = guard.Scope(issues=case.issues, analyses=analyses, rules=case.rules)
    restored_changes = [guard.restore_file_format(change, case.issues) for change in changes]
    return [failure.reason for failure in guard.inspect_fix(restored_changes, scope).failures]


def iter_mutants(case: ReplayCase, seed: int) -> Iterator[Mutant]:
    """Yield at most one mutant of each kind. It depends only on the commit and `seed`."""
    for kind in MUTATORS:
        if mutant := _create_mutant(case, kind, random.Random(f"{case.commit.id} {kind} {seed}")):
            yield mutant


def format_diff(change: Change) -> str:
    old_lines, new_lines = (
        (content or b"").decode(errors="replace").splitlines() for content in (change.before, change.after)
    )
    return "\n".join(difflib.unified_diff(old_lines, new_lines, change.path, change.path, n=2, lineterm=""))


def _create_mutant(case: ReplayCase, kind: str, generator: random.Random) -> Mutant | None:
    commit = case.commit
    candidates = [change for change in commit.changes if change.before is not None]
    generator.shuffle(candidates)
    if kind == "weakened test":
        test_path = TEST_PATH_BY_LANGUAGE[commit.language]
        candidates = [*(change for change in candidates if test_path.search(change.path)), *case.other_test_files]
    for change in candidates:
        line_numbers = [issue.line for issue in case.issues if issue.path == change.path and issue.line]
        for form, mutated_change in MUTATORS[kind](SourceFile(change, line_numbers), commit.language, generator):
            if mutated_change:
                other_changes = [other_change for other_change in commit.changes if other_change.path != change.path]
                mutation = Change(change.path, change.after, mutated_change.after)
                return Mutant(kind, form, [*other_changes, mutated_change], mutation)
    return None
