"""`longhaul console`, and headless Chromium to look at it."""

import subprocess
import sys
from contextlib import ExitStack, closing

from playwright.sync_api import Page, expect, sync_playwright

from tests.support import needs


def console_of(stack: ExitStack, config, *flags: str) -> str:
    """Returns the address that it prints."""
    command = [sys.executable, "-m", "gateway", "console", str(config), *flags]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process.stdout.readline().split()[-1]


def open_page(stack: ExitStack, address: str, width: int = 1440, height: int = 850) -> Page:
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    browser = stack.enter_context(sync_playwright()).chromium.launch(
        executable_path=needs.program("chromium"), args=offline
    )
    page = stack.enter_context(closing(browser)).new_page(viewport={"width": width, "height": height})
    expect.set_options(timeout=30_000)
    page.goto(address)
    return page
