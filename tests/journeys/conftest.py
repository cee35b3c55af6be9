import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.site import PASSWORD

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def url(site):
    with site.serve(worker=False) as web:
        yield web.url


@pytest.fixture
def open_page(browser):
    """A page of a new person's browser. A script error or a breach of the CSP fails the test."""
    contexts, errors = [], []

    def open_(url, name=None, **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.goto(url)
        if name:
            page.fill("[name=login]", name)
            page.fill("[name=password]", PASSWORD)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator(".top > .menu summary")).to_have_text(name)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert errors == []
