"""Where is the archive that a repair reads, and how are the database and the folder tied to it again?"""

import os
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from softstep.model.errors import UsageError
from softstep.store import archive_mark
from softstep.store.archive.pending import Pending
from softstep.store.archive.storage import Directory, Storage
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder, crawl_of, storage_at
from softstep.store.repair.old_database import OldDatabase
from softstep.store.survey import our_files


class Place(NamedTuple):
    storage: Storage
    name: str | None = None
    """The crawl's name for it. None for the folder's own archive."""
    mine: str | None = None
    """This machine's name for it."""
    mark: str | None = None
    needs_binding: bool = False


def find(folder: Folder, old: OldDatabase, given: str | None, url: str | None) -> Place:
    where, db = folder.location(), old.db
    known = meta.recall(db, "archive") if db else (old.salvaged or {}).get("archive")
    name = known or where.archive or (given and archive_mark.spelled_out(given))
    if not name or archive_mark.is_own(folder, given or name):
        return Place(Directory(folder.archive))
    mine = given or where.mounts.get(name, name)
    storage = storage_at(mine, folder.path, Pending(partial(folder.connect_to_read, url)) if db else None)
    found, expected = archive_mark.mark_on(storage), meta.recall(db, "mark") if db else where.mark
    # Or a share that is not mounted would pass for an archive that has lost everything.
    if not (found or our_files(storage)):
        raise UsageError(f"the crawl's archive is not at {storage}. Mount it, or give --archive with its place")
    if found and expected and crawl_of(found) != crawl_of(expected):
        raise UsageError(f"{storage} holds another crawl's archive; give --archive with this crawl's")
    if found and known and db and found != expected:
        raise UsageError(f"{storage} holds a copy that a move left, not the crawl's archive")
    return Place(storage, name, mine, found or expected, needs_binding=not (found and known))


def bind(folder: Folder, db: Database, url: str | None, place: Place) -> None:
    where = folder.location()
    if not (place.name or url):
        folder.archive.mkdir(exist_ok=True)
    else:
        mark = place.mark or meta.recall(db, "mark") or where.mark or os.urandom(16).hex()
        with db.transaction():
            meta.remember(db, "mark", mark)
            meta.remember(db, "archive", place.name)
        if place.name and not archive_mark.mark_on(place.storage):
            archive_mark.put_mark(place.storage, mark)
        is_alias = place.name and place.mine and place.name not in (place.mine, archive_mark.spelled_out(place.mine))
        mounts = {place.name: place.mine} if is_alias and place.name and place.mine else {}
        folder.save(replace(where, db=url, mark=url and crawl_of(mark), archive=place.name, mounts=mounts))
    folder.find_storage(db, afresh=True)
