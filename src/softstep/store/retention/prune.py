"""In what order do expired captures go?

Revisits first stop naming expired originals, and only then do those go. So the crawl is whole after every step.
"""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from softstep.model.errors import LeaseLostError, OutageError
from softstep.store.archive.storage import Storage
from softstep.store.archive.writer import FILES_PER_WORKER, ArchiveWriter, WarcFile, sweep
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.leases.hosts import Leases
from softstep.store.queries import lookup
from softstep.store.retention import expiry
from softstep.store.retention.expiry import Cutoff
from softstep.store.retention.rewrite import Rewrite

_STEP_S = 0.2
_ROUNDS_PER_AGE = 50
_LEAST_REST_S = 1.0
_FINISHED = """SELECT id, name, length FROM warc WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM gone WHERE worker = ?2)
    AND NOT EXISTS (SELECT 1 FROM worker WHERE worker.id = ?2 AND open_file <= ?1)"""


def prune_before(db: Database, storage: Storage, before: float) -> None:
    """Call it only while no worker runs, and after their files are finished."""
    sweep(db, storage)
    for _ in _steps(db, storage, Cutoff(before)):
        pass


def _steps(db: Database, storage: Storage, cutoff: Cutoff) -> Generator[None, None, None]:
    """A file that may still grow is left for a later round."""
    for is_due in (expiry.has_orphans, expiry.has_expired):
        for number in [file.id for file in lookup.warc_files(db)]:
            if is_due(db, number, cutoff) and (row := db.one(_FINISHED, number, number // FILES_PER_WORKER)):
                yield from Rewrite(db, storage, WarcFile(*row), cutoff).steps()
            yield
    after: int | None = 0
    while after is not None:
        after = expiry.forget_unarchived(db, cutoff, after)
        yield


class _Fenced:
    """A database whose transactions fail once the worker is evicted, and another may have taken up the pruning."""

    def __init__(self, db: Database, fence: Callable[[], object]) -> None:
        self._db, self._fence = db, fence

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._db.transaction():
            self._fence()
            yield


class Pruner:
    """Prunes between a worker's commits, in steps that are short beside its lease. Only one worker's does.

    A round may rewrite every file that has a revisit, so rounds are rare beside the age that is kept. Every worker
    ends its file as often, since only a finished one can be rewritten.
    """

    def __init__(self, db: Database, writer: ArchiveWriter, leases: Leases, keep_s: float) -> None:
        self._db = cast(Database, _Fenced(db, leases.standing))
        self._writer, self._worker, self._keep_s = writer, leases.worker, keep_s
        self._rest_s = max(keep_s / _ROUNDS_PER_AGE, _LEAST_REST_S)
        self._round: Generator[None, None, None] | None = None
        self._due = 0.0

    def step(self) -> bool:
        """Returns whether a round is under way."""
        self._writer.end_file(older_than_s=self._rest_s)
        try:
            return self._step()
        except OutageError:  # the next round starts afresh
            self._round, self._due = None, 0.0
            return False

    def _step(self) -> bool:
        if self._round is None:
            if (now := self._db.now()) < self._due:
                return False
            if not self._is_ours():
                self._due = now + min(self._rest_s, 60.0)
                return False
            sweep(self._db, self._writer.storage)
            self._round = _steps(self._db, self._writer.storage, Cutoff(max(now - self._keep_s, 0), running=True))
        deadline = time.monotonic() + _STEP_S
        for _ in self._round:
            if time.monotonic() >= deadline:
                return True
        self._round, self._due = None, self._db.now() + self._rest_s
        return False

    def _is_ours(self) -> bool:
        db = self._db
        with db.transaction():
            pruner = meta.recall(db, "keeper")
            if pruner != self._worker and db.one("SELECT 1 FROM worker WHERE id = ?", pruner):
                return False
            meta.remember(db, "keeper", self._worker)
        return True

    def close(self) -> None:
        if self._round:
            with suppress(LeaseLostError, OutageError):
                self._round.close()
