import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers.installation import PASSWORD

TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--disable-quic"]


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def launch_chromium(playwright, *flags):
    """Launch the Chromium on PATH, or else Playwright's, with network access limited to loopback."""
    return playwright.chromium.launch(executable_path=find_chromium(), args=[*OFFLINE, *flags])


def sign_in(page, url, name, password=PASSWORD):
    page.goto(f"{url}/accounts/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{url}/")


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def open_page(browser):
    """A function that opens a signed-in page in a new profile.

    A script error or a content security policy violation fails the test.
    """
    contexts, errors = [], []

    def open_page(url=None, name=None, password=PASSWORD, **options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        context.on(
            "console",
            lambda message: "Content Security Policy" in message.text and errors.append(message.text),
        )
        page = context.new_page()
        if name:
            sign_in(page, url, name, password)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def create_reader_session(live_server, open_page):
    from tests.e2e.pages.reader_session import ReaderSession

    return lambda protocol="picc", **options: ReaderSession(live_server.url, open_page, protocol, **options)
