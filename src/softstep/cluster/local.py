"""One worker in this process. Whenever it loses its lease, a new one takes its place."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from softstep.crawl.context import Run
from softstep.crawl.worker import Worker
from softstep.model.errors import LeaseLostError, OutageError
from softstep.model.progress import Ending, Watcher
from softstep.store.db.retry import Retry

OUTAGE_LEASES = 20
"""How long an outage is waited out."""


@dataclass(frozen=True)
class Tally:
    requests: int = 0
    pages: int = 0
    changes: Counter[str] = field(default_factory=Counter)
    hook_errors: int = 0
    """In other processes than the one that reads this."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.requests + other.requests,
            self.pages + other.pages,
            self.changes + other.changes,
            self.hook_errors + other.hook_errors,
        )


class WorkerPool(Protocol):
    """The workers of a run, wherever they are."""

    @property
    def tally(self) -> Tally: ...

    def stop(self, ending: Ending) -> None:
        """Call it on the loop."""

    async def work(self) -> Ending: ...


class LocalPool:
    def __init__(self, run: Run, watcher: Watcher, enlisted: Callable[[int], None] = lambda _: None) -> None:
        self._retry = Retry(OUTAGE_LEASES * run.settings.lease, watcher.noticed)
        self._run = replace(run, membership=replace(run.membership, retry=self._retry))
        self._watcher, self._enlisted = watcher, enlisted
        self._earlier = Tally()
        self._worker: Worker | None = None
        self._ending: Ending | None = None

    @property
    def tally(self) -> Tally:
        if (worker := self._worker) is None:
            return self._earlier
        return self._earlier + Tally(worker.batch.requests, worker.batch.pages, worker.batch.changes.copy())

    @property
    def stuck_s(self) -> float:
        return worker.stuck_s if (worker := self._worker) else 0.0

    def stop(self, ending: Ending) -> None:
        self._ending = self._ending or ending
        self._retry.end()
        if self._worker:
            self._worker.stop(ending)

    async def work(self) -> Ending:
        while not self._ending:
            self._worker = Worker(self._run, self._watcher)
            try:
                return await self._worker.work(self._enlisted)
            except LeaseLostError as error:
                self._watcher.noticed(f"{error}; it starts afresh")
            except OutageError:
                if not self._ending:
                    raise
            finally:
                self._earlier, self._worker = self.tally, None
        return self._ending
