"""`softstep.Crawler` and `open_crawl`, as a program uses them."""

import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from web import page

from softstep import Crawler, Ending, UsageError, Watcher, open_crawl


@pytest.fixture
def site(serve):
    return serve({"/": page(*map(str, range(20)), title="Home")})


def assert_whole(folder, site):
    crawl = open_crawl(folder)
    assert (crawl.status().state, crawl.status().fetched, len(site.targets())) == ("finished", 21, 21)
    assert crawl.verify().ok


async def until_asked(site, pages):
    async with asyncio.timeout(30):
        while len(site.targets()) < pages:
            await asyncio.sleep(0.005)


def test_run_is_silent_and_leaves_the_process_as_it_was(site, tmp_path, capfd):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    summary = Crawler(tmp_path, delay=0).run(site.url())
    assert (summary.folder, summary.ending, summary.requests, summary.failure) == (tmp_path, Ending.FINISHED, 22, None)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert capfd.readouterr() == ("", "")
    assert_whole(tmp_path, site)
    assert next(open_crawl(tmp_path).pages())["title"] == "Home"


def test_run_works_inside_a_running_loop(site, tmp_path):
    async def cell():
        return Crawler(tmp_path, delay=0).run(site.url())

    assert asyncio.run(cell()).ending is Ending.FINISHED
    assert_whole(tmp_path, site)


def test_two_crawls_share_the_callers_loop(site, serve, tmp_path):
    sites = {tmp_path / "a": site, tmp_path / "b": serve(site.routes)}

    async def both():
        await asyncio.gather(*(Crawler(folder, delay=0.02).arun(each.url()) for folder, each in sites.items()))

    asyncio.run(both())
    assert max(each.log[0].began for each in sites.values()) < min(each.log[-1].began for each in sites.values())
    for folder, each in sites.items():
        assert_whole(folder, each)


def test_cancelling_arun_commits_what_is_done_and_frees_the_folder(site, tmp_path):
    async def cancelled():
        task = asyncio.create_task(Crawler(tmp_path, delay=0.2).arun(site.url()))
        await until_asked(site, 2)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancelled())
    status = open_crawl(tmp_path).status()
    assert (status.state, status.fetched) == ("stopped", len(site.targets()))
    Crawler(tmp_path, delay=0).run()
    assert_whole(tmp_path, site)


def test_stop_from_another_thread_and_run_again(site, tmp_path):
    crawler, asked, stopped = Crawler(tmp_path, delay=0), threading.Event(), threading.Event()
    site.routes["/3"] = lambda hit: (asked.set(), stopped.wait(30), page())[-1]
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(crawler.run, site.url())
        assert asked.wait(30)
        state = open_crawl(tmp_path).status().state
        crawler.stop()
        stopped.set()
        assert (state, running.result(30).ending) == ("running", Ending.STOPPED)
    assert crawler.run().ending is Ending.FINISHED
    assert open_crawl(tmp_path).status().fetched == 21


def test_a_watchers_exception_reaches_the_caller_and_the_crawl_resumes(site, tmp_path):
    class Broken(Watcher):
        def progressed(self, progress):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        Crawler(tmp_path, delay=0.2).run(site.url(), watcher=Broken())
    Crawler(tmp_path, delay=0).run()
    assert open_crawl(tmp_path).status().fetched == 21


def test_an_open_crawl_sees_later_runs(site, tmp_path):
    Crawler(tmp_path, delay=0, max_pages=2).run(site.url(f"/{n}") for n in range(3))
    crawl = open_crawl(str(tmp_path))
    assert crawl.why(site.url("/2")).state == "queued"
    Crawler(tmp_path, max_pages=None).run()
    assert [row["url"] for row in crawl.pages()] == [site.url(f"/{n}") for n in range(3)]


def test_mistakes_are_usage_errors_that_leave_nothing_behind(tmp_path):
    with pytest.raises(UsageError, match="did you mean max_pages"):
        Crawler(tmp_path / "c", max_page=1)
    with pytest.raises(UsageError, match="not a URL"):
        Crawler(tmp_path / "c").run("/just/a/path")
    with pytest.raises(UsageError, match="does not exist"):
        open_crawl(tmp_path / "c")
    assert not list(tmp_path.iterdir())
