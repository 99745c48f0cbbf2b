"""Where does a run's event loop live, how is it stopped, and what is said at its end?"""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import uvloop

from softstep.cluster.local import OUTAGE_LEASES, LocalPool, Tally, WorkerPool
from softstep.crawl.context import Run
from softstep.crawl.recrawl import conclude
from softstep.hooks.registry import HookLoader, Hooks
from softstep.model.errors import OutageError, StorageError
from softstep.model.progress import Ending, Summary, Watcher
from softstep.model.results import CrawlWarning
from softstep.model.states import SKIPS, State
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.results.warnings import warnings
from softstep.startup.intake import Intake
from softstep.startup.open_run import open_run
from softstep.store.archive.finisher import finish_for, unclaimed
from softstep.store.captures import revisits
from softstep.store.db import meta
from softstep.store.db.retry import Retry
from softstep.store.inbox import table as inbox
from softstep.store.inbox.merging import MOST_MERGED, merge_all
from softstep.store.leases import workers
from softstep.store.queries import lookup


class Runner:
    def __init__(self, folder: str | os.PathLike[str] | None, given: Mapping[str, Any], load_hooks: HookLoader) -> None:
        self._folder, self._given, self._load_hooks = folder, given, load_hooks
        self.stopped = False
        self._working: tuple[asyncio.AbstractEventLoop, Hooks] | None = None
        self._pool: WorkerPool | None = None

    def run(self, intake: Intake) -> Summary:
        self.stopped = False
        with open_run(self._folder, self._given, intake) as run, self._stopping_on_signals():

            def work() -> Summary:
                return uvloop.run(self._work(run, intake))

            try:
                asyncio.get_running_loop()
            except RuntimeError:
                pass
            else:
                with ThreadPoolExecutor(1) as thread:  # a notebook's own loop has this thread
                    return thread.submit(work).result()
            return work()

    async def arun(self, intake: Intake) -> Summary:
        self.stopped = False
        with ExitStack() as stack:
            opening = asyncio.ensure_future(
                asyncio.to_thread(stack.enter_context, open_run(self._folder, self._given, intake))
            )
            try:
                run = await asyncio.shield(opening)
            except asyncio.CancelledError:
                self.stopped = True
                await asyncio.wait([opening])  # or the folder would stay locked
                raise
            return await self._work(run, intake)

    def stop(self) -> None:
        self.stopped = True
        if working := self._working:
            loop, hooks = working
            with suppress(RuntimeError):  # its loop has just closed
                loop.call_soon_threadsafe(self._halt, hooks, Ending.STOPPED)

    def _halt(self, hooks: Hooks, ending: Ending) -> None:
        hooks.hurry()
        if self._pool:
            self._pool.stop(ending)

    async def _work(self, run: Run, intake: Intake) -> Summary:
        loop = asyncio.get_running_loop()
        self._working = (loop, run.hooks)
        max_time_s = None if intake.offline else run.settings.max_time
        deadline = loop.call_later(max_time_s, self._halt, run.hooks, Ending.MAX_TIME) if max_time_s else None
        working = asyncio.ensure_future(self._rounds(run, intake))
        try:
            return await asyncio.shield(working)
        except asyncio.CancelledError:
            self.stop()
            await working  # a second cancellation goes through to it
            raise
        finally:
            self._working = None
            if deadline:
                deadline.cancel()

    async def _rounds(self, run: Run, intake: Intake) -> Summary:
        self._folder = run.folder.path
        reprocessing = None
        if run.hooks.page:
            from softstep.api.reprocess import Reprocessing

            reprocessing = Reprocessing(run, lambda: self.stopped or run.hooks.hurried, intake.watcher.noticed)
        if intake.offline:
            assert reprocessing is not None
            ending = Ending.FINISHED if await reprocessing.everything() else Ending.STOPPED
            errors = run.hooks.errors.total()
            found = _warnings(run, errors)
            return Summary(run.folder.path, ending, 0, None, reprocessing.pages, errors, warnings=found)
        intake.watcher.started(run.start)
        tally = Tally()
        while True:
            pool = _worker_pool(run, intake.watcher, self._load_hooks)
            try:
                ending = await self._drive(pool, run.hooks)
            finally:
                if run.membership.shared:
                    with suppress(StorageError):  # then the next run does it
                        await asyncio.to_thread(_see_off_the_dead, run)
            tally += pool.tally
            cut_short = ending in (Ending.STOPPED, Ending.MAX_TIME)
            if run.db.shared and not (cut_short or (run.recrawl and run.recrawl.watch)):
                await self._await_other_machines(run)
            # Hooks that see a label late may propose more links.
            proposed = (
                not cut_short
                and reprocessing
                and await reprocessing.late_labels()
                and State.QUEUED in meta.totals(run.db)
            )
            if cut_short or not (proposed or (run.recrawl and run.recrawl.watch)):
                break
        with suppress(OutageError):  # then the next run does it
            await asyncio.to_thread(self._merge_inbox, run, intake.watcher)
        if run.hooks.hurried and not cut_short:
            ending, cut_short = Ending.STOPPED if self.stopped else Ending.MAX_TIME, True
        all_changes = conclude(run.db) if run.recrawl and not cut_short else {}
        due = revisits.next_due(run.db) if run.recrawl else None
        errors = run.hooks.errors.total() + tally.hook_errors
        return Summary(
            run.folder.path,
            ending,
            tally.requests,
            None if cut_short or run.recrawl else _failure(run),
            pages=tally.pages,
            hook_errors=errors,
            changes=dict(tally.changes),
            next_due=show_time(due) if due else None,
            warnings=_warnings(run, errors),
            all_changes=all_changes or dict(tally.changes),
        )

    def _merge_inbox(self, run: Run, watcher: Watcher) -> None:
        """The last machine to leave does it, so that readers find every link. A stop or the time limit ends it."""
        db = run.db

        def is_cut_short() -> bool:
            return self.stopped or run.hooks.hurried

        if (waiting := inbox.count(db)) and not workers.others_at_work(db, run.membership.home):
            if waiting > MOST_MERGED and not is_cut_short():
                watcher.noticed(f"merging the last {waiting:,} links into the frontier; a stop leaves them for later")
            merge_all(db, run.settings, is_cut_short)

    async def _await_other_machines(self, run: Run) -> None:
        """They are about to end too, unless they have died. Then their files are ours to finish."""
        give_up_at = time.monotonic() + run.settings.lease + 1
        retry = Retry(OUTAGE_LEASES * run.settings.lease)

        def are_at_work() -> bool:
            if run.hooks.hurried:
                retry.end()
            return _see_off_the_dead(run) > 0

        while await asyncio.to_thread(retry.call, are_at_work):
            if run.hooks.hurried or time.monotonic() > give_up_at:
                return
            await asyncio.sleep(0.1)

    async def _drive(self, pool: WorkerPool, hooks: Hooks) -> Ending:
        self._pool = pool
        if self.stopped or hooks.hurried:
            self._halt(hooks, Ending.STOPPED if self.stopped else Ending.MAX_TIME)
        try:
            return await pool.work()
        finally:
            self._pool = None

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        caught: list[int] = []

        def catch(number: int, _: object) -> None:
            if caught:  # a second one gets out of a hook that never returns
                raise KeyboardInterrupt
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


