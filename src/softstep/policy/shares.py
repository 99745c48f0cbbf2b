"""Of the hosts that may be asked now, which goes first?

Weighted fair queueing on two levels: among registered domains, and then among a domain's hosts. So a domain's share
does not grow with its number of hosts. A cheap turn comes round sooner than a dear one, and every turn comes.
"""

import heapq
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar


@dataclass(slots=True, eq=False)
class Claim:
    cost: float = 1.0
    since: float = 0.0
    """The rota's clock when it began to wait."""
    entry: int | None = None
    """Its one valid entry in the rota, while it waits."""


_C = TypeVar("_C", bound=Claim)


@dataclass(slots=True, eq=False)
class Rota(Generic[_C]):
    _heap: list[tuple[float, int, _C]] = field(default_factory=list)
    _clock: float = 0.0
    _order: "count[int]" = field(default_factory=count)

    def add(self, claim: _C) -> None:
        """Or move it, if it is waiting and its cost has changed."""
        if claim.entry is None:
            claim.since = self._clock
        claim.entry = next(self._order)
        heapq.heappush(self._heap, (claim.since + claim.cost, claim.entry, claim))

    def first(self) -> _C | None:
        heap = self._heap
        while heap and heap[0][2].entry != heap[0][1]:
            heapq.heappop(heap)
        return heap[0][2] if heap else None

    def pop(self) -> _C | None:
        if claim := self.first():
            self._clock, claim.entry = max(self._clock, heapq.heappop(self._heap)[0]), None
        return claim
