"""How are a crawl's files and rows copied to another place? The originals are only read."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from softstep.model.errors import StorageError, UsageError
from softstep.store.archive.storage import Storage
from softstep.store.archive.writer import WarcFile
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value
from softstep.store.db.retry import Retry
from softstep.store.queries import lookup

if TYPE_CHECKING:
    from softstep.store.db.postgres.connection import Postgres


def copy_files(db: Database, source: Storage, target: Storage, retry: Retry, done: Callable[[int, int], None]) -> int:
    """Those that an earlier try carried over are not sent again. Gives their number."""
    files = lookup.warc_files(db)
    total, copied = sum(file.length for file in files), 0
    for file in files:
        try:
            retry.call(partial(_copy_file, file, source, target))
        except OSError as error:
            raise StorageError(f"cannot copy {source}/{file.name} to {target}: {error.strerror}") from error
        done(copied := copied + file.length, total)
    return len(files)


def _copy_file(file: WarcFile, source: Storage, target: Storage) -> None:
    with suppress(FileNotFoundError), target.open(file.name) as earlier:
        earlier.seek(file.length - 1)
        if (rest := len(earlier.read(2))) == 1:
            return
        if rest:
            raise StorageError(f"{target} holds a longer {file.name} than {source} does; choose an empty place")
    with source.open(file.name) as original:
        target.put(file.name, original, file.length)


def check_vacant(target: Database, mark: str) -> None:
    if meta.recall(target, "first_seed") and meta.recall(target, "moving") != mark:
        raise UsageError("that database holds a crawl already; give each crawl a database of its own")


def copy_rows(source: Database, target: "Postgres", mark: str, changes: dict[str, object]) -> None:
    """All or nothing, with these changes to `meta`. The copy is marked as not in use until a folder points to it."""
    with source.snapshot(), target.transaction():
        target.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        for table in target.tables():
            target.run(f'TRUNCATE "{table}"')
            target.copy_in(table, source.stream(f'SELECT * FROM "{table}"'))
            counting = f'SELECT count(*) FROM "{table}"'
            if value(target, counting) != value(source, counting):
                raise StorageError(f"the copy of the table {table} lacks rows; nothing was moved")
        for table in ("url", "inbox"):
            sequence = f"pg_get_serial_sequence('{table}', 'id')"
            target.run(f"SELECT setval({sequence}, coalesce(max(id), 0) + 1, false) FROM {table}")
        for name, fact in {**changes, "moving": mark}.items():
            meta.remember(target, name, fact)
        for table in target.tables():
            target.run(f'ANALYZE "{table}"')
