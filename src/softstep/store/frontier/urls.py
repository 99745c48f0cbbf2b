"""How does a URL enter the frontier, and how does it move on?

It enters by one insert against a unique key. A second sighting can shorten its depth, raise its band or undo a skip,
but never queues a page that was fetched.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from softstep.model.frontier import LAST_BAND, Found, Outcome
from softstep.model.states import FIRST_LATE_SKIP, FIRST_SKIP, Flag, Kind, State
from softstep.model.traps import MIRROR
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.db.schema import ERRAND, STORED

MAX_SKIPPED_PER_HOST = 200_000
MAX_SITEMAPS_PER_HOST = 2000

TASK_COLUMNS = (
    "url.id, url.host, url.url, url.kind, url.flags, url.band, url.depth, url.hops, url.tries, parent.url, url.fp, "
    "url.family, url.doubtful, url.capture, url.label, url.headers"
)

_SKIP_UNDONE = f"""(url.state >= {FIRST_SKIP} AND url.state < {FIRST_LATE_SKIP}
    AND excluded.state IN ({State.QUEUED}, {State.DEPTH}) AND excluded.state <> url.state)"""
_IS_PAGE_TOO = f"(url.kind = {Kind.RESOURCE} AND excluded.kind = {Kind.PAGE} AND excluded.state = 0)"
"""A script has asked for it first. It now counts as a page, and what was fetched is read from the archive."""
_TAKES_OVER = f"""({_SKIP_UNDONE} OR url.kind = {Kind.CHECK} AND excluded.kind <> url.kind AND excluded.state = 0
    OR {_IS_PAGE_TOO})"""
_TO_BE_READ = Flag.RENDER | Flag.UNREAD
_WAITING = f"url.state IN ({State.QUEUED}, {State.PARKED})"
_PROBED = f"excluded.flags & {Flag.PROBE} <> 0"
_VOUCHED = f"(excluded.doubtful = 0 AND url.family <> coalesce(excluded.family, -1) AND url.family < {MIRROR})"
_LISTED = f"excluded.flags & ~url.flags & {Flag.LISTED | Flag.SEED} <> 0"
_CLEARED = f"({_VOUCHED} OR excluded.doubtful < url.doubtful OR {_PROBED} OR {_LISTED})"
_OFFERED = "host, fp, url, kind, flags, state, band, depth, hops, source, detail, family, doubtful"
_OFFER = f"""
INSERT INTO url ({_OFFERED}) SELECT * FROM batch WHERE true
ON CONFLICT (host, fp) DO UPDATE SET
    url = CASE WHEN {_TAKES_OVER} THEN excluded.url ELSE url.url END,
    kind = CASE WHEN {_TAKES_OVER} THEN excluded.kind ELSE url.kind END,
    hops = CASE WHEN {_TAKES_OVER} THEN excluded.hops ELSE url.hops END,
    detail = CASE WHEN {_TAKES_OVER} THEN excluded.detail ELSE url.detail END,
    state = CASE WHEN {_TAKES_OVER} THEN excluded.state WHEN {_WAITING} AND {_CLEARED} THEN {State.QUEUED}
        ELSE url.state END,
    family = CASE WHEN {_TAKES_OVER} OR {_PROBED} THEN excluded.family WHEN {_VOUCHED} THEN NULL ELSE url.family END,
    doubtful = CASE WHEN {_TAKES_OVER} THEN excluded.doubtful ELSE least(url.doubtful, excluded.doubtful) END,
    source = CASE WHEN excluded.depth < url.depth THEN excluded.source ELSE url.source END,
    depth = least(url.depth, excluded.depth),
    band = least(url.band, excluded.band),
    flags = excluded.flags
        | CASE WHEN {_IS_PAGE_TOO} THEN url.flags & ~{Flag.COUNTED} | {_TO_BE_READ} ELSE url.flags END
WHERE excluded.depth < url.depth OR excluded.flags & ~url.flags <> 0
    OR {_WAITING} AND (excluded.band < url.band OR {_CLEARED}) OR {_TAKES_OVER}
