"""How does a waiting URL, or a host, move up? A URL that is urgent, doubtful or done is never moved."""

from collections.abc import Sequence

from softstep.model.frontier import URGENT_BAND, USUAL_BAND, Raise, Ranking, Task
from softstep.model.states import Kind, State
from softstep.model.traps import ANY, OVERGROWN, Family, Reason
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.frontier import traps, urls

_STEP_ROWS = 20_000
_MAX_LARGE_HOSTS = 2000
# The plus keeps the database from looking for a named URL by walking its host's queue.
_MOVABLE = f"+url.state = {State.QUEUED} AND url.kind = {Kind.PAGE} AND url.doubtful = 0"
_NAMED = f"url.host = batch.host AND url.fp = batch.fp AND {_MOVABLE}"


def move_up(db: Database, raises: Sequence[Raise]) -> None:
    best = {(each.host, each.fp): each for each in sorted(raises, reverse=True)}
    db.run(
        f"UPDATE url SET band = batch.band FROM batch WHERE {_NAMED} AND url.band > batch.band",
        batch=Rows("host, fp, band", sorted(best.values())),
    )


def gaining(db: Database, raises: Sequence[Raise], *, demoted_from: int) -> list[Raise]:
    """Those that would move a URL which was not demoted."""
    rows = db.all(
        f"""SELECT batch.host, batch.fp, batch.band FROM batch CROSS JOIN url
        WHERE {_NAMED} AND url.band > batch.band AND url.band < ?""",
        demoted_from,
        batch=Rows("host, fp, band", raises),
    )
    return [Raise(*row) for row in rows]


def tasks_of(db: Database, raises: Sequence[Raise]) -> list[Task]:
    rows = db.all(
        f"""SELECT {urls.TASK_COLUMNS} FROM batch CROSS JOIN url LEFT JOIN url AS parent ON parent.id = url.source
        WHERE {_NAMED}""",
        batch=Rows("host, fp", sorted({(each.host, each.fp) for each in raises})),
    )
    return [Task(*row) for row in rows]


def lower_tasks(db: Database, below: Sequence[tuple[int, int]], count: int, turn: int) -> list[Task]:
    """For each host and band, the first URLs of a lower band. Which one goes round with `turn`."""
    rows = db.all(
        f"""SELECT {urls.TASK_COLUMNS} FROM batch CROSS JOIN url LEFT JOIN url AS parent ON parent.id = url.source
        WHERE url.id IN (SELECT id FROM url AS queued WHERE host = batch.host AND state = {State.QUEUED}
            AND band > batch.band + ? % nullif(
                (SELECT max(band) FROM url WHERE host = batch.host AND state = {State.QUEUED}) - batch.band, 0)
            ORDER BY band, depth, id LIMIT ?)""",
        turn,
        count,
        batch=Rows("host, band", below),
    )
    return [Task(*row) for row in rows]


def large_hosts(db: Database, least: int) -> dict[int, int]:
    """Hosts that are no seed's, with how many URLs they have to fetch or have had."""
    rows = db.all(
        f"""SELECT host.id, large.n FROM (SELECT host, sum(n) AS n FROM census WHERE state <= {State.PARKED}
            GROUP BY host HAVING sum(n) > ?) AS large CROSS JOIN host
        WHERE host.id = large.host AND seed_scheme IS NULL ORDER BY large.n DESC LIMIT {_MAX_LARGE_HOSTS}""",
        least,
    )
    return dict(rows)


def apply(db: Database, ranking: Ranking) -> None:
    db.run(
        "UPDATE host SET lift = batch.lift FROM batch WHERE host.id = batch.id",
        batch=Rows("id, lift", sorted(ranking.lifts.items())),
    )
    rows = db.all(
        f"""SELECT family.host FROM batch CROSS JOIN family
        WHERE family.host = batch.id AND number = {OVERGROWN} AND reason IS NOT NULL""",
        batch=batch_of("id", list(ranking.overgrown)),
    )
    flagged = {host for (host,) in rows}
    for host, evidence in sorted(ranking.overgrown.items()):
        if evidence or host in flagged:
            pages = value(db, "SELECT pages FROM host WHERE id = ?", host)
            family = Family(host, OVERGROWN, ANY, pages, Reason.OVERGROWN if evidence else None, evidence)
            traps.save(db, [family])
            if bool(evidence) != (host in flagged):
                traps.announce(db, family)


def flatten(db: Database) -> None:
    """Forget every preference among pages, for a crawl that goes on breadth-first."""
    for start in range(0, value(db, "SELECT coalesce(max(id), 0) FROM url"), _STEP_ROWS):
        with db.transaction():
            db.run(
                f"""UPDATE url SET band = {USUAL_BAND} WHERE id > ? AND id <= ? AND kind = {Kind.PAGE}
                AND state <> {State.FETCHED} AND tries = 0 AND band > {URGENT_BAND} AND band <> {USUAL_BAND}""",
                start,
                start + _STEP_ROWS,
            )
