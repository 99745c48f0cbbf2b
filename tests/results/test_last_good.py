"""When a later request fails, the last good capture stays the page. On both databases."""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from mazes import prose
from viewer import dashboard
from web import Answer, Site, page

from softstep import Crawler, open_crawl, prune
from softstep.results.export.markdown import file_name
from softstep.store.folder import Folder

BLOCK_PAGE = page(title="Sorry", text="intruder")
BROKEN_OFF = Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 999\r\n\r\n<p>intruder")
# What is stored in place of the later answers. How the crawl comes to settle for one is not the readers' matter.
FAILURES = {
    "/500": "status = 500",
    "/403": "status = 403",
    "/999": "status = 999",
    "/challenge": "status = NULL, error = 'challenged'",
    "/silent": "status = NULL, error = 'timed out', warc = NULL",
    "/slow": "truncated = 'time'",
    "/dropped": "truncated = 'disconnect'",
}
GOOD = {
    path: page("/hub", "/missing", title=f"Good {path}", text=f"heron {prose(n)}")
    for n, path in enumerate([*FAILURES, "/gone", "/hub"])
}
GOOD["/copy"] = GOOD["/500"]
STAYING = {*FAILURES, "/hub"}


def build(folder, **settings):
    """Three rounds: good pages, and two of failures."""
    routes = {**GOOD, "/never": page(text="intruder, never whole")}
    with closing(Site(routes)) as site:
        crawler = Crawler(folder, delay=0, order="bfs", **settings)
        crawler.run(*map(site.url, routes))
        between = datetime.now(UTC)
        for turn in range(2):
            routes |= {path: f"{BLOCK_PAGE}{path}{turn}" for path in FAILURES} | {"/gone": None}
            crawler.recrawl(all=True)
    with closing(Folder(folder).open_to_work()) as db, db.transaction():
        for path, change in FAILURES.items():
            db.run(f"UPDATE capture SET {change} WHERE url = ? AND previous IS NOT NULL", site.url(path))
        db.run("UPDATE capture SET truncated = 'time' WHERE url = ?", site.url("/never"))
    return SimpleNamespace(crawl=open_crawl(folder), folder=folder, url=site.url, between=between)


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    return build(tmp_path_factory.mktemp("last-good") / "c")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def world(request, tmp_path_factory):
    if request.param == "sqlite":
        return request.getfixturevalue("on_sqlite")
    return build(tmp_path_factory.mktemp("last-good") / "c", db=request.getfixturevalue("postgres").new_database())


@pytest.mark.parametrize("at", [None, "2999-01-01"])
def test_the_body_is_the_last_good_one(world, at):
    assert {path: world.crawl.body(world.url(path), at).decode() for path in STAYING} == {p: GOOD[p] for p in STAYING}
    assert world.crawl.body(world.url("/gone"), at) == b"not found"
    assert b"never whole" in world.crawl.body(world.url("/never"), at)


def test_clean_pages_and_search_keep_it(world):
    clean = {row["url"]: row["title"] for row in world.crawl.pages(clean=True)}
    assert clean == {world.url(path): f"Good {path}" for path in STAYING}
    assert not any(row["truncated"] for row in world.crawl.captures(clean=True))
    assert {hit.url for hit in world.crawl.search("heron", 20).hits} == set(clean)
    assert [hit.url for hit in world.crawl.search("intruder").hits] == [world.url("/never")]


def test_the_link_graph_keeps_its_links(world):
    sources = {world.url(path) for path in (*STAYING, "/copy")}
    assert {row["source"] for row in world.crawl.links()} == sources
    assert {row["source"] for row in world.crawl.broken() if row["target"] == world.url("/missing")} == sources
    inlinks = {row["url"]: row["inlinks"] for row in world.crawl.pages(fields="url,inlinks")}
    assert inlinks[world.url("/hub")] == len(sources) - 1
    findings = world.crawl.report().findings
    assert {each.url for each in findings.top_pages} >= set(map(world.url, STAYING)) and findings.statuses["403"] == 1


def test_plain_pages_show_the_failure_and_name_the_last_good_capture(world):
    rows = {row["url"]: row for row in world.crawl.pages(fields="+last_good_at")}
    good = {row["url"]: row["fetched_at"] for row in world.crawl.pages(clean=True)}
    assert [rows[world.url(path)]["status"] for path in ("/500", "/challenge", "/gone")] == [500, None, 404]
    named = {url: row["last_good_at"] for url, row in rows.items() if row["last_good_at"]}
    assert named == {url: good[url] for url in map(world.url, FAILURES)}
    assert rows[world.url("/copy")]["duplicate_of"] == world.url("/500")


def test_markdown_cat_why_and_the_dashboard_show_it(on_sqlite, softstep):
    world, url = on_sqlite, on_sqlite.url("/403")
    world.crawl.export(softstep.cwd / "md", format="markdown", clean=False)
    assert "heron" in (softstep.cwd / "md" / file_name(url)).read_text()
    shown, why = softstep("cat", world.folder, url), world.crawl.why(url)
    assert shown.stdout == GOOD["/403"] and f"failed, so this is the capture of {why.last_good_at}" in shown.stderr
    assert "answered 403" in why.detail and why.last_good_at in why.detail
    with dashboard(world.folder) as get:
        view = get(f"/page?url={quote(url)}")
    assert "heron" in view and "answered 403" in view and "intruder" not in view


def test_it_leaves_the_search_when_it_is_pruned(on_sqlite, tmp_path):
    crawl = open_crawl(shutil.copytree(on_sqlite.folder, tmp_path / "c"))
    assert crawl.search("heron").total == len(STAYING)
    prune(crawl.folder, on_sqlite.between)
    assert not {hit.url for hit in crawl.search("heron").hits} & set(map(on_sqlite.url, FAILURES))


def test_failures_as_the_crawl_itself_stores_them(serve, tmp_path):
    routes = {path: GOOD[path] for path in ("/500", "/dropped", "/hub")}
    site, crawler = serve(routes), Crawler(tmp_path / "c", delay=0, retries=0, scope="seeds")
    crawler.run(*map(site.url, routes))
    for dropped in BROKEN_OFF, Answer(BLOCK_PAGE, status=500):
        routes |= {"/500": Answer(BLOCK_PAGE, status=500), "/dropped": dropped}
        crawler.recrawl(all=True)
        titles = {row["title"] for row in open_crawl(tmp_path / "c").pages(clean=True)}
        assert titles == {f"Good {path}" for path in routes}
