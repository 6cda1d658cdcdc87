"""Real Chromium. Set HULLSIGHT_SCREENSHOTS to a folder to keep pictures of the pages."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
LAPTOP = {"width": 1366, "height": 768}
expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def checked_page(context):
    """Fails the test on a script error, or on a request to anywhere else."""
    opened, faults = context.new_page(), []
    opened.set_default_timeout(20_000)
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on(
        "request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url)
    )
    yield opened
    for one in context.pages:
        one.close()
    assert faults == []


def screenshot(page, name):
    if folder := os.environ.get("HULLSIGHT_SCREENSHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder, f"{name}.png"))


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
