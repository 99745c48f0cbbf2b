"""Whose rows may a transaction write? Those of the hosts that it holds: each one's own row, its URLs and its counts.

It holds the hosts that its worker has leased. It can also borrow one that nobody has, until it ends, unless another
transaction has borrowed it first. It never waits for one. A transaction that runs alone holds them all.
"""

from collections.abc import Callable, Iterable

from softstep.store.db.protocol import Database, batch_of


class Holding:
    """For one transaction."""

    def __init__(self, db: Database, worker: int = 0, has_leased: Callable[[int], bool] = lambda _: False) -> None:
        self._db, self._worker, self.has_leased = db, worker, has_leased
        self._borrowed: set[int] = set()

    def may_hold(self, column: str) -> str:
        """SQL: whether it is worth asking for the host in this column. As a join, it might be read from the hosts."""
        owner = f"(SELECT owner FROM host WHERE host.id = {column})"
        return f"coalesce({owner}, {self._worker:d}) = {self._worker:d}" if self._db.concurrent else "true"

    def hold(self, hosts: Iterable[int]) -> set[int]:
        """Gives those of them that it now holds."""
        wanted = set(hosts)
        if not self._db.concurrent:
            return wanted
        own = set(filter(self.has_leased, wanted))
        rows = self._db.all(
            """SELECT host.id FROM batch CROSS JOIN host WHERE host.id = batch.id AND owner IS NULL
            FOR UPDATE OF host SKIP LOCKED""",
            batch=batch_of("id", wanted - own - self._borrowed),
        )
        self._borrowed.update(host for (host,) in rows)
        return own | wanted & self._borrowed
