"""What has expired, and what does the database forget with it?

A capture is forgotten in one transaction with all that stands on it. `previous` and `basis` may name a forgotten
capture: ids are never given out twice, so a page's history just ends there.
"""

from typing import NamedTuple

from softstep.model.states import PRUNED, Flag, Kind, State
from softstep.model.units import show_time
from softstep.store.captures import problems
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value
from softstep.store.queries import last_good

_GOING = "SELECT capture FROM fate WHERE warc_offset IS NULL"
_STEP_ROWS = 5000


class Expired(NamedTuple):
    captures: int
    pages: int
    """Those with no later capture."""
    record_bytes: int
    staying: int


class Cutoff(NamedTuple):
    before: float
    running: bool = False

    @property
    def in_use(self) -> str:
        """SQL: whether a request that a worker may have under way will be compared with capture `c`."""
        if not self.running:
            return "false"
        return f"""EXISTS (SELECT 1 FROM url CROSS JOIN host CROSS JOIN capture AS latest
            WHERE url.id = c.page AND url.state = {State.QUEUED} AND host.id = url.host AND host.owner IS NOT NULL
            AND latest.id = url.capture AND c.id IN (latest.id, latest.basis))"""

    @property
    def needed(self) -> str:
        """SQL: whether capture `c` has to stay for now, however old."""
        return (
            f"""({self.in_use} OR EXISTS (SELECT 1 FROM capture AS r WHERE r.original = c.id AND r.warc <> c.warc))"""
        )


def expired(db: Database, before: float) -> Expired:
    row = db.one(
        f"""SELECT count(*) FILTER (WHERE at < ?1),
            count(*) FILTER (WHERE at < ?1 AND kind < {Kind.SITEMAP}
                AND id = (SELECT capture FROM url WHERE url.id = page)),
            coalesce(sum(warc_length) FILTER (WHERE at < ?1), 0), count(*) FILTER (WHERE at >= ?1)
        FROM capture""",
        before,
    )
    assert row is not None
    return Expired(*row)


def has_orphans(db: Database, file: int, cutoff: Cutoff) -> bool:
    """Whether a revisit in this file names an expired original in another."""
    sql = """SELECT 1 FROM capture AS c CROSS JOIN capture AS o
        WHERE c.warc = ?1 AND o.id = c.original AND o.at < ?2 AND o.warc <> c.warc LIMIT 1"""
    return db.one(sql, file, cutoff.before) is not None


def has_expired(db: Database, file: int, cutoff: Cutoff) -> bool:
    sql = f"SELECT 1 FROM capture AS c WHERE c.warc = ? AND c.at < ? AND NOT {cutoff.needed} LIMIT 1"
    return db.one(sql, file, cutoff.before) is not None


def is_overtaken(db: Database, cutoff: Cutoff) -> bool:
    """Whether the crawl has come to need a capture since it was marked to go."""
    return db.one(f"SELECT 1 FROM capture AS c WHERE c.id IN ({_GOING}) AND {cutoff.needed} LIMIT 1") is not None


def forget_unarchived(db: Database, cutoff: Cutoff, after: int) -> int | None:
    """One step through the captures that have no record. Gives where the next starts, if there is one."""
    first: int | None = value(db, "SELECT min(id) FROM capture WHERE id > ?", after)
    if first is None:
        return None
    with db.transaction():
        db.run("DELETE FROM fate")
        db.run(
            f"""INSERT INTO fate (capture) SELECT id FROM capture AS c
            WHERE id >= ? AND id < ? AND warc IS NULL AND at < ? AND NOT {cutoff.in_use}""",
            *(first, first + _STEP_ROWS, cutoff.before),
        )
        settle(db, cutoff)
    return first + _STEP_ROWS - 1


def settle(db: Database, cutoff: Cutoff) -> None:
    """Give each capture in `fate` its fate. Call it inside a transaction."""
    copies = _copies(db)
    db.run(
        """UPDATE content SET capture = heir.capture FROM fate AS heir
        WHERE content.key IN (heir.body_key, heir.payload_key) AND content.capture = heir.heir_of"""
    )
    db.run(
        """DELETE FROM content WHERE key IN (SELECT content.key FROM fate CROSS JOIN content
            WHERE warc_offset IS NULL AND content.key IN (body_key, payload_key) AND content.capture = fate.capture)"""
    )
    # A copy of a page that goes becomes a copy of the page that now holds the payload.
    db.run(
        """UPDATE capture SET duplicate_of =
            (SELECT nullif(o.page, capture.page) FROM capture AS o WHERE o.id = coalesce(fate.original, fate.capture))
        FROM fate WHERE capture.id = fate.capture AND fate.warc_offset IS NOT NULL AND duplicate_of IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM url CROSS JOIN capture AS first
            WHERE url.id = capture.duplicate_of AND first.id = url.capture AND first.at >= ?)""",
        cutoff.before,
    )
    db.run(
        """UPDATE capture SET warc_offset = fate.warc_offset, warc_length = fate.warc_length, original = fate.original
        FROM fate WHERE capture.id = fate.capture AND fate.warc_offset IS NOT NULL"""
    )
    _forget_pages(db, cutoff)
    db.run(f"DELETE FROM capture WHERE id IN ({_GOING})")
    meta.add(db, {"duplicates": _copies(db) - copies})
    db.run("DELETE FROM fate")


def _forget_pages(db: Database, cutoff: Cutoff) -> None:
    """A page that loses its latest capture is deferred: it is known, and the next run fetches it whole."""
    pages = f"""SELECT url.id FROM capture AS c CROSS JOIN url
        WHERE c.id IN ({_GOING}) AND url.id = c.page AND url.capture = c.id"""
    # Readers also have to forget a page that loses its last good capture and keeps a later error.
    expiring = f"""FROM capture AS c CROSS JOIN url WHERE c.id IN ({_GOING}) AND url.id = c.page
        AND (url.capture = c.id OR {last_good.stands("c", "url.capture")})"""
    meta.add(db, {"expired_pages": value(db, f"SELECT count(*) {expiring}")})
    db.run(f"UPDATE url SET flags = flags & ~{Flag.STORED} WHERE id IN (SELECT url.id {expiring})")
    problems.forget(db, [page for (page,) in db.all(f"SELECT DISTINCT url FROM problem WHERE url IN ({pages})")])
    db.run(f"DELETE FROM row WHERE page IN ({pages})")
    db.run(f"DELETE FROM visit WHERE url IN ({pages})")
    detail = f"{PRUNED} {show_time(cutoff.before)} and were pruned"
    db.run(
        f"""UPDATE url SET state = {State.DEFERRED}, tries = 0, detail = ?,
            flags = flags & ~{Flag.REVIVED | Flag.PROBE | Flag.GUESSED_SCHEME} | {Flag.COUNTED}
        WHERE id IN ({pages}) AND state IN ({State.FETCHED}, {State.FAILED}) AND kind <> {Kind.ROBOTS}""",
        detail,
    )
    db.run(
        f"""UPDATE url SET capture = NULL, detail = CASE WHEN state = {State.QUEUED} THEN ? ELSE detail END
        WHERE id IN ({pages})""",
        detail,
    )


def _copies(db: Database) -> int:
    sql = """SELECT count(*) FROM fate CROSS JOIN capture AS c CROSS JOIN url
        WHERE c.id = fate.capture AND c.duplicate_of IS NOT NULL AND url.id = c.page AND url.capture = c.id"""
    return int(value(db, sql))
