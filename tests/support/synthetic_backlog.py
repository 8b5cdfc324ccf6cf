"""Generates a large, partly processed backlog with a history, for the dashboard's tests and benchmark."""

import random
from contextlib import ExitStack
from datetime import timedelta
from unittest import mock

from orchestrator.domain.evidence import Review, ScanEvidence, SuiteEvidence
from orchestrator.domain.issues import State, get_utc_now
from orchestrator.store import batches, history
from orchestrator.store.transitions import LoggedError
from tests.support import seeding

# Rule, severity, message, and the line before and after its fix.
RULES = (
    (
        "S1481",
        "MINOR",
        'Remove the unused local variable "rows".',
        "rows = cursor.execute(query)",
        "cursor.execute(query)",
    ),
    (
        "S3457",
        "MAJOR",
        "Add replacement fields or use a normal string.",
        'log.info(f"Order saved")',
        'log.info("Order saved")',
    ),
    (
        "S1940",
        "MINOR",
        'Use the opposite operator ("!=") instead.',
        "stale = not order.version == latest",
        "stale = order.version != latest",
    ),
    (
        "S1192",
        "CRITICAL",
        'Define a constant instead of repeating "EUR".',
        'total = convert(order.total, "EUR")',
        "total = convert(order.total, CURRENCY)",
    ),
    ("S7498", "MINOR", "Replace this constructor call with a literal.", "seen = dict()", "seen = {}"),
    (
        "S2068",
        "BLOCKER",
        "Review this hard-coded credential.",
        'client.login("admin", "changeme")',
        "client.login(*settings.login)",
    ),
    ("S1135", "INFO", "Complete the task in this comment.", "order.close()  # TODO: close it", "order.close()"),
)
FAILURES = (
    ("review_fix", "The change also renames a public function, which the analysis did not ask for."),
    ("tests", "tests/test_orders.py::test_total passes at the base and fails with this patch."),
    ("guard", "The patch adds a suppression instead of a fix."),
    ("scan", "The re-scan still reports the finding."),
)
DIRECTORY_NAMES = ("orders", "billing", "catalog", "shipping", "accounts")
MODULE_NAMES = ("views", "models", "export", "pricing", "refunds", "tasks", "invoices", "search")
COST_USD_BY_ROLE = {"analyze": 0.11, "review_analysis": 0.05, "develop": 0.16, "review_fix": 0.06, "suite": 0}


def populate_workspace(
    workspace, issue_count=30_000, open_patch_count=200, issues_per_patch=20, processed_fraction=0.8
):
    """Import issues and process `processed_fraction` of them. The last `open_patch_count` patches await a decision."""
    rng = random.Random(1)
    files = [_generate_file(rng, file_index, issues_per_patch) for file_index in range(issue_count // issues_per_patch)]
    clock = _FakeClock(rng)
    with ExitStack() as exit_stack:
        for module in ("transitions", "batches", "history", "source_fields"):
            exit_stack.enter_context(mock.patch(f"orchestrator.store.{module}.get_utc_now", clock))
        seeding.import_issues(workspace, [issue for issues, _ in files for issue in issues])
        connection = exit_stack.enter_context(workspace.database.begin_transaction())
        processed_count = int(len(files) * processed_fraction)
        for file_index, (issues, patch) in enumerate(files[:processed_count]):
            clock.timestamp += timedelta(hours=9 if rng.random() < 6 / processed_count else 0)
            _process_issues(connection, rng, issues, patch, is_open=file_index >= processed_count - open_patch_count)
        for issues, _ in files[processed_count : processed_count + (len(files) - processed_count) // 2]:
            seeding.claim_issues(connection, issues, rng.choice(["member-1", "member-2"]))


class _FakeClock:
    def __init__(self, rng):
        self.rng, self.timestamp = rng, get_utc_now() - timedelta(days=12)

    def __call__(self):
        self.timestamp += timedelta(seconds=self.rng.uniform(1, 25))
        return self.timestamp


def _generate_file(rng, file_index, issue_count):
    path = f"src/{rng.choice(DIRECTORY_NAMES)}/{rng.choice(MODULE_NAMES)}_{file_index}.py"
    project = rng.choice(["shop", "shop", "warehouse"])
    rules = rng.choices(RULES, [30, 22, 14, 10, 8, 1, 5], k=rng.choice([1, 1, 2, 3]))
    issues, old_source, new_source = [], "", ""
    for index in range(issue_count):
        rule, severity, message, old_line, new_line = rng.choice(rules)
        header = f"def step_{index}(order, latest, query):\n    order.refresh(timeout={index + 3})\n"
        footer = "    return order\n\n\n" + "# Padding that separates the hunks.\n" * 2
        fields = {"rule": f"python:{rule}", "severity": severity, "message": message, "project": project}
        key = f"AZ{rng.getrandbits(72):018x}"
        issues.append(seeding.build_issue(key, path=path, line=old_source.count("\n") + 3, **fields))
        old_source, new_source = (
            f"{old_source}{header}    {old_line}\n{footer}",
            f"{new_source}{header}    {new_line}\n{footer}",
        )
    return issues, seeding.build_patch(path, old_source, new_source)


def _process_issues(connection, rng, issues, patch, *, is_open):
    owner, random_value = rng.choice(["member-1", "member-1", "member-2", "member-3"]), rng.random()
    error_kind, message = rng.choice(FAILURES)
    if random_value < 0.04 and not is_open:
        state, reason = (State.BLOCKED, message) if random_value < 0.03 else (State.DECLINED, "The code is generated.")
        seeding.block_or_decline_issues(connection, issues, state, reason, owner=owner, kind=error_kind)
        return
    is_rescanned = rng.random() > 0.06
    evidence = seeding.build_evidence(
        issues,
        summary="Changed each flagged line as the plan says, and nothing else.",
        fix_review=Review(verdict="PASS", reason="Each edit follows its plan, and no caller sees a change."),
        suite=SuiteEvidence(command="pytest", per_test=True, passed=412, flaky=["test_slow_export"]),
        **({} if is_rescanned else {"scan": ScanEvidence(scanner="ruff", unseen=[issue.key for issue in issues])}),
    )
    error = LoggedError(error_kind, message, consumes_attempt=True) if random_value > 0.85 else None
    batch = seeding.finish_issues(
        connection, issues, owner=owner, rescanned=is_rescanned, error=error, patch=patch, evidence=evidence
    )
    for role, cost_usd in COST_USD_BY_ROLE.items():
        usage_fields = {"seconds": rng.uniform(10, 50), "cost_usd": cost_usd * rng.uniform(0.5, 1.5)}
        record = history.UsageRecord(project=batch.project, owner=owner, kind=role, issues=len(issues), **usage_fields)
        history.record_usage(connection, record)
    if not is_open:
        batches.save_batch(connection, batch, State.MERGED, actor=owner)
