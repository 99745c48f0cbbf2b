"""The public face of crawling."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import uvloop

from softstep.crawl.opening import Run, open_run
from softstep.crawl.worker import Worker
from softstep.model.errors import UsageError
from softstep.model.progress import Ending, Summary, Watcher
from softstep.model.reasons import SKIPS, State
from softstep.model.seed import Seed, read_seed, without_login
from softstep.model.settings import read_settings
from softstep.model.url import stored_url
from softstep.store import facts, reading


class Crawler:
    """Crawls into `folder`, which defaults to `HOST.crawl` after the first seed.

    Settings have the names of the command's flags, with underscores. The crawl remembers them.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, **settings: object) -> None:
        self._folder = folder
        self._given = read_settings(settings)
        self._stopped = False
        self._running: tuple[asyncio.AbstractEventLoop, Worker] | None = None

    def run(self, *seeds: str | Iterable[str], watcher: Watcher | None = None) -> Summary:
        """Crawl until there is nothing left or a limit is reached. Without seeds, resume.

        Ctrl-C and SIGTERM commit what is done and then raise KeyboardInterrupt. Raises UsageError or StorageError.
        """
        self._stopped = False
        with open_run(self._folder, self._given, self._seeds(seeds)) as run, self._stopping_on_signals():

            def work() -> Summary:
                return uvloop.run(self._work(run, watcher or Watcher()))

            try:
                asyncio.get_running_loop()
            except RuntimeError:
                pass
            else:
                with ThreadPoolExecutor(1) as thread:  # a notebook's own loop has this thread
                    return thread.submit(work).result()
            return work()

    async def arun(self, *seeds: str | Iterable[str], watcher: Watcher | None = None) -> Summary:
        """As `run`, on the caller's event loop. Cancelling it commits what is done."""
        self._stopped = False
        with ExitStack() as stack:
            opening = asyncio.ensure_future(
                asyncio.to_thread(stack.enter_context, open_run(self._folder, self._given, self._seeds(seeds)))
            )
            try:
                run = await asyncio.shield(opening)
            except asyncio.CancelledError:
                await asyncio.wait([opening])  # or the folder would stay locked
                raise
            return await self._work(run, watcher or Watcher())

    def stop(self) -> None:
        """End the run cleanly, from any thread."""
        self._stopped = True
        if running := self._running:
            with suppress(RuntimeError):  # its loop has just closed
                running[0].call_soon_threadsafe(running[1].stop)

    def _seeds(self, given: Iterable[str | Iterable[str]]) -> Iterator[Seed]:
        seeds = []
        for each in given:
            for text in [each] if isinstance(each, str) else each:
                try:
                    seeds.append(read_seed(str(text), typed=True))
                except ValueError as error:
                    raise UsageError(f"cannot crawl {without_login(str(text))!r}: {error}") from None
        return iter(seeds)

    async def _work(self, run: Run, watcher: Watcher) -> Summary:
        watcher.started(run.start)
        worker = Worker(run, watcher)
        self._running = (asyncio.get_running_loop(), worker)
        if self._stopped:
            worker.stop()
        try:
            ending = await worker.work()
        finally:
            self._running = None
        cut_short = ending in (Ending.STOPPED, Ending.MAX_TIME)
        return Summary(run.folder.path, ending, worker.ledger.requests, None if cut_short else _failure(run))

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        caught = []

        def catch(number: int, _: object) -> None:
            caught.append(number)
            self.stop()

        ours = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, catch) for number in ours}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if caught:
            raise KeyboardInterrupt


def _failure(run: Run) -> str | None:
    """Why the first seed was not fetched, if nothing was."""
    if State.FETCHED in facts.totals(run.db):
        return None
    url, earlier = run.first_seed, ""
    row = reading.url_row(run.db, url)
    if row and row.state == State.NO_HTTPS:
        url, earlier = stored_url("http" + url.href.removeprefix("https")), f"; and over https: {row.detail}"
        row = reading.url_row(run.db, url)
    assert row is not None
    capture = reading.capture_row(run.db, row.capture) if row.capture else None
    reasons = (SKIPS.get(State(row.state)), row.detail or (capture and capture.error))
    return f"{url.href}: {'; '.join(reason for reason in reasons if reason)}{earlier}"
