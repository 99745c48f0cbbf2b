"""`recrawl` revisits what is due, cheaply and politely, and records what changed."""

import signal
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import mazes
import pytest
from evidence import assert_sound, edit_database, records, star, wait_until
from journeys.test_replay import VENV, replay
from web import Answer, page, plain, redirect

DAY_S = 86400
ETAG, MODIFIED = 'W/"a b-gzip"', "Sunday, 06-Nov-94 08:49:37 GMT"


def recrawl(softstep, site, *words):
    """What it asked for."""
    site.log.clear()
    softstep("recrawl", softstep.folder, *words)
    return site.targets()


def changes(softstep, site):
    return [(row["url"].removeprefix(site.url("")), row["change"]) for row in softstep.export("changes")]


def let_days_pass(softstep, days):
    edit_database(softstep.folder, "UPDATE visit SET due = due - ?1, last_at = last_at - ?1", days * DAY_S)


def validated(body):
    def answer(hit):
        if hit.headers.get("if-none-match") == ETAG:
            return Answer(status=304, headers={"Content-Type": None, "Content-Length": None})
        return Answer(body, headers={"ETag": ETAG, "Last-Modified": MODIFIED})

    return answer


def now():
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def test_nothing_is_due_at_first_and_all_revisits_each_page_once(serve, softstep):
    site = serve(star(5))
    softstep.crawl(site.url())
    site.log.clear()
    done = softstep("recrawl", softstep.folder)
    assert "Nothing is due" in done.stdout + done.stderr and site.log == []
    for _ in range(2):
        assert sorted(recrawl(softstep, site, "--all")) == sorted(site.routes)
    assert changes(softstep, site) == []


@pytest.fixture
def revisited(serve, softstep):
    bodies = {"/": page("/same", text="home"), "/same": page(text="as ever")}
    site = serve({**bodies, "/": validated(bodies["/"])})
    softstep.crawl(site.url())
    recrawl(softstep, site, "--all")
    time.sleep(1)  # pywb tells captures apart by the second
    recrawl(softstep, site, "--all")
    return site, bodies


def test_validators_go_back_exactly_and_what_is_unchanged_costs_a_revisit_record(revisited, softstep):
    site, bodies = revisited
    sent = {hit.target: (hit.headers.get("if-none-match"), hit.headers.get("if-modified-since")) for hit in site.log}
    assert (sent["/"], sent["/same"]) == ((ETAG, MODIFIED), (None, None))
    for target, body in bodies.items():
        first, *later = [r for r in records(softstep.folder) if r.url == site.url(target) and r.type != "request"]
        assert [record.type for record in (first, *later)] == ["response", "revisit", "revisit"]
        assert {record.fields["WARC-Refers-To-Date"] for record in later} == {first.fields["WARC-Date"]}
        assert softstep("cat", softstep.folder, site.url(target)).stdout == body
    assert {row["status"] for row in softstep.export()} == {200}
    assert_sound(softstep)


@pytest.mark.skipif(not (VENV / "bin/wayback").exists(), reason="pywb is not installed")
def test_revisits_replay(revisited, softstep):
    site, bodies = revisited
    site.close()
    with replay(softstep) as pywb:
        for target, body in bodies.items():
            assert pywb.get(f"/crawl/id_/{site.url(target)}") == (200, "text/html", body.encode())


def test_new_changed_and_gone_are_recorded_but_not_clocks_or_errors(serve, softstep):
    routes = {
        "/price": [page(text="$5"), page(text="$6")],
        "/gone": ["here", None, None],
        "/back": ["back", Answer(status=410), "back"],
        "/error": ["steady", Answer("oops", status=500), "steady"],
        "/moved": ["old", redirect("/price", 301)],
        "/clock": lambda hit: page(f"/price?PHPSESSID={uuid4().hex}", text=f"It is {now()}"),
        "/clock.txt": lambda hit: plain(f"It is {now()}"),
    }
    site = serve({**routes, "/": [page(*routes), page(*routes, "/new")], "/new": page("/newer"), "/newer": "newer"})
    softstep.crawl(site.url(), "--retries", 0)
    recrawl(softstep, site, "--all")
    assert sorted(first := changes(softstep, site)) == [
        ("/", "changed"),
        ("/back", "gone"),
        ("/gone", "gone"),
        ("/moved", "changed"),
        ("/new", "new"),
        ("/newer", "new"),
        ("/price", "changed"),
    ]
    assert "/error" in recrawl(softstep, site, "--all")
    assert changes(softstep, site) == [*first, ("/back", "new")]
    assert_sound(softstep)


