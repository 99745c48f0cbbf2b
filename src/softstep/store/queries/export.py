"""What are the crawl's hosts, broken links, skipped URLs and captures?

All are streamed, in short steps, so that a slow reader holds no snapshot open beside a running crawl.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from softstep.model.states import FIRST_SKIP, Kind, State
from softstep.model.traps import ALIAS_SAMPLES
from softstep.model.url import stored_url
from softstep.store.db.protocol import Database, batch_of, value
from softstep.store.db.schema import STORED
from softstep.store.queries import last_good
from softstep.store.queries.lookup import CAPTURE, CaptureRow, last_capture, steps

_STEP = 256
_FETCHED = ", ".join(map(str, [+State.FETCHED, *(STORED + state for state in State)]))


class Which(Enum):
    """Of each page's captures."""

    ALL = auto()
    LATEST = auto()
    STANDING = auto()
    """The last good one, or the latest if none was good."""


class Host(NamedTuple):
    host: str
    domain: str | None
    ip: str | None
    server: str | None
    """The Server header of its latest answer that had one."""
    fetched: int
    queued: int
    mean_ms: float | None
    """Over the pages that it answered."""
    delay_s: float
    alias_of: str | None
    waiting: str | None
    """A `Wait`, if it has pages queued. `explain_wait` puts it in words."""
    ready_at: float
    trouble: str | None
    """Why it cannot be reached, if so."""


class Skipped(NamedTuple):
    url: str
    reason: str
    found_on: str | None


class Changed(NamedTuple):
    id: int
    url: str
    change: str
    at: float


class Indexed(NamedTuple):
    """A response, a revisit or a rendering."""

    id: int
    url: str
    at: float
    status: int | None
    content_type: str | None
    title: str | None
    size: int
    is_page: int
    payload_digest: str
    revisit: int
    file: str
    offset: int
    length: int
    payload_file: str | None
    """With `payload_offset`, where the record with its payload is. None for a revisit whose original is forgotten."""
    payload_offset: int | None
    rendering: int


class _Answers(NamedTuple):
    """One host's."""

    pages: int = 0
    total_s: float = 0.0
    naming_server: int = 0
    """Its latest capture with a Server header."""


def hosts(db: Database) -> Iterator[Host]:
    """Those that were asked, or have pages waiting. One pass over the captures keeps a few numbers for each."""
    answers: dict[int, _Answers] = {}
    for start in range(0, last_capture(db), 40 * _STEP):
        for host, count, total_s, named in db.all(
            f"""SELECT host, sum(CASE WHEN kind < {Kind.SITEMAP} THEN 1 ELSE 0 END),
                sum(CASE WHEN kind < {Kind.SITEMAP} THEN elapsed_s ELSE 0 END),
                max(CASE WHEN server IS NULL THEN 0 ELSE id END)
            FROM capture WHERE id > ? AND id <= ? AND status IS NOT NULL GROUP BY host""",
            start,
            start + 40 * _STEP,
        ):
            before = answers.get(host, _Answers())
            answers[host] = _Answers(before.pages + count, before.total_s + total_s, named or before.naming_server)
    counted = "(SELECT coalesce(sum(n), 0) FROM census WHERE census.host = host.id AND state IN ({}))".format
    after = -(1 << 63)
    while rows := db.all(
        f"""SELECT id, name, domain, addresses, {counted(_FETCHED)},
            {counted(f"{State.QUEUED}, {State.DEFERRED}")}, {counted(+State.FAILED)}, gap_s,
            (SELECT min(target) FROM alias WHERE alias.host = host.id AND samples >= {ALIAS_SAMPLES}),
            waiting, ready_at, coalesce(dns_error, trouble,
                (SELECT min(error) FROM robots WHERE robots.host = host.id AND error IS NOT NULL))
        FROM host WHERE id > ? ORDER BY id LIMIT {_STEP}""",
        after,
    ):
        ids = [host for host, *_ in rows]
        after, naming = max(ids), batch_of("id", {answers[host].naming_server for host in ids if host in answers})
        servers = dict(db.all("SELECT host, server FROM batch JOIN capture USING (id)", batch=naming))
        for host, name, domain, addresses, fetched, queued, failed, gap_s, alias, waiting, ready_at, trouble in rows:
            if fetched or queued or failed or host in answers:
                count, total_s, _ = answers.get(host, _Answers())
                other = stored_url(alias).host if alias else name
                yield Host(
                    host=name,
                    domain=domain,
                    ip=next(iter(addresses.replace(",", " ").split()), None),
                    server=servers.get(host),
                    fetched=fetched,
                    queued=queued,
                    mean_ms=round(1000 * total_s / count, 1) if count else None,
                    delay_s=round(float(gap_s), 6),
                    alias_of=None if other == name else other,
                    waiting=waiting if queued else None,
                    ready_at=ready_at,
                    trouble=trouble,
                )


