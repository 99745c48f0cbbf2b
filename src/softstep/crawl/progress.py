"""How is the run going, and what is it waiting for?"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from softstep.crawl.batch import Batch
from softstep.crawl.scheduler import Scheduler
from softstep.model.commit import Grant
from softstep.model.progress import Progress, Watcher
from softstep.model.states import State, Wait, explain_wait
from softstep.settings.table import Settings
from softstep.store.db import meta

EVERY_S = 0.25
WINDOW_S = 15.0


class Meter:
    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        batch: Batch,
        watcher: Watcher,
        failed: Callable[[BaseException], None],
    ) -> None:
        self._settings, self._scheduler, self._batch = settings, scheduler, batch
        self._watcher, self._failed = watcher, failed
        self._began = time.monotonic()
        self._grant: Grant | None = None
        self._done: deque[tuple[float, int]] = deque()
        self._timer = asyncio.get_running_loop().call_later(EVERY_S, self._tick)

    def note(self, grant: Grant, now: float) -> None:
        self._grant = grant._replace(hosts=[], tasks=[], robots=[], cookies=[], families=[], surveys=[], raised=[])
        self._done.append((now, grant.totals.get(State.FETCHED, 0) + grant.totals.get(State.FAILED, 0)))
        while len(self._done) > 2 and self._done[1][0] < now - WINDOW_S:
            self._done.popleft()

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(EVERY_S, self._tick)
        try:
            if self._grant:
                self._watcher.progressed(self._progress(self._grant, time.monotonic()))
        except Exception as error:
            self._failed(error)

    def _progress(self, grant: Grant, now: float) -> Progress:
        settings, totals = self._settings, grant.totals
        (since, before), (_, done) = self._done[0], self._done[-1]
        rate = max(done - before, 0) / max(now - since, EVERY_S)
        queued = totals.get(State.QUEUED, 0)
        ahead = queued if settings.max_pages is None else min(queued, max(settings.max_pages - done, 0))
        left_s = ahead / rate if rate and (ahead or grant.next_visit_s is None) else None  # a watch has no end
        if settings.max_time is not None:
            left_s = max(
                min(settings.max_time - (now - self._began), settings.max_time if left_s is None else left_s), 0
            )
        return Progress(
            fetched=meta.fetched(totals),
            failed=totals.get(State.FAILED, 0),
            queued=queued + totals.get(State.DEFERRED, 0),
            errors=self._batch.errors,
            pages_per_s=rate,
            elapsed_s=now - self._began,
            left_s=left_s,
            waiting_for=self._waiting_for(grant, now),
            revisits=meta.revisits(totals),
        )

    def _waiting_for(self, grant: Grant, now: float) -> str:
        if self._batch.is_full(now):
            return explain_wait(Wait.STORE, "", 0)
        if words := self._scheduler.waiting_for(now):
            return words
        if grant.next_visit_s is not None and not grant.pending:
            return explain_wait(Wait.SCHEDULE, "", max(grant.next_visit_s, 0))
        if due := grant.next_due:
            return explain_wait(Wait(due.waiting), due.host, max(due.gap_s, min(self._settings.delays_s)))
        return explain_wait(Wait.STORE, "", 0)
