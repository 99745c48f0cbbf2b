"""How the workers of one machine start, stop and die."""

import os
import select
import signal
import threading
import time
from datetime import UTC, datetime

import pytest
from crosslinked import Crosslinked, workers_of
from evidence import wait_until
from web import page

from softstep import Crawler, UsageError
from softstep.crawl.hosts.poison_pages import SET_ASIDE


def at_work(softstep, web, *words, **options):
    """A crawl far too slow to end by itself, and a handle on each of its two workers."""
    words = ["crawl", "-o", softstep.folder, *web.flags(delay=0.5), "--workers", 2, *words]
    parent = softstep.start(*words, **options)
    wait_until(lambda: len(web.site.log) > 5, parent)
    return parent, [os.pidfd_open(pid) for pid in workers_of(parent)]


def have_ended(handles, within_s=0):
    ended = [bool(select.select([handle], [], [], within_s)[0]) for handle in handles]
    for handle in handles:
        os.close(handle)
    return ended == [True, True]


def plugin(softstep, text):
    (softstep.cwd / "deadly.py").write_text(f"import os, sys\n{text}\n")
    return ["--plugin", "deadly.py"]


def said_by(done):
    return " ".join(done.stderr.split())


def settings_of(web):
    fixed = [f"{host}={address}" for host, address in web.places.items()]
    return {"resolve": fixed, "scope": "web", "allow_private": True, "delay": 0.02, "ip_delay": 0, "workers": 2}


def test_no_worker_outlives_a_killed_parent_even_if_frozen(softstep, serve):
    web = Crosslinked(serve, hosts=4, pages=20)
    parent, workers = at_work(softstep, web)
    signal.pidfd_send_signal(workers[0], signal.SIGSTOP)
    parent.kill()
    assert have_ended(workers, within_s=30)
    softstep.crawl("--ip-delay", 0)
    web.assert_whole(softstep)


def test_ctrl_c_and_max_time_end_all_workers_and_cost_no_repeat(softstep, serve):
    web = Crosslinked(serve, hosts=4, pages=40)
    parent, workers = at_work(softstep, web, process_group=0)
    os.killpg(parent.pid, signal.SIGINT)
    said = parent.communicate(timeout=60)[1]
    assert (parent.returncode, "Traceback" in said, "replaced" in said) == (130, False, False), said
    assert have_ended(workers)
    said = softstep("crawl", "-o", softstep.folder, "--max-time", 2).stderr
    assert "--max-time" in said and "replaced" not in said
    assert softstep.json("verify")["problems"] == []
    web.assert_polite()
    softstep.crawl("--ip-delay", 0, "--max-time", 600)
    web.assert_whole(softstep)
    assert web.site.repeats() == {}


def test_a_dead_worker_is_replaced(softstep, serve):
    parent, workers = at_work(softstep, Crosslinked(serve, hosts=4, pages=100))
    first = set(workers_of(parent))
    for worker in workers:
        signal.pidfd_send_signal(worker, signal.SIGKILL)
    assert have_ended(workers, within_s=30)
    wait_until(lambda: len(set(workers_of(parent)) - first) == 2, parent)
    fetched = len(softstep.pages())
    wait_until(lambda: len(softstep.pages()) > fetched, parent)


@pytest.mark.slow
def test_a_page_that_kills_its_worker_is_set_aside(softstep, serve):
    web = Crosslinked(serve, hosts=4, addresses=4)
    culprit = web.site.url("/6", "h3.test")
    hook = f"def setup(crawler):\n    crawler.on_page(lambda page: os._exit(7) if page.url == {culprit!r} else None)"
    done = softstep.crawl(*web.flags(), "--workers", 2, *plugin(softstep, hook))
    assert "a worker exited with code 7" in said_by(done) and f"{culprit}: {SET_ASIDE}" in said_by(done)
    assert SET_ASIDE in " ".join(softstep.read("why", softstep.folder, culprit).split())
    web.urls.remove(culprit)
    web.assert_whole(softstep)
    web.assert_polite()


@pytest.mark.slow
def test_workers_that_die_at_once_end_the_run(softstep, serve):
    site = serve({"/": page()})
    dying = plugin(softstep, "def setup(crawler):\n    if sys.argv[0].endswith('child.py'):\n        os._exit(7)")
    done = softstep.crawl(site.url(), "--workers", 2, *dying, code=1)
    assert "workers keep dying, and no page gets done; the last exited with code 7" in said_by(done)
    softstep.crawl("--workers", 1)
    assert site.targets() == ["/"]


def test_closures_go_to_the_workers_and_may_stop_the_run(softstep, serve):
    web, word = Crosslinked(serve, hosts=4, pages=100), "egret"
    crawler = Crawler(softstep.folder, **{**settings_of(web), "delay": 0.2})

    @crawler.on_page
    def note(page):
        if page.url.endswith("/2"):
            crawler.stop()
        yield {"url": page.url, "word": word, "process": os.getpid()}

    summary, rows = crawler.run(web.home), softstep.export("rows")
    assert summary.ending == "stopped" and 0 < summary.pages == len(rows) < len(web.urls)
    assert sorted(row["url"] for row in rows) == sorted(softstep.pages())
    assert all(row["word"] == word and row["process"] != os.getpid() for row in rows)


def test_a_hook_that_cannot_be_copied_is_refused(softstep, serve):
    web, lock = Crosslinked(serve, hosts=1), threading.Lock()
    crawler = Crawler(softstep.folder, **settings_of(web))
    crawler.on_page(lambda page: {"locked": lock.locked()})
    with pytest.raises(UsageError, match=r"cannot be copied to other processes.*lock.*make it a plug-in"):
        crawler.run(web.home)
    assert web.site.log == []


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.slow
def test_two_watching_workers_prune_as_they_go(softstep, serve, request, store):
    web = Crosslinked(serve, hosts=4, pages=2)
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    softstep.crawl(*web.flags(delay=0.02, ip_delay=0), *db)
    intervals, asked, moment = ("--min-interval", 2, "--max-interval", 2), len(web.site.log), datetime.now(UTC)
    watch = softstep.start("recrawl", softstep.folder, "--watch", "--keep", "0.00005d", "--workers", 2, *intervals)
    wait_until(lambda: len(web.site.log) > asked + len(web.urls), watch)

    def pruned():
        time.sleep(0.2)
        times = [datetime.fromisoformat(row["fetched_at"]) for row in captures()]
        return times and min(times) > moment

    def captures():
        return [row for row in softstep.export("captures") if row["url"] in web.urls]

    wait_until(pruned, watch)
    watch.terminate()
    said = watch.communicate(timeout=60)[1]
    assert "Traceback" not in said and "replaced" not in said, said
    assert softstep.json("verify")["problems"] == []
    assert captures()
    web.assert_polite()


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
@pytest.mark.slow
def test_workers_revisit_each_page_once_at_the_page_limit(softstep, serve, request, store):
    web = Crosslinked(serve, hosts=4, pages=6)
    db = ["--db", request.getfixturevalue("postgres").new_database()] if store == "postgresql" else []
    softstep.crawl(*web.flags(delay=0, ip_delay=0), *db, "--max-pages", len(web.urls))
    first = web.site.targets()
    softstep("recrawl", softstep.folder, "--all", "--workers", 2, "--delay", 0.3)
    assert sorted(web.site.targets()) == sorted(2 * first)
