"""A decision applies only to the patches and issues that the user saw, even while the backlog changes."""

import shlex
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from orchestrator import decisions
from orchestrator.domain.issues import State
from orchestrator.store import batches
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.transitions import LoggedError, transition_issues
from tests.dashboard.helpers import (
    INPUT_GUARD_DELAY_MS,
    expect_open_patch,
    get_keys_in_state,
    poll_until,
    wait_for_approvals,
    wait_for_decidable_patch,
    wait_until_approved,
)
from tests.support.harness import create_issue, generate_module
from tests.support.seeding import (
    add_done_batch,
    block_or_decline_issues,
    build_issue,
    build_level_evidence,
    build_patch,
    claim_issues,
    import_issues,
    replace_rejected_patch,
)

pytestmark = pytest.mark.usefixtures("paused_clock")


def save_batch(workspace, batch, state):
    with workspace.database.begin_transaction() as connection:
        return batches.save_batch(connection, batch, state, actor=batch.owner)


def test_copied_approve_command_is_refused_after_the_patch_is_regenerated(page, open_file, create_harness):
    harness = create_harness({"a.py": ""})

    def copy_approve_command():
        page.goto("about:blank")
        open_file(harness.open_workspace(), "review")
        page.locator("#patch").get_by_text("Copy the approve command").dispatch_event("click")
        expect(page.locator("#toast")).to_have_text("Copied")
        return shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:]

    batch = add_done_batch(harness.open_workspace(), build_issue("k1"))
    stale_command = copy_approve_command()
    replace_rejected_patch(harness.open_workspace(), batch, "Keep the import.")

    assert "does not match --patch" in harness.run_sonar(*stale_command, code=1).stderr
    harness.run_sonar(*copy_approve_command())
    assert harness.get_states() == {"k1": "APPROVED"}


def test_successor_shows_the_rejection_reason_and_is_excluded_from_bulk_approval(
    page, open_review_ui, workspace, patches
):
    replace_rejected_patch(workspace, patches["k3"], "Keep the import.")
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")
    expect(page.locator(".entry", has_text="k3.py")).to_contain_text("Rejected by lead: Keep the import.")

    page.keyboard.press("Shift+A")
    expect(page.locator("#bulk-dialog")).to_contain_text("Skipped because an earlier patch was rejected: 1 patch.")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.keyboard.press("Enter")

    wait_for_decidable_patch(page, "k3")
    assert get_keys_in_state(workspace, State.APPROVED) == {"k1", "k2"}
    notice = page.locator("#patch .rejections")
    expect(notice).to_contain_text("Rejected by lead: Keep the import.")
    assert notice.bounding_box()["y"] < page.locator("#patch .diff").bounding_box()["y"]
    assert "Low risk" not in page.locator("#review").inner_text()
    assert "attempt 1" not in page.locator("#review").inner_text()


def test_levels_group_the_list_mark_the_lines_and_limit_bulk_approval(page, open_review_ui, workspace, patches):
    for issue, level in ((build_issue("k0"), "uncovered"), (build_issue("k4"), "equivalent")):
        add_done_batch(workspace, issue, evidence=build_level_evidence(issue, level))
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k4")
    expect(page.locator(".group-heading")).to_contain_text(["Equivalent · low", "Covered · low", "Uncovered · high"])
    expect(page.locator("tr.del")).to_be_hidden()
    page.keyboard.press("e")
    expect(page.locator("tr.del [data-status=equivalent]")).to_be_visible()
    page.keyboard.press("j")
    wait_for_decidable_patch(page, "k1")
    expect(page.locator("tr.del [data-status=executed]")).to_be_visible()

    page.keyboard.press("Shift+A")
    expect(page.locator("#bulk-title")).to_have_text("Approve 4 patches?")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Skipped 1 uncovered.")
    wait_until_approved(workspace, {"k1", "k2", "k3", "k4"})

    wait_for_decidable_patch(page, "k0")
    expect(page.locator("tr.del [data-status=unexecuted]")).to_be_visible()
    page.keyboard.press("Shift+A")
    page.get_by_label("Also approve 1 patch with changed lines that no test executed").check()
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.locator("#bulk-dialog .primary").click()
    wait_until_approved(workspace, {"k0", "k1", "k2", "k3", "k4"})


