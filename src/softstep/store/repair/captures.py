"""Which captures have lost their bytes, and how does a page's history close up when captures go or come?

Call whatever writes inside a transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from softstep.model.capture import is_telling
from softstep.model.states import Flag, Kind, State
from softstep.store.captures import problems, renderings
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.queries import last_good
from softstep.store.repair.records import Records

LOST = "its stored bytes were lost"
_STEP_ROWS = 5000
_AGAIN = f"""state = {State.QUEUED}, tries = 0, detail = '{LOST}',
    flags = flags & ~{Flag.REVIVED | Flag.PROBE | Flag.GUESSED_SCHEME | Flag.STORED} | {Flag.COUNTED}"""
_DONE = f"state IN ({State.FETCHED}, {State.FAILED}) AND kind <> {Kind.ROBOTS}"


class _Version(NamedTuple):
    at: float
    id: int
    previous: int | None
    status: int | None
    truncated: str | None
    basis: int | None


def compare(db: Database, records: Records) -> Iterator[int]:
    """Tell `records` which of them are owned, and which captures are lost. Yields the ids that it has come to."""
    for after in range(0, value(db, "SELECT coalesce(max(id), 0) FROM capture"), _STEP_ROWS):
        rows = db.all(
            f"""SELECT c.id, c.url, c.at, coalesce(c.payload_digest, c.digest), file.name, c.warc_offset,
                c.served, c.original, o.url, other.name, o.warc_offset,
                url.id IS NOT NULL AND {last_good.stands("c", "url.capture")}
            FROM capture AS c LEFT JOIN warc AS file ON file.id = c.warc LEFT JOIN url ON url.id = c.page
            LEFT JOIN capture AS o ON o.id = c.original LEFT JOIN warc AS other ON other.id = o.warc
            WHERE c.id > ? AND c.id <= ? AND c.warc IS NOT NULL""",
            *(after, after + _STEP_ROWS),
        )
        for capture, url, at, digest, file, offset, served, original, its_url, its_file, its_offset, stands in sorted(
            rows
        ):
            has_payload = original is None or records.has(its_file, its_offset, its_url, digest, is_revisit=False)
            has_payload = has_payload and not (served and records.is_lost(served))
            if has_payload and records.has(file, offset, url, digest, is_revisit=original is not None):
                records.own(file, offset)
            else:
                records.lose(capture, (url, at) if stands and not served else None)
        yield after


def without_capture(db: Database) -> Iterator[list[int]]:
    """Pages that are done, or name a capture, though the database has none for them."""
    for after in range(0, value(db, "SELECT coalesce(max(id), 0) FROM url"), _STEP_ROWS * 10):
        rows = db.all(
            f"""SELECT id FROM url WHERE id > ? AND id <= ? AND kind <> {Kind.ROBOTS}
            AND (state = {State.FETCHED} OR capture IS NOT NULL)
            AND NOT EXISTS (SELECT 1 FROM capture WHERE capture.id = url.capture)""",
            *(after, after + _STEP_ROWS * 10),
        )
        if rows:
            yield [page for (page,) in rows]


def start_over(db: Database, pages: Sequence[int]) -> None:
    db.run("UPDATE url SET capture = NULL WHERE id IN (SELECT id FROM batch)", batch=batch_of("id", pages))
    queue_again(db, pages)


def queue_again(db: Database, pages: Sequence[int]) -> None:
    db.run(f"UPDATE url SET {_AGAIN} WHERE id IN (SELECT id FROM batch) AND {_DONE}", batch=batch_of("id", pages))
    problems.forget(db, pages)


def forget(db: Database, captures: Sequence[int]) -> None:
    """A page that loses the capture that stands for it falls back on an earlier one, and is queued.

    One that loses only its rendering is drawn again.
    """
    ids = batch_of("id", captures)
    rows = db.all(
        f"""SELECT c.id, c.page, c.digest, coalesce(c.payload_digest, c.digest),
            c.id = url.capture OR {last_good.stands("c", "url.capture")}
        FROM batch CROSS JOIN capture AS c LEFT JOIN url ON url.id = c.page WHERE c.id = batch.id""",
        batch=ids,
    )
    going, keys, stood = defaultdict[int, set[int]](set), [], set()
    for capture, page, *digests, stands in rows:
        keys += [(sign * int(each[:15], 16), capture) for each in set(digests) if each for sign in (1, -1)]
        if page:
            going[page].add(capture)
            stood |= {page} if stands else set()
    for page, its_captures in going.items():
        relink(db, page, going=its_captures)
    renderings.restore_shells(db, sorted(stood), captures)
    queue_again(db, sorted(stood))
    db.run("DELETE FROM content WHERE (key, capture) IN (SELECT * FROM batch)", batch=Rows("key, capture", keys))
    db.run("DELETE FROM capture WHERE id IN (SELECT id FROM batch)", batch=ids)


def relink(db: Database, page: int, *, going: Collection[int] = (), coming: int | None = None) -> None:
    """Chain the page's captures in the order of time, without those `going` and with the one `coming`."""
    history = list(_history(db, value(db, "SELECT capture FROM url WHERE id = ?", page)))
    if coming:
        db.run("UPDATE capture SET retried = 0, previous = NULL WHERE id = ?", coming)
        history += _history(db, coming)
    rows: list[tuple[int, int | None, int | None]] = []
    previous = basis = None
    for version in sorted(each for each in history if each.id not in going):
        is_shell = version.basis is not None and version.basis == basis
        tells = is_telling(version.status, version.truncated) and not is_shell
        rows.append((version.id, previous, None if tells else basis))
        previous, basis = version.id, version.id if tells else basis
    db.run(
        "UPDATE capture SET previous = batch.previous, basis = batch.basis FROM batch WHERE capture.id = batch.id",
        batch=Rows("id, previous, basis", rows),
    )
    db.run("UPDATE url SET capture = ? WHERE id = ?", previous, page)


def _history(db: Database, capture: int | None) -> Iterator[_Version]:
    while row := db.one("SELECT at, id, previous, status, truncated, basis FROM capture WHERE id = ?", capture):
        yield (version := _Version(*row))
        capture = version.previous


def at_place(db: Database, file: int, offset: int) -> int | None:
    found: int | None = value(db, "SELECT id FROM capture WHERE warc = ? AND warc_offset = ?", file, offset)
    return found


def time_of(db: Database, capture: int | None) -> float:
    return float(value(db, "SELECT at FROM capture WHERE id = ?", capture) or 0) if capture else 0.0


def recount(db: Database) -> None:
    """And have readers work out afresh what they derive from the captures."""
    sql = "SELECT count(*) FROM url CROSS JOIN capture AS c WHERE c.id = url.capture AND c.duplicate_of IS NOT NULL"
    copies = value(db, sql) - meta.tally(db, "duplicates")
    sql = f"""SELECT coalesce(sum(size), 0) FROM capture
        WHERE kind NOT IN ({Kind.SITEMAP}, {Kind.ROBOTS}) AND served IS NULL AND retried + revalidated = 0"""
    size = int(value(db, sql)) - meta.tally(db, "bytes")
    meta.add(db, {"bytes": size, "duplicates": copies, "expired_pages": 1, "rewrites": 1})
