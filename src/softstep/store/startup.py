"""What changes in the store between two runs: new seeds, new settings.

Call these only while no worker runs. Each works in bounded steps, and can be killed and run again.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from softstep.model.frontier import Found
from softstep.model.http import Cut
from softstep.model.states import FIRST_SKIP, Flag, Kind, State
from softstep.model.url import Url
from softstep.settings.table import Settings
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.db.schema import STAYS_STORED
from softstep.store.frontier import urls
from softstep.store.frontier.holding import Holding
from softstep.store.leases.hosts import SEED_PLACE, revive_deferred

_STEP_ROWS = 20_000


class SeedRow(NamedTuple):
    url: Url
    root: int
    flags: int
    typed: bool
    weight: float | None = None


class Standing(NamedTuple):
    """A URL that is waiting or was skipped."""

    url: str
    kind: int
    flags: int
    depth: int
    hops: int
    state: int


def try_again(db: Database, longest_pause_s: float) -> None:
    """Give what failed for passing reasons another try."""
    with db.transaction():
        now = db.now()
        db.run("UPDATE robots SET tries = 0, fresh_until = 0 WHERE error IS NOT NULL")
        db.run(
            f"""UPDATE host SET resolved_until = 0 WHERE dns_error IS NOT NULL
            AND id IN (SELECT host FROM census WHERE state IN ({State.DEFERRED}, {State.DEFERRED + 100}) AND n > 0)"""
        )
        revive_deferred(db, Holding(db), rested_by=float("inf"), ready_by=now + longest_pause_s)


def add_seeds(db: Database, seeds: Sequence[SeedRow]) -> None:
    """A known seed that was never answered is tried again."""
    seeds = sorted(seeds, key=lambda seed: seed.url.host_id)
    keys = Rows("host, fp", [(seed.url.host_id, seed.url.fp) for seed in seeds])
    with db.transaction():
        rows = db.all("SELECT fp FROM batch JOIN seed USING (host, fp)", batch=keys)
        known = {fp for (fp,) in rows}
        new = [seed for seed in seeds if seed.url.fp not in known]
        db.run(
            "INSERT INTO seed SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING",
            batch=Rows("host, fp, url, root", [(s.url.host_id, s.url.fp, s.url.href, s.root) for s in new]),
        )
        db.run(
            # A ranked seed is due at once, so that the best of a long list need not wait to be woken.
            f"""INSERT INTO host (id, name, seed_scheme, weight, due_at)
            SELECT *, {SEED_PLACE} - weight FROM batch WHERE true ON CONFLICT (id) DO UPDATE
            SET seed_scheme = least(coalesce(host.seed_scheme, 'https'), excluded.seed_scheme),
                weight = CASE WHEN host.weight > coalesce(excluded.weight, 0) THEN host.weight
                    ELSE excluded.weight END""",
            batch=Rows("id, name, scheme, weight", _hosts_of(new)),
        )
        urls.insert(
            db,
            [
                Found.start(s.url, Kind.PAGE, Flag.SEED | s.flags)
                for s in seeds
                if s.url.fp not in known or (s.typed and not s.flags)
            ],
        )
        db.run(
            f"""UPDATE url SET state = {State.QUEUED}, tries = 0, detail = NULL FROM batch
            WHERE url.host = batch.host AND url.fp = batch.fp AND (state = {State.FAILED} OR state = {State.NO_HTTPS}
                AND NOT EXISTS (SELECT 1 FROM host WHERE id = url.host AND answered > 0))""",
            batch=Rows("host, fp", [(host, fp) for host, fp in keys.rows if fp in known]),
        )
        typed = batch_of("id", {seed.url.host_id for seed in seeds if seed.typed})
        db.run("UPDATE host SET typed = 1, resolved_until = 0 WHERE id IN (SELECT id FROM batch)", batch=typed)
        urls.requeue(db, [host for (host,) in typed.rows], State.PRIVATE_ADDRESS)


class _SeedHost(NamedTuple):
    id: int
    name: str
    scheme: str
    weight: float | None


def _hosts_of(seeds: Sequence[SeedRow]) -> list[_SeedHost]:
    """Each once, with the weakest scheme and the best weight among its seeds."""
    hosts: dict[int, _SeedHost] = {}
    for seed in seeds:
        url, scheme, weight = seed.url, seed.url.origin.partition(":")[0], seed.weight
        if known := hosts.get(url.host_id):
            scheme, weight = min(scheme, known.scheme), known.weight if (known.weight or 0) > (weight or 0) else weight
        hosts[url.host_id] = _SeedHost(url.host_id, url.host, scheme, weight)
    return list(hosts.values())


def has_seed(db: Database, url: Url) -> bool:
    return db.one("SELECT 1 FROM seed WHERE host = ? AND fp = ?", url.host_id, url.fp) is not None


def seed_count(db: Database) -> int:
    return int(value(db, "SELECT count(*) FROM seed"))


def roots(db: Database) -> Iterator[int]:
    return (root for (root,) in db.stream("SELECT root FROM seed ORDER BY root"))


def root_moves(db: Database) -> list[tuple[int, int]]:
    return [(old, new) for old, new in db.stream("SELECT old, new FROM root_move ORDER BY coalesce(id, 0)")]


def reroot(db: Database, root_of: Callable[[str], int]) -> None:
    after = (-(1 << 63), 0)
    step = "SELECT host, fp, url FROM seed WHERE (host, fp) > (?, ?) ORDER BY host, fp LIMIT ?"
    while rows := db.all(step, *after, _STEP_ROWS):
        with db.transaction():
            db.run(
                "UPDATE seed SET root = batch.root FROM batch WHERE seed.host = batch.host AND seed.fp = batch.fp",
                batch=Rows("host, fp, root", [(host, fp, root_of(url)) for host, fp, url in rows]),
            )
        after = max((host, fp) for host, fp, _ in rows)


def recheck(db: Database, check: Callable[[Standing], tuple[Kind, State, str | None]], *, wider: bool = False) -> None:
    """Apply a new scope or new limits to every URL that is not fetched yet.

    A scope that is only `wider` takes nothing out of the queue, so queued pages are not judged.
    """
    spared = f"AND NOT (state = {State.QUEUED} AND kind = {Kind.PAGE})" if wider else ""
    last = value(db, "SELECT coalesce(max(id), 0) FROM url")
    for start in range(0, last, _STEP_ROWS):
        rows = db.all(
            f"""SELECT id, url, kind, flags, depth, hops, state FROM url WHERE id > ? AND id <= ?
            AND kind <> {Kind.ROBOTS} AND state NOT IN ({State.NO_HTTPS}, {State.HOOK}) {spared}
            AND (state IN ({State.QUEUED}, {State.DEFERRED}, {State.PARKED})
                OR state >= {FIRST_SKIP} OR kind = {Kind.CHECK})""",
            start,
            start + _STEP_ROWS,
        )
        changes = []
        for number, *fields in rows:
            standing = Standing(*fields)
            kind, state, detail = check(standing)
            checked = standing.state in (State.FETCHED, State.FAILED)
            if state == State.QUEUED and standing.state == State.DEFERRED:
                state = State.DEFERRED
            if (kind, state) != (standing.kind, standing.state) and (
                not checked or (state == State.QUEUED and kind != Kind.CHECK)
            ):
                changes.append((number, +kind, +state, detail))
        if not changes:
            continue
        with db.transaction():
            db.run(
                "UPDATE url SET kind = batch.kind, state = batch.state, detail = batch.detail "
                "FROM batch WHERE url.id = batch.id",
                batch=Rows("id, kind, state, detail", changes),
            )


def requeue_stopped_downloads(db: Database, types: tuple[str, ...]) -> None:
    """Those that were stopped for their type, if it is among `types` now."""
    rows = db.all(
        """SELECT url.id, content_type FROM capture CROSS JOIN url
        WHERE truncated = ? AND url.id = capture.page AND url.capture = capture.id""",
        Cut.UNWANTED.value,
    )
    with db.transaction():
        db.run(
            f"UPDATE url SET state = {State.QUEUED}, flags = flags | {STAYS_STORED} WHERE id IN (SELECT id FROM batch)",
            batch=batch_of("id", [page for page, media_type in rows if (media_type or "").startswith(types)]),
        )


def change_gaps(db: Database, earlier: Settings, settings: Settings) -> None:
    """A new delay also applies after the last requests of the run before. What a site asked for stays."""
    more_s, now = max(settings.delay - earlier.delay, settings.own_delay_s - earlier.own_delay_s), db.now()
    with db.transaction():
        if more_s > 0:
            db.run("UPDATE host SET ready_at = ready_at + ? WHERE ready_at + ? > ?", more_s, more_s, now)
        elif more_s < 0:
            db.run(
                """UPDATE host SET ready_at = ready_at + ?, due_at = due_at + ?, gap_s = ?
                WHERE ready_at > ? AND waiting = 'delay' AND gap_s = ?""",
                *(more_s, more_s, settings.delay, now, earlier.delay),
            )
            db.run("UPDATE server SET due_at = due_at + ? WHERE due_at > ?", more_s, now)
        if more_s := settings.ip_gap_s - earlier.ip_gap_s:
            db.run("UPDATE server SET ready_at = ready_at + ? WHERE ready_at + ? > ?", more_s, max(more_s, 0), now)


def forget_addresses(db: Database) -> None:
    with db.transaction():
        db.run("UPDATE host SET resolved_until = 0 WHERE resolved_until > 0")
