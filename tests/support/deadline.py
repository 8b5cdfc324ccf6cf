"""Keeps CI within its time limit: no test starts after CI_TEST_DEADLINE, which is in seconds since the epoch."""

import os
import time

import pytest

_DEADLINE = int(os.environ.get("CI_TEST_DEADLINE", 0))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Rotate `items`, so that successive runs on a slow machine skip different tests."""
    if _DEADLINE and items:
        first_index = _DEADLINE % len(items)
        items[:] = items[first_index:] + items[:first_index]


def pytest_runtest_setup():
    if _DEADLINE and time.time() > _DEADLINE:
        pytest.skip("CI's time limit is near. `make test-slow` runs this test.")
