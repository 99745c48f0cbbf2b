"""What does the database say of a URL, a host or the whole crawl? Reads only."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from softstep.model.lease import RobotsFile
from softstep.model.states import Kind, State
from softstep.model.url import Url
from softstep.store.archive.writer import WarcFile
from softstep.store.db.protocol import Database, batch_of, value
from softstep.store.db.schema import STORED
from softstep.store.queries import last_good

_STEP = 256


class UrlRow(NamedTuple):
    url: str
    state: int
    kind: int
    depth: int
    tries: int
    detail: str | None
    capture: int | None
    found_on: str | None
    flags: int


class CaptureRow(NamedTuple):
    id: int
    url: str
    status: int | None
    error: str | None
    note: str | None
    content_type: str | None
    title: str | None
    depth: int | None
    found_on: str | None
    at: float
    elapsed_s: float
    size: int
    server: str | None
    address: str | None
    digest: str | None
    redirect_to: str | None
    truncated: str | None
    duplicate_of: str | None
    canonical: str | None
    page: int | None
    noise: str | None
    archived: int
    usage: int | None = None
    """Packed. `Terms`, in results/usage.py, reads it."""
    served: int | None = None
    """Only of a rendering: the capture that it was drawn from."""


class HostRow(NamedTuple):
    name: str
    ready_at: float
    waiting: str
    gap_s: float
    over_cap: int
    failures: int
    """Requests in a row."""
    id: int


class Revisits(NamedTuple):
    stored: int
    """To be added to its host's FETCHED."""
    waiting: int
    """Those of them that are queued or deferred."""


class Stored(NamedTuple):
    """Where a capture's record is."""

    url: str
    file: str
    offset: int
    payload_digest: str
    original: int | None
    served: int | None


CAPTURE = f"""
SELECT c.id, c.url, c.status, c.error, c.note, c.content_type, c.title, page.depth, parent.url, c.at, c.elapsed_s,
    c.size, c.server, c.address, c.digest, c.redirect_to, c.truncated, first.url, c.canonical, c.page, c.noise,
    c.warc IS NOT NULL, c.usage, c.served
FROM capture AS c LEFT JOIN url AS page ON page.id = c.page LEFT JOIN url AS parent ON parent.id = page.source
LEFT JOIN url AS first ON first.id = c.duplicate_of
    -- unless that page has changed since
    AND c.digest = (SELECT digest FROM capture WHERE id = {last_good.standing("first.capture")})
"""
_STORED = """SELECT url, warc.name, warc_offset, coalesce(payload_digest, digest), original, served
FROM capture CROSS JOIN warc WHERE warc.id = capture.warc"""


def url_row(db: Database, url: Url) -> UrlRow | None:
    row = db.one(
        """SELECT url.url, url.state, url.kind, url.depth, url.tries, url.detail, url.capture, parent.url, url.flags
        FROM url LEFT JOIN url AS parent ON parent.id = url.source WHERE url.host = ? AND url.fp = ?""",
        url.host_id,
        url.fp,
    )
    return UrlRow(*row) if row else None


def url_of(db: Database, page: int | None) -> str | None:
    href: str | None = value(db, "SELECT url FROM url WHERE id = ?", page)
    return href


def capture_row(db: Database, capture: int) -> CaptureRow | None:
    row = db.one(f"{CAPTURE} WHERE c.id = ?", capture)
    return CaptureRow(*row) if row else None


def last_capture(db: Database) -> int:
    return value(db, "SELECT max(id) FROM capture") or 0


def steps(last: int, size: int = _STEP) -> Iterator[tuple[int, int]]:
    """Ranges of ids, each after the first number and up to the second.

    A statement that is still being read keeps SQLite from reusing its log. So a reader that may be slow or paused
    takes one range's rows whole before it works on them.
    """
    return ((after, min(after + size, last)) for after in range(0, last, size))


def standing_between(db: Database, after: int, last: int) -> list[CaptureRow]:
    """The captures with ids in a range that stand for their pages, in the order of fetching."""
    stands = last_good.stands("c", "page.capture")
    where = f"c.id > ? AND c.id <= ? AND c.kind < {Kind.SITEMAP} AND {stands} ORDER BY c.id"
    return list(map(CaptureRow._make, db.stream(f"{CAPTURE} WHERE {where}", after, last)))


