"""What is stored of families of URLs: the evidence, the parked URLs, and the user's rulings.

A host's owner writes its families' evidence. Whoever else changes one leaves a row in `family_news` for the owner.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from softstep.model import shapes
from softstep.model.capture import unpack_links
from softstep.model.commit import Judgements, Probe
from softstep.model.frontier import URGENT_BAND
from softstep.model.noise import Noise
from softstep.model.states import Flag, Kind, State
from softstep.model.traps import FIRST_SHAPE, Brood, Family, Record, Ruling, Survey
from softstep.model.url import stored_url
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Row, Rows, batch_of, value

_SURVEYED_URLS = 20_000
_SURVEYED_PAGES = 1500
_PROBED_AMONG = 1000
_COLUMNS = "family.host, family.number, pattern, fetched, reason, evidence, ruling, origin, record"
_BLANK = asdict(Record())


def _family(row: Row) -> Family:
    *fields, record = row
    return replace(
        Family(*fields), record=Record(**{name: held for name, held in json.loads(record).items() if name in _BLANK})
    )


def save(db: Database, families: Sequence[Family]) -> None:
    rows = [
        (f.host, f.number, f.pattern, f.fetched, f.reason and str(f.reason), f.evidence, f.origin, _packed(f.record))
        for f in sorted(families, key=lambda f: (f.host, f.number))
    ]
    db.run(
        """INSERT INTO family (host, number, pattern, fetched, reason, evidence, origin, record)
        SELECT * FROM batch WHERE true ON CONFLICT (host, number) DO UPDATE SET (fetched, reason, evidence, record)
            = (excluded.fetched, excluded.reason, excluded.evidence, excluded.record)""",
        batch=Rows("host, number, pattern, fetched, reason, evidence, origin, record", rows),
    )


def _packed(record: Record) -> str:
    return json.dumps({name: held for name, blank in _BLANK.items() if (held := getattr(record, name)) != blank})


def load(db: Database, hosts: Sequence[int]) -> list[Family]:
    sql = f"SELECT {_COLUMNS} FROM batch CROSS JOIN family WHERE family.host = batch.id"
    return [_family(row) for row in db.all(sql, batch=batch_of("id", hosts))]


def announce(db: Database, family: Family) -> None:
    """Tell the host's owner of a family that was made or changed behind its back."""
    db.run("INSERT INTO family_news VALUES (?, ?, ?)", meta.next_id(db, "news"), family.host, family.number)


def news(db: Database, after: int) -> tuple[list[Family], int]:
    rows = db.all(
        f"""SELECT family_news.id, {_COLUMNS} FROM family_news CROSS JOIN family
        WHERE family_news.id > ? AND family.host = family_news.host AND family.number = family_news.number""",
        after,
    )
    return [_family(fields) for _, *fields in rows], max([after, *(number for number, *_ in rows)])


def apply(db: Database, judgements: Judgements) -> None:
    save(db, judgements.families)
    for host, number in judgements.releases:
        _move_parked(db, host, number, State.QUEUED)
    for probe in judgements.probes:
        let_through(db, _spread(db, probe))


def mark_views(db: Database, pages: Sequence[int]) -> None:
    db.run(
        f"""UPDATE capture SET noise = '{Noise.VIEW}' WHERE status = 200 AND id IN (
            SELECT url.capture FROM batch CROSS JOIN url WHERE url.id = batch.id)""",
        batch=batch_of("id", pages),
    )


class PagesFolder(NamedTuple):
    """One in which a file's name has turned out to lead to a page."""

    host: int
    url: str


def queue_named_as_files(db: Database, folders: Sequence[PagesFolder]) -> None:
    for host, href in folders:
        db.run(
            f"""UPDATE url SET state = {State.QUEUED}, detail = NULL WHERE host = ? AND state = {State.TYPE}
            AND kind = {Kind.PAGE} AND substr(url, 1, ?) = ? AND url NOT LIKE '%/robots.txt'""",
            *(host, len(href), href),
        )


def _spread(db: Database, probe: Probe) -> list[int]:
    """Some of a family's parked URLs, or of its queue where traps are only reported.

    They are picked by chance, but one dive starts at the shortest. A crawl that has entered a tree near its leaves has
    few waiting URLs near the root, and only those show the tree's size. They may still be queued, since a URL is
    parked only when its turn comes.
    """
    waiting, family = "FROM url WHERE host = ? AND family = ? AND state = ", (probe.host, probe.number)
    rows = db.all(f"SELECT fp, id {waiting}{State.PARKED} LIMIT {_PROBED_AMONG}", *family)
    if probe.are_dives or not rows:
        rows += db.all(f"SELECT fp, id {waiting}{State.QUEUED} LIMIT {_PROBED_AMONG}", *family)
    chosen = [url for _, url in sorted(rows)]
    if probe.are_dives and chosen:
        shortest = "SELECT length(url), id {}{} ORDER BY 1, 2 LIMIT 1"
        found = [db.one(shortest.format(waiting, state), *family) for state in (State.PARKED, State.QUEUED)]
        chosen.insert(0, min(filter(None, found))[1])
    return list(dict.fromkeys(chosen))[: probe.urls]


