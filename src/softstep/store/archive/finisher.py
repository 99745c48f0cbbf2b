"""Who finishes the archive's files? Their worker; or, once it is evicted, whichever worker hears of that first.

It happens on a thread that writes nothing to the database, because an upload can take longer than a lease.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from softstep.model.errors import OutageError, storage_failure
from softstep.store.archive import pending
from softstep.store.archive.storage import Storage
from softstep.store.archive.writer import FILES_PER_WORKER, WarcFile, lengths_of, recover
from softstep.store.db.protocol import Database, batch_of

CLAIM_S = 600.0
"""After this long, another worker may start on the same files. That does no harm."""

_Jobs = dict[int, tuple[Callable[[], None], Future[None]]]


class Finisher:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._thread = ThreadPoolExecutor(1, "softstep-archive")
        self._files: _Jobs = {}
        self._evicted: _Jobs = {}
        self._claimed: dict[int, dict[str, int]] = {}
        self._settled: list[int] = []

    def first_unfinished(self, first_open: int) -> int:
        return min(first_open, *self._files) if self._files else first_open

    def consult(self, db: Database, now: float) -> None:
        """Inside a transaction: report what is done, and claim what nobody is seeing to."""
        workers = []
        if self._settled or unclaimed(db, now):
            db.serialize()
            for worker in self._settled:
                sign_off(db, worker)
            workers = unclaimed(db, now)[:64]
        db.run(
            "UPDATE gone SET claimed_until = ? WHERE worker IN (SELECT id FROM batch)",
            now + CLAIM_S,
            batch=batch_of("id", workers),
        )
        self._claimed = {worker: lengths_of(db, worker) for worker in workers}

    def carry_on(self, ended: list[WarcFile]) -> None:
        """After that transaction."""
        for file in ended:
            self._start(self._files, file.id, partial(self._finish, file))
        for worker, lengths in self._claimed.items():
            self._start(self._evicted, worker, partial(recover, self._storage, worker, lengths))
        self._claimed = {}
        self._collect(self._files)
        self._settled = self._collect(self._evicted)

    def _finish(self, file: WarcFile) -> None:
        try:
            self._storage.finish(file.name, file.length)
        except FileNotFoundError:  # we were evicted meanwhile, and it has been finished and pruned
            pass
        except OSError as error:
            raise storage_failure(self._storage, error) from error

    def _start(self, jobs: _Jobs, key: int, job: Callable[[], None]) -> None:
        jobs[key] = (job, self._thread.submit(job))

    def _collect(self, jobs: _Jobs) -> list[int]:
        done = []
        for key, (job, future) in list(jobs.items()):
            if future.done():
                try:
                    future.result()
                except OutageError:
                    self._start(jobs, key, job)
                else:
                    del jobs[key]
                    done.append(key)
        return done

    def close(self) -> list[int]:
        """Gives the evicted workers that it had claimed, done or not."""
        self._thread.shutdown(cancel_futures=True)
        return [*self._evicted, *self._settled]


def sign_off(db: Database, worker: int) -> None:
    """Inside a transaction, once all files of this evicted worker are finished."""
    pending.drop_files(db, worker * FILES_PER_WORKER + 1, (worker + 1) * FILES_PER_WORKER - 1)
    db.run("DELETE FROM gone WHERE worker = ?", worker)


def release_claims(db: Database) -> None:
    db.run("UPDATE gone SET claimed_until = 0")


def finish_for(db: Database, storage: Storage, workers: list[int] | None = None) -> None:
    """Here and now, for these evicted workers or for all."""
    for worker in [worker for (worker,) in db.all("SELECT worker FROM gone")] if workers is None else workers:
        recover(storage, worker, lengths_of(db, worker))
        with db.transaction():
            sign_off(db, worker)


def unclaimed(db: Database, now: float) -> list[int]:
    return [worker for (worker,) in db.all("SELECT worker FROM gone WHERE claimed_until < ?", now)]