"""


def offer(db: Database, found: Sequence[Found], max_queue_per_host: int | None = None) -> None:
    add_hosts(db, {each.host: each.host_name for each in found})
    insert(db, found if max_queue_per_host is None else within_caps(db, found, max_queue_per_host))


def add_hosts(db: Database, names: Mapping[int, str]) -> None:
    # To meet a known host in the insert would be to wait for any transaction that is changing it.
    db.run(
        """INSERT INTO host (id, name) SELECT * FROM batch
        WHERE NOT EXISTS (SELECT 1 FROM host WHERE host.id = batch.id) ON CONFLICT DO NOTHING""",
        batch=Rows("id, name", sorted(names.items())),
    )


def insert(db: Database, found: Sequence[Found]) -> None:
    """As `offer`, for URLs whose hosts are known and which no cap holds back."""
    db.run(_OFFER, batch=Rows.of(_OFFERED, found))


@dataclass(slots=True)
class _Room:
    """How many more URLs of each sort a host may have."""

    queued: int
    skipped: int
    sitemaps: int

    def left_for(self, found: Found) -> int:
        return self.sitemaps if found.kind == Kind.SITEMAP else self.skipped if _is_skipped(found) else self.queued

    def take(self, found: Found, *, is_new: bool) -> None:
        """One that is not new was skipped for a full queue, and is counted among the skipped already."""
        if found.kind == Kind.SITEMAP:
            self.sitemaps -= is_new
        elif _is_skipped(found):
            self.skipped -= is_new
        else:
            self.queued -= 1


def _is_skipped(found: Found) -> bool:
    return found.state >= FIRST_SKIP


def within_caps(db: Database, found: Sequence[Found], max_queued: int) -> Sequence[Found]:
    """A new URL is skipped if its host's queue is full, and only counted if its skips are full too."""
    offered = Counter(each.host for each in found)
    rooms = {host: _Room(max_queued, MAX_SKIPPED_PER_HOST, MAX_SITEMAPS_PER_HOST) for host in offered}
    for host, state, n in db.all(
        "SELECT census.host, state, n FROM batch CROSS JOIN census WHERE census.host = batch.host AND state < ?",
        STORED,
        batch=batch_of("host", list(offered)),
    ):
        if state >= ERRAND:
            rooms[host].sitemaps -= n
        elif state >= FIRST_SKIP:
            rooms[host].skipped -= n
        elif state not in (State.FETCHED, State.FAILED):
            rooms[host].queued -= n
    tight = {host for host, n in offered.items() if n > min(rooms[host].queued, rooms[host].skipped)}
    sitemaps = Counter(each.host for each in found if each.kind == Kind.SITEMAP)
    for host in [host for host, n in sitemaps.items() if n > rooms[host].sitemaps]:
        tight.add(host)
        rooms[host].sitemaps += value(db, f"SELECT count(*) FROM url WHERE host = ? AND kind = {Kind.RESOURCE}", host)
    if not tight:
        return found
    known = {
        (host, fp): state
        for host, fp, state in db.all(
            """SELECT url.host, url.fp, state FROM batch CROSS JOIN url
            WHERE url.host = batch.host AND url.fp = batch.fp""",
            batch=Rows.of("host, fp", (each for each in found if each.host in tight)),
        )
    }
    kept, over = [], Counter[int]()
    for each in found:
        before, room = known.get((each.host, each.fp)), rooms[each.host]
        if each.host in tight and before in (None, State.QUEUE_FULL) and not each.flags & Flag.SEED:
            if not _is_skipped(each) and room.queued <= 0:
                each = each._replace(state=+State.QUEUE_FULL)
            if before is None and room.left_for(each) <= 0:
                over[each.host] += 1
                continue
            room.take(each, is_new=before is None)
            known[each.host, each.fp] = each.state
        kept.append(each)
    db.run(
        "UPDATE host SET over_cap = over_cap + batch.n FROM batch WHERE host.id = batch.id",
        batch=Rows("id, n", sorted(over.items())),
    )
    meta.add(db, {"over_cap": over.total()})
    return kept


