"""Do this folder, this database and this archive belong together?

A crawl that is not all in one folder has a random *mark*. Its database, its archive and each machine's folder hold
it. That proves that two machines see one archive, and keeps a crawl from cutting the files of another.
A move gives the mark a new ending, so that neither the earlier copy nor a half-made one passes for the archive.
"""

import io
import os
from contextlib import suppress
from pathlib import Path

from softstep.model.errors import OutageError, StorageError, UsageError, storage_failure
from softstep.settings.locations import is_bucket
from softstep.store.archive.storage import Directory, Storage
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value
from softstep.store.folder import Folder, crawl_of, storage_at
from softstep.store.survey import repair_command

MARK_FILE = "softstep-archive.txt"


def bind(folder: Folder, db: Database, url: str | None, wanted: str | None) -> None:
    """Check the archive, or give a new crawl its own. Call it while others are excluded."""
    if wanted and is_own(folder, wanted):
        wanted = None
    where, place = folder.location(), meta.recall(db, "archive")
    if meta.recall(db, "moving") and not where.mark:
        raise UsageError("a move into that database did not end; run softstep move again")
    if where.archive and not place:
        raise StorageError(
            f"the database of {folder.path} does not know its archive in {where.archive.partition('?')[0]}, and may be "
            f"an older copy. Nothing was changed. To take that in: {repair_command(folder.path)}"
        )
    if not (db.shared or place or wanted):
        return
    before = repr(where)
    where.db = url or where.db
    if place:
        mine = wanted or where.mounts.get(place, place)
        check(storage_at(mine, folder.path), meta.recall(db, "mark"))
        where.mounts = {} if place in (mine, spelled_out(mine)) else {place: mine}
    elif db.shared and meta.recall(db, "first_seed") and not where.mark:
        raise UsageError(
            "cannot join that crawl: its archive is inside the folder that started it, which other machines cannot "
            "reach. Stop it there, and run: softstep move CRAWL --archive s3://BUCKET/PREFIX (or a shared path)"
        )
    elif db.shared and (name := _lacking(folder, db)):
        raise UsageError(
            f"this crawl's archive is inside one folder, and {folder.archive} lacks {name}. "
            "Go on from the folder that ran it last, or copy its files here"
        )
    elif wanted and meta.tally(db, "captures"):
        raise UsageError(f"{folder.path} holds its own archive; to carry it over: softstep move CRAWL --archive PLACE")
    elif wanted:
        claim(storage_at(wanted, folder.path), mark_of(db))
        meta.remember(db, "archive", spelled_out(wanted))
        with suppress(OSError):
            folder.archive.rmdir()
    where.archive = meta.recall(db, "archive")
    if db.shared:
        where.mark = crawl_of(mark_of(db))
        meta.forget(db, "moving")
    if repr(where) != before:
        folder.save(where)
    if not (place or wanted):
        try:
            folder.archive.mkdir(exist_ok=True)
        except OSError as error:
            raise storage_failure(folder.archive, error) from error
    folder.find_storage(db)


def _lacking(folder: Folder, db: Database) -> str | None:
    """The newest file, if it is not here. A copy of the folder has the mark, but not what the other wrote since."""
    newest = value(db, "SELECT name FROM warc ORDER BY id DESC LIMIT 1")
    return None if not newest or (folder.archive / newest).exists() else str(newest)


def is_own(folder: Folder, place: str) -> bool:
    return not is_bucket(place) and Path(place).resolve() == folder.archive.resolve()


def spelled_out(place: str) -> str:
    if not is_bucket(place):
        return place
    from softstep.store.archive.s3_client import with_server

    return with_server(place)


def mark_of(db: Database) -> str:
    if not (mark := meta.recall(db, "mark")):
        meta.remember(db, "mark", mark := os.urandom(16).hex())
    return str(mark)


def claim(storage: Storage, mark: str, *, for_copy: bool = False) -> str:
    """Gives the mark that the place now has. That is `mark` if it had it already, or is not `for_copy`."""
    try:
        found = mark_on(storage)
        has_files = isinstance(storage, Directory) and any(storage.path.glob("softstep-*.warc.gz"))
        if crawl_of(found) != crawl_of(mark) and (found or has_files):
            raise UsageError(
                f"--archive {storage} holds another crawl's archive; give each crawl a place of its own. If that "
                "crawl's database is lost, softstep repair with the same --archive rebuilds it"
            )
        if for_copy and found != mark:
            mark = f"{crawl_of(mark)} {os.urandom(8).hex()}"
        put_mark(storage, mark)
    except OSError as error:
        raise UsageError(f"--archive {storage}: cannot write there: {error.strerror}") from None
    return mark


def check(storage: Storage, mark: str) -> None:
    """That this machine reads and writes the crawl's archive."""
    refusal = f"this machine cannot reach the crawl's archive at {storage}"
    try:
        if (found := mark_on(storage)) != mark:
            if crawl_of(found) == crawl_of(mark):
                raise UsageError(
                    f"{storage} holds a copy that a move left, not the crawl's archive; leave out --archive"
                )
            reason = "another crawl's archive is there" if found else f"its file {MARK_FILE} is not there"
            raise UsageError(f"{refusal}: {reason}. Mount it, or give --archive with its place on this machine")
        _put(storage, probe := f"softstep-probe-{os.urandom(8).hex()}", b"-")
        storage.delete(probe)
    except OSError as error:
        raise StorageError(f"{refusal}: {error.strerror}") from None
    except OutageError as error:
        raise OutageError(f"{refusal}: {str(error).partition(': ')[2]}") from None


def mark_on(storage: Storage) -> str | None:
    try:
        with storage.open(MARK_FILE) as file:
            return file.read(64).decode(errors="replace").strip()
    except FileNotFoundError:
        return None


def put_mark(storage: Storage, mark: str) -> None:
    _put(storage, MARK_FILE, f"{mark}\n".encode())


def _put(storage: Storage, name: str, data: bytes) -> None:
    storage.put(name, io.BytesIO(data), len(data))
