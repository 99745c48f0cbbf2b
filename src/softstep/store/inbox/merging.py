"""When are links merged into the frontier?

At once, while the frontier is small or the worker finds few. But in a large frontier each link costs a few pages that
are read and written at random. So a busy worker lets its links gather in the inbox, and sweeps through that in the
order of the index, where a host's URLs lie together. The inbox is kept at a fixed share of the frontier, so a link
costs the same at any size. A link that would be fetched next does not wait.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence

from softstep.model.frontier import Found
from softstep.model.states import State
from softstep.settings.table import Settings
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.inbox import table
from softstep.store.inbox.delivery import Delivery

SMALL_FRONTIER = 250_000
"""URLs. So many stay in the database's cache."""
INBOX_SHARE = 1 / 4
BUSY_LINKS_PER_S = 1000
_RECENT_S = 10.0
_SPARE_MERGED = 10_000
"""A commit may merge this many beyond as many as it brings. So it keeps up, and stays short beside its lease."""
MOST_MERGED = 50_000
"""At a time, while no worker runs."""


class Merger:
    """One worker's."""

    def __init__(self, db: Database) -> None:
        self._db, self._next_host = db, table.FIRST_HOST
        self._links_per_s, self._counted_at = 2.0 * BUSY_LINKS_PER_S, time.monotonic()
        self.is_behind = False
        """Whether its last commit had nothing left to do but merge, and may not have merged it all."""

    def merge(self, delivery: Delivery, links: Sequence[Found], wanted: Mapping[int, int]) -> None:
        """A commit's links, and whatever is due from the inbox. So many of each held host's URLs are `wanted` next."""
        db, is_busy = self._db, self._is_busy(len(links))
        totals, waiting = meta.totals(db), table.count(db)
        room = int(INBOX_SHARE * max(sum(totals.values()) - SMALL_FRONTIER, 0)) * (is_busy and State.QUEUED in totals)
        fronts = table.fronts(db, wanted) if room or waiting > _SPARE_MERGED else {}
        most = _SPARE_MERGED + len(links)
        if waiting:
            delivery.collect(fronts, most)
        # Older links go first, so that a URL keeps the spelling and the source that it was first found with.
        if (excess := waiting - delivery.merged - room) > 0:
            self._next_host = delivery.sweep(self._next_host, min(excess, most))
        self.is_behind = delivery.merged >= _SPARE_MERGED and State.QUEUED not in totals
        delivery.send_links(links, fronts if room else None)

    def _is_busy(self, links: int) -> bool:
        now = time.monotonic()
        self._links_per_s = self._links_per_s * math.exp((self._counted_at - now) / _RECENT_S) + links / _RECENT_S
        self._counted_at = now
        return self._links_per_s >= BUSY_LINKS_PER_S


def merge_all(db: Database, settings: Settings, stopped: Callable[[], bool] = lambda: False) -> None:
    """Empty the inbox, in steps. Call it while no worker runs. It takes one step even if it is `stopped`."""
    host = table.FIRST_HOST
    while table.count(db):
        with db.concurrent_transaction():
            delivery, most = Delivery(db, settings), _SPARE_MERGED if stopped() else MOST_MERGED
            delivery.collect({}, most)
            host = delivery.sweep(host, most)
        if stopped() or not delivery.merged:
            return