def test_reject_dialog_lists_the_patches_that_would_be_discarded(page, open_review_ui, create_harness, monkeypatch):
    padding = "".join(f"X{index} = {index}\n" for index in range(10))
    harness = create_harness({"k.py": f'A = "smell"\n{padding}B = "smell"\n{padding}C = "smell"\n'})
    harness.set_agent_script("""
        def develop(request):
            reply = default_agent.develop(request)
            if request["issues"][0]["key"] == "overlapping":
                text = open("k.py").read()
                open("k.py", "w").write(text.replace('A = "clean"', 'A = "cleaner"'))
            return reply
    """)
    for key, line in (("rejected", 1), ("overlapping", 12), ("independent", 23)):
        harness.add_issues(create_issue(key, "k.py", line))
        harness.run_sonar("run", "--all")
    monkeypatch.setenv("XDG_CACHE_HOME", harness.env["XDG_CACHE_HOME"])  # the server needs the run's private clone
    open_review_ui(harness.open_workspace())
    page.get_by_label("Search patches").fill("rejected")
    expect(page.locator(".entry")).to_have_count(1)
    expect(page.locator("#patch .finding")).to_contain_text("rejected")

    page.locator('[data-action="rejectPatch"]').click()

    expect(page.locator("#rejection-effect li")).to_have_text(["k.py:12 A smell. overlapping"])
    expect(page.locator("#rejection-effect")).to_contain_text("Later patches that are kept and verified again: 1.")
    page.get_by_label("Reason", exact=True).fill("Keep it.")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Rejected.")
    assert harness.get_states() == {"rejected": "BLOCKED", "overlapping": "CLAIMED", "independent": "DONE"}


def test_retry_applies_to_the_whole_clicked_group_and_keeps_its_owner(page, open_review_ui, workspace, get_posts):
    large_group = [build_issue(f"large{index}") for index in range(520)]
    import_issues(workspace, [*large_group, *(other_issues := [build_issue("first"), build_issue("second")])])
    with workspace.database.begin_transaction() as connection:
        block_or_decline_issues(connection, large_group, State.BLOCKED, "The build fails.", owner="B")
        for other_issue in other_issues:
            block_or_decline_issues(connection, [other_issue], State.BLOCKED, f"The {other_issue.key} reason.")
    open_review_ui(workspace, "blocked")
    last_group = page.locator(".issue-group").last
    expect(last_group).to_contain_text("520 issues")

    last_group.locator(".reason").click()
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.keyboard.press("t")
    expect(page.locator(".issue-group")).to_have_count(2)
    page.clock.run_for(120)
    page.keyboard.press("t")

    assert get_posts() == ["/retry"]
    retried_issues = workspace.find_issues(IssueFilter(states=[State.CLAIMED]))
    assert {(issue.key, issue.assignee) for issue in retried_issues} == {(issue.key, "B") for issue in large_group}


def test_a_refresh_never_selects_another_group_for_retry(page, open_review_ui, workspace, get_posts):
    import_issues(workspace, issues := [build_issue("first"), build_issue("second")])
    with workspace.database.begin_transaction() as connection:
        blocked_groups = [
            block_or_decline_issues(connection, [issue], State.BLOCKED, f"Reason {issue.key}.") for issue in issues
        ]
    open_review_ui(workspace, "blocked")
    page.get_by_text("Reason first.").click()

    decisions.retry_issues(workspace, blocked_groups[0])
    poll_until(page, page.locator(".issue-group:only-child"))
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.keyboard.press("t")

    assert get_posts() == []


