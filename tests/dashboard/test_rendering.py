"""The overview's metrics, the chart axes, the rows of a diff, and the size of the dashboard file."""

import html
import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import decisions
from orchestrator.dashboard import static
from orchestrator.dashboard.charts import create_time_axis, create_value_axis
from orchestrator.dashboard.diffs import build_file_diffs
from orchestrator.dashboard.highlighting import find_changed_spans, find_lexer, render_line
from orchestrator.dashboard.overview import Overview
from orchestrator.domain.issues import State
from orchestrator.reports.changes import parse_file_changes
from orchestrator.reports.status import get_status
from orchestrator.store import history
from orchestrator.store.issue_queries import ALL_ISSUES
from orchestrator.store.transitions import LoggedError
from tests.support.postgres import get_shared_server
from tests.support.seeding import (
    add_done_batch,
    block_or_decline_issues,
    build_evidence,
    build_issue,
    build_patch,
    create_workspace,
    finish_issues,
    import_issues,
)


@pytest.fixture
def fake_clock(monkeypatch):
    """Replaces the store's `get_utc_now` with a fake clock that advances by ten seconds on each call."""
    timestamps = (datetime(2030, 1, 1) + timedelta(seconds=10 * tick) for tick in range(10_000))
    for module in ("transitions", "history", "source_fields"):
        monkeypatch.setattr(f"orchestrator.store.{module}.get_utc_now", lambda: next(timestamps))


@pytest.mark.parametrize("database_dialect", ["sqlite", "postgresql"])
def test_overview_metrics_match_the_recorded_history(tmp_path, fake_clock, database_dialect):
    env_file_text = (
        f"SONAR_QUEUE_URL={get_shared_server().create_database()}" if database_dialect == "postgresql" else ""
    )
    workspace = create_workspace(tmp_path / "workspace", env_file_text)
    import_issues(
        workspace,
        issues := [build_issue(f"k{index}", severity="BLOCKER" if index > 6 else "MINOR") for index in range(8)],
    )
    with workspace.database.begin_transaction() as connection:
        finish_issues(connection, issues[:3], error=LoggedError("tests", "test_a.py fails.", consumes_attempt=True))
        rejected_batch = finish_issues(
            connection, issues[3:4], owner="B", error=LoggedError("tests", "test_b.py fails.")
        )
        block_or_decline_issues(connection, issues[4:6], State.DECLINED, "Generated.", owner="B")
        for cost_usd in (0.25, 0.5):
            record = history.UsageRecord(
                project="shop", owner="A", kind="develop", issues=3, seconds=15, cost_usd=cost_usd
            )
            history.record_usage(connection, record)
    decisions.apply_decisions(
        workspace, [decisions.create_decision(rejected_batch, approved=False, actor="B", via="cli", reason="No.")]
    )

    with workspace.database.connect() as connection:
        overview = Overview(connection, get_status(workspace, ALL_ISSUES))

    assert (overview.totals.fixed_count, overview.totals.success_rate, overview.retried_count) == (3, 0.5, 3)
    assert [point[1:] for point in overview.burn_down] == [(8, 0), (5, 3), (4, 4), (2, 4), (3, 3)]
    person_counts = [(counts.name, counts.fixed_count, counts.total_count) for counts in overview.breakdowns["person"]]
    assert person_counts == [("A", 3, 3), ("B", 0, 3), ("Unassigned", 0, 2)]
    assert [counts.name for counts in overview.breakdowns["severity"]] == ["BLOCKER", "MINOR"]
    assert [(pattern.kind, pattern.issue_count) for pattern in overview.error_patterns] == [
        ("tests", 4),
        ("rejected", 1),
    ]
    assert [
        (row.number, row.failed, row.mean) for _, stage_label, row in overview.stages if stage_label == "Fix review"
    ] == [(8, 4, 10)]
    assert [(run.duration_seconds, run.step_count, run.cost_usd) for run in overview.runs] == [(25, 2, 0.75)]
    assert [timeline.label for timeline in overview.timelines] == ["k0.py", "k3.py", "k4.py", "k5.py"]
    static.write_dashboard(workspace, tmp_path / "page.html")
    assert "$0.25 for each fix" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("max_value", "unit", "expected_labels"),
    [
        (0, "count", ["0", "1"]),
        (30_000, "count", ["0", "10,000", "20,000", "30,000"]),
        (0, "seconds", ["0 s", "0.1 s"]),
        (400, "seconds", ["0 min", "2 min", "4 min", "6 min", "8 min"]),
        (0.25, "usd", ["$0", "$0.1", "$0.2", "$0.3"]),
    ],
)
def test_value_axis_has_round_ticks_up_to_the_maximum(max_value, unit, expected_labels):
    assert [label for _, label in create_value_axis(max_value, unit).ticks] == expected_labels


