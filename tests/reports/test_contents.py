"""The reports state only the recorded evidence, and escape untrusted text."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator import reports
from orchestrator.domain.evidence import CharacterizationEvidence, RuleCount, ScanEvidence, SuiteEvidence
from orchestrator.reports import text
from orchestrator.reports.assessment import rate_regression_risk
from orchestrator.reports.changes import parse_file_changes
from orchestrator.store.transitions import LoggedError
from tests.support.seeding import add_done_batch, add_injection_batch, build_evidence, build_issue, build_patch

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ISSUE = build_issue("k1")


def render_reports_by_number(workspace, batch):
    return {int(report_name[:2]): report for report_name, report in reports.render_reports(workspace, batch).items()}


def parse_tokens(markdown):
    return [token for block in MARKDOWN.parse(markdown) for token in (block, *(block.children or ()))]


def test_report_03_depends_on_whether_a_ticket_exists(workspace):
    batch = add_done_batch(workspace, ISSUE)
    reports_without_ticket, reports_with_ticket = (
        reports.render_reports(workspace, batch),
        reports.render_reports(workspace, replace(batch, ticket="SHOP-7")),
    )

    assert len(reports_without_ticket) == len(reports_with_ticket) == 8
    assert reports_without_ticket.keys() ^ reports_with_ticket.keys() == {"03_jira_report.md", "03_jira_created.md"}
    assert "| Jira project | SHOP |" in reports_with_ticket["03_jira_created.md"]
    assert "Issue: SHOP-7\nIssue: k1" in reports_with_ticket["07_final_deliverable.md"]
    assert "(03_jira_created.md)" in reports_with_ticket["08_cto_approval.md"]


def test_every_report_lists_the_checks_that_did_not_run(workspace):
    batch = add_done_batch(workspace, ISSUE, rescanned=False, evidence=build_evidence([ISSUE], scan=None))

    *other_reports, approval_report = render_reports_by_number(workspace, batch).values()

    assert all("**Not run:** re-scan, characterization tests, lint and build." in report for report in other_reports)
    assert "| Re-scan | **not run** |" in approval_report
    assert "| Project tests | ✓ passed |" in approval_report
    assert "- [ ] Re-scan: not run" in reports.format_pull_request([batch])


def test_only_the_issue_that_was_not_rescanned_is_marked(workspace):
    issues = [ISSUE, build_issue("k2", rule="python:S3776")]
    batch = add_done_batch(
        workspace, *issues, evidence=build_evidence(issues, scan=ScanEvidence(scanner="ruff", unseen=["k2"]))
    )
    batch = replace(batch, issues=(batch.issues[0], replace(batch.issues[1], rescanned=False)))

    reports_by_number = render_reports_by_number(workspace, batch)

    assert "`k2` **not re-scanned**" in reports_by_number[1]
    assert "`k1` **not re-scanned**" not in reports_by_number[1]
    assert "1 of 2 not re-scanned: ruff does not report python:S3776" in reports_by_number[8]
    assert "Not re-scanned: 1 finding." in reports.format_commit_message([batch])


def test_baseline_failures_and_flaky_tests_are_listed(workspace):
    failing_tests = [f"test_old_{number}" for number in range(30)]
    suite = SuiteEvidence(command="pytest", per_test=True, passed=90, old_failures=failing_tests, flaky=["test_flaky"])

    reports_by_number = render_reports_by_number(
        workspace, add_done_batch(workspace, ISSUE, evidence=build_evidence([ISSUE], suite=suite))
    )

    assert all(f"`{test_id}`" in reports_by_number[6] for test_id in [*failing_tests, "test_flaky"])
    assert "test_old_2 and 27 more. Flaky: test_flaky." in reports_by_number[8]


def test_a_test_that_failed_only_with_the_patch_is_listed_apart_from_known_flaky_tests(workspace):
    suite = SuiteEvidence(command="pytest", per_test=True, flaky=["test_old", "test_new"], passed_on_rerun=["test_new"])

    reports_by_number = render_reports_by_number(
        workspace, add_done_batch(workspace, ISSUE, evidence=build_evidence([ISSUE], suite=suite))
    )

    assert "passed on a rerun**\n\n- `test_new`\n\n**Flaky**\n\n- `test_old`\n\n" in reports_by_number[6]
    assert "| Project tests | **partly** |" in reports_by_number[8]
    assert "**Regression risk: medium**" in reports_by_number[8]


def test_findings_in_new_characterization_tests_are_reported(workspace):
    scan = ScanEvidence(scanner="ruff", counts=[RuleCount(rule="S101", path="tests/test_k1.py", before=0, after=2)])

    reports_by_number = render_reports_by_number(
        workspace, add_done_batch(workspace, ISSUE, evidence=build_evidence([ISSUE], scan=scan))
    )

    assert "the finding is no longer reported. The new tests add 2 findings." in reports_by_number[8]


def test_changed_characterization_expectations_are_shown_as_a_diff(workspace):
    test_path = "tests/sonar_tdd/test_k1.py"
    characterization = CharacterizationEvidence(
        paths=[test_path], passed_before=True, passed_after=True, expectations_changed=True
    )
    batch = add_done_batch(
        workspace,
        ISSUE,
        pins=build_patch(test_path, "", "def test_it():\n    assert total() == 1\n"),
        patch=build_patch(ISSUE.path) + build_patch(test_path, "", "def test_it():\n    assert total() == 2\n"),
        evidence=build_evidence([ISSUE], pinning=characterization),
    )

    reports_by_number = render_reports_by_number(workspace, batch)

    assert "-    assert total() == 1\n+    assert total() == 2" in reports_by_number[4]
    assert "**Regression risk: high**" in reports_by_number[8]
    assert "added (characterization test)" in reports_by_number[8]


def test_fixer_reports_state_that_no_model_was_used(workspace):
    evidence = build_evidence([ISSUE], analysis_review=None, fix_review=None)

    reports_by_number = render_reports_by_number(
        workspace, add_done_batch(workspace, ISSUE, fixer="ruff", evidence=evidence)
    )

    assert all("No model was used" in markdown for markdown in reports_by_number.values())
    assert all("| Verdict | **Not run** |" in reports_by_number[number] for number in (2, 5))
    assert not any("agent" in markdown for markdown in reports_by_number.values())


def test_developer_summary_is_labelled_as_unverified_and_failed_attempts_are_listed(workspace):
    error = LoggedError("review_fix", "It renames too much.", ("Keep the name.",), consumes_attempt=True)

    reports_by_number = render_reports_by_number(
        workspace, add_done_batch(workspace, ISSUE, build_issue("k2"), error=error)
    )

    assert "summary (not verified):\n\nRemoved the import." in reports_by_number[4]
    assert reports_by_number[5].count("Attempt 1, review_fix: It renames too much.\n  - Keep the name.") == 1
    assert "PASS on attempt 2" in reports_by_number[8]


@pytest.mark.parametrize(
    ("issue", "batch_options", "expected_risk_level"),
    [
        (ISSUE, {}, "low"),
        (ISSUE, {"rescanned": False}, "medium"),
        (build_issue("k1", type="BUG"), {}, "medium"),
        (ISSUE, {"patch": build_patch(ISSUE.path) + build_patch("other.py")}, "medium"),
        (ISSUE, {"patch": build_patch(ISSUE.path, "x\n" * 101, "")}, "medium"),
        (ISSUE, {"evidence": build_evidence([ISSUE], suite=SuiteEvidence(command="make", per_test=False))}, "medium"),
        (ISSUE, {"analysis": {"changes_behaviour": True}}, "high"),
    ],
)
def test_risk_level_is_derived_from_the_evidence(workspace, issue, batch_options, expected_risk_level):
    batch = add_done_batch(workspace, issue, **batch_options)

    assert rate_regression_risk(batch, parse_file_changes(batch.patch)).level == expected_risk_level


def test_quoted_and_binary_paths_are_parsed_from_a_git_patch(create_harness):
    harness = create_harness({"a b/c d.py": "1\n", "gone.py": "1\n", "주문.py": "1\n", 'q"uote.py': "1\n"})
    harness.commit_files(
        {"a b/c d.py": "2\n-- x\n", "gone.py": None, "주문.py": "2\n", 'q"uote.py': "", "new.bin": b"\0\1"}
    )

    changes = parse_file_changes(harness.run_git("show", "--binary", "--no-renames", "--format=").encode())

    assert [
        (change.path, change.kind, change.added_count, change.removed_count, change.notes) for change in changes
    ] == [
        ("a b/c d.py", "modified", 2, 1, []),
        ("gone.py", "deleted", 0, 1, []),
        ("new.bin", "added", 0, 0, ["GIT binary patch"]),
        ('q"uote.py', "modified", 0, 1, []),
        ("주문.py", "modified", 1, 1, []),
    ]


def test_texts_for_two_thousand_patches_stay_within_size_limits(workspace):
    batch = add_done_batch(workspace, ISSUE)
    issue_fields = {"message": "*" * 500, "path": "src/" + "deep/" * 40 + "a.py", "rescanned": True}
    batches = [
        replace(
            batch,
            issues=tuple(
                build_issue(f"{batch_index}-{issue_index}-{'k' * 40}", rule=f"r{batch_index % 90}", **issue_fields)
                for issue_index in range(3)
            ),
        )
        for batch_index in range(2000)
    ]

    message, pull_request = reports.format_commit_message(batches), reports.format_pull_request(batches)

    assert message.splitlines()[:2] == ["fix(a): resolve 6,000 static-analysis findings", ""]
    assert len(message.splitlines()) < 150
    assert "Issue: and 5,900 more" in message
    assert len(pull_request) < 65_536
    assert "- [x] Project tests: passed for 2,000 of 2,000 patches." in pull_request


def test_pull_request_escapes_mentions_and_issue_references(workspace):
    batch = add_done_batch(workspace, build_issue("k1", message="Add @Override here. Fixes #12"))

    assert "Add `@Override` here. Fixes `#12`" in reports.format_pull_request([batch])


def test_injection_text_adds_no_markup_to_any_report(workspace):
    batch = add_injection_batch(workspace)

    for markdown in [*reports.render_reports(workspace, batch).values(), reports.format_pull_request([batch])]:
        parsed_tokens = parse_tokens(markdown)
        assert not {token.type for token in parsed_tokens} & {"html_block", "html_inline", "image"}
        assert all(token.attrs["href"].endswith(".md") for token in parsed_tokens if token.type == "link_open")
        assert not any(token.content == "Heading" for token in parsed_tokens)
        assert not {"\x1b", "\u202e"} & set(markdown)


@given(st.lists(st.sampled_from([*"`*_[]()<>|&~#$\\!-+=.:@ \n1a", "<b>", "``", "](x)", "http://a", "&lt;"])))
def test_escaped_text_adds_no_markup_to_a_paragraph_table_or_code_block(fragments):
    raw_text = "".join(fragments)
    table = f"| a |\n|---|\n| {text.escape_markdown(raw_text)} {text.format_code_span(raw_text)} |"

    parsed_tokens = parse_tokens(
        f"{text.format_paragraphs(raw_text)}\n\n{table}\n\n{text.format_code_block(raw_text)}\n"
    )

    assert {token.tag for token in parsed_tokens} <= {
        "",
        "p",
        "br",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert not any(token.type.startswith("html") for token in parsed_tokens)
    assert parsed_tokens[-1].content.strip("\n") == raw_text.strip("\n")


@given(st.text("*_[]()<>|&~$\\!-+=. 1a;"))
def test_escaping_preserves_the_text(raw_text):
    assert "".join(
        token.content for token in parse_tokens(text.escape_markdown(raw_text)) if token.type == "text"
    ) == " ".join(raw_text.split())
