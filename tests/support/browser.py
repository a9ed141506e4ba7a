"""A real browser, and the rule for a machine that has none."""

import os
import shutil
from contextlib import contextmanager

NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def find_browser():
    return next(filter(None, map(shutil.which, NAMES)), None)


def left_out():
    """Never in CI, where a missing browser must fail its tests."""
    return not find_browser() and not os.environ.get("CI")


def pytest_collection_modifyitems(config, items):
    if left_out():
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("browser")])
        items[:] = [item for item in items if not item.get_closest_marker("browser")]


def pytest_terminal_summary(terminalreporter):
    if left_out():
        terminalreporter.line("Tests marked `browser` were left out: no Chromium is on PATH.")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    assert find_browser(), "Install Chromium: no browser is on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def logged_in_page(login, **options):
    username, _, password = login.partition(":")
    with chromium() as browser:
        page = browser.new_page(
            http_credentials={"username": username, "password": password}, **options
        )
        page.set_default_timeout(90_000)
        yield page
