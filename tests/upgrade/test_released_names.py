"""Names that users' scripts and stored data depend on. A later version may add to them, and removes none."""

import json

import pytest

from tests.upgrade.released_data import DATA
from tests.upgrade.released_names import COLLECTORS, collect_records, collect_string_literals

RELEASED_NAMES = json.loads((DATA / "names.json").read_text())

# Some class has to have these fields or values, whatever the class is called.
RECORDS = {
    "status --json": "counts people projects not_rescanned spend_usd spend_per_fixed_issue_usd agent_runs "
    "seconds_left running",
    "states": "WAITING CLAIMED ANALYZING REVIEW_ANALYSIS JIRA_CREATED REPORT_CREATED DEVELOPING REVIEW_FIX TESTING "
    "DONE APPROVED MERGED BLOCKED DECLINED CLOSED",
    "agent roles": "analyze review_analysis characterize develop review_fix",
    "analysis": "key decision cause plan tdd files changes_behaviour alternative impact risks verification tdd_reason",
    "review": "verdict reason suggestions keys checks",
    "review check": "name passed remark",
    "evidence": "signatures analysis_review pinning summary lines restored quick_check fix_review suite scan "
    "settled_too",
    "characterization evidence": "paths passed_before test_ids log_before passed_after log_after expectations_changed",
    "suite evidence": "command per_test passed old_failures flaky passed_on_rerun log seconds patches_in_train sandbox",
    "scan evidence": "scanner counts unseen",
    "rule count": "rule path before after",
    "baseline": "per_test passed failed flaky exit_codes",
    "Jira attachment": "digest name attachment_id at",
    "decision": "batch_id digest approved by via reason at",
    "expense": "project owner kind issues seconds cost_usd prompt_bytes",
    "sheet entry kinds": "facts standing patch decision adopted diff link rule memo bid run mark",
}
# These are stored by position, or have too few fields to be told from another class by a subset.
ORDERED_RECORDS = {
    "sheet facts": "project path line rule message severity type quality clean_code_attribute line_hash source "
    "rule_context reported_at",
    "sheet standing": "state assignee claimed_at reason ticket analysis_attempts fix_attempts rescanned feedback "
    "borrowed",
    "sheet patch": "batch_id digest first_key approver approved_at",
    "sheet decision": "text by comment at batch_id digest",
    "sheet log row": "id actor at events",
    "sheet entry": "kind name generation sequence writer value",
    "rule": "key name text url",
    "signature": "by at",
    "analyze reply": "issues",
    "characterize reply": "tests",
    "develop reply": "summary",
}
STRING_LITERALS = {
    "expense kinds": ["suite", "pinning", "scan"],
    "error kinds": ["agent", "fixer", "guard", "quick_check", "tests", "pinning", "rescan", "rejected"],
    "decision channels": ["cli", "desk", "sheet", "jira"],
    "memo keys": [
        *("budget:", "ticket:", "sarif:", "jira:void:", "jira:made:", "jira:attached:", "jira:read:", "jira:closed:"),
        *("sheet:reports shared", "sheet:writer", "sheet:tab ", "sheet:id", "sheet:length", "sheet:sequence"),
    ],
    "sources": ["sonarqube", "sarif:", "old sheet"],
    "sheet tabs": ["Sonar board", "Sonar log"],
    "board columns": [
        *("State", "Owner", "Severity", "File", "Line", "Message", "Rule", "Attempts", "Error", "Ticket", "Link"),
        *("Patch", "Changes", "Approver", "Approved at", "Note", "Project", "Key", "Decision", "Decided by", "Comment"),
    ],
    "Jira": ["sonar-", "fix-", ".patch"],
    "files": ["sonar.db", "sonar.db.run-lock", "bench.lock", "last-passed", "set-up.json"],
    "variables": ["SONAR_PROCESS", "SONAR_TEST_CLASSES", "SONAR_TEST_FILES", "SONAR_TEST_REPORTS", "SONAR_TEST_ROOT"],
}


@pytest.mark.parametrize("kind", RELEASED_NAMES)
def test_no_released_name_is_gone(kind):
    assert set(RELEASED_NAMES[kind]) - COLLECTORS[kind]() == set()


@pytest.mark.parametrize("record", RECORDS)
def test_a_stored_record_keeps_its_fields(record):
    expected = set(RECORDS[record].split())
    assert min((expected - set(fields) for fields in collect_records().values()), key=len) == set()


@pytest.mark.parametrize("record", ORDERED_RECORDS)
def test_a_positional_record_keeps_its_field_order(record):
    expected = ORDERED_RECORDS[record].split()
    assert expected in [fields[: len(expected)] for fields in collect_records().values()]


def test_stored_values_keep_their_spelling():
    literals = collect_string_literals()
    assert [value for values in STRING_LITERALS.values() for value in values if value not in literals] == []