def skipped(db: Database) -> Iterator[Skipped]:
    after = 0
    while rows := db.all(
        f"""SELECT url.id, url.url, url.state, parent.url FROM url LEFT JOIN url AS parent ON parent.id = url.source
        WHERE url.id > ? AND url.state >= {FIRST_SKIP} AND url.kind < {Kind.SITEMAP} ORDER BY url.id LIMIT {_STEP}""",
        after,
    ):
        after = max(number for number, *_ in rows)
        yield from (Skipped(url, State(state).label, found_on) for _, url, state, found_on in rows)


def captures(db: Database, last: int, which: Which, since: float = 0.0) -> Iterator[CaptureRow]:
    """The fetches of pages, in order, as they were when capture `last` was the newest."""
    latest = _latest_up_to(last)
    chosen = {Which.ALL: "true", Which.LATEST: f"c.id = {latest}", Which.STANDING: last_good.stands("c", latest)}[which]
    # A shell is chosen only if its rendering has come since.
    is_page = f"(c.kind < {Kind.SITEMAP} OR c.kind = {Kind.SHELL} AND c.id = {latest})"
    sql = f"{CAPTURE} WHERE c.id > ? AND c.id <= ? AND {is_page} AND c.at >= ? AND {chosen} ORDER BY c.id"
    for after, end in steps(last):
        yield from list(map(CaptureRow._make, db.stream(sql, after, end, since)))


def _latest_up_to(last: int) -> str:
    """A recrawl may have fetched a page again since the reader began."""
    return f"""CASE WHEN page.capture <= {last} THEN page.capture ELSE (WITH RECURSIVE back(id) AS (
        SELECT page.capture UNION ALL SELECT previous FROM back JOIN capture USING (id) WHERE id > {last}
    ) SELECT min(id) FROM back) END"""


def changes(db: Database, since: float = 0.0) -> Iterator[Changed]:
    after = 0
    while rows := list(
        db.stream(
            f"SELECT id, url, change, at FROM capture WHERE change IS NOT NULL AND id > ? ORDER BY id LIMIT {_STEP}",
            after,
        )
    ):
        after = max(number for number, *_ in rows)
        yield from (each for each in map(Changed._make, rows) if each.at >= since)


def indexed(db: Database, last: int) -> Iterator[Indexed]:
    """Those up to capture `last`. A prune moves records, and says so in the tally `rewrites`."""
    sql = f"""SELECT c.id, c.url, c.at, c.status, c.content_type, c.title, c.size, c.kind < {Kind.SITEMAP},
            coalesce(c.payload_digest, c.digest), c.original IS NOT NULL, warc.name, c.warc_offset, c.warc_length,
            (SELECT name FROM warc WHERE warc.id = holder.warc), holder.warc_offset, c.served IS NOT NULL
        FROM capture AS c CROSS JOIN warc LEFT JOIN capture AS holder ON holder.id = coalesce(c.original, c.id)
        WHERE c.id > ? AND c.id <= ? AND warc.id = c.warc ORDER BY c.id"""
    for step in steps(last):
        yield from list(map(Indexed._make, db.stream(sql, *step)))


def next_record(db: Database, file: int, offset: int) -> int | None:
    """Where the first capture's record after this offset starts."""
    found: int | None = value(
        db, "SELECT min(warc_offset) FROM capture WHERE warc = ? AND warc_offset > ?", file, offset
    )
    return found
