"""In what state is the crawl's database, and where does it go before a repair changes anything?"""

import os
import time
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from softstep.model.errors import DamagedDatabaseError, NewerFormatError, NoCrawlError, UsageError, storage_failure
from softstep.store.archive.storage import sync_folder
from softstep.store.db import meta, schema
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder, with_login
from softstep.store.survey import SET_ASIDE

_SALVAGED = ("settings", "archive", "login_hosts")
_DERIVED = ("derived.db", "index")


class Condition(StrEnum):
    SOUND = "sound"
    OUTDATED = "outdated"
    """It is sound, and lacks some of the archive's records."""
    DAMAGED = "damaged"
    EMPTY = "empty"
    MISSING = "missing"


class OldDatabase(NamedTuple):
    condition: Condition
    db: Database | None = None
    """Only if it is sound."""
    salvaged: dict[str, Any] | None = None
    """What could be read of a damaged one."""


def examine(folder: Folder, url: str | None) -> OldDatabase:
    if not url and not folder.database.exists():
        return OldDatabase(Condition.MISSING)
    db, salvaged, condition = None, {}, Condition.DAMAGED
    try:
        db = folder.connect_to_read(url)
        salvaged = {name: meta.recall(db, name) for name in _SALVAGED}
        for table in schema.TABLES:
            db.one(f'SELECT 1 FROM "{table}"')
        # The thorough check also compares each index with its table.
        if not (db.problems() if url else db.one("PRAGMA integrity_check(1)") != ("ok",)):
            if meta.recall(db, "first_seed") or meta.recall(db, "repairing"):
                return OldDatabase(Condition.SOUND, db)
            condition = Condition.EMPTY
    except NoCrawlError:
        condition = Condition.EMPTY
    except NewerFormatError:
        raise
    except UsageError:
        if url:  # which is about the URL or the server, where for a file it means that it is no crawl's
            raise
    except (DamagedDatabaseError, ValueError, TypeError):
        pass
    if db:
        db.close()
    return OldDatabase(condition, None, salvaged)


def set_aside(folder: Folder, url: str | None, old: OldDatabase) -> str | None:
    """A sound one is copied, and any other is moved. Gives its place, if there was one."""
    stamp = f"{time.strftime('%Y%m%d_%H%M%S', time.gmtime())}_{os.urandom(2).hex()}"
    place = folder.path / SET_ASIDE / f"before-repair-{stamp}"
    try:
        _move(folder, place, [folder.path / name for name in _DERIVED])  # which go by the captures' ids
        if url:
            return _set_schema_aside(url, f"softstep_before_repair_{stamp}", keep=old.db is not None)
        if old.db:
            place.mkdir(parents=True, exist_ok=True)
            old.db.run("VACUUM INTO ?", str(place / folder.database.name))
        elif not _move(folder, place, folder.database_files):
            return None
    except OSError as error:
        raise storage_failure(place, error) from error
    return str(place)


def _move(folder: Folder, place: Path, paths: list[Path]) -> bool:
    if present := [path for path in paths if path.exists()]:
        place.mkdir(parents=True, exist_ok=True)
        for path in present:
            with suppress(FileNotFoundError):
                path.rename(place / path.name)
        sync_folder(place)
        sync_folder(folder.path)
    return bool(present)


def _set_schema_aside(url: str, name: str, *, keep: bool) -> str | None:
    from softstep.store.db.postgres.connection import Schemas

    with closing(Schemas(with_login(url), writable=True)) as schemas:
        if not schemas.tables():
            return None
        if not (keep or schemas.exclude_others()):
            raise UsageError("another softstep is opening, pruning or moving the crawl. Try again later")
        schemas.set_aside(name, keep=keep)
    return f"the schema {name}"
