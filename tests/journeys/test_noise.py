import json
import os
import random
import sqlite3
from contextlib import closing

import pytest
from web import Answer, page

from softstep import open_crawl
from softstep.store.derived import database as derived_db

NAMES = ("--resolve", "*.test=127.0.0.1", "--resolve", "*.doubleclick.net=127.0.0.1")


def prose(seed, words=150):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(words))


def dressed(text, title="Shop", head=""):
    return f"<title>{title}</title>{head}<div>{prose('template', 300)}</div><p>{text}</p>"


def crawled(serve, softstep, routes):
    site = serve({"/": page(*routes), **routes})
    softstep.crawl(site.url())
    return site


def marked(softstep, site, field):
    start = site.url("")
    return {row["url"].removeprefix(start): row[field].removeprefix(start) for row in softstep.export() if row[field]}


def test_lists_skip_links_and_a_change_brings_them_back(serve, softstep, tmp_path):
    hosts = ["ad.doubleclick.net", "x.spam.test", "notspam.test"]
    site = serve({"a.test/": lambda _: page("/own", *(site.url(host=host) for host in hosts))})
    listed = tmp_path / "hosts"
    listed.write_text("0.0.0.0 spam.test\na.test\n")
    softstep.crawl(site.url(host="a.test"), "--scope", "web", "--blocklist", listed, *NAMES)
    assert {hit.host for hit in site.log} == {"a.test", "notspam.test"}
    assert "/own" in site.targets()
    why = softstep.json("why", site.url(host="x.spam.test"))
    assert why["reason"] == "noise"
    assert "spam.test in hosts" in why["detail"]
    listed.write_text("other.test\n")
    softstep.crawl()
    assert site.targets("x.spam.test") == ["/"]
    assert not site.targets("ad.doubleclick.net")
    softstep.crawl("--no-builtin-blocklist")
    assert site.targets("ad.doubleclick.net") == ["/"]


@pytest.mark.slow
def test_links_from_noise_wait(serve, softstep):
    routes = {"/gone": page("/late", title="Page not found"), "/good": page("/next"), "/next": page("/deep")}
    site = serve({"/": page("/gone", "/good"), **routes})
    softstep.crawl(site.url(), "--delay", "1")  # longer than links may wait for their commit
    assert site.targets().index("/late") > site.targets().index("/next")
    assert marked(softstep, site, "noise") == {"/gone": "soft_404"}


def test_near_copies_are_marked_and_a_template_is_not(serve, softstep):
    story, other = prose("story"), prose("other")
    routes = {f"/item{n}": dressed(prose(n, 12)) for n in range(20)}
    routes |= {f"/n{n}": dressed(f"Price {n}", f"Item {n}") for n in range(5)}
    routes |= {
        "/story": dressed(f"{story} 2024-01-02", "Story"),
        "/dated": dressed(f"{story} 2025-03-04 17 views", "Story"),
        "/advert": dressed(f"{story} {prose('advert', 12)}", "Story"),
        "/print": dressed(f"{other} {prose('more', 70)}", "Print", "<link rel=canonical href=/other>"),
        "/other": dressed(other, "Other"),
        "/wrong": dressed(prose("wrong"), "Wrong", "<link rel=canonical href=/other>"),
    }
    site = crawled(serve, softstep, routes)
    readers = [softstep.start("export", softstep.folder) for _ in range(2)]
    outputs = [[json.loads(line) for line in reader.communicate()[0].splitlines()] for reader in readers]
    assert outputs[0] == outputs[1] == softstep.export()
    assert marked(softstep, site, "near_duplicate_of") == {"/dated": "/story", "/advert": "/story", "/print": "/other"}
    assert softstep.json("why", site.url("/dated"))["near_duplicate_of"] == site.url("/story")


def test_the_thorough_verdict(serve, softstep):
    routes = {
        "/app": f"<div id=app></div><script>{'var a = 1;' * 2000}</script>",
        "/soft": dressed("Alas, /soft has left us"),
        "/short": dressed("Hello"),
        "/real": Answer(dressed("Alas, /real has left us"), status=404),
    }
    site = crawled(serve, softstep, routes)
    assert marked(softstep, site, "noise") == {"/app": "empty", "/soft": "soft_404"}


@pytest.fixture
def copies(serve, softstep):
    return crawled(serve, softstep, {f"/{n}": page(text=f"{prose(0)} {n} views") for n in "123"})


@pytest.mark.parametrize("harm", ["deleted", "garbage", "version", "read-only", "archive away"])
def test_the_derived_file_is_expendable(copies, softstep, harm, monkeypatch):
    crawl, file = open_crawl(softstep.folder), softstep.folder / derived_db.FILE_NAME
    before = list(crawl.pages())
    assert sum(bool(row["near_duplicate_of"]) for row in before) == 2
    file.unlink()
    if harm == "garbage":
        file.write_bytes(b"no database" * 500)
    elif harm == "version":
        with closing(sqlite3.connect(file)) as db:
            db.executescript("CREATE TABLE page (x); PRAGMA user_version = 99")
    elif harm == "read-only":  # file modes do not bind root
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    elif harm == "archive away":
        away = (softstep.folder / "warc").rename(softstep.cwd / "away")
        assert len(list(crawl.pages())) == len(before)
        away.rename(softstep.folder / "warc")
    assert list(crawl.pages()) == before
    assert file.exists() == (harm != "read-only")


def test_a_later_capture_replaces_the_earlier(copies, softstep):
    assert marked(softstep, copies, "near_duplicate_of") == {"/2": "/1", "/3": "/1"}
    copies.routes["/1"] = page(text=prose("rewritten"))
    with closing(sqlite3.connect(softstep.folder / "crawl.db")) as db, db:
        db.execute("UPDATE url SET state = 0 WHERE url = ?", [copies.url("/1")])
    softstep.crawl()
    assert marked(softstep, copies, "near_duplicate_of") == {"/3": "/2"}
