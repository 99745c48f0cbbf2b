"""Real frameworks: every route's words arrive, and the server's log shows the manners of any other crawl."""

import os
import signal
import subprocess
import time
import zipfile
from collections import Counter
from pathlib import Path

import browser
import pytest
from evidence import assert_sound, records, wait_until
from scripted import (
    APPS,
    AUTO,
    NEEDS_APPS,
    NEEDS_BROWSER,
    assert_no_browser_is_left,
    browsers,
    folder,
    next_js,
    texts,
    warnings,
)
from web import Answer

pytestmark = [*NEEDS_BROWSER, NEEDS_APPS, pytest.mark.slow]

TESTS = Path(__file__).parents[1]
REPLAY_VENV = Path(os.environ.get("REPLAY_VENV", TESTS.parent / ".venv-replay"))
DELAY = 0.1
POLITE = (*AUTO, "--delay", DELAY)
SHOP = {"/": "Item 19", **{f"/item/{n}": f"mark{n}x maker{n % 4}x" for n in range(20)}}
MANUAL = {"/": "markhome", "/#/": "markhome", **{f"/#/guide/p{n}": f"mark{n}x" for n in range(20)}}
BLOG = {"/": "Post 11", **{f"/post/{n}": f"served{n}x mark{n}x" for n in range(12)}}


def assert_whole(softstep, site, expected):
    found = texts(softstep, site)
    assert found.keys() == expected.keys()
    assert {
        route: words for route, words in expected.items() if not all(w in found[route] for w in words.split())
    } == {}
    for route, words in list(expected.items())[2:]:
        assert [hit["url"] for hit in softstep.json("search", words)["hits"]] == [site.url(route)]
    status = softstep.json("status")
    assert (status["state"], status["fetched"], status["warnings"]) == ("finished", len(expected), [])
    assert min(site.host_gaps()) >= DELAY and {hit.method for hit in site.log} == {"GET"}
    assert {hit.headers["user-agent"].partition("/")[0] for hit in site.log} == {"softstep"}
    assert_sound(softstep)
    assert_no_browser_is_left()


@pytest.mark.parametrize("program", ["chromium-headless-shell", "chromium"])
def test_a_react_shop(serve, softstep, program):
    site = serve(folder(APPS / "react/site"))
    softstep.crawl(site.url(), *POLITE, "--browser", program, timeout=300)
    assert_whole(softstep, site, SHOP)
    assert site.repeats() == {} and "/pic.svg" not in site.targets()
    rows = softstep.export("--clean", "--fields", "url,rendered")
    assert len(rows) == 21 and all(row["rendered"] for row in rows) and softstep.json("status")["duplicates"] == 0
    assert softstep.read("cat", softstep.folder, site.url("/item/3")) == (APPS / "react/site/index.html").read_text()
    assert "<h1>Item 3</h1>" in softstep.read("cat", softstep.folder, site.url("/item/3"), "--rendered")
    kinds = Counter(record.type for record in records(softstep.folder))
    assert (kinds["conversion"], kinds["response"] + kinds["revisit"]) == (21, len(site.log))


def test_a_docsify_manual(serve, softstep):
    site = serve(folder(APPS / "docsify"))
    softstep.crawl(site.url(), *POLITE, timeout=300)
    assert_whole(softstep, site, MANUAL)
    assert site.repeats() == {}
    markdown = softstep.pages("--fields", "url,markdown")[site.url("/#/guide/p3")]["markdown"]
    assert "## Details" in markdown and "let a = 3;" in markdown and "Page 17" not in markdown
    assert softstep.json("why", site.url("/#/guide/p3"))["state"] == "fetched"
    links = {(row["source"], row["target"]) for row in softstep.export("links")}
    assert (site.url("/#/guide/p3"), site.url("/#/guide/p4")) in links


def test_a_next_js_blog_whose_comments_only_a_sample_reveals(serve, softstep):
    with next_js() as routes:
        site = serve(routes)
        softstep.crawl(site.url(), *POLITE, timeout=300)
    assert_whole(softstep, site, BLOG)
    assert site.repeats() == {} and not [target for target in site.targets() if "_rsc" in target]