@given(st.lists(st.datetimes(datetime(2025, 1, 1), datetime(2030, 1, 1)), min_size=1, max_size=3))
def test_time_axis_contains_its_timestamps_and_ticks(timestamps):
    axis = create_time_axis(timestamps)

    assert 1 <= len(axis.ticks) <= 8
    assert all(0 <= axis.to_percent(value) <= 100 for value in [*timestamps, *(tick for tick, _ in axis.ticks)])


def test_finding_is_attached_to_its_current_line_or_listed_outside_the_hunks(workspace):
    lines = [f"line_{number} = {number}\r\n" for number in range(1, 41)]
    patch = build_patch("a.py", "".join(lines), "".join(["import x\r\n", *lines[:29], *lines[30:]]))
    line_numbers = {"moved": 25, "far": 15, "whole": None}
    issues = [build_issue(key, path="a.py", line=line) for key, line in line_numbers.items()] + [
        build_issue("b", path="b.py")
    ]
    batch = add_done_batch(workspace, *issues, patch=patch, evidence=build_evidence(issues, lines={"moved": 30}))

    changed_diff, unchanged_diff = build_file_diffs(batch, parse_file_changes(patch), highlight_syntax=False)

    (flagged_line,) = [line for hunk in changed_diff.hunks for line in hunk.lines if line.findings]
    assert flagged_line[:4] == ("del", 30, None, "line_30 = 30")
    assert changed_diff.hunks[1].lines[-1][1:3] == (33, 33)
    assert [issue.key for issue in [*changed_diff.findings_outside_hunks, *unchanged_diff.findings_outside_hunks]] == [
        "whole",
        "far",
        "b",
    ]


def test_reindented_block_marks_only_the_changed_text(workspace):
    block = ["a = one()\n", "b = two(a)\n", "c = three(a, b)\n", "d = four(c)\n"]
    original_source = "".join(["else:\n", *(f"    {line}" for line in block)])
    patch = build_patch("a.py", original_source, "".join(block).replace("a, b", "a, x"))
    batch = add_done_batch(workspace, build_issue("k", path="a.py"), patch=patch)

    [[hunk]] = [diff.hunks for diff in build_file_diffs(batch, parse_file_changes(patch), highlight_syntax=False)]

    assert [line.html for line in hunk.lines if "reindented" not in line.css_class] == [
        "else:",
        "    c = three(a, <mark>b</mark>)",
        "c = three(a, <mark>x</mark>)",
    ]


def test_block_comment_text_is_not_highlighted_as_code():
    assert "<i" not in render_line("   * a new one for this class", find_lexer("A.java"), None)


@given(*[st.text("ab <>&\"'\t#/*\ufeff한(", max_size=30)] * 2, st.sampled_from(["a.py", "A.java", "a.ts", "a.html"]))
def test_highlighting_never_changes_the_text(old_line, new_line, file_name):
    markup = render_line(old_line, find_lexer(file_name), find_changed_spans(old_line, new_line)[0])

    escaped_text = re.sub(r'</?mark>|<i class="\w">|</i>', "", str(markup))
    assert "<" not in escaped_text
    assert html.unescape(escaped_text) == old_line


def test_dashboard_file_stays_under_ten_megabytes_and_counts_omitted_patches(workspace, tmp_path):
    large_source = ("x" * 10_000 + "\n") * 300
    for index in range(4):
        issue = build_issue(f"k{index}")
        add_done_batch(workspace, replace(issue, line=None), patch=build_patch(issue.path, "", large_source))

    static.write_dashboard(workspace, dashboard_path := tmp_path / "page.html")

    assert dashboard_path.stat().st_size < 10_000_000
    assert dashboard_path.read_text().count('<tr class="add">') == 2 * 300
    assert "Omitted to keep this file small: 2 more." in dashboard_path.read_text()
