"""Are the pages that only a sitemap or a feed names found, under the same rules as any other?"""

import gzip

import pytest
from evidence import TEST_NAMES
from web import Answer, page, plain, redirect

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<?xml version="1.0"?><urlset {NAMESPACE}>{entries}</urlset>'.encode()


def index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {NAMESPACE}>{entries}</sitemapindex>".encode()


def rss(url):
    return f'<rss version="2.0"><channel><title>News</title><item><link>{url}</link></item></channel></rss>'


def atom(url):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{url}"/></entry></feed>'


def xml(body, media="application/xml", coding=None):
    return Answer(body, headers={"Content-Type": media, "Content-Encoding": coding})


def naming(*urls, rules=""):
    return plain(f"User-agent: *\n{rules}\n" + "".join(f"Sitemap: {url}\n" for url in urls))


FORMS = {
    "/plain.xml.gz": lambda url: xml(urlset(url), "application/gzip"),
    "/zipped.xml.gz": lambda url: xml(gzip.compress(urlset(url)), "application/x-gzip"),
    "/coded.xml.gz": lambda url: xml(gzip.compress(urlset(url)), coding="gzip"),
    "/both.xml.gz": lambda url: xml(gzip.compress(gzip.compress(urlset(url))), "application/gzip", "gzip"),
    "/zipped.xml": lambda url: xml(gzip.compress(urlset(url)), "application/octet-stream"),
    "/as-html.php": lambda url: Answer(urlset(url)),
    "/bom.xml": lambda url: xml(b"\xef\xbb\xbf\n " + urlset(url)),
    "/utf-16.xml": lambda url: xml(urlset(url).decode().encode("utf-16")),
    "/cdata.xml": lambda url: xml(urlset(f"\n <![CDATA[{url}]]>\n")),
    "/no-namespace.xml": lambda url: xml(f"<urlset><url><loc>{url}</loc></url></urlset>"),
    "/unfinished.xml": lambda url: xml(urlset(url).removesuffix(b"</urlset>") + b"<url><lo"),
    "/bad-entries.xml": lambda url: xml(urlset("http://[your-site", "mailto:a&b", url)),
    "/list.txt": lambda url: plain(f"\ufeff{url}\r\n\r\nnot a URL\r\n"),
    "/list.txt.gz": lambda url: xml(gzip.compress(url.encode()), "application/gzip"),
    "/news.rss": lambda url: xml(rss(url), "application/rss+xml"),
    "/news.atom": lambda url: xml(atom(url), "application/atom+xml"),
}


def test_every_form_of_sitemap_is_read(serve, softstep):
    site, listed = serve({}), {target: f"/from{target.replace('.', '-')}" for target in FORMS}
    site.routes = {
        "/robots.txt": naming(*map(site.url, FORMS), site.url("/moved.xml")),
        **{target: form(site.url(listed[target])) for target, form in FORMS.items()},
        "/moved.xml": redirect("/index.xml"),
        "/index.xml": xml(index(site.url("/inner.xml"))),
        "/inner.xml": xml(urlset(site.url("/inner?a=1&amp;b=2"))),
        "/": page(),
    }
    softstep.crawl(site.url())
    indexed = ["/moved.xml", "/index.xml", "/inner.xml", "/inner?a=1&b=2"]
    assert sorted(site.targets()) == sorted(["/", *FORMS, *listed.values(), *indexed])


@pytest.fixture
def mapped(serve):
    site = serve({})
    listed = [*map(site.url, ["/docs/a", "/docs/b", "/docs/private", "/blog"]), site.url("/docs/x", "other.test")]
    site.routes = {
        "/robots.txt": naming(site.url("/index.xml"), rules="Disallow: /docs/private\nDisallow: /closed.xml"),
        "/index.xml": xml(index(site.url("/map.xml"), site.url("/closed.xml"))),
        "/map.xml": xml(urlset(*listed)),
        "/docs/": page(),
        "/docs/a": page("deeper"),
    }
    return site


def test_a_sitemaps_urls_pass_scope_robots_txt_and_the_gate_at_depth_1(mapped, softstep):
    softstep.crawl(mapped.url("/docs/"), TEST_NAMES, "--delay", "0.05")
    depths = {"/docs/": 0, "/docs/a": 1, "/docs/b": 1, "/docs/deeper": 2}
    assert sorted(mapped.targets()) == sorted([*depths, "/index.xml", "/map.xml"])
    assert min(mapped.host_gaps()) >= 0.05
    rows = softstep.pages()
    assert {url: row["depth"] for url, row in rows.items()} == {mapped.url(path): n for path, n in depths.items()}
    assert rows[mapped.url("/docs/a")]["found_on"] == mapped.url("/map.xml")
    assert softstep.json("status")["fetched"] == 4
    assert [softstep.json("why", mapped.url(path))["reason"] for path in ("/docs/private", "/blog")] == [
        "robots",
        "scope",
    ]