def test_turned_on_later_it_renders_what_is_stored(serve, softstep):
    site = serve(folder(APPS / "react/site"))
    softstep.crawl(site.url(), "--delay", DELAY)
    assert "--render auto" in warnings(softstep)["needs_browser"]["message"] and texts(softstep, site) == {"/": ""}
    softstep.crawl(*POLITE, timeout=300)
    assert_whole(softstep, site, SHOP)
    assert site.repeats() == {}


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.parametrize(("app", "expected"), [("react/site", SHOP), ("docsify", MANUAL)], ids=["react", "docsify"])
def test_three_kills_lose_nothing(serve, softstep, request, store, app, expected):
    site, killed_at = serve(folder(APPS / app)), []
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    for requests in (4, 12, 20):
        process = softstep.start("crawl", site.url(), "-o", softstep.folder, *POLITE, *db)
        wait_until(lambda least=requests: len(site.log) >= least and browsers(), process, 200)
        process.send_signal(signal.SIGKILL)
        process.wait()
        killed_at.append(time.time())
        assert_no_browser_is_left()
    softstep.crawl(*POLITE, timeout=300)
    assert_whole(softstep, site, expected)
    # As in any crawl, only what was not committed at a kill is asked for again.
    for (_, target), times in site.repeats().items():
        for hit in [hit for hit in site.log if hit.target == target][: times - 1]:
            assert any(0 <= at - hit.began < 1.5 for at in killed_at)


def test_a_browser_that_is_killed_is_replaced(serve, softstep):
    site = serve(folder(APPS / "react/site"))
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, *POLITE)
    for requests in (4, 30):
        wait_until(lambda least=requests: len(site.log) >= least and browsers(), process, 200)
        subprocess.run(["kill", "-KILL", *map(str, browsers())], capture_output=True)
    assert process.wait(300) == 0, process.communicate()
    assert_whole(softstep, site, SHOP)
    assert site.repeats() == {}


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_two_workers_with_the_scripts_on_another_host(serve, softstep, request, store):
    files = folder(APPS / "react/site")

    def routes(hit):
        if (answer := files(hit)) is None:
            return None
        body = (
            answer.body.replace(b'"/assets/', f'"{site.url("/assets/", "127.0.0.2")}'.encode())
            if hit.target != "/robots.txt"
            else answer.body
        )
        return Answer(body, headers={**answer.headers, "Access-Control-Allow-Origin": "*"})

    site = serve(routes, addresses=("127.0.0.1", "127.0.0.2"))
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    softstep.crawl(site.url(), *POLITE, "--workers", 2, "--allow-private", *db, timeout=300)
    assert_whole(softstep, site, SHOP)
    assert site.repeats() == {} and len(site.targets("127.0.0.2")) >= 5
    assert next(hit.target for hit in site.log if hit.host == "127.0.0.2") == "/robots.txt"


def replay_the_shop(tab, words, home, url):
    with subprocess.Popen(words, cwd=home, stdout=subprocess.PIPE) as pywb:
        try:
            tab.goto(f"http://127.0.0.1:{int(pywb.stdout.readline())}/crawl/{url}")
            page = tab.frame_locator("iframe")
            page.get_by_text("Item 7", exact=True).click()
            page.get_by_text("maker3x").wait_for()
            return page.locator("main").inner_text()
        finally:
            pywb.kill()


def test_the_wacz_replays_the_shop_in_pywb(serve, softstep, tmp_path):
    site = serve(folder(APPS / "react/site"))
    softstep.crawl(site.url(), *AUTO, "--assets", timeout=300)
    site.close()
    assert site.repeats() == {} and "/pic.svg" in site.targets()
    softstep("export", softstep.folder, "-o", tmp_path / "shop.wacz")
    with zipfile.ZipFile(tmp_path / "shop.wacz") as package:
        package.extractall(home := tmp_path / "pywb")
    assert len((home / "pages/pages.jsonl").read_text().splitlines()) == 1 + 21
    assert len((home / "indexes/index.cdx").read_text().splitlines()) == len(site.log)
    (home / "config.yaml").write_text("client_side_replay: true\n")  # its server cannot rewrite JavaScript modules
    index = (home / "indexes/index.cdx").rename(home / "index.cdxj")
    words = [REPLAY_VENV / "bin/python", "-I", TESTS / "replayer.py", "--index", index, *(home / "archive").iterdir()]
    assert "mark7x" in browser.run(replay_the_shop, words, home, site.url())
    assert not (home / "outside.log").exists()
