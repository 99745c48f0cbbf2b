"""Is any page asked for twice? Judged from the server's log."""

from evidence import TEST_NAMES, star, stored_pages
from web import Answer, page, plain, redirect


def test_ten_spellings_are_one_request(serve, softstep):
    site, host = serve({}), "xn--bcher-kva.test"
    spellings = [
        "/a/~page",
        "a/./b/../~page",
        "/a/%7Epage",
        "/%61/%7epage",
        "/a/~page#part",
        "/a/~page?utm_source=letter&amp;utm_medium=mail",
        f"//{host}:{site.port}/a/~page",
        f"HTTP://{host.upper()}:{site.port}/a/~page",
        f"http://{host}.:{site.port}/a/~page",
        f"http://b&uuml;cher.test:0{site.port}/a/~page",
    ]
    site.routes = lambda hit: page(*spellings) if hit.target == "/" else page()
    softstep.crawl(site.url(host=host), TEST_NAMES, "--scope", "domain")
    assert [hit.target for hit in site.log] == ["/robots.txt", "/", "/a/~page"]
    assert softstep.json("status")["skipped"] == {}


def test_urls_that_only_look_alike_are_each_requested(serve, softstep):
    targets = ["/a", "/A", "/a/", "/a?p=1", "/a?p=2", "/a/b", "/a%2Fb"]
    site = serve(lambda hit: page(*targets, text=hit.target))
    softstep.crawl(site.url())
    assert sorted(site.targets()) == sorted(["/", *targets])


def test_twenty_redirects_to_one_target_are_one_request_for_it(serve, softstep):
    moved = {f"/{n}": redirect("/target", (301, 302, 303, 307, 308)[n % 5]) for n in range(20)}
    site = serve({"/": page(*moved), **moved, "/target": page(*moved, "/")})
    softstep.crawl(site.url(), "--per-host", "8")
    assert sorted(site.targets()) == sorted(["/", *moved, "/target"])
    pages = softstep.pages()
    assert {pages[site.url(target)]["redirect_to"] for target in moved} == {site.url("/target")}


def test_a_redirect_into_a_disallowed_path_is_not_followed(serve, softstep):
    site = serve(
        {
            "a.test/robots.txt": plain("User-agent: *\nDisallow: /private\n"),
            "b.test/robots.txt": plain("User-agent: *\nDisallow: /secret\n"),
            "/": page("/here", "/there"),
            "/here": redirect("/private/page"),
            "/there": lambda hit: redirect(site.url("/secret", "b.test")),
        }
    )
    softstep.crawl(site.url(host="a.test"), TEST_NAMES, "--scope", "web")
    assert sorted(site.targets()) == ["/", "/here", "/there"]
    for url in site.url("/private/page", "a.test"), site.url("/secret", "b.test"):
        assert softstep.json("why", url)["reason"] == "robots"


def test_a_redirect_loop_ends(serve, softstep):
    site = serve({"/": page("/a"), "/a": redirect("/b"), "/b": redirect("/a")})
    softstep.crawl(site.url())
    assert sorted(site.targets()) == ["/", "/a", "/b"]


def test_a_kept_connection_that_dies_is_not_sent_again_silently(serve, softstep):
    site = serve({"/": page("/a"), "/a": [Answer(raw=b""), page()]})
    softstep.crawl(site.url(), "--retries", "0")
    assert site.targets() == ["/", "/a"]
    assert site.log[-1].connection == site.log[-2].connection
    row = softstep.pages()[site.url("/a")]
    assert row["status"] is None
    assert row["error"]


def test_the_retry_after_a_dead_connection_passes_the_gate(serve, softstep):
    site = serve({"/": page("/a"), "/a": [Answer(raw=b""), page()]})
    softstep.crawl(site.url(), "--delay", "0.2", "--log", "requests.jsonl")
    assert site.targets() == ["/", "/a", "/a"]
    assert min(site.host_gaps()) >= 0.2
    assert len((softstep.cwd / "requests.jsonl").read_text().splitlines()) == len(site.log)
    assert softstep.pages()[site.url("/a")]["status"] == 200


def test_only_passing_errors_are_retried_and_only_as_often_as_asked(serve, softstep):
    site = serve({"/": page("/404", "/403", "/500"), "/403": Answer(status=403), "/500": Answer(status=500)})
    softstep.crawl(site.url(), "--retries", "2")
    assert site.repeats() == {("127.0.0.1", "/500"): 3}


def test_a_crawl_in_instalments_repeats_nothing(serve, softstep):
    site = serve(star(30))
    for limit, pages in ("7", 7), ("20", 20), ("none", 31):
        softstep.crawl(site.url(), "--per-host", "8", "--max-pages", limit)
        assert len(site.targets()) == pages
    assert "already finished" in softstep.crawl(site.url()).stderr
    assert site.repeats() == {}
    assert stored_pages(softstep.folder) == sorted(map(site.url, site.routes))
