"""Is robots.txt read and obeyed as RFC 9309 says? Judged from the server's log."""

import pytest
from evidence import TEST_NAMES, edit_database, star
from web import Answer, page, plain, redirect

NOT_1 = plain("User-agent: *\nDisallow: /1\n")


def test_our_own_group_is_obeyed_and_why_names_the_line(serve, softstep):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: SoftStep\nDisallow: /1\nAllow: /10\n"
    site = serve({"/robots.txt": plain(rules), "/": page("/0", "/1", "/10", "/11", "/%31x")})
    softstep.crawl(site.url())
    assert sorted(site.targets()) == ["/", "/0", "/10"]
    why = softstep.json("why", site.url("/11"))
    assert (why["state"], why["reason"]) == ("skipped", "robots")
    assert "Disallow: /1" in why["detail"]


def test_a_disallowed_seed_is_not_requested(serve, softstep):
    site = serve({**star(2), "/robots.txt": NOT_1})
    assert "robots.txt disallows" in softstep.crawl(site.url("/1"), code=1).stderr
    assert site.targets() == []


def test_nothing_is_sent_beside_a_slow_robots_txt(serve, softstep):
    site = serve({**star(3), "/robots.txt": plain(NOT_1.body, wait_s=0.3)})
    softstep.crawl(*(site.url(f"/{n}") for n in range(3)), "--per-host", "8")
    assert sorted(hit.target for hit in site.log) == ["/0", "/2", "/robots.txt"]
    assert min(hit.began for hit in site.log[1:]) >= site.log[0].ended


def test_a_4xx_allows_everything(serve, softstep):
    """2.3.1.3, whatever the body says."""
    answers = {
        f"s{status}.test": plain("User-agent: *\nDisallow: /\n", status=status) for status in (401, 403, 404, 410)
    }
    site = serve({**star(1), **{f"{host}/robots.txt": answer for host, answer in answers.items()}})
    softstep.crawl(*(site.url(host=host) for host in answers), TEST_NAMES)
    assert all(site.targets(host) == ["/", "/0"] for host in answers)
    assert site.repeats() == {}


UNREACHABLE = {
    "500": Answer(status=500),
    "503": Answer(status=503),
    "no answer": Answer(raw=b""),
    "cut short": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n"),
}


@pytest.mark.parametrize("answer", UNREACHABLE.values(), ids=list(UNREACHABLE))
def test_an_unreachable_file_allows_nothing_until_it_is_back(serve, softstep, answer):
    """2.3.1.4"""
    site = serve({**star(2), "/robots.txt": answer})
    assert "robots.txt" in softstep.crawl(site.url(), "--retries", "0", code=1).stderr
    assert site.targets() == []
    site.routes["/robots.txt"] = NOT_1
    softstep.crawl(site.url())
    assert site.targets() == ["/", "/0"]


def test_a_passing_error_is_tried_again_in_the_same_run(serve, softstep):
    busy = Answer(status=429, headers={"Retry-After": "1"})
    site = serve({**star(2), "/robots.txt": [busy, Answer(status=500), NOT_1]})
    softstep.crawl(site.url())
    assert [hit.target for hit in site.log] == ["/robots.txt"] * 3 + ["/", "/0"]
    assert site.host_gaps()[0] >= 1


def test_a_file_on_another_host_rules_the_first_and_is_fetched_once(serve, softstep):
    """2.3.1.2"""
    site = serve({**star(2), "rules.test/shared.txt": NOT_1})
    for host in "a.test", "b.test":
        site.routes[f"{host}/robots.txt"] = redirect(site.url("/shared.txt", "rules.test"))
    softstep.crawl(*(site.url(host=host) for host in ("a.test", "b.test", "rules.test")), TEST_NAMES, "--delay", "0.1")
    assert site.targets("a.test") == site.targets("b.test") == ["/", "/0"]
    assert sorted(site.targets("rules.test")) == ["/", "/0", "/1", "/shared.txt"]
    assert min(site.host_gaps()) >= 0.1


def test_five_redirects_are_followed_and_a_loop_counts_as_no_file(serve, softstep):
    hops = {f"/hop{n}": redirect(f"/hop{n + 1}") for n in range(1, 5)}
    site = serve({**star(2), **hops, "a.test/robots.txt": redirect("/hop1"), "/hop5": NOT_1})
    site.routes["b.test/robots.txt"] = redirect(site.url("/robots.txt", "c.test"))
    site.routes["c.test/robots.txt"] = redirect(site.url("/robots.txt", "b.test"))
    softstep.crawl(*(site.url(host=f"{name}.test") for name in "abc"), TEST_NAMES)
    assert site.targets("a.test") == [*hops, "/hop5", "/", "/0"]
    assert sorted(site.targets("b.test")) == sorted(site.targets("c.test")) == ["/", "/0", "/1"]
    assert site.repeats() == {}


def test_each_port_has_its_own_rules(serve, softstep):
    strict, free = serve({**star(2), "/robots.txt": NOT_1}), serve(star(2))
    softstep.crawl(strict.url(), free.url())
    assert (strict.targets(), sorted(free.targets())) == (["/", "/0"], ["/", "/0", "/1"])


@pytest.mark.parametrize(
    ("hours", "asked"), [(1, ["/0", "/1"]), (24, ["/robots.txt", "/0"])], ids=["kept an hour", "refreshed in a day"]
)
def test_a_stored_file_is_used_for_less_than_a_day(serve, softstep, hours, asked):
    """2.4"""
    site = serve({**star(2), "/robots.txt": [plain(""), NOT_1]})
    softstep.crawl(site.url(), "--max-pages", "1")
    edit_database(softstep.folder, "UPDATE robots SET fresh_until = fresh_until - ?", hours * 3600)
    softstep.crawl("--max-pages", "none")
    assert [hit.target for hit in site.log] == ["/robots.txt", "/", *asked]
