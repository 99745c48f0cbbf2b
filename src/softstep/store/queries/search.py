"""What must search know of captures, beyond their rows?"""

from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup


def stamp(db: Database) -> str:
    """Changes whenever a page is fetched or pruned or a trap is ruled on, and differs between crawls."""
    last = lookup.last_capture(db)
    counts = [meta.tally(db, name) for name in ("expired_pages", "news")]
    return repr((last, db.one("SELECT at FROM capture WHERE id = ?", last), *counts))


def noindex_between(db: Database, after: int, last: int) -> set[int]:
    return {
        number for (number,) in db.all("SELECT id FROM capture WHERE id > ? AND id <= ? AND noindex = 1", after, last)
    }
