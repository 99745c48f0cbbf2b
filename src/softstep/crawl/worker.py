"""A worker's main loop: when it talks to the store, and when it is done.

Every few tenths of a second it commits its batch and gives the store's answer to the scheduler, which does the
fetching. The store's calls run on a thread of their own, so that a slow disk delays no answer.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from softstep.crawl.batch import COMMIT_EVERY_S, Batch
from softstep.crawl.context import Run
from softstep.crawl.deadline import steady_time
from softstep.crawl.progress import Meter
from softstep.crawl.ranker import Ranker
from softstep.crawl.recrawl import planner, read_gist
from softstep.crawl.scheduler import Scheduler
from softstep.crawl.stored_pages import linking_pages
from softstep.model.commit import Grant
from softstep.model.errors import LoginError, SoftstepError
from softstep.model.progress import Ending, Watcher
from softstep.model.states import State
from softstep.store.db.meta import MAX_NOTICES
from softstep.store.grant import Revisiting
from softstep.store.leases.hosts import HORIZON_S
from softstep.store.session import Session

IDLE_SYNC_S, SHARED_IDLE_SYNC_S = 2.0, 0.3
LINGER_S = 1.5 * COMMIT_EVERY_S
"""How long a worker waits before it leaves others, whose next commit may queue parked URLs again."""
GRACE_S = 0.6
"""How long a stop waits for the answers that are on their way."""

_Result = TypeVar("_Result")


class Worker:
    def __init__(self, run: Run, watcher: Watcher) -> None:
        self._run, self._settings, self._watcher = run, run.settings, watcher
        self._loop = asyncio.get_running_loop()
        self._due = asyncio.Event()
        self._due_at = math.inf
        self._due_timer: asyncio.TimerHandle | None = None
        self._synced_at = self._counted_at = time.monotonic()
        self._idle = False
        self._done_since = math.inf
        self._ending: Ending | None = None
        self._failure: BaseException | None = None
        self._labelled = False
        self._notices = 0
        self._workers = 1
        self._winding_down = False
        self._session: Session | None = None
        self.batch = Batch(run.log, self._sync_by)
        self._scheduler = Scheduler(run, self.batch, self._aside, commit_soon=self._sync_soon, failed=self._fail)
        self._ranker = Ranker(run.settings, run.folder.open_to_read)
        self._meter = Meter(self._settings, self._scheduler, self.batch, watcher, self._fail)

    def stop(self, ending: Ending = Ending.STOPPED) -> None:
        self._ending = self._ending or ending
        self._scheduler.stop_sending()
        self._due.set()

    @property
    def stuck_s(self) -> float:
        """How long it has been since its last commit, while it ought to make them."""
        return 0.0 if self._winding_down else time.monotonic() - self._synced_at

    async def work(self, enlisted: Callable[[int], None]) -> Ending:
        run = self._run
        self._thread = ThreadPoolExecutor(1, "softstep-store")
        revisiting = Revisiting(read_gist, planner(self._settings), run.recrawl)
        try:
            self._session = await self._aside(
                Session, run.db, run.folder.storage, self._settings, revisiting, run.membership, run.folder.path
            )
            enlisted(self._session.worker)
            while not self._ending:
                await self._sync()
                await self._due.wait()
        except SoftstepError as error:
            self._failure = error
        finally:
            await self._wind_down()
        if self._failure:
            raise self._failure
        assert self._ending is not None
        return self._ending

    async def _wind_down(self) -> None:
        self.stop()
        self._ranker.close()
        try:
            give_up_at = time.monotonic() + GRACE_S
            while self._scheduler.in_flight and not self._failure and time.monotonic() < give_up_at:
                await asyncio.sleep(0.01)
            await self._scheduler.close()
            if self._session and not self._failure:
                await self._sync(last=True)
        finally:
            self._winding_down = True
            self._meter.close()
            try:
                if self._session:
                    await self._aside(self._session.close)
            finally:
                self._thread.shutdown()

    async def _aside(self, call: Callable[..., _Result], *arguments: object) -> _Result:
        return await asyncio.shield(self._loop.run_in_executor(self._thread, call, *arguments))

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    def _sync_by(self, at: float) -> None:
        if at >= self._due_at:
            return
        if self._due_timer:
            self._due_timer.cancel()
        self._due_at = at
        self._due_timer = self._loop.call_later(max(at - time.monotonic(), 0), self._due.set)

    def _sync_soon(self) -> None:
        """Some host is out of work. The more there are that are not, the less it is worth a transaction."""
        scheduler = self._scheduler
        spacing_s = min(0.002 * (scheduler.host_count - 1), 0.25) + (0.02 if scheduler.in_flight else 0)
        self._sync_by(self._synced_at + spacing_s)

    async def _sync(self, *, last: bool = False) -> None:
        assert self._session is not None
        began, renewed_at = time.monotonic(), steady_time()
        commit = self.batch.hand_over()
        commit.elapsed_s, self._counted_at = 0.0 if self._idle else began - self._counted_at, began
        ask = self._scheduler.request(commit, began, last=last)
        if not last and (ranking := self._ranker.collect()):
            commit.ranking = ranking
            commit.raises += ranking.raises
        self._due_at = -math.inf  # what is due is worked out afresh from the answer
        if self._due_timer:
            self._due_timer.cancel()
        grant = await self._aside(self._session.sync, commit, ask)
        self._synced_at = now = time.monotonic()
        self.batch.committed(commit, grant.pages)
        self.batch.clock_offset_s, self._workers = grant.clock_offset_s, grant.workers
        self._labelled |= bool(commit.labels)
        self._meter.note(grant, now)
        if self._run.hooks.event:
            from softstep.crawl.steps.run_hooks import tell

            await tell(self._run.hooks, commit, commit.notices, self.batch.wall_time())
        for message in commit.notices[: max(MAX_NOTICES - self._notices, 0)]:
            self._watcher.noticed(message)
        self._notices += len(commit.notices)
        if commit.login_refusal:
            raise LoginError(commit.login_refusal)
        if not self._ending and (forgotten := self._scheduler.forgotten(grant)):
            self._scheduler.recall(await self._aside(linking_pages, self._run.db, self._run.folder.storage, forgotten))
        if self._ending:
            return
        self._due.clear()
        self._due_at = math.inf
        self._scheduler.accept(grant, commit, ask, now, renewed_at=renewed_at)
        self._decide(grant, began, now)
        if grant.leads and not self._ending:
            self._ranker.consider(grant.totals, now)

    def _decide(self, grant: Grant, began: float, now: float) -> None:
        """End the run, or set the time of the next commit."""
        quiet = self.batch.clean and not self._scheduler.in_flight  # nothing of ours is under way
        self._idle = quiet and not grant.pending  # a watch's wait for the next visit is no time spent crawling
        # A watch goes on for ever, but for a pause in which hooks see the labels that came late.
        quiet &= self._labelled or not (self._run.recrawl and self._run.recrawl.watch)
        self._done_since = min(self._done_since, now) if quiet and not grant.pending else math.inf
        if quiet and not grant.pending and self._workers > 1 and now < self._done_since + LINGER_S:
            self._sync_by(now + LINGER_S / 3)  # done, unless another worker's next commit brings more
        elif quiet and not grant.pending:
            self.stop(Ending.DEFERRED if State.DEFERRED in grant.totals else Ending.FINISHED)
        elif quiet and grant.limit_reached and not (grant.owed or grant.more_to_do):
            self.stop(Ending.MAX_PAGES)
        elif grant.more_to_do:
            self._sync_soon()
        elif self._scheduler.host_count or not self.batch.clean:
            self._sync_by(began + COMMIT_EVERY_S)
        else:  # it holds nothing, so it sleeps until a host or a revisit is due
            wait_s = grant.next_due.wait_s - HORIZON_S if grant.next_due and not grant.limit_reached else math.inf
            if grant.next_visit_s is not None:
                wait_s = min(wait_s, grant.next_visit_s)
            elif wait_s == math.inf and not self._run.recrawl:
                wait_s = 0.0
            if self._workers > 1:  # hosts that others hold are due too, and may be given back
                wait_s = SHARED_IDLE_SYNC_S if grant.pending else max(wait_s, SHARED_IDLE_SYNC_S)
            self._sync_by(now + min(max(wait_s, 0.05), IDLE_SYNC_S, self._settings.lease / 6))
