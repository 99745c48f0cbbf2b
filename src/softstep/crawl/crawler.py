"""The public face of crawling."""

import asyncio
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import uvloop

from softstep.crawl.opening import Intake, Run, open_run
from softstep.crawl.worker import Worker
from softstep.model.errors import UsageError
from softstep.model.progress import Ending, Summary, Watcher
from softstep.model.reasons import SKIPS, State
from softstep.model.seed import Seed, read_seed, without_login
from softstep.model.settings import read_settings
from softstep.model.url import stored_url
from softstep.parse.seeds import list_name, open_list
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

    def run(
        self,
        *seeds: str | Iterable[str],
        input: str | os.PathLike[str] | None = None,
        column: str | int | None = None,
        watcher: Watcher | None = None,
    ) -> Summary:
        """Crawl until there is nothing left or a limit is reached. Without seeds, resume.

        `input` is a file of further seeds (`-` for stdin), and `column` the name or number of its column of URLs.
        Ctrl-C and SIGTERM commit what is done and then raise KeyboardInterrupt. Raises UsageError or StorageError.
        """
        self._stopped = False
        intake = self._intake(seeds, input, column, watcher or Watcher())
        with open_run(self._folder, self._given, intake) as run, self._stopping_on_signals():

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

    async def arun(
        self,
        *seeds: str | Iterable[str],
        input: str | os.PathLike[str] | None = None,
        column: str | int | None = None,
        watcher: Watcher | None = None,
    ) -> Summary:
        """As `run`, on the caller's event loop. Cancelling it commits what is done."""
        self._stopped = False
        intake = self._intake(seeds, input, column, watcher or Watcher())
        with ExitStack() as stack:
            opening = asyncio.ensure_future(
                asyncio.to_thread(stack.enter_context, open_run(self._folder, self._given, intake))
            )
            try:
                run = await asyncio.shield(opening)
            except asyncio.CancelledError:
                self._stopped = True
                await asyncio.wait([opening])  # or the folder would stay locked
                raise
            return await self._work(run, watcher or Watcher())

    def stop(self) -> None:
        """End the run cleanly, from any thread."""
        self._stopped = True
        if running := self._running:
            with suppress(RuntimeError):  # its loop has just closed
                running[0].call_soon_threadsafe(running[1].stop)

    def _intake(
        self,
        typed: Iterable[str | Iterable[str]],
        path: str | os.PathLike[str] | None,
        column: str | int | None,
        watcher: Watcher,
    ) -> Intake:
        if path is None and column is not None:
            raise UsageError("--column picks a column of a seed list; give the list with -i")
        listed = iter(()) if path is None else open_list(path, None if column is None else str(column), watcher.noticed)
        return Intake(
            self._seeds(typed),
            listed,
            None if path is None else list_name(path),
            lambda: self._stopped,
            watcher.noticed,
        )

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
    totals = facts.totals(run.db)
    if State.FETCHED in totals:
        return None
    url, earlier = run.first_seed, ""
    row = reading.url_row(run.db, url)
    if row and row.state == State.NO_HTTPS:
        url, earlier = stored_url("http" + url.href.removeprefix("https")), f"; and over https: {row.detail}"
        row = reading.url_row(run.db, url)
    assert row is not None
    if row.state == State.FETCHED:  # a sitemap
        return None
    capture = reading.capture_row(run.db, row.capture) if row.capture else None
    reasons = (SKIPS.get(State(row.state)), row.detail or (capture and capture.error))
    if row.state != State.PRIVATE_ADDRESS and (private := totals.get(State.PRIVATE_ADDRESS)):
        earlier += f"; {private:,} more at a non-public address, which --allow-private permits"
    return f"{url.href}: {'; '.join(reason for reason in reasons if reason)}{earlier}"
