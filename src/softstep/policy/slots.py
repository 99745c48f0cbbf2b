"""Which slots of the crawl's rate can this worker use?

A slot that it books and cannot use is lost to the others, so it plays its hosts' gaps forward first.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple


class Demand(NamedTuple):
    """One host's."""

    ready_at: float
    period_s: float
    requests: int
    server: str
    server_ready_at: float


def usable(
    demands: Sequence[Demand], ip_gap_s: float, held: list[float], free: list[float], requests: int
) -> list[float]:
    hosts, ready_at = defaultdict[str, list[Demand]](list), dict[str, float]()
    for demand in demands:
        heapq.heappush(hosts[demand.server], demand)
        ready_at[demand.server] = demand.server_ready_at
    servers = sorted((max(ready_at[name], its[0].ready_at), name) for name, its in hosts.items())
    chosen = []
    for at, is_free in sorted([(at, False) for at in held] + [(at, True) for at in free]):
        used = 0
        while servers and servers[0][0] <= at and used < requests:
            used += 1
            name = heapq.heappop(servers)[1]
            host = heapq.heappop(its := hosts[name])
            if host.requests > 1:
                heapq.heappush(its, host._replace(ready_at=at + host.period_s, requests=host.requests - 1))
            if its:
                heapq.heappush(servers, (max(at + ip_gap_s, its[0].ready_at), name))
        if used and is_free:
            chosen.append(at)
    return chosen
