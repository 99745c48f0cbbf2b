"""`export --format sitemap`."""

from email.utils import formatdate
from xml.etree import ElementTree

import pytest
from mazes import prose
from web import Answer, page, plain, redirect

from softstep import Crawler, UsageError, open_crawl
from softstep.results.export import sitemap_xml

SPACE = "{http://www.sitemaps.org/schemas/sitemap/0.9}"
OLD = "Wed, 01 Jan 2020 10:00:00 GMT"


def listed(xml, root="urlset"):
    tree = ElementTree.fromstring(xml)
    assert tree.tag == SPACE + root
    return {each.findtext(f"{SPACE}loc"): each.findtext(f"{SPACE}lastmod") for each in tree}


def test_only_clean_pages_that_may_be_indexed_are_listed(serve, softstep):
    routes = {
        "/a?x=1&y=[2]|": page(text=prose(1)),
        "/own?utm_source=x": "<link rel=canonical href=/own>" + page(text=prose(2)),
        "/first": page(text=prose(3)),
        "/first/copy": page(text=prose(3)),
        "/other": "<link rel=canonical href=/first>" + page(text=prose(4)),
        "/meta": "<meta name=robots content=noindex>" + page(text=prose(5)),
        "/header": Answer(page(text=prose(6)), headers={"X-Robots-Tag": "noindex"}),
        "/moved": redirect("/first"),
        "/text": plain(prose(7)),
        "/gone": Answer(status=404),
    }
    site = serve(routes | {"/": page(*routes, text=prose(8))})
    softstep.crawl(site.url(), "--types", "all")
    done = softstep("export", softstep.folder, "--format", "sitemap")
    assert set(listed(done.raw)) == set(map(site.url, ["/", "/a?x=1&y=%5B2%5D%7C", "/own", "/first"]))
    softstep("export", softstep.folder, "-o", "map.xml")
    assert (softstep.cwd / "map.xml").read_bytes() == done.raw
    assert "leave out" in softstep("export", softstep.folder, "links", "--format", "sitemap", code=2).stderr


def test_lastmod_is_given_only_where_it_can_be_believed(serve, softstep):
    def dated(number, date):
        return Answer(page(text=prose(number)), headers={"Last-Modified": date})

    routes = {
        "/still": [dated(1, OLD), Answer(status=304)],
        "/now": lambda _: dated(2, formatdate(usegmt=True)),
        "/future": dated(3, "Fri, 01 Jan 2100 10:00:00 GMT"),
        "/nonsense": dated(4, "yesterday"),
        "/untrue": [dated(5, OLD), dated(6, OLD)],
    }
    site = serve(routes | {"/": page(*routes, text=prose(7))})
    softstep.crawl(site.url())
    softstep("recrawl", softstep.folder, "--all")
    expected = dict.fromkeys(map(site.url, ["/", *routes])) | {site.url("/still"): "2020-01-01T10:00:00Z"}
    assert listed(softstep("export", softstep.folder, "--format", "sitemap").raw) == expected


@pytest.mark.parametrize(("limit", "most"), [("MAX_URLS", 2), ("MAX_BYTES", 320)])
def test_a_long_list_becomes_an_index_and_parts(serve, tmp_path, monkeypatch, limit, most):
    routes = {f"/p{n}": page(text=prose(n)) for n in range(4)}
    site = serve(routes | {"/": page(*routes, text=prose(9))})
    Crawler(tmp_path / "c", delay=0).run(site.url())
    crawl = open_crawl(tmp_path / "c")
    monkeypatch.setattr(sitemap_xml, limit, most)
    assert crawl.export(tmp_path / "sitemap.xml") == 5
    names = [f"sitemap-{n}.xml" for n in (1, 2, 3)]
    assert list(listed((tmp_path / "sitemap.xml").read_bytes(), "sitemapindex")) == [site.url(f"/{x}") for x in names]
    parts = [(tmp_path / name).read_bytes() for name in names]
    assert sorted(url for part in parts for url in listed(part)) == sorted(map(site.url, ["/", *routes]))
    assert max(map(len, parts)) <= 320
    with open(tmp_path / "stream", "wb") as stream, pytest.raises(UsageError, match="an index and 3 parts"):
        crawl.export(stream, format="sitemap")
    assert (tmp_path / "stream").read_bytes() == b""
