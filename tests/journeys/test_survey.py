"""A survey enters each host at its home page, takes a bounded share of it, and notes its server."""

import pytest
from mazes import prose
from web import Answer, page

SURVEY = ("--scope", "survey", "--resolve", "*.test=127.0.0.1")


def test_links_to_other_hosts_are_cut_to_the_home_page(serve, softstep):
    site = serve({"a.test/": page("/inner"), "b.test/": page("/own"), "b.test/own": page(), "c.test/": page()})
    deep = [site.url("/deep/page?x=1", "b.test"), site.url("/other", "b.test"), site.url("/file.pdf", "c.test")]
    site.routes["a.test/inner"] = page(*deep)
    softstep.crawl(site.url("/", "a.test"), *SURVEY)
    assert [site.targets(f"{name}.test") for name in "abc"] == [["/", "/inner"], ["/", "/own"], ["/"]]


LIMITS = {
    "500 by default": ((), 500),
    "a lower limit": (("--max-pages-per-host", "7"), 7),
    "a higher limit": (("--max-pages-per-host", "510"), 510),
    "none": (("--max-pages-per-host", "none"), 531),
}


@pytest.mark.parametrize(("words", "pages"), LIMITS.values(), ids=list(LIMITS))
def test_pages_for_each_host(serve, softstep, words, pages):
    routes = {f"/p{n}": page(text=prose(n)) for n in range(530)}
    site = serve(routes | {"b.test/": page(*routes)})
    site.routes["a.test/"] = page(site.url("/p1", "b.test"))
    softstep.crawl(site.url("/", "a.test"), *SURVEY, *words)
    assert len(site.targets("b.test")) == pages


def test_each_hosts_server_and_download_time_are_exported(serve, softstep):
    site = serve({"b.test/": Answer(page(), headers={"Server": "Slow/2"}, wait_s=0.3), "c.test/": page(text="c")})
    home = page(site.url("/x", "b.test"), site.url("/y", "c.test"))
    site.routes["a.test/"] = Answer(home, headers={"Server": "quick/1.0 (Unix)"})
    softstep.crawl(site.url("/", "a.test"), *SURVEY)
    a, b, c = (softstep.pages()[site.url("/", f"{name}.test")] for name in "abc")
    assert (a["server"], b["server"], c["server"]) == ("quick/1.0 (Unix)", "Slow/2", None)
    assert a["elapsed_ms"] > 0
    assert b["elapsed_ms"] >= 300
