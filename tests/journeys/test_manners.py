"""How hard is a server pressed? Judged from its own log."""

import threading
import time
from email.utils import formatdate

import pytest
from evidence import TEST_NAMES, star, stored_statuses, wait_until
from web import Answer, page, plain, redirect

STAMP_S = 0.05
"""How late a busy server may note a request's start. Gaps that begin at an answer's end need no such allowance."""


def gap_after(site, target):
    at = next(at for at, hit in enumerate(site.log) if hit.target == target)
    return site.log[at + 1].began - site.log[at].ended


def most_at_once(hits):
    return max(sum(other.began <= hit.began < other.ended for other in hits) for hit in hits)


def assert_spaced(hits, gap_s):
    """Every pair, not only neighbours, so that the allowance cannot add up."""
    starts = sorted(hit.began for hit in hits)
    for first, began in enumerate(starts):
        for steps, later in enumerate(starts[first + 1 :], 1):
            assert later - began >= steps * gap_s - STAMP_S


def test_six_names_on_one_address_with_default_settings(serve, softstep):
    site, hosts = serve(star(1)), [f"{name}.test" for name in "abcdef"]
    softstep("crawl", "-o", softstep.folder, TEST_NAMES, *(site.url(host=host) for host in hosts))
    for host in hosts:
        assert [hit.target for hit in site.log if hit.host == host] == ["/robots.txt", "/", "/0"]
    assert min(site.host_gaps()) >= 1
    assert_spaced(site.log, 0.25)


def test_redirects_and_retries_wait_their_turn(serve, softstep):
    site = serve({"/": redirect("/a"), "/a": [Answer(status=500), page()]})
    softstep.crawl(site.url(), "--delay", "0.2")
    assert site.targets() == ["/", "/a", "/a"]
    assert min(site.host_gaps()) >= 0.2


def test_crawl_delay_outranks_no_delay_and_per_host(serve, softstep):
    site = serve({**star(3), "/robots.txt": plain("User-agent: *\nCrawl-delay: 0.3\n")})
    softstep.crawl(site.url(), "--per-host", "4")
    assert len(site.targets()) == 4
    assert min(site.host_gaps()) >= 0.3


def test_crawl_delay_holds_across_a_restart(serve, softstep):
    site = serve({**star(1), "/robots.txt": plain("User-agent: *\nCrawl-delay: 1.5\n")})
    softstep.crawl(site.url(), "--max-pages", "1")
    softstep.crawl("--max-pages", "none")
    assert site.targets() == ["/", "/0"]
    assert min(site.host_gaps()) >= 1.5


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_pauses_the_whole_host(serve, softstep, status):
    site = serve({**star(3), "/0": [Answer(status=status, headers={"Retry-After": "1"}), page()]})
    softstep.crawl(site.url())
    assert gap_after(site, "/0") >= 1
    assert sorted(site.targets()) == ["/", "/0", "/0", "/1", "/2"]
    assert softstep.pages()[site.url("/0")]["status"] == 200


def test_retry_after_as_a_date_is_read_by_the_servers_clock(serve, softstep):
    then = time.time() - 86400
    dates = {"Date": formatdate(then, usegmt=True), "Retry-After": formatdate(then + 1, usegmt=True)}
    site = serve({"/": [Answer(status=503, headers=dates), page()]})
    softstep.crawl(site.url())
    assert gap_after(site, "/") >= 1


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_retry_after_holds_across_a_restart(serve, softstep, stop):
    site = serve({"/": [Answer(status=429, headers={"Retry-After": "3"}), page()]})
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    wait_until(site.targets, process)
    wait_until(lambda: stored_statuses(softstep.folder) == [404, 429], process)
    getattr(process, stop)()
    process.wait(30)
    softstep.crawl(site.url())
    assert site.targets() == ["/", "/"]
    assert gap_after(site, "/") >= 3


def test_a_pause_of_a_day_is_kept_without_holding_up_the_run(serve, softstep):
    site = serve({**star(2), "a.test/0": Answer(status=429, headers={"Retry-After": "86400"})})
    for _ in range(2):
        softstep.crawl(site.url(host="a.test"), site.url(host="b.test"), TEST_NAMES)
        assert site.targets("a.test")[-1] == "/0"
        assert site.repeats() == {}
    assert sorted(site.targets("b.test")) == ["/", "/0", "/1"]
    assert softstep.json("why", site.url("/0", "a.test"))["state"] == "queued"


def test_each_error_in_a_row_doubles_the_gap(serve, softstep):
    site = serve(lambda hit: Answer(status=503) if 3 <= len(site.log) <= 5 else star(4).get(hit.target))
    softstep.crawl(site.url(), "--delay", "0.1", "--retries", "3")
    gaps = site.host_gaps()
    assert all(gap >= least for gap, least in zip(gaps[2:5], [0.2, 0.4, 0.8], strict=True)), gaps
    assert [row["status"] for row in softstep.export()] == [200] * 5


def test_a_slow_answer_earns_a_longer_rest(serve, softstep):
    site = serve({"/": Answer(page("/a"), wait_s=0.4), "/a": page()})
    softstep.crawl(site.url(), "--delay", "0.05")
    assert gap_after(site, "/") >= 0.8


def test_rate_spaces_requests_over_all_addresses(serve, softstep):
    addresses = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
    site = serve(star(2), addresses=addresses)
    softstep.crawl(*(site.url(host=address) for address in addresses), "--rate", "8")
    assert len(site.log) == 12
    assert_spaced(site.log, 1 / 8)


@pytest.mark.parametrize(
    ("flags", "most"), [((), 1), (("--per-host", "3"), 3), (("--per-host", "8", "--concurrency", "2"), 2)]
)
def test_requests_in_flight_reach_the_limit_and_never_pass_it(serve, softstep, flags, most):
    together = threading.Barrier(most, timeout=20)

    def leaf(hit):
        together.wait()
        return Answer(page(text=hit.target), wait_s=0.05)

    site = serve({**star(6), **{f"/{number}": leaf for number in range(6)}})
    softstep.crawl(site.url(), *flags)
    assert len(site.targets()) == 7
    assert most_at_once(site.log) == most


def test_per_host_is_refused_beside_a_delay(serve, softstep):
    site = serve(star(1))
    assert "--delay 0" in softstep("crawl", site.url(), "--per-host", "2", code=2).stderr
    assert site.log == []


def test_one_connection_serves_a_whole_site(serve, softstep):
    site = serve(star(20))
    softstep.crawl(site.url(), "--delay", "0.01")
    assert len(site.log) == 22
    assert {hit.connection for hit in site.log} == {1}


STALLER = """
import time
from softstep.net.fetch import _Transfer

def setup(crawler):
    def stall_once(transfer, *words, before_sending=_Transfer._before_sending):
        verdict = before_sending(transfer, *words)
        time.sleep(0.6 * (transfer.request.url.href.startswith("http://a.test") and transfer.request.url.path == "/"))
        return verdict

    _Transfer._before_sending = stall_once
"""


def test_a_stall_just_before_a_request_is_sent_does_not_shorten_its_servers_gap(serve, softstep, tmp_path):
    site = serve(star(1))
    (tmp_path / "staller.py").write_text(STALLER)
    seeds = [site.url(host=f"{name}.test") for name in "ab"]
    softstep.crawl(*seeds, TEST_NAMES, "--ip-delay", "0.2", "--plugin", "staller.py")
    assert_spaced(site.log, 0.2)