def test_the_links_of_a_page_that_answers_304_still_count(serve, softstep):
    site = serve({"/": validated(page("/a")), "/a": validated(page("/b")), "/b": "b"})
    softstep.crawl(site.url(), "--max-depth", 1)
    assert sorted(recrawl(softstep, site, "--all")) == ["/", "/a"]
    assert sorted(recrawl(softstep, site, "--all", "--max-depth", 2)) == ["/", "/a", "/b"]
    assert [softstep.pages()[site.url(target)]["depth"] for target in ("/", "/a", "/b")] == [0, 1, 2]


def test_a_page_that_changes_is_due_before_one_that_does_not(serve, softstep):
    site = serve({"/": page("/busy", "/still"), "/busy": ["one", "two", "two", "three"], "/still": "still"})
    softstep.crawl(site.url())
    assert recrawl(softstep, site) == []
    for _ in range(3):
        let_days_pass(softstep, 4)
        recrawl(softstep, site, "--all")
    let_days_pass(softstep, 2)
    assert recrawl(softstep, site) == ["/busy"]
    assert len(recrawl(softstep, site, "--min-interval", 0.01, "--max-interval", 0.01)) == 3


def test_a_sitemaps_lastmod_brings_a_visit_forward_once(serve, softstep):
    dates = {"/a": "2020-01-01", "/b": "2020-01-01"}

    def sitemap(hit):
        entries = "".join(f"<url><loc>{site.url(t)}</loc><lastmod>{at}</lastmod></url>" for t, at in dates.items())
        return Answer(f"<urlset>{entries}</urlset>", headers={"Content-Type": "application/xml"})

    site = serve({"/": page(), "/a": "a", "/b": "b", "/map.xml": sitemap})
    site.routes["/robots.txt"] = plain(f"Sitemap: {site.url('/map.xml')}")
    softstep.crawl(site.url())
    dates["/b"] = now()
    assert recrawl(softstep, site) == ["/map.xml", "/b"]
    assert recrawl(softstep, site) == ["/map.xml"]


@pytest.mark.parametrize("limit", [[], ["--max-pages", 4]], ids=["no limit", "a page limit that was reached"])
def test_important_pages_go_first(serve, softstep, limit):
    site = serve({"/": page("/a", "/b"), "/a": page("/deep"), "/b": "b", "/deep": page("/vital"), "/vital": "vital"})
    softstep.crawl(site.url(), *limit)
    edit_database(
        softstep.folder,
        "UPDATE url SET band = 1 WHERE id = (SELECT page FROM capture WHERE url = ?)",
        site.url("/deep"),
    )
    fetched = site.targets()
    again = recrawl(softstep, site, "--all")
    assert sorted(again) == sorted(fetched) and set(again[:2]) == {"/", "/deep"}


def test_revisits_are_not_stuck_behind_new_urls_that_a_page_limit_holds_back(serve, softstep):
    site = serve(star(300))
    softstep.crawl(site.url(), "--max-pages", 5)
    fetched = sorted(site.targets())
    edit_database(softstep.folder, "UPDATE url SET band = 31 WHERE id IN (SELECT page FROM capture)")
    assert sorted(recrawl(softstep, site, "--all")) == fetched


def test_a_revisit_that_was_put_behind_new_urls_is_made_at_the_page_limit(serve, softstep):
    """As one is whose shape has fallen into debt."""
    site = serve(star(600))
    softstep.crawl(site.url(), "--max-pages", 5)
    last = site.targets()[-1]
    sql = "UPDATE url SET state = 0, depth = 2 WHERE id = (SELECT page FROM capture WHERE url = ?)"
    edit_database(softstep.folder, sql, site.url(last))
    assert recrawl(softstep, site, "--max-time", 20) == [last]


