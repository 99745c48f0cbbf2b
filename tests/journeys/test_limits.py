"""Limits are exact, and lifting one carries on where it stopped."""

import gzip
import time
import zlib
from collections import Counter

import pytest
from web import Answer, page, plain, redirect

from softstep import Crawler, Ending, open_crawl


def crawl(folder, *seeds, **settings):
    return Crawler(folder, **{"delay": 0, "resolve": "*.test=127.0.0.1", **settings}).run(*seeds)


def rows(folder):
    return {"/" + row["url"].split("/", 3)[3]: row for row in open_crawl(folder).pages()}


def tree(hit):
    """Endless: each page has three below it, and its depth is the length of its name."""
    return None if hit.target == "/robots.txt" else page(*(hit.target + letter for letter in "abc"), text=hit.host)


@pytest.mark.parametrize(("hosts", "per_host"), [(1, 1), (1, 8), (6, 4)])
def test_max_pages_is_exact_and_counts_across_runs(serve, tmp_path, hosts, per_host):
    site = serve(tree)
    seeds = [site.url("/", f"h{n}.test") for n in range(hosts)]
    for limit in (1, 37, 37, 50):
        assert crawl(tmp_path, seeds, max_pages=limit, per_host=per_host).ending is Ending.MAX_PAGES
        assert len(site.targets()) == open_crawl(tmp_path).status().fetched == limit
    assert not site.repeats()


def test_redirects_count_as_pages_but_retries_and_disallowed_urls_do_not(serve, tmp_path):
    site = serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /no"),
            "/": page("/no", "/moved", "/flaky", "/more"),
            "/moved": redirect("/there"),
            "/flaky": [Answer(status=500), page()],
        }
    )
    crawl(tmp_path, site.url(), max_pages=3)
    assert site.targets() == ["/", "/moved", "/flaky", "/flaky"]


@pytest.mark.parametrize("per_host", [1, 8])
def test_max_pages_per_host_is_exact_and_can_be_raised(serve, tmp_path, per_host):
    site = serve(tree)
    seeds = [site.url("/", host) for host in ("a.test", "b.test")]
    for limit in (6, 11):
        assert crawl(tmp_path, seeds, max_pages_per_host=limit, per_host=per_host).ending is Ending.FINISHED
        assert len(site.targets("a.test")) == len(site.targets("b.test")) == limit
    assert open_crawl(tmp_path).status().skipped["host_limit"] > 0
    assert not site.repeats()


def test_max_depth_is_exact_and_can_be_raised(serve, tmp_path):
    site = serve(tree)
    for depth, pages in ((0, 1), (2, 13), (3, 40)):
        crawl(tmp_path, site.url(), max_depth=depth)
        assert len(site.targets()) == pages
        assert open_crawl(tmp_path).status().skipped == {"depth": 3 ** (depth + 1)}
    assert all(row["depth"] == len(path) - 1 for path, row in rows(tmp_path).items())


def test_a_redirect_adds_no_depth(serve, tmp_path):
    site = serve({"/": page("/a"), "/a": redirect("/b"), "/b": page("/c")})
    crawl(tmp_path, site.url(), max_depth=1)
    assert site.targets() == ["/", "/a", "/b"]


def test_depth_is_the_shortest_path_even_if_that_is_found_last(serve, tmp_path):
    site = serve({"/": page("/1"), "/1": page("/2"), "/2": page("/3"), "/3": page("/4"), "/4": page("/5")})
    site.routes["/short"] = page("/2")
    crawl(tmp_path, site.url(), max_depth=3)
    crawl(tmp_path, site.url("/short"))
    assert site.targets() == ["/", "/1", "/2", "/3", "/short", "/4"]
    assert [rows(tmp_path)[path]["depth"] for path in ("/2", "/3", "/4")] == [1, 2, 3]


def test_a_host_is_crawled_breadth_first(serve, tmp_path):
    site = serve(tree)
    crawl(tmp_path, site.url(), max_pages=500, traps="off")
    assert len(site.targets()) == 500
    assert site.targets() == sorted(site.targets(), key=lambda path: (len(path), path))


