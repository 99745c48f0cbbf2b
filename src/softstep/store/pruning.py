"""In what order do expired captures go?

Revisits first stop naming expired originals, and only then do those go. So the crawl is whole after every step.
"""

import time
from collections.abc import Callable, Generator
from pathlib import Path

from softstep.store import archive, expiry, reading
from softstep.store.database import Database
from softstep.store.expiry import Cutoff
from softstep.store.rewriting import Rewrite

_STEP_S = 0.2
_ROUNDS_PER_AGE = 50
_LEAST_REST_S = 1.0


def prune(db: Database, folder: Path, before: float) -> None:
    """Call it only while holding the folder's lock."""
    for (worker,) in db.all("SELECT id FROM worker"):
        archive.recover(db, folder, worker)
    archive.sweep(db, folder)
    for _ in _steps(db, folder, Cutoff(before), lambda _file: None):
        pass


def _steps(db: Database, folder: Path, cutoff: Cutoff, finish: Callable[[int], None]) -> Generator[None, None, None]:
    """`finish` makes sure that nothing more is appended to a file."""
    for is_due in (expiry.has_orphans, expiry.has_expired):
        for number in [file.id for file in reading.warc_files(db)]:
            if is_due(db, number, cutoff):
                finish(number)
                row = db.one("SELECT id, name, length FROM warc WHERE id = ?", number)
                assert row is not None
                yield from Rewrite(db, folder, reading.WarcFile(*row), cutoff).steps()
            yield
    after: int | None = 0
    while after is not None:
        after = expiry.forget_unarchived(db, cutoff, after)
        yield


class Keeper:
    """Prunes between a worker's commits, in steps that are short beside its lease.

    A round may rewrite every file that has a revisit, so rounds are rare beside the age that is kept.
    """

    def __init__(self, db: Database, writer: archive.ArchiveWriter, keep_s: float) -> None:
        self._db, self._writer, self._keep_s = db, writer, keep_s
        self._round: Generator[None, None, None] | None = None
        self._due = 0.0

    def step(self) -> bool:
        """Returns whether a round is under way."""
        if self._round is None:
            if (now := self._db.now()) < self._due:
                return False
            cutoff = Cutoff(max(now - self._keep_s, 0), running=True)
            self._round = _steps(self._db, self._writer.folder, cutoff, self._finish)
        deadline = time.monotonic() + _STEP_S
        for _ in self._round:
            if time.monotonic() >= deadline:
                return True
        self._round, self._due = None, self._db.now() + max(self._keep_s / _ROUNDS_PER_AGE, _LEAST_REST_S)
        return False

    def _finish(self, file: int) -> None:
        if file == self._writer.open_file:
            self._writer.close()

    def close(self) -> None:
        if self._round:
            self._round.close()
