from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from orchestrator.dashboard import static
from tests.support.browser import launch_chromium, serve_review_ui
from tests.support.seeding import add_done_batch, build_issue, create_workspace

expect.set_options(timeout=30_000)


@pytest.fixture
def workspace(tmp_path):
    return create_workspace(tmp_path / "workspace")


# Module scope, because Playwright's running event loop would break the async tests of other modules.
@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser page that fails the test if a script throws or the Content Security Policy is violated."""
    errors = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        yield page
    assert not errors


@pytest.fixture
def open_review_ui(page):
    with ExitStack() as servers:

        def open_view(workspace, view="review"):
            page.goto(f"{servers.enter_context(serve_review_ui(workspace))}#{view}")

        yield open_view


@pytest.fixture
def open_file(page, tmp_path):
    def open_view(workspace, view="overview"):
        static.write_dashboard(workspace, tmp_path / "dashboard.html")
        page.context.set_offline(True)
        page.goto(f"{(tmp_path / 'dashboard.html').as_uri()}#{view}")

    return open_view


@pytest.fixture
def paused_clock(page):
    """Pause the clock of `page`, so that each interval is exact on any machine."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


@pytest.fixture
def get_posts(page):
    """Return a function that lists the POST paths of `page`. They are recorded synchronously, so no wait is needed."""
    page.add_init_script("""
        window.posts = [];
        const originalFetch = fetch;
        window.fetch = (url, options) => {
            if (options.method === "POST") posts.push(url.split("?")[0]);
            return originalFetch(url, options);
        };
    """)
    return lambda: page.evaluate("posts")


@pytest.fixture
def patches(workspace):
    return {key: add_done_batch(workspace, build_issue(key), owner="Maria Anna") for key in ("k1", "k2", "k3")}
