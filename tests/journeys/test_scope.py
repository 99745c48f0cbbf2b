"""Which URLs are requested, and which are left alone?"""

import pytest
from web import Answer, page, redirect

from softstep import Crawler, open_crawl

PLACES = [
    "site.test/docs/",
    "site.test/docs/deep/a",
    "www.site.test/docs/twin",
    "site.test/docs-old/",
    "site.test/blog/",
    "shop.site.test/",
    "notsite.test/",
]


def crawl(folder, *seeds, **settings):
    Crawler(folder, delay=0, resolve="*.test=127.0.0.1", **settings).run(*seeds)
    return open_crawl(folder)


def asked(site):
    return sorted(hit.host + hit.target for hit in site.log if hit.target != "/robots.txt")


def at(site, place):
    host, _, path = place.partition("/")
    return site.url(f"/{path}", host)


@pytest.fixture
def site(serve):
    site = serve({place: page(text=place) for place in PLACES})
    site.routes[PLACES[0]] = page(*(at(site, place) for place in PLACES))
    return site


@pytest.mark.parametrize(("scope", "reach"), [("seeds", 1), ("prefix", 3), ("host", 5), ("domain", 6), ("web", 7)])
def test_each_scope_reaches_so_far_and_no_further(site, tmp_path, scope, reach):
    done = crawl(tmp_path, at(site, PLACES[0]), scope=scope)
    assert asked(site) == sorted(PLACES[:reach])
    assert {hit.host for hit in site.log} == {place.partition("/")[0] for place in PLACES[:reach]}
    assert done.status().skipped.get("scope", 0) == len(PLACES) - reach


def test_widening_the_scope_brings_back_what_it_kept_out(site, softstep):
    softstep.crawl(at(site, PLACES[0]), "--resolve", "*.test=127.0.0.1")
    assert asked(site) == sorted(PLACES[:3])
    softstep.crawl("--scope", "domain")
    assert asked(site) == sorted(PLACES[:6])
    assert not site.repeats()


def test_narrowing_the_scope_drops_what_was_queued(site, tmp_path):
    crawl(tmp_path, at(site, PLACES[0]), scope="web", max_pages=1)
    crawl(tmp_path, scope="prefix", max_pages=None)
    assert asked(site) == sorted(PLACES[:3])


def test_another_seed_brings_back_the_links_under_it(site, tmp_path):
    crawl(tmp_path, at(site, PLACES[0]))
    crawl(tmp_path, at(site, "site.test/blog/other"))
    assert asked(site) == sorted([*PLACES[:3], "site.test/blog/", "site.test/blog/other"])


def test_a_seed_that_turns_out_to_be_a_directory_narrows_the_prefix_for_good(serve, tmp_path):
    site = serve({"/docs": redirect("/docs/", 301), "/docs/": page("a", "/blog"), "/docs/a": page("b", "/shop")})
    crawl(tmp_path, site.url("/docs"), max_pages=2)
    crawl(tmp_path, site.url("/docs"), max_pages=None)
    assert site.targets() == ["/docs", "/docs/", "/docs/a", "/docs/b"]


def test_a_seed_that_is_a_file_covers_its_directory(serve, tmp_path):
    site = serve({"/docs/intro": page("next", "/docs.html", "/docs/../up")})
    crawl(tmp_path, site.url("/docs/intro"))
    assert site.targets() == ["/docs/intro", "/docs/next"]


def test_the_seeds_scope_follows_a_seeds_redirects(serve, tmp_path):
    site = serve({"/a": redirect("/b"), "/b": redirect("/c"), "/c": page("/d")})
    crawl(tmp_path, site.url("/a"), scope="seeds")
    assert site.targets() == ["/a", "/b", "/c"]


def test_a_link_that_redirects_out_of_scope_is_not_followed(serve, tmp_path):
    site = serve({"/docs/": page("out"), "/docs/out": redirect("/blog/")})
    done = crawl(tmp_path, site.url("/docs/"))
    assert site.targets() == ["/docs/", "/docs/out"]
    assert done.why(site.url("/blog/")).reason == "scope"


def test_a_seed_that_redirects_to_another_site_says_what_to_do(serve, tmp_path):
    site = serve({"new.test/": page("/more")})
    site.routes["old.test/"] = redirect(site.url("/", "new.test"))
    done = crawl(tmp_path, site.url("/", "old.test"))
    assert asked(site) == ["new.test/", "old.test/"]
    assert f"give {site.url('/', 'new.test')} as the seed" in done.status().notices[0]


LINKS = ["/a/1", "/a/2?print=1", "/b/1", "/b/a/1"]
FILTERS = {
    "a path pattern matches the start": ({"include": "/a/"}, ["/a/1", "/a/2?print=1"]),
    "includes add up": ({"include": ["/a/1", "/b/1"]}, ["/a/1", "/b/1"]),
    "a question mark is itself": ({"exclude": "*?print=*"}, ["/a/1", "/b/1", "/b/a/1"]),
    "exclude outranks include": ({"include": "/b", "exclude": "/b/a"}, ["/b/1"]),
    "a regular expression": ({"exclude": r"re:/a/\d$"}, ["/a/2?print=1", "/b/1"]),
    "the seed is spared": ({"exclude": "*"}, []),
    "include never widens": ({"include": "*", "scope": "seeds"}, []),
}


@pytest.mark.parametrize(("settings", "fetched"), FILTERS.values(), ids=list(FILTERS))
def test_include_and_exclude(serve, tmp_path, settings, fetched):
    site = serve({"/": page(*LINKS)})
    crawl(tmp_path, site.url(), **settings)
    assert site.targets() == ["/", *fetched]


def test_clearing_an_exclude_brings_its_urls_back(serve, tmp_path):
    site = serve({"/": page(*LINKS)})
    assert "--exclude /b" in crawl(tmp_path, site.url(), exclude="/b").why(site.url("/b/1")).detail
    assert crawl(tmp_path, exclude="none").status().skipped == {}
    assert site.targets() == ["/", *LINKS]


def test_links_that_are_plainly_not_html_are_counted_and_not_requested(serve, tmp_path):
    site = serve({"/": page("/a.pdf", "/b.PDF?v=2", "/c.png", "/d.php", "/wiki/File:e.png", "mailto:a@site.test")})
    status = crawl(tmp_path, site.url()).status()
    assert site.targets() == ["/", "/d.php", "/wiki/File:e.png"]
    assert status.skipped_types == {"application/pdf": 2, "image/png": 1}


def test_a_body_of_another_type_is_neither_read_for_links_nor_downloaded_whole(serve, tmp_path):
    site = serve(
        {
            "/": page("/text", "/film"),
            "/text": Answer(page("/hidden"), headers={"Content-Type": "text/plain"}),
            "/film": Answer(bytes(5_000_000), headers={"Content-Type": "video/mp4"}),
        }
    )
    film = {row["url"]: row for row in crawl(tmp_path, site.url()).pages()}[site.url("/film")]
    assert site.targets() == ["/", "/text", "/film"]
    assert film["truncated"] and film["bytes"] < 1_000_000
