"""Sites that could stall a crawl, or make it give up too soon."""

import ssl
import time

import trustme
from web import Answer, page, redirect

RESOLVE = ("--resolve", "*.test=127.0.0.1")


def test_a_broken_section_does_not_pass_for_a_broken_host(serve, softstep):
    bad, good = [f"/bad{n}" for n in range(10)], [f"/ok{n}" for n in range(10)]
    site = serve({"/": page(*bad, *good), **dict.fromkeys(bad, Answer(status=502)), **dict.fromkeys(good, page())})
    softstep.crawl(site.url(), "--retries", 0)
    assert sorted(site.targets()) == sorted(["/", *bad, *good])


def test_many_hosts_on_one_address_may_all_wait_for_their_twins_robots(serve, softstep):
    def routes(hit):
        if hit.target == "/robots.txt" and not hit.host.startswith("www."):
            return redirect(site.url("/robots.txt", f"www.{hit.host}"))
        return page()

    site = serve(routes)
    softstep.crawl(*(site.url(host=f"h{n}.test") for n in range(40)), *RESOLVE, "--delay", 0.02, timeout=40)
    assert len(site.targets()) == 40
    assert not site.repeats()


def test_a_burst_of_refusals_counts_as_one(serve, softstep):
    paths, until = [f"/{n}" for n in range(30)], []

    def routes(hit):
        if hit.target not in paths:
            return page(*paths)
        until.append(time.time() + 0.5)
        return Answer(status=429, headers={"Retry-After": 1}, wait_s=0.1) if time.time() < until[0] else page()

    softstep.crawl(serve(routes).url(), "--per-host", 10)
    assert [row["status"] for row in softstep.export()] == [200] * 31


def test_a_long_base_does_not_multiply_into_the_database(serve, softstep):
    site = serve({"/": f'<base href="/{"x" * 100_000}/">' + page(*(f"//o.test/{n}" for n in range(500)), "a", "b")})
    softstep.crawl(site.url())
    assert site.targets() == ["/", "/a", "/b"]
    assert (softstep.folder / "crawl.db").stat().st_size < 1_000_000


def test_an_excluded_spelling_does_not_hide_the_page(serve, softstep):
    site = serve({"/": page("/a?utm_source=x", "/b"), "/b": page("/a")})
    softstep.crawl(site.url(), "--exclude", "*utm_*")
    assert site.targets() == ["/", "/b", "/a"]


def test_a_shorter_delay_ends_the_wait_of_the_run_before(serve, softstep):
    site = serve({"/": page()})
    softstep.crawl(site.url(), "--delay", "10m", "--max-time", 1)
    softstep.crawl("--delay", 0.3, timeout=30)
    assert site.targets() == ["/"]
    assert min(site.host_gaps()) >= 0.3


def test_a_seed_in_a_redirect_loop_is_reported(serve, softstep):
    site = serve({"/": redirect("/b"), "/b": redirect("/")})
    assert "ends in a redirect loop" in softstep.crawl(site.url()).stderr


def test_the_page_limit_waits_for_a_retry_that_it_has_paid_for(serve, softstep):
    busy = Answer(status=503, headers={"Retry-After": 6})
    routes = {"a.test/": [busy, page()], "b.test/": Answer(page("/1", "/2"), wait_s=0.7)}
    site = serve(routes)
    softstep.crawl(site.url(host="a.test"), site.url(host="b.test"), *RESOLVE, "--max-pages", 3)
    assert softstep.json("status")["fetched"] == 3
    assert site.targets("a.test") == ["/", "/"]


def test_https_gets_another_chance_when_a_seed_without_a_scheme_failed(serve, softstep, tmp_path):

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("a.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    site = serve({"/": page()}, tls=context)
    assert "bad certificate" in softstep.crawl(f"a.test:{site.port}", *RESOLVE, code=1).stderr
    softstep.crawl(f"a.test:{site.port}", "--ca-file", "ca.pem")
    assert site.targets() == ["/"]


def test_assets_turned_on_later_are_found_in_the_stored_pages(serve, softstep):
    css = Answer("a { background: url(b.png) }", headers={"Content-Type": "text/css"})
    site = serve({"/": '<link rel="stylesheet" href="a.css"><img src="a.png">', "/a.css": css})
    softstep.crawl(site.url())
    softstep.crawl("--assets")
    assert sorted(site.targets()) == ["/", "/a.css", "/a.png", "/b.png"]
