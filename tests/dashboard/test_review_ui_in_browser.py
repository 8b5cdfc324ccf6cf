"""The review UI's workflows, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from orchestrator import decisions, reports
from orchestrator.domain.issues import State
from orchestrator.store import batches
from tests.dashboard.helpers import INPUT_GUARD_DELAY_MS, expect_open_patch
from tests.support.harness import create_issue, generate_module
from tests.support.seeding import (
    add_done_batch,
    block_or_decline_issues,
    build_issue,
    build_patch,
    get_issue,
    import_issues,
)


@pytest.fixture
def patches(workspace):
    """Batches by key. In review order: a1, a2 and b1 are low risk, c1 was not re-scanned, d1 changes behaviour."""
    return {
        "d1": add_done_batch(workspace, build_issue("d1"), analysis={"changes_behaviour": True}),
        "a1": add_done_batch(workspace, build_issue("a1")),
        "c1": add_done_batch(workspace, build_issue("c1"), rescanned=False),
        "b1": add_done_batch(workspace, build_issue("b1", rule="python:S1481"), owner="B"),
        "a2": add_done_batch(workspace, build_issue("a2")),
    }


@pytest.fixture(autouse=True)
def _install_clock(page):
    page.clock.install()


def wait_for_input_guard(page):
    page.clock.run_for(INPUT_GUARD_DELAY_MS)


def expect_listed_patches(page, *keys):
    expect(page.locator(".entry .file")).to_have_text([f"{key}.py" for key in keys])


def get_approved_keys(workspace, patches):
    return {key for key in patches if get_issue(workspace, key).state is State.APPROVED}


def test_list_is_sorted_by_risk_and_rule_and_can_be_filtered(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_listed_patches(page, "a1", "a2", "b1", "c1", "d1")

    page.get_by_label("Rule").select_option("python:S1128")
    page.get_by_label("Risk").select_option("low")
    expect_listed_patches(page, "a1", "a2")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("a2 unused")  # neither `a` nor `d` is a shortcut in the search field
    expect_listed_patches(page, "a2")
    expect_open_patch(page, "a2")
    page.get_by_label("Person").select_option("B")
    page.get_by_text("Clear the filters").click()

    expect_listed_patches(page, "a1", "a2", "b1", "c1", "d1")
    assert not get_approved_keys(workspace, patches)


def test_patch_shows_its_finding_checks_reviews_and_reports(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)

    expect(page.locator("tr.finding-row")).to_contain_text("Remove this unused import.")
    expect(page.locator("tr.finding-row + tr.del td:last-child")).to_have_text("import os")
    expect(page.locator("tr.del i.k")).to_have_text("import")
    expect(page.locator('.checks [data-result="not run"]')).to_contain_text(
        ["Characterization tests", "Lint and build"]
    )
    expect(page.locator(".comment")).to_contain_text(["The cause fits the code.", "Only the flagged lines change."])
    for report_number in range(1, 9):
        page.keyboard.press(str(report_number))
        expect(page.locator(".report h1")).to_contain_text(f"0{report_number} ")
    page.get_by_role("link", name="04 fix report").click()
    expect(page.locator(".report h1")).to_have_text("04 Fix")
    page.keyboard.press("d")
    expect(page.locator("tr.finding-row")).to_be_visible()
    for key, format_text in (("c", reports.format_commit_message), ("p", reports.format_pull_request)):
        page.keyboard.press(key)
        assert page.evaluate("navigator.clipboard.readText()") == format_text([patches["a1"]])


def test_approve_key_approves_and_selects_the_next_patch(page, open_review_ui, workspace, patches):
    reports.write_reports(workspace, patches["a2"])
    open_review_ui(workspace)
    expect_open_patch(page, "a1")

    page.keyboard.press("j")
    expect_open_patch(page, "a2")
    wait_for_input_guard(page)
    page.keyboard.press("a")
    expect_open_patch(page, "b1")
    expect(page.locator("#toast")).to_have_text("Approved: 1 issue")
    page.keyboard.press("k")
    expect_open_patch(page, "a1")

    assert get_approved_keys(workspace, patches) == {"a2"}
    assert "| **Approved** | lead (desk) |" in (workspace.reports_directory / "a2/08_cto_approval.md").read_text()
    page.get_by_label("Status").select_option("Approved")
    expect(page.locator("#patch .decided")).to_have_text("Approved by lead")


def test_rejection_requires_a_reason(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_open_patch(page, "a1")

    page.keyboard.press("r")
    expect(page.locator("#reject-dialog .danger")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.locator("#reject-dialog")).to_be_visible()
    page.keyboard.type("The import has a side effect.")
    page.keyboard.press("Enter")

    expect_listed_patches(page, "a2", "b1", "c1", "d1")
    assert get_issue(workspace, "a1").reason == "Rejected by lead: The import has a side effect."
    assert get_issue(workspace, "a1").state is State.BLOCKED


def test_retry_requeues_a_patch_with_feedback_and_escape_cancels(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_open_patch(page, "a1")

    for last_key in ("Escape", "Enter"):
        page.keyboard.press("t")
        page.keyboard.type(f"Ended with {last_key}.")
        expect(page.locator("#reject-dialog .danger")).to_be_enabled()
        page.keyboard.press(last_key)
        expect(page.locator("#reject-dialog")).to_be_hidden()

    expect_open_patch(page, "a2")
    assert (get_issue(workspace, "a1").state, get_issue(workspace, "a1").assignee) == (State.CLAIMED, "A")
    assert [reason for reason, _ in get_issue(workspace, "a1").rejections] == ["Rejected by lead: Ended with Enter."]


def test_bulk_approval_applies_to_the_filtered_list_and_excludes_patches_not_rescanned(
    page, open_review_ui, workspace, patches
):
    open_review_ui(workspace)
    page.get_by_label("Person").select_option("A")

    page.keyboard.press("Shift+A")
    expect(page.locator("#bulk-title")).to_have_text("Approve 3 patches?")
    wait_for_input_guard(page)
    page.keyboard.press("Enter")
    expect_listed_patches(page, "c1")
    expect_open_patch(page, "c1")
    assert get_approved_keys(workspace, patches) == {"a1", "a2", "d1"}

    page.get_by_role("button", name="Approve all").click()
    page.get_by_label("Also approve 1 patch that no re-scan has confirmed").check()
    wait_for_input_guard(page)
    page.locator("#bulk-dialog .primary").click()
    expect_listed_patches(page)
    assert get_approved_keys(workspace, patches) == {"a1", "a2", "c1", "d1"}


def test_open_patch_is_replaced_by_a_notice_when_decided_elsewhere(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_open_patch(page, "a1")

    decisions.apply_decisions(
        workspace, [decisions.create_decision(patches["a1"], approved=True, actor="B", via="cli")]
    )
    expect(page.locator("#patch")).to_contain_text("decided elsewhere")
    wait_for_input_guard(page)
    page.keyboard.press("a")
    wait_for_input_guard(page)
    page.keyboard.press("j")

    expect_open_patch(page, "a2")
    assert get_approved_keys(workspace, patches) == {"a1"}


def test_a_patch_that_changed_after_it_was_shown_is_not_approved(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_open_patch(page, "a1")
    page.route("**/status?*", lambda route: route.abort())  # the page does not detect the change
    changed_batch = replace(patches["a1"], patch=build_patch("src/a1.py", new_text="surprise = 1\n"), digest="another")
    with workspace.database.begin_transaction() as connection:
        batches.save_batch(connection, changed_batch, State.DONE, actor="A")

    wait_for_input_guard(page)
    page.keyboard.press("a")

    expect(page.locator("#toast")).to_contain_text("The patch has changed since it was displayed.")
    assert not get_approved_keys(workspace, patches)
    page.locator(".entry", has_text="a1.py").click()
    expect(page.locator("#patch")).to_contain_text("surprise = 1")


def test_blocked_and_declined_issues_show_reason_and_next_step_and_can_be_retried(page, open_review_ui, workspace):
    import_issues(workspace, issues := [build_issue("missing"), build_issue("generated")])
    with workspace.database.begin_transaction() as connection:
        block_or_decline_issues(connection, issues[:1], State.BLOCKED, "The file does not exist.")
        block_or_decline_issues(connection, issues[1:], State.DECLINED, "The code is generated.")
    open_review_ui(workspace, "blocked")
    expect(page.locator(".issue-group .reason")).to_have_text(["The file does not exist.", "The code is generated."])
    expect(page.locator(".issue-group .next-step")).to_contain_text(["then retry", "accept the issue"])

    page.keyboard.press("j")
    wait_for_input_guard(page)
    page.keyboard.press("t")

    expect(page.locator(".issue-group .reason")).to_have_text(["The file does not exist."])
    assert [get_issue(workspace, key).state for key in ("missing", "generated")] == ["BLOCKED", "CLAIMED"]


def test_review_ui_shows_a_run_in_progress_and_its_approval_can_be_applied(page, open_review_ui, create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    resume_file = harness.directory / "resume"
    harness.set_agent_script(f"""
        def develop(request):
            while not os.path.exists({str(resume_file)!r}):
                __import__("time").sleep(0.1)
            return default_agent.develop(request)
    """)
    open_review_ui(harness.open_workspace(), "overview")
    expect(page.locator(".hero h1")).to_contain_text("0 of 2 issues fixed")

    with harness.start_sonar("run", "--all") as run_process:
        try:
            expect(page.locator(".active-batches li")).to_contain_text("Fix ·", timeout=120_000)
            expect(page.locator("#run-status")).to_contain_text("1 run in progress")
        finally:
            resume_file.touch()
            run_process.communicate()
    expect(page.locator(".hero h1")).to_contain_text("2 of 2 issues fixed")
    page.keyboard.press("]")
    expect(page.locator("tr.flagged mark")).to_have_text(["smell", "smell"])
    wait_for_input_guard(page)
    page.get_by_role("button", name="Approve a", exact=True).click()
    expect(page.locator("#patch")).to_contain_text("No patch awaits a decision")
    page.get_by_text("Show the approved patches").click()
    expect(page.locator("#patch .decided")).to_have_text("Approved by A")

    harness.run_sonar("apply")
    assert "smell" not in harness.read_file("a.py")


def test_page_request_without_the_token_is_forbidden(page, open_review_ui, workspace, patches):
    open_review_ui(workspace)
    expect_open_patch(page, "a1")

    assert page.goto(page.url.partition("?")[0]).status == 403
    expect(page.locator("body")).to_contain_text("The token is missing")
