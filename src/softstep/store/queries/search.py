"""What must search know of captures, beyond their rows?"""

from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup


def stamp(db: Database) -> str:
    """Changes whenever a page is fetched or pruned, and differs between crawls."""
    last = lookup.last_capture(db)
    return repr((last, db.one("SELECT at FROM capture WHERE id = ?", last), meta.tally(db, "expired_pages")))


def noindex_between(db: Database, after: int, last: int) -> set[int]:
    return {
        number for (number,) in db.all("SELECT id FROM capture WHERE id > ? AND id <= ? AND noindex = 1", after, last)
    }
