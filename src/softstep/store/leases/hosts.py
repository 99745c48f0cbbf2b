"""Who may ask which server?

Only the worker that owns a server asks it anything. When an owner lets go, the server and its hosts keep the time
before which nobody may ask again; when an owner is lost, that time is its lease's end plus a gap.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from softstep.model.commit import Ask
from softstep.model.domains import registered_domain, without_www
from softstep.model.errors import LeaseLostError
from softstep.model.lease import HostLease, HostRecord, NextDue, Release
from softstep.model.states import State
from softstep.model.traps import OVERGROWN, Ruling
from softstep.model.url import host_id
from softstep.settings.table import Settings
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of, value
from softstep.store.db.schema import ERRAND
from softstep.store.frontier import robots, urls
from softstep.store.frontier.holding import Holding

LEASE_S = Settings.lease
HORIZON_S = 2.0
"""Hosts are leased this long before they are ready."""
HEAD_START_S = 600.0
"""Ready hosts are leased by their place, a moment in the past. A domain's own host is put back this far, its first
subdomain half as far, its second a third. So many subdomains cannot crowd out other domains, and none waits for ever.
"""
SEED_PLACE = 2.0
"""Seeds that have not been asked yet come before all others, the best first."""
_WAKES_PER_COMMIT = _COUNTED_SERVERS = 4096
_ANY_NUMBER = 1 << 30

_HAS_WORK = f"EXISTS (SELECT 1 FROM census WHERE census.host = host.id AND state IN (0, {ERRAND}) AND n > 0)"
_OVERGROWN = f"""EXISTS (SELECT 1 FROM family WHERE family.host = host.id AND number = {OVERGROWN}
    AND reason IS NOT NULL AND coalesce(ruling, '') <> '{Ruling.ALLOW}')"""
_SHARE = "1.0 / (1 + coalesce(sibling, 0))"
_RECORD = ", ".join(HostRecord._fields)
_MOMENTS = {"resolved_s": "resolved_until", "wait_s": "ready_at", "rest_s": "rest_until"}
"""The fields of a `HostRecord` that count from now, each with the column that holds it as a moment."""
_SAVED = ", ".join(
    f"{_MOMENTS.get(name, name)} = batch.{name}" for name in HostRecord._fields if name not in ("id", "name")
)
_LOADED = ", ".join(f"host.{_MOMENTS.get(name, name)}" for name in HostRecord._fields)


class Prospects(NamedTuple):
    any_host: bool
    """Whether one may be there to wake or to take."""
    balance: int
    """How many more servers this worker may take, or, below zero, how many it should give back."""


class Leases:
    """One worker's leases. Call every method inside a transaction."""

    def __init__(self, db: Database, lease_s: float = LEASE_S, home: str | None = None) -> None:
        self._db, self._lease_s = db, lease_s
        self.worker = meta.next_id(db, "workers")
        now = db.now()
        db.run("DELETE FROM worker WHERE id < 0")  # this row now shows that the crawl is running
        db.run(
            "INSERT INTO worker (id, expires_at, home, seen_at) VALUES (?, ?, ?, ?)",
            *(self.worker, now + lease_s, home, now),
        )
        self._server_of: dict[int, str | None] = {}
        self._held: Counter[str | None] = Counter()

    def holds(self, host: int) -> bool:
        return host in self._server_of

    def remember(self) -> Callable[[], None]:
        """Gives a way back to what is held now, for when a transaction fails."""
        server_of = self._server_of.copy()

        def go_back() -> None:
            self._server_of, self._held = server_of.copy(), Counter(server_of.values())

        return go_back

    def standing(self) -> int:
        """The fence: it raises if this worker was evicted. Gives its number of commits, once the last has ended."""
        if not (row := self._db.one("SELECT commits FROM worker WHERE id = ? FOR UPDATE", self.worker)):
            raise LeaseLostError("this worker was away for longer than its lease, and others took over its work")
        return int(row[0])

    def renew(self, now: float, commits: int, open_file: int) -> None:
        self._db.run(
            "UPDATE worker SET expires_at = ?, seen_at = ?, commits = ?, open_file = ? WHERE id = ?",
            *(now + self._lease_s, now, commits, open_file, self.worker),
        )

    def reserve_pages(self, limit: int, spent: int, ask: Ask, workers: int) -> int:
        """This worker's share of what is left of the page limit."""
        db, mine = self._db, ask.pages_kept
        left = limit - meta.tally(db, "pages")
        if mine is None:
            mine = value(db, "SELECT reserved FROM worker WHERE id = ?", self.worker) - spent
            share = ask.pages
        else:
            share = min(ask.pages, math.ceil(left / workers)) if self._server_of else 0
        others = value(db, "SELECT coalesce(sum(reserved), 0) FROM worker WHERE id <> ?", self.worker)
        reserved = max(mine, min(share, left - others), 0)
        db.run("UPDATE worker SET reserved = ? WHERE id = ?", reserved, self.worker)
        return int(reserved)

    def survey(self, ask: Ask, holding: Holding, now: float, present: Sequence[int]) -> Prospects:
        """A look ahead that needs no lock, so that most commits can spare the others their search for hosts."""
        row = self._db.one(
            f"""SELECT EXISTS (SELECT 1 FROM wake WHERE {holding.may_hold("wake.host")})
            OR ?1 AND EXISTS (SELECT 1 FROM server WHERE due_at <= ?3 AND (owner IS NULL OR owner = ?4))
            OR ?2 AND EXISTS (SELECT 1 FROM host WHERE server IS NULL AND due_at <= ?3)""",
            *(ask.hosts > 0, ask.unresolved > 0, now + HORIZON_S, self.worker),
        )
        return Prospects(bool(row and row[0]), self._balance(present, now + HORIZON_S))

    def _balance(self, present: Sequence[int], horizon: float) -> int:
        if len(present) < 2:
            return _ANY_NUMBER
        db, mine = self._db, len(self._held) - (None in self._held)
        ((held,),) = db.all(
            "SELECT count(*) FROM server WHERE owner IN (SELECT id FROM batch)", batch=batch_of("id", present)
        )
        ((waiting,),) = db.all(
            "SELECT count(*) FROM (SELECT 1 FROM server WHERE due_at <= ? AND owner IS NULL LIMIT ?) AS due",
            horizon,
            _COUNTED_SERVERS * len(present),
        )
        share = math.ceil((held + waiting) / len(present))
        # A little too many is let be, or servers would never stop changing hands.
        return int(share - mine if mine <= share or mine > share + share // 8 else 0)

    def release(self, releases: list[Release], now: float) -> None:
        db, servers = self._db, dict[str, float]()
        for host, server_wait_s in releases:
            server = self._server_of.pop(host)
            self._held[server] -= 1
            if not self._held[server]:
                del self._held[server]
            if server:
                servers[server] = max(servers.get(server, 0.0), now + server_wait_s)
        db.defer(
            "UPDATE server SET ready_at = greatest(server.ready_at, batch.ready_at), owner = batch.owner "
            "FROM batch WHERE server.name = batch.name",
            batch=Rows(
                "name, ready_at, owner",
                [(name, at, self.worker if name in self._held else None) for name, at in sorted(servers.items())],
            ),
        )
        hosts = [release.host for release in releases]
        db.run("UPDATE host SET owner = NULL WHERE id IN (SELECT id FROM batch)", batch=batch_of("id", hosts))
        schedule(db, hosts, now)

    def take(self, ask: Ask, holding: Holding, now: float, balance: int, owed: Sequence[int] = ()) -> list[int]:
        """New hosts. Those that are `owed` a visit are leased whatever the room, but within the `balance`."""
        db = self._db
        db.serialize()
        sql = f"SELECT host FROM wake WHERE {holding.may_hold('wake.host')} LIMIT ?"
        woken = sorted(holding.hold(host for (host,) in db.all(sql, _WAKES_PER_COMMIT)))
        db.run("DELETE FROM wake WHERE host IN (SELECT id FROM batch)", batch=batch_of("id", woken))
        _number_siblings(db, woken)
        schedule(db, [host for host in woken if host not in self._server_of], now)

        if ask.login_host:
            ask = ask._replace(needed=(*ask.needed, _call_up(db, ask.login_host, holding)))
        due = self._due_hosts(ask, now + HORIZON_S, balance, owed)
        free = holding.hold(due)
        taken = {host: server for host, server in due.items() if host in free}
        self._server_of.update(taken)
        self._held.update(taken.values())
        servers = {server for server in taken.values() if server}
        db.run(
            "UPDATE host SET owner = ?, due_at = NULL WHERE id IN (SELECT id FROM batch)",
            self.worker,
            batch=batch_of("id", list(taken)),
        )
        db.run(
            "UPDATE server SET owner = ? WHERE name IN (SELECT name FROM batch)",
            self.worker,
            batch=batch_of("name", servers),
        )
        _schedule_servers(db, servers)
        return list(taken)

    def _due_hosts(self, ask: Ask, horizon: float, new_servers: int, owed: Sequence[int]) -> dict[int, str | None]:
        db, taken = self._db, dict[int, str | None]()
        candidates = []
        if ask.hosts > 0 and new_servers >= 0:
            full = {server for server, held in self._held.items() if held >= ask.hosts_per_server}
            due = db.all(
                """SELECT due_at, name FROM server WHERE due_at <= ? AND (owner IS NULL OR owner = ?)
                ORDER BY due_at LIMIT ?""",
                horizon,
                self.worker,
                ask.hosts + len(full),
            )
            servers = [name for _, name in due if name in self._held and name not in full]
            servers += [name for _, name in sorted(due) if name not in self._held][:new_servers]
            candidates = db.all(
                """SELECT host.due_at, host.id, host.server FROM batch CROSS JOIN host WHERE host.id IN (
                    SELECT id FROM host AS due WHERE server = batch.name AND due_at <= ? ORDER BY due_at LIMIT ?)""",
                horizon,
                min(ask.hosts_per_server, ask.hosts),
                batch=batch_of("name", servers),
            )
        held = self._held.copy()
        for _, host, server in sorted(candidates):
            if len(taken) < ask.hosts and held[server] < ask.hosts_per_server:
                taken[host] = server
                held[server] += 1
        gained, needed = held.keys() - self._held.keys(), set(ask.needed)
        for host, server in db.all(
            """SELECT host.id, host.server FROM batch CROSS JOIN host LEFT JOIN server ON server.name = host.server
            WHERE host.id = batch.id AND +host.due_at <= ? AND (server.owner IS NULL OR server.owner = ?)""",
            horizon,
            self.worker,
            batch=batch_of("id", {*needed, *owed} - taken.keys()),
        ):
            is_new = bool(server) and server not in self._held and server not in gained
            if host in needed or len(gained) + is_new <= new_servers:
                taken[host] = server
                if is_new:
                    gained.add(server)
        if ask.unresolved > 0:
            # Typed seeds go first, because the address guard waits for them.
            for sql in (
                "SELECT id FROM host WHERE typed = 1 AND server || '' IS NULL AND +due_at <= ? LIMIT ?",
                "SELECT id FROM host WHERE server IS NULL AND due_at <= ? ORDER BY due_at LIMIT ?",
            ):
                if rows := db.all(sql, horizon, ask.unresolved):
                    taken.update((host, None) for (host,) in rows)
                    break
        return taken

    def next_due(self, now: float) -> NextDue | None:
        row = self._db.one(
            """SELECT name, ready_at - ?, waiting, gap_s FROM host WHERE due_at IS NOT NULL
            AND server = (SELECT name FROM server WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1)
            ORDER BY due_at LIMIT 1""",
            now,
        )
        return NextDue(*row) if row else None


def _call_up(db: Database, name: str, holding: Holding) -> int:
    """Make a host due as if it had work."""
    urls.add_hosts(db, {(host := host_id(name)): name})
    if holding.hold([host]):
        db.run("UPDATE host SET due_at = ready_at WHERE id = ? AND owner IS NULL AND due_at IS NULL", host)
    return host


def load_hosts(db: Database, hosts: Iterable[int], now: float) -> list[HostLease]:
    rows = db.all(
        f"""SELECT coalesce(server.ready_at, 0), seed_scheme, weight, lift, {_LOADED}
        FROM batch CROSS JOIN host LEFT JOIN server ON server.name = host.server WHERE host.id = batch.id""",
        batch=Rows("id", [(host,) for host in hosts]),
    )
    leases = [
        HostLease(_shifted(HostRecord(*fields), -now), server_ready_at - now, None, seed_scheme, weight, lift)
        for server_ready_at, seed_scheme, weight, lift, *fields in rows
    ]
    if not leases:
        return []
    rows = db.all(
        "SELECT address FROM trusted WHERE address IN (SELECT address FROM batch)",
        batch=batch_of("address", {lease.record.pinned for lease in leases}),
    )
    trusted = {address for (address,) in rows}
    otherwise = None if db.one(f"SELECT 1 FROM host WHERE typed = 1 AND {_HAS_WORK}") else False
    return [lease._replace(trusted=lease.record.pinned in trusted or otherwise) for lease in leases]


def save_hosts(db: Database, records: list[HostRecord], now: float) -> None:
    rows = [_shifted(record, now) for record in sorted(records)]
    db.run(f"UPDATE host SET {_SAVED} FROM batch WHERE host.id = batch.id", batch=Rows(_RECORD, rows))


def _shifted(record: HostRecord, by_s: float) -> HostRecord:
    return record._replace(
        resolved_s=record.resolved_s + by_s, wait_s=record.wait_s + by_s, rest_s=(record.rest_s or 0) + by_s
    )


def _number_siblings(db: Database, hosts: list[int]) -> None:
    rows = db.all(
        "SELECT host.id, name FROM batch CROSS JOIN host WHERE host.id = batch.id AND sibling IS NULL",
        batch=batch_of("id", hosts),
    )
    subdomains = {
        host: domain for host, name in rows if (domain := registered_domain(name, platforms=False)) != without_www(name)
    }
    known = db.all(
        "SELECT domain.name, subdomains FROM batch CROSS JOIN domain WHERE domain.name = batch.name",
        batch=batch_of("name", set(subdomains.values())),
    )
    counts, numbers = Counter[str](dict(known)), []
    for host, domain in subdomains.items():
        counts[domain] += 1
        numbers.append((host, counts[domain]))
    db.run(
        "UPDATE host SET sibling = batch.n FROM batch WHERE host.id = batch.id", batch=Rows("id, n", sorted(numbers))
    )
    db.run(
        """INSERT INTO domain SELECT * FROM batch WHERE true
        ON CONFLICT (name) DO UPDATE SET subdomains = excluded.subdomains""",
        batch=Rows("name, n", sorted(counts.items())),
    )


def schedule(db: Database, hosts: list[int], now: float) -> None:
    """Set when these hosts are due, if nobody holds them, and so when their servers are."""
    ids = batch_of("id", hosts)
    db.run(
        # A resting host's new URLs are due at once, to be deferred like the others.
        f"""UPDATE host SET due_at = CASE WHEN NOT {_HAS_WORK} THEN NULL
            WHEN coalesce(rest_until, 0) <= ? AND ready_at > ? THEN ready_at
            WHEN seed_scheme IS NOT NULL AND answered = 0 AND failures = 0
                THEN {SEED_PLACE} - coalesce(weight, 1) + CASE WHEN weight IS NULL THEN 1 - {_SHARE} ELSE 0 END
            WHEN due_at IS NOT NULL THEN due_at
            ELSE ? - CASE WHEN {_OVERGROWN} THEN 0 ELSE {HEAD_START_S} * {_SHARE} * (1 + lift / 4.0) END END
        WHERE id IN (SELECT id FROM batch) AND owner IS NULL""",
        now,
        now + HORIZON_S,
        now,
        batch=ids,
    )
    rows = db.all("SELECT server FROM batch CROSS JOIN host WHERE host.id = batch.id AND server IS NOT NULL", batch=ids)
    _schedule_servers(db, {server for (server,) in rows})


def _schedule_servers(db: Database, servers: set[str]) -> None:
    db.defer(
        """INSERT INTO server (name, due_at)
        SELECT name, (SELECT min(due_at) FROM host WHERE server = batch.name AND due_at IS NOT NULL) FROM batch
        WHERE true ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at""",
        batch=batch_of("name", servers),
    )


def revive_deferred(db: Database, holding: Holding, *, rested_by: float, ready_by: float) -> None:
    """Give hosts that were in trouble another chance, unless they asked for a pause that lasts beyond `ready_by`."""
    rows = db.all(
        f"""SELECT host.id FROM census CROSS JOIN host WHERE state IN ({State.DEFERRED}, {State.DEFERRED + ERRAND})
        AND n > 0 AND host.id = census.host AND owner IS NULL AND coalesce(rest_until, 0) <= ? AND ready_at <= ?
        AND NOT EXISTS (SELECT 1 FROM robots WHERE robots.host = host.id AND error IS NOT NULL AND fresh_until > ?)""",
        rested_by,
        ready_by,
        rested_by,
    )
    hosts = batch_of("id", holding.hold(host for (host,) in rows))
    db.run(
        "UPDATE host SET failures = 0, failing = '', rest_until = 0, trouble = NULL WHERE id IN (SELECT id FROM batch)",
        batch=hosts,
    )
    robots.expire_refused(db, hosts)
    urls.requeue(db, [host for (host,) in hosts.rows], State.DEFERRED)
