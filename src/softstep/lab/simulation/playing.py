"""How does a scenario become a log? Each crawl is run, put in its place in time and given its addresses."""

import heapq
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from ipaddress import ip_network
from itertools import chain, count, islice, repeat
from operator import itemgetter
from random import Random
from typing import NamedTuple

from softstep.lab.log_format import log_time, quoted
from softstep.lab.simulation.crawling import ROBOTS
from softstep.lab.simulation.orders import SOFTSTEP
from softstep.lab.simulation.scenario import Crawl, Pool, Scenario
from softstep.lab.simulation.steps import steps
from softstep.lab.tree import path_of
from softstep.model.errors import UsageError
from softstep.settings.table import Settings

MAX_ADDRESSES = 1_000_000
MAX_REQUESTS = 20_000_000
"""All are held in memory, with the frontier."""
_LAST_TIME = 253e9
_STRAY_LEAD_S = 2.0


class _Run(NamedTuple):
    crawl: Crawl
    times: "array[float]"
    nodes: "array[int]"


def log_lines(scenario: Scenario) -> Iterator[str]:
    """In Apache's combined format, in the order of time. Raises UsageError before the first if it cannot be played."""
    total = sum(min(crawl.requests or scenario.nodes, scenario.nodes) for crawl in scenario.crawls)
    if total > MAX_REQUESTS:
        raise UsageError(
            f"this could make {total:,} requests, and at most {MAX_REQUESTS:,} are simulated; lower --nodes"
        )
    chance = Random(scenario.seed)
    grouped = list(_series(scenario, chance))
    whole = [number for number, runs in enumerate(grouped) if any(run.crawl.requests is None for run in runs)]
    pools = [_addresses(scenario.addresses, number, whole, chance) for number in range(len(grouped))]
    return chain.from_iterable(map(partial(_lines, scenario), grouped, pools))


def _series(scenario: Scenario, chance: Random) -> Iterator[list[_Run]]:
    runs: list[_Run] = []
    for crawl in scenario.crawls:
        start = scenario.start
        if runs and crawl.overlap:
            start = runs[-1].times[-1] - crawl.overlap * (runs[-1].times[-1] - runs[-1].times[0])
        elif runs:
            start = max(run.times[-1] for run in runs) + crawl.after
            yield runs
            runs = []
        run = _Run(crawl, array("d"), array("i"))
        for at, node in islice(steps(crawl.design, scenario.nodes, chance), crawl.requests):
            run.times.append(start + at)
            run.nodes.append(node)
        if run.times[-1] > _LAST_TIME:
            raise UsageError("this would end after the year 9999; raise the rate")
        _lead_astray(run, chance)
        runs.append(run)
    yield runs


def _lead_astray(run: _Run, chance: Random) -> None:
    """Moves pages with no child in the crawl ahead of their parents."""
    nodes, times = run.nodes, run.times
    if not run.crawl.strays:
        return
    parents = {(node - 1) // 2 for node in nodes}
    leaves = [node for node in nodes if node > 0 and node not in parents]
    chance.shuffle(leaves)
    left = run.crawl.strays
    for leaf in leaves:
        # Far enough ahead that a log of whole seconds shows it, and that the other strays cannot undo it.
        parent = nodes.index((leaf - 1) // 2)
        latest = bisect_left(times, times[parent] - _STRAY_LEAD_S) - run.crawl.strays
        if latest > 1:
            nodes.remove(leaf)
            nodes.insert(chance.randrange(max(latest // 2, 1), latest), leaf)
            if not (left := left - 1):
                return
    raise UsageError(f"the crawl is too short for {run.crawl.strays:,} strays")


def _addresses(pool: Pool, series: int, whole: list[int], chance: Random) -> Iterator[str]:
    """One series' turns. Each address that may take part does so before any does twice."""
    network = ip_network(pool.network)
    room = network.num_addresses - 2 if network.num_addresses > 2 else network.num_addresses
    first = int(network.num_addresses > 2)
    if pool.count is None and pool.change_every:
        return (str(network[first + turn % room]) for turn in count())
    size = pool.count or 1
    regulars = size if pool.in_every_series is None else pool.in_every_series
    if not regulars <= size <= min(room, MAX_ADDRESSES):
        raise UsageError(f"addresses: count must lie between in_every_series and {min(room, MAX_ADDRESSES):,}")
    # Every other address sits out one series.
    sitting_out = whole.index(series) if series in whole else None
    allowed = [n for n in range(size) if n < regulars or len(whole) < 2 or n % len(whole) != sitting_out]
    allowed = allowed[: regulars or None] if sitting_out is None else allowed or [0]
    chance.shuffle(allowed)
    again = Random(chance.random())
    return (str(network[first + n]) for n in chain(allowed, map(again.choice, repeat(allowed))))


def _lines(scenario: Scenario, runs: list[_Run], addresses: Iterator[str]) -> Iterator[str]:
    streams = [_requests(scenario, run, addresses) for run in runs]
    return (line for _, line in (heapq.merge(*streams, key=itemgetter(0)) if len(streams) > 1 else streams[0]))


def _requests(scenario: Scenario, run: _Run, addresses: Iterator[str]) -> Iterator[tuple[float, str]]:
    order, every = run.crawl.design.order, scenario.addresses.change_every or len(run.nodes)
    agent = scenario.agent or (Settings().agent if order == SOFTSTEP else f"simulated-crawler ({order})")
    agent, address = quoted(agent), ""
    for number, (at, node) in enumerate(zip(run.times, run.nodes, strict=True)):
        if not number % every:
            address = next(addresses)
        path = "/robots.txt" if node == ROBOTS else path_of(node)
        yield at, f'{address} - - [{log_time(int(at))}] "GET {path} HTTP/1.1" 200 - "-" {agent}\n'
