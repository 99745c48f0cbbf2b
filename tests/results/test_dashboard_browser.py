"""The dashboard in Chromium, beside a running crawl."""

import html
import re
import subprocess
import sys
import threading
import time

import browser
import pytest
from mazes import calendar, prose
from web import Answer, Site, page

from softstep import Crawler, open_crawl

MARKUP = '<img src="http://127.0.0.1:9/x" onerror=alert(1)><script>alert(2)</script>' + "W" * 80


def watch_a_crawl(tab, folder):
    opened, days = threading.Event(), calendar()

    def route(hit):
        if hit.target == "/":
            opened.wait(120)
            return page("/heron", "/calendar/2030-01-01", title="Home")
        if hit.target == "/heron":
            text = f"A heron {html.escape(MARKUP)} {prose(1)} <script>alert(3)</script>"
            return Answer(page(title=html.escape(MARKUP), text=text), headers={"Server": MARKUP})
        return days(hit.target)

    site = Site(route)
    crawling = threading.Thread(target=Crawler(folder, delay=0, timeout=120).run, args=(site.url(),), daemon=True)
    crawling.start()
    while not site.targets():
        assert crawling.is_alive()
        time.sleep(0.02)
    serving = subprocess.Popen(
        [sys.executable, "-m", "softstep", "serve", folder, "--port", "0"], stderr=subprocess.PIPE, text=True
    )
    address = re.search(r"http://\S+", serving.stderr.readline())[0]

    tab.goto(address)
    fetched = tab.locator("#totals .figure").first
    assert (tab.inner_text("#state"), fetched.inner_text()) == ("running", "0")
    assert "active" in tab.inner_text("#busiest")
    opened.set()
    tab.wait_for_selector("#state.finished")
    assert fetched.inner_text() == str(len(site.targets()))
    assert tab.locator("#charts polyline").count() == 2

    tab.set_viewport_size(browser.PHONE)
    overflows = [browser.overflow(tab)]
    tab.fill("[name=q]", "herons")
    tab.press("[name=q]", "Enter")
    assert tab.inner_text(".snippet mark") == "heron"
    overflows.append(browser.overflow(tab))
    tab.click(".hits h3 a")
    assert MARKUP in tab.inner_text(".text")
    assert tab.inner_text("main h2") == tab.locator("dd").last.inner_text() == MARKUP
    assert tab.locator("main img, main script").count() == 0
    overflows.append(browser.overflow(tab))

    tab.click("nav >> text=Traps")
    tab.click("button:text-is('Allow')")
    tab.wait_for_selector("text=allowed by you")
    overflows.append(browser.overflow(tab))
    tab.click("nav >> text=Hosts")
    assert "The next run" in tab.inner_text("#hosts")
    overflows.append(browser.overflow(tab))
    complaints = list(tab.complaints)

    serving.terminate()
    tab.wait_for_selector("#lost")
    return overflows, complaints, [url for url in tab.asked if not url.startswith(address)]


@pytest.mark.slow
def test_watching_searching_and_ruling(tmp_path):
    overflows, complaints, foreign_requests = browser.run(watch_a_crawl, tmp_path / "birds.crawl")
    assert (overflows, complaints, foreign_requests) == ([0] * 5, [], [])
    assert [trap.ruling for trap in open_crawl(tmp_path / "birds.crawl").traps()] == ["allow"]
