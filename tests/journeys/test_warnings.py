"""An ending that is probably not what the user wanted says so, with the cause and the next step."""

import json

import pytest
from evidence import TEST_NAMES, star
from names import Name, NameServer
from viewer import dashboard
from web import Answer, page, redirect

from softstep import Crawler, open_crawl

FORM = "<h1>Sign in</h1><form method=post><input name=u><input type=password name=p></form>"
NOFOLLOW = '<meta name="robots" content="nofollow">' + page("/a")
ENDINGS = {
    "a script draws it": ({"/": '<div id="root"></div><script src="/app.js"></script>'}, "needs_browser", "JavaScript"),
    "nofollow": ({"/": NOFOLLOW}, "nofollow", "--ignore-nofollow"),
    "nofollow in a header": (
        {"/": Answer(page("/a"), headers={"X-Robots-Tag": "none"})},
        "nofollow",
        "--ignore-nofollow",
    ),
    "a redirect to a login": ({"/": redirect("/login?next=/"), "/login?next=/": FORM}, "needs_login", "--login"),
    "a login form": ({"/": FORM}, "needs_login", "is a login form"),
    "401": ({"/": Answer(status=401)}, "needs_login", "user:password@"),
    "a refresh": (
        {"/": '<meta http-equiv=refresh content="0;url=http://new.test/">'},
        "left_scope",
        "http://new.test/",
    ),
    "a refused seed": ({"/": Answer(status=403)}, "blocked", "answered 403"),
    "a dead link": ({"/": page("/gone")}, "errors", "1 answered 404"),
    "a redirect loop": ({"/": page("/a"), "/a": redirect("/a")}, "errors", "redirect loop"),
    "a large page": ({"/": "x " * 2000}, "truncated", "--max-size"),
    "a long pause": (
        {"/": page("/a"), "/a": Answer(status=503, headers={"Retry-After": 86400})},
        "deferred",
        "Retry-After",
    ),
}


@pytest.mark.parametrize(("routes", "kind", "words"), ENDINGS.values(), ids=list(ENDINGS))
def test_an_ending_names_its_cause(serve, tmp_path, routes, kind, words):
    site = serve(routes)
    summary = Crawler(tmp_path / "c", delay=0, max_size=3000).run(site.url())
    (warning,) = summary.warnings
    assert (warning.kind, warning.count) == (kind, 1)
    assert words in warning.message and warning.example.startswith(site.url())
    assert open_crawl(tmp_path / "c").status().warnings == summary.warnings


def test_a_seed_that_links_only_out_of_its_folder(serve, tmp_path):
    site = serve({"/start/": page("/en/a", "http://elsewhere.test/")})
    (warning,) = Crawler(tmp_path / "c", delay=0).run(site.url("/start/")).warnings
    assert warning.kind == "left_scope" and site.url("/en/a") in warning.message


def test_a_few_odd_pages_in_a_sound_site_are_no_cause(serve, tmp_path):
    odd = {
        "/0": NOFOLLOW,
        "/1": redirect("/login"),
        "/login": FORM,
        "/2": redirect("http://elsewhere.test/"),
        "/3": '<div id="search"></div><script src="/search.js"></script>',
    }
    assert Crawler(tmp_path / "c", delay=0).run(serve({**star(20), **odd}).url()).warnings == []


def test_a_warning_lasts_as_long_as_its_cause(serve, tmp_path):
    site, crawler = serve({"/": page("/a", "/b"), "/b": NOFOLLOW}), Crawler(tmp_path / "c", delay=0)
    crawler.run(site.url())
    assert [(each.kind, each.count) for each in crawler.recrawl(all=True).warnings] == [("nofollow", 1), ("errors", 1)]
    site.routes |= {"/a": page(), "/b": page()}
    assert crawler.recrawl(all=True).warnings == []


@pytest.mark.parametrize("on", ["on_page", "on_event"])
def test_hook_errors(serve, tmp_path, on):
    site, crawler = serve(star(2)), Crawler(tmp_path / "c", delay=0)
    getattr(crawler, on)(lambda _: 1 / 0)
    crawler.run(site.url())
    assert [(each.kind, each.count) for each in open_crawl(tmp_path / "c").status().warnings] == [("hook_errors", 3)]
    mended = Crawler(tmp_path / "c")
    mended.on_page(lambda _: None)
    assert mended.reprocess().warnings == []


def test_every_view_shows_the_same_words(serve, softstep):
    done = softstep.crawl(serve({"/": page("/<b>")}).url(), "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert list(warning) == ["kind", "count", "message", "example"]
    assert "Finished, with 1 warning." in done.stderr
    report = softstep.read("report", softstep.folder)
    for view in (done.stderr, softstep.read("status", softstep.folder), report):
        assert warning["message"] in view and warning["example"] in view
    assert warning["message"] in (softstep.folder / "report.html").read_text()
    with dashboard(softstep.folder) as get:
        assert warning["message"] in get("/")


def test_a_bare_domain_that_does_not_resolve(serve, softstep):
    site = serve({"/": page()})
    with NameServer({"www.shop.test": Name()}) as names:
        assert "try www.shop.test" in softstep.crawl(site.url("/", "shop.test"), names.flag, code=1).stderr
        assert "try www.shop.test" in softstep.crawl(site.url(), site.url("/", "shop.test")).stderr


def test_the_banner_names_the_scope_that_is_used(serve, softstep):
    site = serve({"/export": redirect("/export/"), "/export/": page("a", "/other")})
    said = softstep.crawl(site.url("/export", "a.test"), TEST_NAMES).stderr
    assert f"pages under a.test:{site.port}/, or only under /export/ if" in said
    assert f"its scope is prefix: pages under a.test:{site.port}/export/" in said
    assert f"scope     prefix: pages under a.test:{site.port}/export/\n" in softstep.crawl().stderr
