"""Which workers are there, and what becomes of one that is gone?

A worker is evicted when its lease has run out, or sooner if it is known to be dead. Call whatever writes inside a
transaction.
"""

from typing import NamedTuple

from softstep.settings.table import Settings
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value
from softstep.store.leases.hosts import schedule

CAREFUL_URLS = 32
_PRESENT_S = 3.0


class Company(NamedTuple):
    present: list[int]
    """Those that have committed lately, oldest first."""
    expired: list[tuple[int, float]]
    """With the end of each one's lease."""


def company(db: Database, now: float) -> Company:
    rows = sorted(db.all("SELECT id, expires_at, coalesce(seen_at, 0) FROM worker"))
    return Company(
        [worker for worker, expires_at, seen_at in rows if seen_at > now - _PRESENT_S and expires_at >= now],
        [(worker, expires_at) for worker, expires_at, _ in rows if expires_at < now],
    )


def announce(db: Database, home: str | None, lease_s: float) -> None:
    """Show that a run is about to start its workers."""
    db.run(
        "INSERT INTO worker (id, expires_at, home) VALUES (?, ?, ?)",
        -meta.next_id(db, "runs"),
        db.now() + lease_s,
        home,
    )


def others_at_work(db: Database, home: str | None) -> int:
    """How many workers may be alive, apart from those of the folder `home`."""
    sql = "SELECT count(*) FROM worker WHERE expires_at >= ? AND coalesce(home, '') <> ?"
    return int(value(db, sql, db.now(), home or "?"))


def evict(db: Database, worker: int, settings: Settings, *, silent_since: float, lost: bool = False) -> None:
    """Take back all that a worker held. It must be certain that it sent nothing after `silent_since`.

    If it was `lost`, one of its pages may be to blame, so its hosts' next URLs go singly.
    """
    if not db.one("SELECT 1 FROM worker WHERE id = ?", worker):
        return
    hosts = [host for (host,) in db.all("SELECT id FROM host WHERE owner = ?", worker)]
    db.run(
        """UPDATE host SET owner = NULL, ready_at = greatest(ready_at, ? + greatest(gap_s, ?)),
            careful = greatest(careful, ?) WHERE owner = ?""",
        *(silent_since, max(settings.delays_s), CAREFUL_URLS * lost, worker),
    )
    db.run(
        "UPDATE server SET owner = NULL, ready_at = greatest(ready_at, ?) WHERE owner = ?",
        silent_since + settings.ip_gap_for(max(settings.delays_s)),
        worker,
    )
    db.run("DELETE FROM worker WHERE id = ?", worker)
    if worker > 0:
        db.run("INSERT INTO gone VALUES (?, 0)", worker)
    schedule(db, hosts, db.now())


def evict_dead(db: Database, home: str | None, settings: Settings) -> None:
    """Call it with the lock of the folder `home`, and with none of its workers running."""
    now = db.now()
    for worker, its_home, expires_at in db.all("SELECT id, home, expires_at FROM worker"):
        if not db.shared or (home and its_home == home):
            evict(db, worker, settings, silent_since=now)
        elif expires_at < now:
            evict(db, worker, settings, silent_since=expires_at, lost=True)