def test_gaps_and_a_new_robots_txt_hold(serve, softstep):
    site = serve(star(3))
    softstep.crawl(site.url())
    site.routes["/robots.txt"] = plain("User-agent: *\nDisallow: /1")
    edit_database(softstep.folder, "UPDATE robots SET fresh_until = 0")
    assert sorted(recrawl(softstep, site, "--all", "--delay", 0.2)) == ["/", "/0", "/2"]
    assert min(site.host_gaps()) >= 0.2
    assert changes(softstep, site) == []


def test_a_killed_recrawl_goes_on_where_it_was(serve, softstep):
    site = serve(star(120))
    softstep.crawl(site.url())
    site.log.clear()
    process = softstep.start("recrawl", softstep.folder, "--all", "--delay", 0.03)
    wait_until(lambda: len(site.log) >= 100, process)
    process.kill()
    process.wait()
    softstep("recrawl", softstep.folder, "--all", "--delay", 0)
    assert set(site.targets()) == set(site.routes) and len(site.repeats()) < 60
    assert_sound(softstep)


def test_a_parked_trap_stays_parked(serve, softstep):
    site = serve(lambda hit: None if hit.target == "/robots.txt" else mazes.endless_path(hit.target))
    softstep.crawl(site.url())
    fetched = set(site.targets())
    assert set() < set(recrawl(softstep, site, "--all")) <= fetched


def test_watch_goes_on_and_stops_cleanly(serve, softstep):
    site = serve({"/": [page(), page(), page("/new")], "/new": "new"})
    softstep.crawl(site.url())
    process = softstep.start("recrawl", softstep.folder, "--watch", "--min-interval", 0.3, "--max-interval", 0.3)
    wait_until(lambda: Counter(site.targets())["/new"] >= 2, process)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
    assert changes(softstep, site) == [("/", "changed"), ("/new", "new")]
    assert_sound(softstep)


def test_an_idle_watch_rests(serve, softstep):
    site = serve(star(1))
    softstep.crawl(site.url())
    site.log.clear()
    process = softstep.start("recrawl", softstep.folder, "--watch", "--all")
    wait_until(lambda: len(site.targets()) == 2, process)

    def ticks():
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))

    time.sleep(0.5)
    before = ticks()
    time.sleep(1.5)
    assert ticks() - before < 20 and process.poll() is None and len(site.targets()) == 2


def test_cat_reads_each_version(serve, softstep):
    site = serve({"/": ["first", "first", "second"]})
    before = now()
    softstep.crawl(site.url())
    moments = [now()]
    for _ in range(2):
        recrawl(softstep, site, "--all")
        moments.append(now())
    read = [softstep("cat", softstep.folder, site.url(), "--at", moment).stdout for moment in moments]
    assert read == ["first", "first", "second"]
    assert softstep("cat", softstep.folder, site.url(), "--at", before, code=None).returncode != 0


def test_a_counters_pixel_is_stored_with_each_visit_and_is_neither_news_nor_revisited(serve, softstep):
    stamps = iter(range(1_700_000_000, 1_700_000_009))
    pixel = Answer(b"GIF89a", headers={"Content-Type": "image/gif"})
    site = serve(
        lambda hit: {"/": lambda: f"<p>Steady</p><img src=/count?{next(stamps)}>", "/count": lambda: pixel}.get(
            hit.target.partition("?")[0], lambda: None
        )()
    )
    softstep.crawl(site.url(), "--assets")
    for stamp in (1_700_000_001, 1_700_000_002, 1_700_000_003):
        assert sorted(recrawl(softstep, site, "--all")) == ["/", "/count?1700000000", f"/count?{stamp}"]
    assert changes(softstep, site) == []


def test_the_summary_of_a_resumed_recrawl_counts_both_runs_and_the_next_starts_afresh(serve, softstep):
    site = serve(star(6) | {f"/{n}": ["old", "new", "new"] for n in range(6)})
    softstep.crawl(site.url())
    process = softstep.start("recrawl", softstep.folder, "--all", "--delay", 1)
    wait_until(lambda: changes(softstep, site), process)
    process.terminate()
    process.communicate()
    assert 0 < len(changes(softstep, site)) < 6
    assert "whole recrawl found 0 new, 6 changed" in softstep("recrawl", softstep.folder, "--delay", 0).stderr
    assert "7 requests: 0 new, 0 changed" in softstep("recrawl", softstep.folder, "--all").stderr