def test_scroll_position_is_kept_while_a_patch_is_verified_again(page, open_review_ui, workspace, patches, get_posts):
    lines = [f"value_{index} = {index}\n" for index in range(400)]
    long_patch = build_patch("src/k4.py", "".join(lines), "".join(line for line in lines if "0 =" not in line))
    patches["k4"] = add_done_batch(workspace, build_issue("k4"), patch=long_patch)
    open_review_ui(workspace)
    page.locator(".entry", has_text="k4.py").click()
    wait_for_decidable_patch(page, "k4")
    page.locator(".finding summary").click()
    line = page.locator("tr.del", has_text="value_200 = 200")
    line.scroll_into_view_if_needed()
    y_position = get_stable_y_position(line)

    verifying_batches = [
        save_batch(workspace, replace(batch, base="1" * 40), State.TESTING) for batch in patches.values()
    ]
    poll_until(page, page.locator("#patch").get_by_text("Verifying again"))
    expect(page.locator(".entry .flag")).to_have_text(["verifying again"] * 4)
    assert get_stable_y_position(line) == pytest.approx(y_position, abs=10)
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    page.keyboard.press("a")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    assert get_posts() == []

    for batch in verifying_batches:
        save_batch(workspace, batch, State.DONE)
    poll_until(page, page.locator('[data-action="approvePatch"]'))
    assert get_stable_y_position(line) == pytest.approx(y_position, abs=10)
    expect(page.locator(".finding")).to_have_attribute("open", "")


def get_stable_y_position(locator):
    locator.element_handle().wait_for_element_state("stable")
    return locator.bounding_box()["y"]


def test_open_patch_stays_selected_during_a_run_on_a_new_base(page, open_review_ui, create_harness):
    harness = create_harness({"k1.py": generate_module(1), "k2.py": generate_module(1)})
    harness.add_issues(create_issue("k1", "k1.py"))
    harness.run_sonar("run", "--all")
    open_review_ui(harness.open_workspace())
    wait_for_decidable_patch(page, "k1")
    pause_file = harness.directory / "hold"
    pause_file.touch()
    harness.update_settings(TEST_COMMAND=f"while [ -e {pause_file} ] && ! grep -q smell k1.py; do sleep 0.1; done")
    harness.commit_files({"README": "Unrelated.\n"})
    harness.add_issues(create_issue("k2", "k2.py"))

    with harness.start_sonar("run", "--all") as run_process:
        try:
            poll_until(page, page.locator("#patch").get_by_text("Verifying again"))
            expect(page.locator(".entry[aria-current]")).to_contain_text("k1.py")
        finally:
            pause_file.unlink()
            run_process.communicate()

    poll_until(page, page.locator('[data-action="approvePatch"]'))
    wait_for_decidable_patch(page, "k1")
    page.keyboard.press("a")
    expect_open_patch(page, "k2")
    wait_for_approvals(page, harness.open_workspace(), {"k1"})
    assert harness.get_states() == {"k1": "APPROVED", "k2": "DONE"}


def test_error_patterns_count_distinct_issues_and_retry_keeps_the_retried_count(page, open_review_ui, workspace):
    import_issues(workspace, issues := [build_issue(f"k{index}") for index in range(7)])
    with workspace.database.begin_transaction() as connection:
        failing_issues = transition_issues(
            connection, claim_issues(connection, issues[:6], "A"), State.ANALYZING, actor="A"
        )
        for index, state in enumerate([State.ANALYZING] * 3 + [State.BLOCKED]):
            error = LoggedError("analyze", f"Reply {index} has no plan.", consumes_attempt=True)
            failing_issues = transition_issues(
                connection, failing_issues, state, actor="A", error=error, reason=error.message
            )
        declined_issues = block_or_decline_issues(connection, issues[6:], State.DECLINED, "Generated.")
    open_review_ui(workspace, "overview")
    retried_metric = page.locator(".metrics div", has_text="Retried").locator("dd").first
    expect(page.locator("tr", has_text="has no plan").locator(".numeric")).to_have_text("6")
    expect(retried_metric).to_have_text("6")

    decisions.retry_issues(workspace, [*failing_issues, *declined_issues])
    poll_until(page, page.locator(".legend").get_by_text("Claimed 7"))

    expect(retried_metric).to_have_text("6")
