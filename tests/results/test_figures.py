"""`status`, `why` and the report stay true during and after a recrawl, a ruling and a prune, and name true causes."""

from datetime import UTC, datetime

import mazes
import pytest
from evidence import TEST_NAMES, edit_database, star, wait_until
from web import Answer, page, plain

from softstep import open_crawl, prune

STORES = pytest.mark.parametrize("store", ["sqlite", "postgresql"])


def place(request, store):
    return ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []


def totals(softstep):
    crawl = open_crawl(softstep.folder)
    return crawl.status().fetched, crawl.report(compare=False).pages, sum(row["fetched"] for row in crawl.hosts())


@STORES
def test_a_stored_page_stays_counted_through_a_recrawl_that_stops_or_fails(serve, softstep, request, store):
    site = serve(routes := star(30))
    softstep.crawl(site.url(), *place(request, store))
    whole = open_crawl(softstep.folder).report(compare=False)
    assert totals(softstep) == (31, 31, 31)
    asked = len(site.log)
    recrawl = softstep.start("recrawl", softstep.folder, "--all", "--delay", "0.5")
    wait_until(lambda: len(site.log) >= asked + 2, recrawl)
    recrawl.terminate()
    assert "to revisit" in recrawl.communicate()[1]
    status = softstep.json("status")
    assert totals(softstep) == (31, 31, 31) and 0 < status["revisits"] == status["queued"] < 31
    assert open_crawl(softstep.folder).report().estimate_bytes["1B"] < 3 * whole.estimate_bytes["1B"]
    waiting = next(target for target in routes if target not in [hit.target for hit in site.log[asked:]])
    why = softstep.json("why", site.url(waiting))
    assert why["last_good_at"] and "is stopped" in why["detail"] and "is stopped" in status["waiting"][0]["reason"]
    routes[waiting] = Answer(raw=b"no HTTP")
    softstep("recrawl", softstep.folder, "--delay", 0, "--retries", 0)
    status = softstep.json("status")
    assert totals(softstep) == (31, 31, 31) and (status["revisits"], status["queued"], status["failed"]) == (0, 0, 1)


@STORES
@pytest.mark.slow
def test_a_page_stays_counted_when_its_trap_is_blocked_and_not_once_it_is_pruned(serve, softstep, request, store):
    days = mazes.calendar()
    site = serve(lambda hit: None if hit.target == "/robots.txt" else days(hit.target))
    softstep.crawl(site.url(), *place(request, store))
    (stored, *_), crawl = totals(softstep), open_crawl(softstep.folder)
    crawl.block(crawl.traps()[0].id)
    began, asked = datetime.now(UTC), len(site.log)
    softstep("recrawl", softstep.folder, "--all")
    revisited = len(site.log) - asked
    assert revisited < 5 < stored and totals(softstep) == (stored,) * 3 and crawl.status().revisits == 0
    prune(softstep.folder, began)
    assert totals(softstep) == (revisited,) * 3


def test_hosts_that_refuse_or_fail_are_among_the_reports_errors(serve, softstep):
    answers = {"busy.test": Answer(status=503, headers={"Retry-After": "86400"}), "shut.test": Answer(status=403)}
    answers["slow.test"] = Answer(status=429, headers={"Retry-After": "86400"})
    site = serve(lambda hit: None if hit.target == "/robots.txt" else answers.get(hit.host, page()))
    softstep.crawl(*(site.url("/", host) for host in ("a.test", *answers)), TEST_NAMES, "--retries", 0)
    report = open_crawl(softstep.folder).report()
    assert report.findings.errors == {"answered 503": 1, "answered 429": 1, "answered 403": 1}
    assert {each.host for each in report.findings.troubled} == {"busy.test", "slow.test"}
    assert "busy.test" in report.html().partition("Hosts in trouble")[2]


def test_a_crawl_at_its_page_limit_says_so(serve, softstep):
    site = serve(routes := star(5))
    softstep.crawl(site.url(), "--max-pages", 2)
    why = softstep.json("why", site.url(next(target for target in routes if target not in site.targets())))
    assert (why["state"], why["reason"]) == ("queued", "max_pages") and "--max-pages" in why["detail"]
    assert "--max-pages" in softstep.json("status")["waiting"][0]["reason"]


@pytest.mark.slow
def test_a_host_that_does_not_answer_is_not_said_to_rest(serve, softstep):
    site = serve(lambda _: Answer(wait_s=60))
    crawl = softstep.start("crawl", site.url(), "-o", softstep.folder)
    wait_until(lambda: site.log, crawl)
    wait_until(lambda: "has not answered" in softstep.json("why", site.url())["detail"], crawl, timeout_s=25)
    assert "has not answered" in softstep.json("status")["waiting"][0]["reason"]


def test_why_knows_of_what_the_crawl_saw_and_did_not_follow(serve, softstep):
    routes = {
        "/": page("/shy") + "<img src=/pictures/heron.png>",
        "/shy": "<meta name=robots content=nofollow><a href=/behind>On</a>",
        "/robots.txt": plain("User-agent: *\nAllow: /\n"),
    }
    site = serve(routes)
    softstep.crawl(site.url())
    told = {target: softstep.json("why", site.url(target), code=None) for target in (*routes, "/behind", "/never")}
    picture = softstep.json("why", site.url("/pictures/heron.png"))
    assert (picture["state"], picture["found_on"]) == ("skipped", site.url()) and "--assets" in picture["detail"]
    assert (told["/behind"]["reason"], told["/behind"]["found_on"]) == ("nofollow", site.url("/shy"))
    assert told["/robots.txt"]["state"] == "fetched" and "answered 200" in told["/robots.txt"]["detail"]
    assert told["/never"]["state"] == "unknown"


def test_pruned_pages_are_no_errors(serve, softstep):
    softstep.crawl((site := serve(star(3))).url())
    edit_database(softstep.folder, "UPDATE url SET state = 0 WHERE url LIKE '%/0'")  # as a stopped recrawl leaves it
    prune(softstep.folder, datetime.now(UTC))
    assert all("pruned" in softstep.json("why", site.url(target))["detail"] for target in ("/0", "/1"))
    (warning,) = softstep.json("status")["warnings"]
    assert "after a prune" in warning["message"] and " 0 B" not in softstep("report", softstep.folder).stdout
    findings = open_crawl(softstep.folder).report().findings
    assert totals(softstep) == (0, 0, 0) and (findings.errors, findings.troubled) == ({}, [])


def test_a_prune_does_not_charge_the_pages_that_stay_for_those_that_went(serve, softstep):
    routes = {f"/{n}": page(*(f"http://other.test/{n}/{m}" for m in range(40)), text=f"Page {n}") for n in range(200)}
    site = serve(routes | {"/": page(*routes)})
    softstep.crawl(site.url(), "--max-pages", 180)
    middle = datetime.now(UTC)
    softstep.crawl(site.url(), "--max-pages", 201)
    whole = open_crawl(softstep.folder).report(compare=False).estimate_bytes["1B"]
    prune(softstep.folder, middle)
    assert whole / 2 < open_crawl(softstep.folder).report(compare=False).estimate_bytes["1B"] < 2 * whole
    assert "21 pages from 1 host; 201 fetches in all" in softstep("status", softstep.folder).stdout
