"""What does softstep's own policy do with the tree? Its real gate, pace, bands and host queue, on a simulated clock.

One host has one owner, so more workers change nothing. Trap judgement and link ranking are left out.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import chain, islice
from random import Random

from softstep.crawl.hosts.queue import HostQueue
from softstep.lab.simulation.crawling import ANSWER_S, ROBOTS, Design, Step
from softstep.lab.tree import children, rank
from softstep.model.frontier import LOW_TURN_EVERY, Task
from softstep.model.states import Flag, Kind
from softstep.policy import pace, priority
from softstep.policy.gate import Gate
from softstep.settings.table import Settings

_SLICE, _QUICK_SLICE, _QUICK_DELAY_S = 16, 256, 0.05
"""URLs that a worker copies from the store at a time."""


class _Queue:
    """Stands in for the store: by band, then by age."""

    def __init__(self, delay_s: float) -> None:
        self._slice = _QUICK_SLICE if delay_s < _QUICK_DELAY_S else _SLICE
        self._queue, self._taken = HostQueue(), 0
        self._bands = defaultdict[int, deque[Task]](deque)
        self.size = self._made = 0

    def add(self, node: int) -> None:
        depth, flags = rank(node), 0 if node else Flag.SEED
        band = priority.band_of(Kind.PAGE, depth=depth, flags=flags, penalty=depth >= priority.DEEP)
        self._bands[band].append(Task(self._made, 0, "", Kind.PAGE, flags, band, depth, 0, 0, None, node))
        self.size, self._made = self.size + 1, self._made + 1

    def take(self) -> int:
        if not self._queue or self._queue.is_low():
            bands = [self._bands[band] for band in sorted(self._bands)]
            best = list(islice(chain(*bands), self._slice))
            lower = chain(*(each for each in bands if each and each[0].band > best[-1].band))
            self._queue.refill([*best, *islice(lower, self._slice // LOW_TURN_EVERY)], self._slice, self._taken)
        task = self._queue.pop()
        self._bands[task.band].remove(task)
        self._taken, self.size = self._taken + 1, self.size - 1
        return task.fp


def own_steps(design: Design, nodes: int, chance: Random) -> Iterator[Step]:
    settings, queue, now = Settings(delay=design.delay), _Queue(design.delay), 0.0
    gate = Gate(ip_gap_s=settings.ip_gap_s, per_host=1, concurrency=1, rate=design.rate, now=now)
    lane = gate.join(0, "", pace.host_gap(design.delay, pace.Signs()), ready_at=now, server_ready_at=now)
    queue.add(0)
    node = None
    while queue.size:
        gate.line_up(lane)
        while not gate.next_lane(now):
            now = max(gate.next_at(), now + 1e-6, math.nextafter(now, math.inf))
        gate.sent(ticket := gate.admit(lane, now), now)
        yield now, (node := ROBOTS if node is None else queue.take())
        took_s = ANSWER_S + chance.uniform(0, design.jitter)
        gate.ended(ticket, pace.host_gap(design.delay, pace.Signs(elapsed_s=took_s)), now := now + took_s)
        for child in children(node, nodes) if node != ROBOTS else ():
            if design.queue_size is None or queue.size < design.queue_size:
                queue.add(child)
