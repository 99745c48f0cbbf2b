"""The public face of moving a crawl. Until its last step, which is one write, the crawl is whole where it was."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from softstep.model.errors import UsageError, storage_failure
from softstep.settings.locations import is_bucket
from softstep.settings.table import read_settings
from softstep.startup import join
from softstep.startup.saved_settings import EACH_MACHINES_OWN
from softstep.store import archive_mark
from softstep.store.archive.writer import sweep
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.retry import Retry
from softstep.store.folder import Folder, connect, crawl_of, note_login, storage_at
from softstep.store.move import check_vacant, copy_files, copy_rows

if TYPE_CHECKING:
    from softstep.store.db.postgres.connection import Postgres

_OUTAGE_S = 120.0
_LEFT_BEHIND = "before-move"


@dataclass(frozen=True, slots=True)
class Moved:
    db: str | None
    """Without its password. None if the database has stayed, and likewise for the archive."""
    archive: str | None
    files: int
    left_behind: list[str]
    """The earlier copies, which the crawl no longer needs."""


def move(
    folder: str | os.PathLike[str],
    *,
    db: str | None = None,
    archive: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Moved:
    """Carry a stopped crawl's database to PostgreSQL, its archive to S3 or another folder, or both.

    Nothing is deleted. `progress` is told the bytes of the archive that are copied, and all of them.
    """
    given = read_settings({"db": db, "archive": archive})
    url, place, home = given["db"] and note_login(given["db"]), given["archive"], Folder(folder)
    if not (url or place):
        raise UsageError("give --db, --archive or both")
    home.open_to_read().close()
    where = home.location()
    if where.db and url not in (None, where.db):
        raise UsageError(f"{home.path} is in {where.db} already; pg_dump carries it to another server")
    with ExitStack() as stack:
        source = stack.enter_context(closing(home.open_to_write()))
        stack.callback(home.unlock)
        join.take_alone(home, source, "move")
        sweep(source, home.storage)
        mark, old_place = archive_mark.mark_of(source), meta.recall(source, "archive")
        target = stack.enter_context(closing(connect(url, writable=True))) if url and not where.db else None
        if target:
            join.await_turn(target, bool, lambda _: None)
            check_vacant(target, crawl_of(mark))
        files, changes, earlier = 0, dict[str, object](), str(home.storage)
        if place and not archive_mark.is_own(home, place):
            storage = storage_at(place, home.path)
            _check_apart(str(storage), earlier)
            _check_apart(str(storage), str(home.path / _LEFT_BEHIND))
            changes["mark"] = archive_mark.claim(storage, mark, for_copy=True)
            files = copy_files(source, home.storage, storage, Retry(_OUTAGE_S), progress or (lambda *_: None))
            changes["archive"] = archive_mark.spelled_out(place)
            changes["run"] = None  # a worker that slept through the move must not go on in the earlier place
        elif place and old_place:
            raise UsageError(f"give --archive a place outside {home.path}")
        if target:
            _hand_over(home, source, target, url, crawl_of(mark), changes)
        else:
            with source.transaction():
                for name, fact in changes.items():
                    meta.remember(source, name, fact)
                meta.forget(source, "moving")
        if changes:
            home.save(replace(home.location(), archive=str(changes["archive"])))
        source.close()
        left = _set_aside(home, database=bool(url or where.db), archive=bool(changes or old_place))
    if old_place and changes.get("mark", mark) != mark:  # or the new place is the old one by another name
        left.append(earlier if earlier != str(storage) else old_place)
    is_new = changes and (changes["mark"], changes["archive"]) != (mark, old_place)
    return Moved(url if target else None, place if is_new else None, files if is_new else 0, left)


def _check_apart(place: str, doomed: str) -> None:
    inner, outer = (each if is_bucket(each) else os.path.realpath(each) for each in (place, doomed))
    if f"{inner}/".startswith(f"{outer}/") and (inner != outer or outer.endswith(_LEFT_BEHIND)):
        raise UsageError(f"give --archive a place outside {doomed}, which is to be deleted after the move")


def _hand_over(
    home: Folder, source: Database, target: Database, url: str, mark: str, changes: dict[str, object]
) -> None:
    settings = meta.recall(source, "settings") or {}
    own = {name: settings.pop(name) for name in EACH_MACHINES_OWN if name in settings}
    copy_rows(source, cast("Postgres", target), mark, {**changes, "settings": settings})
    home.save(replace(home.location(), db=url, mark=mark, settings=own))
    meta.forget(target, "moving")


def _set_aside(home: Folder, *, database: bool, archive: bool) -> list[str]:
    paths = home.database_files * database + [home.archive] * archive
    aside = home.path / _LEFT_BEHIND
    try:
        for path in paths:
            if path.exists():
                aside.mkdir(exist_ok=True)
                with suppress(FileNotFoundError):
                    path.rename(aside / path.name)
    except OSError as error:
        raise storage_failure(aside, error) from error
    return [str(aside)] * aside.exists()
