"""Assertions and waits that the browser tests share."""

import time

from playwright.sync_api import expect

from orchestrator.domain.issues import State
from orchestrator.store import batches

INPUT_GUARD_DELAY_MS = 1100  # exceeds both MIN_DECISION_DELAY_MS and TYPING_TIMEOUT_MS of input-guard.js
MAX_POLL_INTERVAL_MS = 10_000


def expect_open_patch(page, key):
    expect(page.locator("#patch .diff h2").first).to_contain_text(f"{key}.py")


def wait_for_decidable_patch(page, key):
    expect_open_patch(page, key)
    page.clock.run_for(INPUT_GUARD_DELAY_MS)


def poll_until(page, locator):
    """Advance the clock of `page` by MAX_POLL_INTERVAL_MS until `locator` is visible."""
    for _ in range(300):
        if locator.is_visible():
            return
        page.clock.fast_forward(MAX_POLL_INTERVAL_MS)
        page.wait_for_timeout(100)
    expect(locator).to_be_visible()


def get_keys_in_state(workspace, state):
    with workspace.database.connect() as connection:
        return {key for batch in batches.find_batches_by_states(connection, [state]) for key in batch.keys}


def wait_for_approvals(page, workspace, expected_keys):
    page.clock.run_for(INPUT_GUARD_DELAY_MS)
    wait_until_approved(workspace, expected_keys)


def wait_until_approved(workspace, expected_keys):
    deadline = time.monotonic() + 30
    while get_keys_in_state(workspace, State.APPROVED) != expected_keys and time.monotonic() < deadline:
        time.sleep(0.05)
    assert get_keys_in_state(workspace, State.APPROVED) == expected_keys