def test_sitemaps_do_not_use_up_the_page_limit(mapped, softstep):
    softstep.crawl(mapped.url("/docs/"), TEST_NAMES, "--max-pages", "3")
    assert len([target for target in mapped.targets() if target.startswith("/docs/")]) == 3


@pytest.mark.parametrize("flags", [["--no-sitemaps"], ["--scope", "seeds"], ["--max-depth", "0"]], ids=" ".join)
def test_a_sitemaps_urls_can_be_left_alone(mapped, softstep, flags):
    softstep.crawl(mapped.url("/docs/"), TEST_NAMES, *flags)
    assert [target for target in mapped.targets() if not target.endswith(".xml")] == ["/docs/"]
    assert flags != ["--no-sitemaps"] or mapped.targets() == ["/docs/"]


def test_a_sitemap_may_lie_on_another_host(serve, softstep):
    site = serve({"a.test/": page()})
    site.routes["a.test/robots.txt"] = naming(site.url("/map.xml", "cdn.test"))
    site.routes["cdn.test/map.xml"] = xml(urlset(site.url("/a", "a.test"), site.url("/b", "cdn.test")))
    softstep.crawl(site.url(host="a.test"), TEST_NAMES)
    assert site.targets("a.test") == ["/", "/a"]
    assert [hit.target for hit in site.log if hit.host == "cdn.test"] == ["/robots.txt", "/map.xml"]


SEEDS = {
    "xml": ("/maps/sitemap.xml", FORMS["/bom.xml"]),
    "gzip": ("/maps/sitemap.xml.gz", FORMS["/zipped.xml.gz"]),
    "text": ("/maps/sitemap.txt", FORMS["/list.txt"]),
    "rss": ("/blog/feed/", FORMS["/news.rss"]),
    "atom": ("/blog/index.php?feed=atom", FORMS["/news.atom"]),
    "large": ("/maps/all", lambda url: xml(urlset(url).replace(b"<url>", b" " * 300_000 + b"<url>"))),
}


def test_a_seed_may_be_a_sitemap_or_a_feed_and_its_scope_is_then_its_host(serve, softstep):
    site = serve({"/posts/1": lambda hit: page("/about", site.url("/", "other.test"))})
    for name, (target, form) in SEEDS.items():
        site.routes[f"{name}.test{target}"] = form(site.url("/posts/1", f"{name}.test"))
    seeds = [site.url(target, f"{name}.test") for name, (target, _) in SEEDS.items()]
    softstep.crawl(*seeds, TEST_NAMES, "--no-sitemaps")
    assert {name: site.targets(f"{name}.test") for name in SEEDS} == {
        name: [target, "/posts/1", "/about"] for name, (target, _) in SEEDS.items()
    }
    assert site.targets("other.test") == []
    assert {row["depth"] for row in softstep.export() if row["url"].endswith("/posts/1")} == {1}


def test_a_sitemap_of_50_000_urls_is_read_whole_though_it_is_over_max_size(serve, softstep):
    site = serve({"/": page()})
    body = urlset(*(site.url(f"/{n}") + " " * 250 for n in range(50_000)))
    assert len(body) > 10_000_000
    site.routes |= {"/robots.txt": naming(site.url("/map.xml")), "/map.xml": xml(body)}
    softstep.crawl(site.url(), "--max-pages", "2")
    assert softstep.json("status")["queued"] == 49_999


def test_entities_are_not_expanded(serve, softstep, tmp_path):
    (tmp_path / "local.txt").write_text("from-a-file")
    site = serve({"/": page()})
    entities = (
        f'<!ENTITY a "expanded"><!ENTITY b SYSTEM "{(tmp_path / "local.txt").as_uri()}">'
        f'<!ENTITY c SYSTEM "{site.url("/external")}">'
    )
    body = urlset(*map(site.url, ["/good", "/&a;", "/&b;", "/&c;"]))
    body = body.replace(b"?>", f"?><!DOCTYPE urlset [{entities}]>".encode(), 1)
    site.routes |= {"/robots.txt": naming(site.url("/map.xml")), "/map.xml": xml(body)}
    softstep.crawl(site.url())
    assert "/good" in site.targets()
    assert not {"/expanded", "/from-a-file", "/external"} & set(site.targets())
