"""The queue, by keyboard, in Chromium."""

import asyncio
import shutil
import statistics

from playwright.sync_api import sync_playwright

from tests.bench.gates import Link, in_parallel, linker, ms
from tests.support.site import PASSWORD

# From the key going down to the frame after the one in which the next gate was drawn.
_CLOCK = """() => {
  window.times = [];
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  addEventListener("htmx:afterSwap", () => requestAnimationFrame(
    () => setTimeout(() => times.push((performance.now() - pressed) / 1000))));
}"""


def clearing(site):
    with site.serve(worker=False) as web:
        new_link = linker(site, web)
        for more, total in ((24, 24), (2000, 2004)):
            asyncio.run(in_parallel(new_link, more, Link.ask))
            times = _clear_twenty(web.url)
            figures = f"{ms(statistics.median(times))}, worst {ms(max(times))}"
            yield f"key press to next gate, 20 of {total:,} pending", figures


def _clear_twenty(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page(viewport={"width": 1440, "height": 900})
        page.goto(url)
        page.fill("[name=login]", "ana")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/")
        page.evaluate(_CLOCK)
        for done in range(1, 21):
            page.wait_for_timeout(600)
            page.keyboard.press("a")
            while page.evaluate("times.length") < done:
                page.wait_for_timeout(200)
            assert page.get_by_text("You approved").is_visible()
        return page.evaluate("times")