def let_through(db: Database, urls: Sequence[int]) -> None:
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, band = {URGENT_BAND}, flags = flags | {Flag.PROBE}
        WHERE id IN (SELECT id FROM batch) AND +state IN ({State.PARKED}, {State.QUEUED})""",
        batch=batch_of("id", urls),
    )


def _move_parked(db: Database, host: int, number: int, state: State) -> None:
    db.run(f"UPDATE url SET state = ? WHERE host = ? AND family = ? AND state = {State.PARKED}", +state, host, number)


def survey(db: Database, host: int, number: int) -> Survey:
    waiting = f"host = ? AND state = {State.QUEUED} AND family = ?"
    rows = db.all(
        f"""SELECT fp, url, source, (SELECT source FROM url AS parent WHERE parent.id = url.source) FROM url
        WHERE {waiting} LIMIT {_SURVEYED_URLS}""",
        host,
        number,
    )
    found_on = {fp: (url, source) for fp, url, source, _ in rows}
    parents = {source: grandparent for _, _, source, grandparent in rows}
    broods = []
    for page in sorted(parents, reverse=True)[:_SURVEYED_PAGES]:
        row = db.one("SELECT url.url, inner_links FROM url JOIN capture ON capture.id = capture WHERE url.id = ?", page)
        if row:
            href, inner_links = row
            targets = [found_on[fp] for _, fp in unpack_links(host, inner_links, None) if fp in found_on]
            shared = [url for url, source in targets if source != page and source != parents[page]]
            broods.append(Brood(href, [url for url, source in targets if source == page], shared))
    pending = len(rows)
    if pending == _SURVEYED_URLS:  # counting walks the host's whole queue
        pending = value(db, f"SELECT count(*) FROM url WHERE {waiting}", host, number)
    return Survey(host, number, pending, broods)


def judged(db: Database) -> Iterator[tuple[Family, str, int]]:
    """Every family with a verdict or a ruling, with its host's name and how many of its URLs are parked."""
    parked = defaultdict[tuple[int, int], int](int)
    for host, number, n in db.stream(
        f"SELECT host, family, count(*) FROM url WHERE state = {State.PARKED} GROUP BY 1, 2"
    ):
        parked[host, number] = n
    for *fields, name in db.stream(
        f"""SELECT {_COLUMNS}, host.name FROM family CROSS JOIN host
        WHERE (reason IS NOT NULL OR ruling IS NOT NULL) AND host.id = family.host"""
    ):
        family = _family(fields)
        yield family, name, parked[family.host, family.number]


def examples(db: Database, family: Family, limit: int) -> list[str]:
    conditions = [f"family = {family.number:d} AND state = {State.PARKED}", f"family = {family.number:d}"]
    for condition in conditions if family.number >= FIRST_SHAPE else [*conditions, "true"]:
        if rows := db.all(f"SELECT url FROM url WHERE host = ? AND {condition} LIMIT ?", family.host, limit):
            return [url for (url,) in rows]
    if not family.record.example:
        return []
    return [
        stored_url(value(db, "SELECT url FROM url WHERE host = ? LIMIT 1", family.host)).origin + family.record.example
    ]


def holding(db: Database, host: int, fp: int) -> Family | None:
    """The family that a URL is parked or blocked under."""
    row = db.one(
        f"""SELECT {_COLUMNS} FROM url CROSS JOIN family
        WHERE url.host = ? AND fp = ? AND family.host = url.host AND family.number = url.family""",
        host,
        fp,
    )
    return _family(row) if row else None


def rule(db: Database, family: Family, ruling: Ruling) -> None:
    """Safe while the crawl runs."""
    with db.transaction():
        db.run("UPDATE family SET ruling = ? WHERE host = ? AND number = ?", ruling.value, family.host, family.number)
        _move_parked(db, family.host, family.number, State.QUEUED if ruling is Ruling.ALLOW else State.BLOCKED)
        if ruling is Ruling.ALLOW:
            db.run(
                f"UPDATE url SET state = {State.QUEUED} WHERE host = ? AND family = ? AND state = {State.BLOCKED}",
                family.host,
                family.number,
            )
            if family.number >= FIRST_SHAPE:
                _clear_views(db, family)
        announce(db, family)


def _clear_views(db: Database, shape: Family) -> None:
    """Its samples are content after all."""
    views = db.all(
        f"""SELECT capture.id, url.url FROM url JOIN capture ON capture.id = url.capture
        WHERE url.host = ? AND noise = '{Noise.VIEW}'""",
        shape.host,
    )
    own = [number for number, url in views if shapes.fits(stored_url(url).path, shape.pattern)]
    db.run("UPDATE capture SET noise = NULL WHERE id IN (SELECT id FROM batch)", batch=batch_of("id", own))
