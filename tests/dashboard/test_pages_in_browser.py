"""The offline dashboard file, and the views that it shares with the review UI, in Chromium."""

import pytest
from playwright.sync_api import expect

from orchestrator.dashboard import static
from orchestrator.domain.evidence import SuiteEvidence
from orchestrator.domain.issues import State
from tests.support import synthetic_backlog
from tests.support.seeding import (
    INJECTION_TEXT,
    add_done_batch,
    add_injection_batch,
    block_or_decline_issues,
    build_evidence,
    build_issue,
    create_workspace,
    import_issues,
)

VIEWS = ("overview", "review", "blocked", "issues")
COUNT_DRAWN_CHARTS = """() => [...document.querySelectorAll(".chart")].filter((chart) =>
    [...chart.querySelectorAll(".plot-row span, .line")]
        .some((shape) => shape.getBoundingClientRect().width > 0)).length"""


@pytest.fixture(scope="module")
def populated_workspace(tmp_path_factory):
    workspace = create_workspace(tmp_path_factory.mktemp("populated") / "workspace")
    synthetic_backlog.populate_workspace(workspace, issue_count=200, open_patch_count=6, issues_per_patch=4)
    return workspace


@pytest.fixture(params=["open_file", "open_review_ui"])
def open_page(request):
    return request.getfixturevalue(request.param)


def select_view(page, view):
    page.locator(f'nav a[href="#{view}"]').click()
    expect(page.locator(f"#{view}")).to_be_visible()


def test_dashboard_file_shows_charts_and_patches_offline(page, open_file, populated_workspace):
    request_schemes = []
    page.on("request", lambda request: request_schemes.append(request.url.partition(":")[0]))
    open_file(populated_workspace)

    expect(page.locator(".hero h1")).to_contain_text("of 200 issues fixed")
    assert page.evaluate(COUNT_DRAWN_CHARTS) == 5
    page.get_by_text("Review the patches").click()
    expect(page.locator(".entry")).to_have_count(6)
    first_subject = page.locator("#patch h1").inner_text()
    page.keyboard.press("j")
    expect(page.locator("#patch h1")).not_to_have_text(first_subject)
    expect(page.locator("#patch tr.flagged")).to_have_count(4)
    expect(page.locator("#patch .checks")).to_contain_text("412 tests passed")
    page.locator("#patch").get_by_text("Copy the approve command").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("sonar approve AZ")
    assert request_schemes == ["file"]


def test_dashboard_file_shows_metrics_charts_and_diffs_without_javascript(browser, populated_workspace, tmp_path):
    static.write_dashboard(populated_workspace, tmp_path / "mailed.html")
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "mailed.html").as_uri())

        expect(page.get_by_text("Success rate")).to_be_visible()
        expect(page.locator(".chart:visible")).to_have_count(5)
        expect(page.locator(".diff:visible")).to_have_count(6)


def test_patch_shows_stated_risks_and_tests_that_passed_only_on_a_rerun(page, open_page, workspace):
    issue, rerun_test_ids = build_issue("k1"), ["test_a::test_flaky"]
    suite = SuiteEvidence(
        command="pytest", per_test=True, passed=3, flaky=rerun_test_ids, passed_on_rerun=rerun_test_ids
    )
    add_done_batch(
        workspace, issue, evidence=build_evidence([issue], suite=suite), analysis={"risks": "Plugins may import it."}
    )

    open_page(workspace, "review")

    expect(page.locator("#patch .assessment")).to_contain_text("Medium risk A test failed once")
    expect(page.locator("#patch .checks")).to_contain_text("passed on a rerun: test_a::test_flaky")
    expect(page.locator("#patch .concerns")).to_contain_text("python:S1128 Plugins may import it.")


def test_search_finds_an_issue_and_shows_its_history(page, open_page, workspace):
    import_issues(workspace, issues := [build_issue("k1"), build_issue("k2", message="100% wrong")])
    with workspace.database.begin_transaction() as connection:
        block_or_decline_issues(connection, issues, State.BLOCKED, "No plan.")
    open_page(workspace, "issues")

    page.get_by_label("Search issues").fill("% WRONG")

    expect(page.locator("#issues summary:visible")).to_have_count(1)
    page.locator("#issues summary:visible").click()
    history_cells = page.locator("#issues details[open] td:nth-child(2)")
    expect(history_cells).to_have_text(["CLAIMED", "ANALYZING", "REVIEW_ANALYSIS", "BLOCKED"])


def test_injected_markup_is_escaped_in_every_view(page, open_page, workspace):
    add_injection_batch(workspace)
    import_issues(workspace, [blocked_issue := build_issue("'><img src=x>", message=INJECTION_TEXT)])
    with workspace.database.begin_transaction() as connection:
        block_or_decline_issues(connection, [blocked_issue], State.BLOCKED, INJECTION_TEXT)
    open_page(workspace)

    def expect_escaped_text(selector):
        expect(page.locator(selector)).to_contain_text("<script>window.hit=1</script>")
        assert page.locator("img, svg[onload], main script, main a[href^=javascript]").count() == 0
        assert "\u202e" not in page.locator("main").inner_text()

    for view in ("overview", "blocked", "issues", "review"):
        select_view(page, view)
        expect_escaped_text(f"#{view}")
    expect_escaped_text("#patch tr.add")
    for report_number, tab in enumerate(page.locator('[data-action="showReport"]').all(), 1):
        tab.click()
        expect(page.locator(".report h1")).to_contain_text(f"0{report_number} ")
        expect_escaped_text(".report")
    assert page.evaluate("window.hit") is None


def test_empty_workspace_shows_the_next_command(page, open_page, workspace):
    open_page(workspace)

    for view, expected_hint in zip(
        VIEWS, ("sonar intake", "sonar run", "No issue is blocked or declined", "sonar intake"), strict=True
    ):
        select_view(page, view)
        expect(page.locator(f"#{view} .empty")).to_contain_text(expected_hint)


def test_no_view_overflows_a_phone_viewport(page, open_page, populated_workspace):
    page.set_viewport_size({"width": 390, "height": 800})
    open_page(populated_workspace)

    for view, selector in zip(VIEWS, (".chart", ".diff", ".card, .empty", ".issue-rows"), strict=True):
        select_view(page, view)
        expect(page.locator(f"#{view}").locator(selector).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390, view