def _worker_pool(run: Run, watcher: Watcher, load_hooks: HookLoader) -> WorkerPool:
    if run.settings.ray:
        from softstep.cluster.ray_actors import RayPool

        return RayPool(run, watcher, load_hooks)
    if run.settings.workers > 1:
        from softstep.cluster.processes import ProcessPool

        return ProcessPool(run, watcher, load_hooks)
    return LocalPool(run, watcher)


def _see_off_the_dead(run: Run) -> int:
    """Call it with none of this run's workers running. Gives the number of others that may be."""
    db = run.db
    with db.transaction():
        workers.evict_dead(db, run.membership.home, run.settings)
        others, unattended = workers.others_at_work(db, run.membership.home), unclaimed(db, db.now())
    # Whoever claimed the rest may have died, and the last to leave has nobody to rely on.
    finish_for(db, run.folder.storage, unattended if others else None)
    return others


def _warnings(run: Run, hook_errors: int) -> list[CrawlWarning]:
    try:
        if hook_errors != (meta.recall(run.db, "hook_errors") or 0):  # those of `on_event` belong to no capture
            meta.remember(run.db, "hook_errors", hook_errors)
        with run.db.snapshot():
            return warnings(run.db)
    except OutageError:  # the run was stopped during one
        return []


def _failure(run: Run) -> str | None:
    """Why the first seed was not fetched, if nothing was."""
    totals = meta.totals(run.db)
    if meta.fetched(totals):
        return None
    url, earlier = run.first_seed, ""
    row = lookup.url_row(run.db, url)
    if row and row.state == State.NO_HTTPS:
        url, earlier = stored_url("http" + url.href.removeprefix("https")), f"; and over https: {row.detail}"
        row = lookup.url_row(run.db, url)
    assert row is not None
    if row.state == State.FETCHED:  # a sitemap
        return None
    capture = lookup.capture_row(run.db, row.capture) if row.capture else None
    reasons = (SKIPS.get(State(row.state)), row.detail or (capture and capture.error))
    if row.state != State.PRIVATE_ADDRESS and (private := totals.get(State.PRIVATE_ADDRESS)):
        earlier += f"; {private:,} more at a non-public address, which --allow-private permits"
    return f"{url.href}: {'; '.join(reason for reason in reasons if reason)}{earlier}"
