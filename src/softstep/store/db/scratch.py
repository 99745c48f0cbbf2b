"""A database on disk for a reader's own sorting and joining, since the crawl's connection does those in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from softstep.store.db.protocol import Database
from softstep.store.db.sqlite import Sqlite


class _Scratch(Sqlite):
    def _prepare(self, writable: bool) -> None:
        for pragma in ("journal_mode = OFF", "synchronous = OFF", "temp_store = FILE"):
            self.run(f"PRAGMA {pragma}")


@contextmanager
def open_scratch(tables: Iterable[str]) -> Iterator[Database]:
    """Each of the `tables` is what follows CREATE TABLE."""
    with (
        tempfile.TemporaryDirectory(prefix="softstep-") as folder,
        closing(_Scratch(Path(folder, "scratch.db"), writable=True)) as db,
    ):
        for table in tables:
            db.run(f"CREATE TABLE {table}")
        yield db
