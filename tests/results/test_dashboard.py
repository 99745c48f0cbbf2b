"""The dashboard over HTTP."""

import html
import json
import re
import signal
import time
from contextlib import closing
from dataclasses import asdict
from urllib.parse import quote

import pytest
from mazes import calendar, prose
from prometheus_client.parser import text_string_to_metric_families
from viewer import Client, dashboard
from web import Answer, Site, page

from softstep import Crawler, open_crawl
from softstep.results.dashboard import readings
from softstep.store.folder import Folder
from softstep.store.queries.dashboard import Sent

MARKUP = "<img src=x onerror=alert(1)>'; DROP TABLE url; --"
PAGES = ["/", "/hosts", "/traps", "/page", "/search", "/search?q=heron", "/api/status", "/api/search?q=a", "/metrics"]


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    days = calendar()
    routes = {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": page("/heron", "/private", "/calendar/2030-01-01", title="Home"),
        "/heron": Answer(
            page(title=html.escape(MARKUP), text=f"A heron {html.escape(MARKUP)} {prose(1)}<script>secret()</script>"),
            headers={"Server": MARKUP},
        ),
    }
    folder = tmp_path_factory.mktemp("dashboard") / "birds.crawl"
    with closing(Site(lambda hit: routes.get(hit.target) or days(hit.target))) as site:
        Crawler(folder, delay=0).run(site.url())
    with dashboard(folder) as get:
        yield get, site, open_crawl(folder)


def test_status_and_metrics_agree_with_the_crawl(crawled):
    get, site, crawl = crawled
    assert json.loads(get("/api/status")) == asdict(crawl.status())
    families = text_string_to_metric_families(get("/metrics"))
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["softstep_urls", "fetched"] == len(site.targets())
    assert samples["softstep_skipped_urls", "robots"] == 1
    assert samples["softstep_state", "running"] == 0


def test_search_highlights_and_keeps_markup_as_text(crawled):
    get, site, _ = crawled
    found = get.indexed("herons")
    assert (found["total"], found["hits"][0]["url"], found["hits"][0]["title"]) == (1, site.url("/heron"), MARKUP)
    assert {"score", "snippet"} <= found["hits"][0].keys()
    shown = get("/search?q=" + quote("herons"))
    assert "<mark>heron</mark>" in shown and "&lt;img" in shown and "<img" not in shown
    assert "<img" not in get("/search?q=" + quote('">' + MARKUP))


def test_a_url_shows_its_text_or_why_it_has_none(crawled):
    get, site, _ = crawled
    shown = get("/page?url=" + quote(site.url("/heron")))
    assert prose(1) in shown and "secret()" not in shown and "<img" not in shown
    assert "Disallow: /private" in get("/page?url=" + quote(site.url("/private")))
    assert "no fetched page links to it" in get("/page?url=" + quote(site.url("/never")))
    assert "has no version" in get(f"/page?version=1&url={quote(site.url('/heron'))}", code=400)


@pytest.mark.parametrize("host", ["evil.test", "127.0.0.1.evil.test", "localhost@evil.test", ""])
def test_a_foreign_host_is_refused(crawled, host):
    assert "Host" in crawled[0]("/api/status", code=403, Host=host)


def test_only_a_post_from_the_dashboard_rules_on_a_trap(crawled):
    get, _, crawl = crawled
    trap = crawl.traps()[0].id
    get(f"/traps/{trap}/block", code=405, Origin=get.origin)
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://evil.test"}, {"Origin": "http://127.0.0.1:1"}):
        get(f"/traps/{trap}/block", "POST", 403, **origin)
    get("/api/search?q=a", code=403, **{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"})
    get("/traps/nothing/block", "POST", 400, Origin=get.origin)
    assert crawl.traps()[0].ruling is None
    get(f"/traps/{trap}/block", "POST", 303, Origin=get.origin)
    assert crawl.traps()[0].ruling == "block" and "blocked by you" in get("/traps")


@pytest.mark.parametrize("target", ["/hosts?page=0", "/hosts?page=x", "/api/search?n=1001", "/page?url=javascript:x"])
def test_bad_parameters_are_named(crawled, target):
    assert re.search("expected a number|javascript:x", crawled[0](target, code=400))
    assert "default-src 'none'; script-src 'self';" in crawled[0].headers["Content-Security-Policy"]


def test_hosts_are_paged_and_filtered(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(readings, "HOSTS_PER_PAGE", 2)
    site = serve({"/": page()})
    Crawler(tmp_path, delay=0, resolve=["*.test=127.0.0.1"]).run(*(site.url(host=f"{x}.test") for x in "abc"))
    with dashboard(tmp_path) as get:
        first, second, one = (re.findall(r"\b(\w)\.test", get(f"/hosts?{x}")) for x in ("", "page=2", "name=B.T"))
        assert (len(first), sorted(first + second), one) == (2, ["a", "b", "c"], ["b"])
        assert "No host to show" in get("/hosts?name=%25")


def test_a_host_says_what_it_waits_for(serve, softstep):
    site = serve({"/": page("/a"), "/a": Answer(status=429, headers={"Retry-After": "240"})})
    softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    deadline = time.monotonic() + 60
    while "/a" not in site.targets():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    with dashboard(softstep.folder) as get:
        while "A pause of 4 min that it asked for" not in (shown := get("/hosts")):
            assert time.monotonic() < deadline, shown
            time.sleep(0.1)
        assert re.search(r'Time left</span><span class="figure">(unknown|[234][\d.]* min)<', get("/"))


def test_one_page_and_its_versions(tmp_path, serve, softstep):
    site = serve({"/": [page(text="The heron came."), page(text="An egret left.")]})
    Crawler(softstep.folder, delay=0).run(site.url())
    with dashboard(softstep.folder) as get:
        assert all(get(target) for target in PAGES) and "from 1 host<" in get("/")
        assert get.indexed("egret")["total"] == 0
        softstep("recrawl", softstep.folder, "--all")
        latest = get("/page?url=" + quote(site.url()))
        (older,) = re.findall(r'href="([^"]*version=\d+)"', latest)
        assert "An egret left." in latest and "The heron came." in get(html.unescape(older))
        assert get.indexed("egret")["total"] == 1


def test_an_empty_crawl_and_one_that_vanishes(tmp_path):
    folder = Folder(tmp_path)
    folder.open_to_write().close()
    folder.unlock()
    with dashboard(tmp_path) as get:
        assert all(get(target) for target in PAGES) and "Nothing is fetched yet" in get("/")
        assert get.indexed("heron")["hits"] == []
        folder.database.unlink()
        assert "is not a crawl" in get("/hosts", code=400)


def test_charts_end_at_the_total_and_show_a_pause():
    requests = [Sent(100 + n / 10, 0.2, 200, 1) for n in range(101)]
    busy, paused = (readings.activity(requests, 500, now) for now in (None, 200))
    assert (busy.pages[0], busy.pages[-1]) == ((0, 399), (10, 500))
    assert all(9 <= rate <= 11 for _, rate in busy.requests_per_s)
    assert paused.requests_per_s[-1][1] == 0


def test_the_command(crawled, softstep):
    folder = crawled[2].folder
    process = softstep.start("serve", folder, "--port", "0")
    port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stderr.readline())[1])
    assert "birds.crawl" in Client(port)("/")
    Client(port)("/search?q=heron")
    (line,) = softstep("serve", folder, "--port", port, code=1).stderr.splitlines()
    assert f"port {port} is in use" in line
    (line,) = softstep("serve", softstep.cwd, code=2).stderr.splitlines()
    assert "is not a crawl" in line
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60), process.returncode) == (("", ""), 130)
