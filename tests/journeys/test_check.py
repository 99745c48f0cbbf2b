"""`check` names each fault with the page to mend, raises no false alarm, and stays polite to other sites."""

import json
import socket
from html import escape

import pytest
from authorities import Certificate
from evidence import TEST_NAMES
from web import Answer, page, plain, redirect

from softstep import Crawler, UsageError, open_crawl

QUICK = ("--delay", 0, "--retries", 0)
OTHERS_TOO = (TEST_NAMES, "--site-delay", 0, *QUICK)


def titled(title, body=""):
    return f"<!doctype html><title>{title}</title><p>A page.</p>{body}"


def links(*hrefs):
    return "".join(f'<a href="{href}">link</a>' for href in hrefs)


def sitemap(site, *targets):
    urls = "".join(f"<url><loc>{site.url(target)}</loc></url>" for target in targets)
    return Answer(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>', headers=XML)


XML, CSS = {"Content-Type": "application/xml"}, {"Content-Type": "text/css"}


def check(softstep, site, *words, code=None):
    """The findings, without the site's origin, and the whole document."""
    whole = json.loads(softstep("check", *words, "--json", code=code).stdout)
    short = [[each[key].replace(site.url(""), "") for key in ("kind", "url", "source")] for each in whole["findings"]]
    assert len(set(map(tuple, short))) == len(short)
    return set(map(tuple, short)), whole


@pytest.fixture
def faulty(serve):
    site = serve({})
    assets = "<img src=/gone.png srcset='/fine.png 2x'><script src=/gone.js></script><link rel=stylesheet href=/a.css>"
    site.routes = {
        "/": titled("Home", links("/a", "/b", "/bare", "/gone", "/hop1", "/a#there", "/a#nowhere", "/old#lost")),
        "/a": titled("Twin", f"<h2 id=there>There</h2>{assets}{links('/gone', '/loop', '#nope', '/to-gone')}"),
        "/b": titled("Twin", "Other words."),
        "/bare": "<p>No title here.",
        "/hop1": redirect("/hop2"),
        "/hop2": redirect("/b"),
        "/old": redirect("/a"),
        "/loop": redirect("/loop2"),
        "/loop2": redirect("/loop"),
        "/to-gone": redirect("/gone"),
        "/a.css": Answer("p { background: url(/gone.gif) }", headers=CSS),
        "/fine.png": Answer(b"png", headers={"Content-Type": "image/png"}),
        "/orphan": titled("Orphan", links("/", "/orphan")),
        "/sitemap.xml": lambda _: sitemap(site, "/", "/a", "/orphan", "/withdrawn"),
    }
    return site


BROKEN = {
    *(("broken_link", "/gone", source) for source in ("/", "/a")),
    *(("broken_link", target, "/a") for target in ("/loop", "/to-gone")),
    ("broken_link", "/withdrawn", "/sitemap.xml"),
    *(("broken_asset", target, "/a") for target in ("/gone.png", "/gone.js")),
    ("broken_asset", "/gone.gif", "/a.css"),
}
OTHERS = {
    *(("broken_anchor", target, "/") for target in ("/a#nowhere", "/old#lost")),
    ("broken_anchor", "/a#nope", "/a"),
    ("redirect_chain", "/hop1", "/"),
    ("missing_title", "/bare", "/bare"),
    ("duplicate_title", "/a", "/b"),
    ("orphan", "/orphan", "/sitemap.xml"),
}


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_each_fault_comes_with_its_page_and_every_reader_agrees(faulty, softstep, request, store):
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    found, whole = check(softstep, faulty, faulty.url(), *QUICK, "-o", softstep.folder, *db, code=1)
    assert found == BROKEN | OTHERS and whole["unchecked"] == []
    assert [hit.method for hit in faulty.log if hit.target == "/fine.png"] == ["HEAD"]
    asked = len(faulty.log)
    assert check(softstep, faulty, softstep.folder, code=1)[1] == whole and len(faulty.log) == asked
    expected = {(kind, faulty.url(target), faulty.url(source)) for kind, target, source in BROKEN}
    rows = softstep.export("broken", "--fields", "+kind")
    assert {(row["kind"], row["target"], row["source"]) for row in rows} == expected
    report = open_crawl(softstep.folder).report()
    assert {(each.url, source) for each in report.findings.broken for source in each.sources} == {
        each[1:] for each in expected
    }


def test_the_terminal_and_the_file_show_each_fault_as_text(faulty, softstep, tmp_path):
    hostile = "<script>x</script>\x1b[2J"
    faulty.routes |= {"/b": titled(escape(hostile), "b"), "/bare": titled(escape(hostile), "c")}
    shown = softstep("check", faulty.url(), *QUICK, "--html", "check.html", code=1).stdout
    assert f"  {faulty.url('/gone')}  404 Not Found\n      on {faulty.url('/')}\n      on {faulty.url('/a')}\n" in shown
    html = (tmp_path / "check.html").read_text()
    assert "\x1b" not in shown + html and "<script" not in html and "&lt;script&gt;" in html
    assert all(faulty.url(target) in html for _, target, _ in BROKEN)
    assert [path.name for path in tmp_path.iterdir()] == ["check.html"]


def test_only_what_is_broken_fails_unless_more_is_asked(serve, softstep):
    site = serve({"/": titled("Same", links("/a")), "/a": titled("Same", links("#gone"))})
    softstep("check", site.url(), *QUICK, "-o", softstep.folder, code=1)
    softstep("check", softstep.folder, "--ignore", "broken_anchor")
    softstep("check", softstep.folder, "--ignore", "broken_anchor", "--fail-on", "orphan,duplicate_title", code=1)
    assert "did you mean orphan?" in softstep("check", softstep.folder, "--fail-on", "orphans", code=2).stderr
    assert "checked as it is" in softstep("check", softstep.folder, "--delay", 0, code=2).stderr
    assert "was not checked" in softstep("check", site.url("/nowhere"), *QUICK, code=1).stderr


def test_a_second_check_into_one_folder_sees_the_site_as_it_is_now(serve, softstep):
    site = serve({"/": titled("Home", links("/a", "/b") + "<img src=/c.png>"), "/b": titled("B")})
    crawler = Crawler(softstep.folder, delay=0)
    assert {each.url for each in crawler.check(site.url()).findings} == {site.url("/a"), site.url("/c.png")}
    site.routes |= {"/a": titled("A"), "/b": Answer(status=410), "/c.png": "png"}
    assert [(each.url, each.detail) for each in crawler.check(site.url()).findings] == [(site.url("/b"), "410 Gone")]
    with pytest.raises(UsageError, match="unknown kind"):
        crawler.check(site.url(), ignore="nothing")


def test_head_is_not_believed_and_a_refusal_is_no_fault(serve, softstep):
    def by_get(answer):
        return lambda hit: answer if hit.method == "HEAD" else page()

    site = serve({})
    working = {f"{status}.test/x": by_get(Answer(status=status)) for status in (400, 403, 404, 405, 500)}
    working["away.test/x"] = by_get(redirect("/error"))
    refusing = {f"{status}s.test/x": Answer(status=status) for status in (401, 403, 999)}
    refusing["challenge.test/x"] = Answer(status=403, headers={"CF-Mitigated": "challenge"})
    refusing["closed.test/robots.txt"] = plain("User-agent: *\nDisallow: /\n")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        gone = [f"http://dead.test:{dead.getsockname()[1]}/", site.url("/x", "gone.test")]
        hrefs = [site.url("/x", name.partition("/")[0]) for name in (*working, *refusing)]
        hidden = "/cdn-cgi/l/email-protection#3f5a"
        site.routes = {"127.0.0.1/": titled("Home", links(*hrefs, *gone, hidden)), **working, **refusing}
        found, whole = check(softstep, site, site.url(), *OTHERS_TOO, "-o", softstep.folder, code=1)
    assert found == {("broken_link", url, "/") for url in gone}
    assert {each["reason"]: each["count"] for each in whole["unchecked"]} == {"refused": 4, "robots": 1}
    assert open_crawl(softstep.folder).unchecked() == 5 and not [each for each in site.targets() if "cdn-cgi" in each]


def test_what_browsers_and_scripts_find_is_no_dead_anchor(serve, softstep):
    fine = ["#", "#top", "#old", "#caf%C3%A9", "#café", "#/route", "#page=2", "#L3-L9", "#:~:text=word", "/app#any"]
    body = "<a name=old></a><b id=café></b><b id=L3></b><a href=#tab role=button>Tab</a>" + links(*fine, "/a.pdf#p")
    app = "<title>App</title><div id=root></div><script src=/app.js></script>"
    site = serve({"/": f"<meta charset=utf-8>{titled('Home', body)}", "/app": app, "/app.js": "", "/a.pdf": "%PDF"})
    found, whole = check(softstep, site, site.url(), *QUICK, code=0)
    assert not found and [(each["reason"], each["count"]) for each in whole["unchecked"]] == [("anchor", 2)]


def test_a_page_under_a_second_address_is_no_twin_and_no_orphan(serve, softstep):
    site, guide = serve({}), titled("Guide")
    site.routes = {
        "/": titled("Home", links("/index.html", "/guide/index.html", "/print", "/hidden")),
        "/index.html": titled("Home", "<!-- made at noon -->"),
        "/guide/": guide,
        "/guide/index.html": guide,
        "/print": titled("Guide", "<link rel=canonical href=/guide/index.html>"),
        "/hidden": titled("Guide", "<meta name=robots content=noindex>"),
        "/sitemap.xml": lambda _: sitemap(site, "/", "/guide/"),
    }
    assert check(softstep, site, site.url(), *QUICK, code=0)[0] == set()


def test_a_feed_makes_no_orphan_and_a_malformed_link_is_counted_apart(serve, softstep):
    site = serve({})
    feed = f"<rss version='2.0'><channel><item><link>{site.url('/diff')}</link></item></channel></rss>"
    home = titled("Home", "<link rel=alternate type=application/rss+xml href=/feed>" + links("http://", "/list#gone"))
    listing = "<title>List</title><script>menu()</script>" + links(*"//////")
    site.routes = {"/": home, "/feed": Answer(feed, headers=XML), "/diff": titled("Diff"), "/list": listing}
    found, whole = check(softstep, site, site.url(), *QUICK)
    assert "/diff" in site.targets() and found == {("broken_anchor", "/list#gone", "/")}
    assert [(each["reason"], each["example"]) for each in whole["unchecked"]] == [("malformed", "http://")]


def test_a_check_that_cannot_get_past_the_first_page_fails(serve, softstep):
    site = serve({"/": titled("Home", "<meta name=robots content=nofollow>" + links("/a")), "/a": titled("A")})
    done = softstep("check", site.url(), *QUICK, code=1)
    assert "--ignore-nofollow" in done.stdout and "first page" in done.stderr
    softstep("check", site.url(), *QUICK, "--ignore-nofollow")


def test_a_crawl_that_was_cut_short_blames_nothing_that_it_did_not_see(faulty, softstep):
    softstep.crawl(faulty.url(), "--try-sitemaps", "--max-pages", 2, "--order", "bfs")
    found, whole = check(softstep, faulty, softstep.folder)
    assert found <= BROKEN | OTHERS and "orphan" not in {kind for kind, *_ in found}
    assert {each["reason"] for each in whole["unchecked"]} == {"queued", "not_requested"}
    assert "Orphans were not looked for" in whole["notes"][0]


def test_mixed_content_is_found_unless_the_page_has_it_upgraded(serve, softstep, tmp_path):
    authority, old = Certificate("Root"), serve({"/a.png": "png", "/frame": page(), "/page": page()})
    body = f"<img src={old.url('/a.png')}><iframe src={old.url('/frame')}></iframe>{links(old.url('/page'), '/new')}"
    upgraded = Answer(titled("New", body), headers={"Content-Security-Policy": "upgrade-insecure-requests"})
    site = serve({"/": titled("Home", body), "/new": upgraded}, tls=authority.for_site().context())
    home = site.url(host="site.test")
    found, _ = check(softstep, old, home, *OTHERS_TOO, "--ca-file", authority.saved(tmp_path / "ca.pem"), code=0)
    assert found == {("mixed_content", "/a.png", home), ("mixed_content", "/frame", home)}


def test_a_quick_pace_holds_for_the_site_alone(serve, softstep):
    site = serve({}, addresses=("127.0.0.1", "127.0.0.2"))
    own, outer = [f"/{n}" for n in range(20)], [site.url("/", name) for name in ("a.test", "b.test")]
    site.routes = lambda hit: None if "." in hit.target else titled(hit.target, links(*own, *outer))
    flags = ["--resolve=*.test=127.0.0.2", "--allow-private", "--per-host", 4]
    softstep("check", site.url(), *QUICK, *flags, timeout=15)
    site.log[:] = [hit for hit in site.log if hit.address == "127.0.0.2"]
    assert len(site.log) == 4 and min(site.host_gaps()) >= 1 and min(site.address_gaps()) >= 0.25