def robots_capture(db: Database, url: Url) -> int | None:
    found: int | None = value(
        db, f"SELECT max(id) FROM capture WHERE kind = {Kind.ROBOTS} AND url = ? AND warc IS NOT NULL", url.href
    )
    return found


def host_row(db: Database, host: int) -> HostRow | None:
    row = db.one("SELECT name, ready_at, waiting, gap_s, over_cap, failures, id FROM host WHERE id = ?", host)
    return HostRow(*row) if row else None


def robots_file(db: Database, href: str) -> RobotsFile | None:
    sql = "SELECT url, host, text, redirect_to, error, tries, fresh_until - ? FROM robots WHERE url = ?"
    row = db.one(sql, db.now(), href)
    return RobotsFile(*row) if row else None


def hosts_asked(db: Database) -> int:
    asked = f"(state IN ({State.FETCHED}, {State.FAILED}) OR state >= {STORED})"
    return int(value(db, f"SELECT count(DISTINCT host) FROM census WHERE {asked} AND n > 0"))


def revisits_by_host(db: Database, hosts: Sequence[int]) -> dict[int, Revisits]:
    """Of those hosts that have stored pages in another state than FETCHED."""
    rows = db.all(
        f"""SELECT host, sum(n), sum(CASE WHEN state - {STORED} IN ({State.QUEUED}, {State.DEFERRED}) THEN n ELSE 0 END)
        FROM batch CROSS JOIN census WHERE host = batch.id AND state >= {STORED} GROUP BY host""",
        batch=batch_of("id", hosts),
    )
    return {host: Revisits(int(stored), int(waiting)) for host, stored, waiting in rows}


def largest_hosts(db: Database, state: State, limit: int) -> list[tuple[int, int]]:
    """The hosts with the most pages in this state, with how many."""
    rows = db.stream("SELECT host, n FROM census WHERE state = ? AND n > 0 ORDER BY n DESC LIMIT ?", +state, limit)
    return [(host, n) for host, n in rows]


def a_detail(db: Database, host: int, state: State) -> str:
    return str(value(db, "SELECT detail FROM url WHERE host = ? AND state = ? LIMIT 1", host, +state))


def skipped_types(db: Database) -> dict[str, int]:
    return dict(db.stream("SELECT type, n FROM skipped_type WHERE n > 0 ORDER BY n DESC, type"))


def stored(db: Database, capture: int) -> Stored | None:
    row = db.one(f"{_STORED} AND capture.id = ?", capture)
    return Stored(*row) if row else None


def stored_in(db: Database, file: WarcFile) -> Iterator[Stored]:
    """In the order of their records. Read in steps, so that no transaction stays open while the caller works."""
    after, step = -1, f"{_STORED} AND warc = ? AND warc_offset > ? AND warc_offset < ? ORDER BY warc_offset LIMIT 2000"
    while rows := list(map(Stored._make, db.stream(step, file.id, after, file.length))):
        yield from rows
        after = rows[-1].offset


def gaps(db: Database, file: int) -> list[tuple[int, int]]:
    """The stretches that a repair has written off, in order."""
    return sorted((start, until) for start, until in db.all("SELECT start, until FROM gap WHERE warc = ?", file))


def warc_files(db: Database) -> list[WarcFile]:
    return [WarcFile(*row) for row in db.stream("SELECT id, name, length FROM warc ORDER BY id")]


def inconsistencies(db: Database) -> Iterator[str]:
    checks = {
        "is marked as fetched but has no capture": f"""SELECT url FROM url WHERE state = {State.FETCHED}
            AND kind <> {Kind.ROBOTS} AND NOT EXISTS (SELECT 1 FROM capture WHERE capture.id = url.capture)""",
        "is in a WARC file that the database does not list": """SELECT url FROM capture
            WHERE warc IS NOT NULL AND warc NOT IN (SELECT id FROM warc)""",
        "lies beyond the end of its WARC file": """SELECT url FROM warc CROSS JOIN capture
            WHERE capture.warc = warc.id AND warc_offset >= length""",
        "is a revisit of a payload that is not stored": """SELECT url FROM capture AS c WHERE original IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM capture AS o WHERE o.id = c.original AND o.original IS NULL
                AND o.warc IS NOT NULL
                AND coalesce(o.payload_digest, o.digest) = coalesce(c.payload_digest, c.digest))""",
    }
    for problem, sql in checks.items():
        for (url,) in db.stream(sql):
            yield f"{url} {problem}"