def test_max_time_is_for_this_run_alone(serve, softstep):
    site, began = serve(tree), time.monotonic()
    done = softstep.crawl(site.url(), "--max-time", "1s", "--delay", "0.05", timeout=30)
    assert time.monotonic() - began >= 1 and "Reached --max-time" in done.stderr
    assert softstep.json("status")["state"] == "stopped"
    site.routes = lambda hit: Answer(wait_s=1.2)
    assert crawl(softstep.folder, max_pages=len(site.targets()) + 2).ending is Ending.MAX_PAGES


def test_links_over_the_queue_cap_are_counted_and_reported(serve, softstep):
    site = serve({"/": page(*(f"/{n}" for n in range(30)))})
    done = softstep.crawl(site.url(), "--max-queue-per-host", 10)
    assert site.targets() == ["/", *(f"/{n}" for n in range(10))]
    assert "20 links left out" in done.stderr
    assert "--max-queue-per-host" in open_crawl(softstep.folder).why(site.url("/29")).detail


def test_raising_the_queue_cap_brings_back_the_links_that_it_kept_out(serve, tmp_path):
    site = serve({"/": page(*(f"/{n}" for n in range(30)))})
    crawl(tmp_path, site.url(), max_queue_per_host=10)
    crawl(tmp_path, max_queue_per_host=None)
    assert sorted(site.targets()) == sorted(["/", *(f"/{n}" for n in range(30))])


def test_the_timeout_covers_the_whole_request(serve, tmp_path):
    def drip():
        for _ in range(600):
            yield b"<p>more"
            time.sleep(0.05)

    site = serve({"/": page("/silent", "/drip", "/after"), "/silent": Answer(wait_s=30), "/drip": Answer(drip())})
    crawl(tmp_path, site.url(), timeout="1s", retries=0, per_host=2)
    found = rows(tmp_path)
    assert found["/silent"]["status"] is None and "timed out" in found["/silent"]["error"]
    assert found["/drip"]["truncated"] and 900 <= found["/drip"]["elapsed_ms"] < 15_000
    assert found["/after"]["status"] == 404


BIG = (page("/early") + " " * 300_000 + page("/late")).encode()
TOO_BIG = {
    "with a length": lambda: Answer(BIG),
    "without a length": lambda: Answer(iter([BIG])),
    "only once decoded": lambda: Answer(gzip.compress(BIG), headers={"Content-Encoding": "gzip"}),
}


@pytest.mark.parametrize("answer", TOO_BIG.values(), ids=list(TOO_BIG))
def test_a_body_is_cut_at_max_size(serve, tmp_path, answer):
    site = serve({"/": answer()})
    crawl(tmp_path, site.url(), max_size="10kB")
    assert site.targets() == ["/", "/early"]
    assert (rows(tmp_path)["/"]["truncated"], rows(tmp_path)["/"]["bytes"]) == (True, 10_000)
    assert open_crawl(tmp_path).verify().ok


def test_a_body_of_exactly_max_size_is_whole(serve, tmp_path):
    site = serve({"/": BIG})
    crawl(tmp_path, site.url(), max_size=len(BIG))
    assert not rows(tmp_path)["/"]["truncated"]
    assert open_crawl(tmp_path).body(site.url()) == BIG


@pytest.mark.parametrize("retries", [0, 2])
def test_network_errors_and_5xx_are_retried_so_often_and_a_404_never(serve, tmp_path, retries):
    site = serve({"/": page("/500", "/404", "/junk"), "/500": Answer(status=500), "/junk": Answer(raw=b"junk\r\n\r\n")})
    crawl(tmp_path, site.url(), retries=retries)
    assert Counter(site.targets()) == {"/": 1, "/404": 1, "/500": retries + 1, "/junk": retries + 1}
    assert {path: row["status"] for path, row in rows(tmp_path).items()} == {
        "/": 200,
        "/404": 404,
        "/500": 500,
        "/junk": None,
    }


@pytest.mark.parametrize(("coding", "encode"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_gzip_alone_is_asked_for_and_a_page_in_any_coding_is_measured_decoded(serve, tmp_path, coding, encode):
    site = serve({"/": Answer(encode(BIG), headers={"Content-Encoding": coding})})
    crawl(tmp_path, site.url())
    assert {hit.headers["accept-encoding"] for hit in site.log} == {"gzip"}
    assert site.targets() == ["/", "/early", "/late"]
    assert rows(tmp_path)["/"]["bytes"] == len(BIG)
    assert open_crawl(tmp_path).body(site.url()) == BIG
