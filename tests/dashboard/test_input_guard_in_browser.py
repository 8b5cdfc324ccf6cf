"""Typing, repeated input and early input send no decision."""

import pytest
from playwright.sync_api import expect

from orchestrator import decisions
from tests.dashboard.helpers import (
    INPUT_GUARD_DELAY_MS,
    expect_open_patch,
    poll_until,
    wait_for_approvals,
    wait_for_decidable_patch,
    wait_until_approved,
)
from tests.support.seeding import (
    add_done_batch,
    build_issue,
)

pytestmark = pytest.mark.usefixtures("paused_clock")


def type_text(page, text, interval_ms):
    for character in text:
        page.keyboard.press(f"Shift+{character}" if character.isupper() else character)
        page.clock.run_for(interval_ms)


def test_typing_a_name_in_the_person_filter_triggers_no_shortcut(page, open_review_ui, workspace, patches, get_posts):
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")
    page.get_by_label("Severity").focus()
    page.keyboard.press("Tab")

    type_text(page, "Maria", interval_ms=INPUT_GUARD_DELAY_MS)

    expect(page.get_by_label("Person")).to_be_focused()
    expect(page.get_by_label("Person")).to_have_value("Maria Anna")
    assert get_posts() == []
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    expect_open_patch(page, "k2")


def test_search_field_keeps_focus_when_a_refresh_empties_the_list(page, open_review_ui, workspace, get_posts):
    batch = add_done_batch(workspace, build_issue("k1"))
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")
    page.keyboard.press("/")

    decisions.apply_decisions(
        workspace, [decisions.create_decision(batch, approved=False, actor="B", via="cli", reason="No.")]
    )
    poll_until(page, page.get_by_text("decided elsewhere"))
    type_text(page, "na", interval_ms=INPUT_GUARD_DELAY_MS)

    expect(page.get_by_label("Search patches")).to_have_value("na")
    assert get_posts() == []


@pytest.mark.parametrize(
    ("text", "interval_ms"),
    [("maria", 700), ("cat", 120), ("Anna Maria", 700), ("anna", 700), ("aaron", 120), ("a bug", 700)],
)
def test_text_typed_outside_a_field_sends_no_decision(
    page, open_review_ui, workspace, patches, get_posts, text, interval_ms
):
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")

    type_text(page, text, interval_ms)
    page.keyboard.press("Enter")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)

    expect(page.locator("#bulk-dialog")).to_be_visible(visible=text[0] == "A")
    assert get_posts() == []
    expect_open_patch(page, "k1")
    expect(page.locator(".entry")).to_have_count(3)


def test_approve_key_shows_the_next_patch_before_its_request_is_sent(
    page, open_review_ui, workspace, patches, get_posts
):
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")

    page.keyboard.press("a")
    expect_open_patch(page, "k2")
    assert get_posts() == []
    page.clock.run_for(600)
    page.keyboard.press("a")
    expect_open_patch(page, "k3")

    wait_for_approvals(page, workspace, {"k1", "k2"})
    expect(page.locator(".entry .file")).to_have_text(["k3.py"])


@pytest.mark.parametrize("page_method_name", ["reload", "close"])
def test_a_pending_approval_is_sent_when_the_page_unloads(page, open_review_ui, workspace, patches, page_method_name):
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")
    page.keyboard.press("a")
    expect_open_patch(page, "k2")

    getattr(page, page_method_name)()

    wait_until_approved(workspace, {"k1"})


def press_key_twice(page, wait_for_next_patch):
    page.keyboard.press("a")
    wait_for_next_patch(120)
    page.keyboard.press("a")


def press_key_repeatedly(page, wait_for_next_patch):
    for _ in range(10):
        page.keyboard.press("a")
        wait_for_next_patch(120)


def auto_repeat_key(page, wait_for_next_patch):
    for _ in range(3):
        page.keyboard.down("a")
        wait_for_next_patch(INPUT_GUARD_DELAY_MS)
    page.keyboard.up("a")


def double_click_button(page, wait_for_next_patch):
    bounding_box = page.locator('[data-action="approvePatch"]').bounding_box()
    page.mouse.move(bounding_box["x"] + 10, bounding_box["y"] + 10)
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_for_next_patch(INPUT_GUARD_DELAY_MS)


@pytest.mark.parametrize("send_input", [press_key_twice, press_key_repeatedly, auto_repeat_key, double_click_button])
def test_repeated_input_approves_one_patch(page, open_review_ui, workspace, patches, get_posts, send_input):
    def wait_for_next_patch(elapsed_ms):
        expect_open_patch(page, "k2")
        page.clock.run_for(elapsed_ms)

    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")

    send_input(page, wait_for_next_patch)

    wait_for_approvals(page, workspace, {"k1"})
    assert get_posts() == ["/approve"]
    wait_for_decidable_patch(page, "k2")
    page.keyboard.press("a")
    expect_open_patch(page, "k3")
    wait_for_approvals(page, workspace, {"k1", "k2"})


def test_a_patch_cannot_be_approved_before_it_is_rendered(page, open_review_ui, workspace, patches, get_posts):
    pending_routes = []
    page.route(f"**/patch?id={patches['k2'].id}", lambda route: pending_routes.append(route))
    with page.expect_request(f"**/patch?id={patches['k2'].id}"):
        open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")

    type_text(page, "jar", interval_ms=INPUT_GUARD_DELAY_MS)
    expect(page.locator("#reject-dialog")).to_be_hidden()
    pending_routes[0].continue_()
    expect_open_patch(page, "k2")
    page.clock.run_for(120)
    page.keyboard.press("a")

    expect(page.locator("#toast")).to_contain_text("Not approved")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    assert get_posts() == []


def test_patch_loaded_in_a_hidden_view_cannot_be_approved_immediately(
    page, open_review_ui, workspace, patches, get_posts
):
    open_review_ui(workspace, "overview")
    wait_for_decidable_patch(page, "k1")

    page.evaluate("location.hash = 'review'")
    expect(page.locator("#patch .patch")).to_be_visible()
    page.clock.run_for(120)
    page.keyboard.press("a")
    page.clock.run_for(INPUT_GUARD_DELAY_MS)

    assert get_posts() == []


def test_auto_repeat_of_the_enter_key_does_not_confirm_a_bulk_approval(
    page, open_review_ui, workspace, patches, get_posts
):
    open_review_ui(workspace)
    wait_for_decidable_patch(page, "k1")
    page.locator("#approve-all").focus()

    for _ in range(3):
        page.keyboard.down("Enter")
        page.clock.run_for(INPUT_GUARD_DELAY_MS)

    expect(page.locator("#bulk-dialog")).to_be_visible()
    assert get_posts() == []
