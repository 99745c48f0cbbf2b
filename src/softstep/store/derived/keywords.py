"""Which keywords has the crawl seen, and how many did each capture add? Kept in `derived.db`, so counts are exact."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from softstep.model.states import Kind
from softstep.store.db.protocol import Database, batch_of, value
from softstep.store.derived import database as derived_db

MARK = "keywords"


class Wording(NamedTuple):
    capture: int
    words: Set[str] | None
    """None if its record could not be read."""


def prepare(db: Database, crawl: Database) -> None:
    """Starts afresh if a capture that was taken in has been pruned."""
    with db.transaction():
        db.run("CREATE TABLE IF NOT EXISTS keyword (word TEXT PRIMARY KEY) WITHOUT ROWID")
        db.run("CREATE TABLE IF NOT EXISTS keyword_gain (capture INTEGER PRIMARY KEY, n INTEGER)")
        held = value(crawl, "SELECT count(*) FROM capture WHERE id <= ?", derived_db.mark(db, MARK))
        if held != value(db, "SELECT count(*) FROM keyword_gain"):
            db.run("DELETE FROM keyword")
            db.run("DELETE FROM keyword_gain")
            db.run("DELETE FROM mark WHERE name = ?", MARK)


def captures_after(crawl: Database, after: int, last: int, limit: int) -> list[int]:
    rows = crawl.stream("SELECT id FROM capture WHERE id > ? AND id <= ? ORDER BY id LIMIT ?", after, last, limit)
    return [number for (number,) in rows]


def add(db: Database, wording: Wording) -> None:
    gained = None
    if wording.words is not None:
        before = value(db, "SELECT total_changes()")
        db.run("INSERT OR IGNORE INTO keyword SELECT * FROM batch", batch=batch_of("word", set(wording.words)))
        gained = value(db, "SELECT total_changes()") - before
    db.run(
        """INSERT INTO keyword_gain VALUES (?, ?)
        ON CONFLICT (capture) DO UPDATE SET n = coalesce(n + excluded.n, n, excluded.n)""",
        wording.capture,
        gained,
    )


def next_unread(db: Database, after: int) -> int | None:
    found: int | None = value(db, "SELECT min(capture) FROM keyword_gain WHERE capture > ? AND n IS NULL", after)
    return found


def unread(db: Database) -> int:
    return int(value(db, "SELECT count(*) FROM keyword_gain WHERE n IS NULL"))


def gains(db: Database) -> Iterator[tuple[int, int]]:
    return db.stream("SELECT capture, n FROM keyword_gain WHERE n > 0")


def is_first_page_with_its_body(crawl: Database, capture: int) -> bool:
    sql = f"""SELECT 1 FROM capture AS c LEFT JOIN capture AS first ON first.id = c.original
        WHERE c.id = ? AND c.kind = {Kind.PAGE}
        AND (first.id IS NULL OR first.id > c.id OR first.kind <> {Kind.PAGE} OR first.status <> 200)"""
    return crawl.one(sql, capture) is not None