class _Settled(NamedTuple):
    id: int
    kind: int
    """As it was when the task was taken."""
    depth: int
    state: int
    flags: int
    tries: int
    detail: str | None
    becomes: int
    """The kind that it turned out to be."""
    family: int | None
    band: int


def settle(db: Database, outcomes: list[Outcome]) -> None:
    """Record where each task stands. A link check that was asked for as more in the meantime stays queued."""
    rows = [
        _Settled(
            id=each.task.id,
            kind=each.task.kind,
            depth=each.task.depth,
            state=+each.state,
            flags=each.flags,
            tries=each.tries,
            detail=each.detail,
            becomes=+(each.kind or each.task.kind),
            family=each.family,
            band=each.band,
        )
        for each in outcomes
    ]
    is_done = f"url.kind = batch.kind AND batch.state IN ({State.FETCHED}, {State.FAILED})"
    db.run(
        f"""UPDATE url SET
            state = CASE WHEN url.kind = batch.kind THEN batch.state ELSE {State.QUEUED} END,
            band = CASE WHEN batch.state = {State.QUEUED} THEN batch.band
                WHEN {is_done} THEN url.band & {LAST_BAND} ELSE url.band END,
            kind = CASE WHEN url.kind = batch.kind THEN batch.becomes ELSE url.kind END,
            flags = CASE WHEN {is_done} THEN url.flags & ~{_TO_BE_READ} ELSE url.flags END | batch.flags,
            headers = CASE WHEN {is_done} THEN NULL ELSE url.headers END, tries = batch.tries, detail = batch.detail,
            family = coalesce(batch.family, url.family)
        FROM batch WHERE url.id = batch.id""",
        batch=Rows(", ".join(_Settled._fields), sorted(rows, key=lambda row: row.id)),
    )
    # Its depth may have shrunk after its worker took it.
    db.run(
        """INSERT INTO shallower SELECT url.id FROM batch CROSS JOIN url
        WHERE url.id = batch.id AND url.depth < batch.depth ON CONFLICT DO NOTHING""",
        batch=Rows.of("id, depth", (row for row in rows if row.state == State.FETCHED)),
    )


def point_to(db: Database, latest: Mapping[int, int]) -> None:
    """Give these pages their new captures."""
    db.run(
        "UPDATE url SET capture = batch.capture FROM batch WHERE url.id = batch.id",
        batch=Rows("id, capture", sorted(latest.items())),
    )


def reopen(db: Database, pages: Sequence[int]) -> list[int]:
    """Their latest captures become tries like any other, and they are queued again. Gives those that were done."""
    if not pages:
        return []
    rows = db.all(
        f"""SELECT url.id, capture.id, previous FROM batch CROSS JOIN url CROSS JOIN capture WHERE url.id = batch.id
        AND state IN ({State.FETCHED}, {State.FAILED}) AND capture.id = url.capture""",
        batch=batch_of("id", set(pages)),
    )
    taken_back = Rows("page, capture, previous", sorted(rows))
    db.run("UPDATE capture SET retried = 1 WHERE id IN (SELECT capture FROM batch)", batch=taken_back)
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, tries = greatest(tries, 1),
            capture = (SELECT id FROM capture WHERE id = batch.previous) FROM batch WHERE url.id = batch.page""",
        batch=taken_back,
    )
    return [page for page, _, _ in rows]


def requeue(db: Database, hosts: Sequence[int], state: State) -> None:
    db.run(
        f"""UPDATE url SET state = {State.QUEUED},
            band = CASE WHEN tries > 0 AND band >= 0 THEN {LAST_BAND} ELSE band END
        WHERE host IN (SELECT batch.id FROM batch CROSS JOIN census
                       WHERE census.host = batch.id AND census.state % 100 = ? AND n > 0)
        AND state = ?""",
        +state,
        +state,
        batch=batch_of("id", hosts),
    )
