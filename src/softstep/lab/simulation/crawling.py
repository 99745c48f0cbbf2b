"""Which node does a simulated crawl ask for, and when?

Each worker holds one request, taken ahead. Requests leave in the order in which they were taken, evenly spaced. When
an answer comes, its links join the frontier and its worker takes the next.
"""

import heapq
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from softstep.lab.simulation.orders import FRONTIERS, QUEUE_SIZE, STACK_OF_QUEUES
from softstep.lab.tree import children

ROBOTS = -1
"""In place of a node."""
RATE = 4.0
ANSWER_S = 0.05

Step = tuple[float, int]
"""Seconds from the crawl's start, and a node."""


@dataclass(frozen=True)
class Design:
    order: str = "fifo"
    workers: int = 1
    rate: float | None = None
    """For softstep, which keeps its own delay, none; else `RATE`."""
    jitter: float = 0.0
    """Each answer takes up to this many seconds longer."""
    queue_size: int | None = None
    """Of each queue in a stack; else of the whole frontier, beyond which links are dropped."""
    delay: float = 1.0
    """softstep's."""


def frontier_steps(design: Design, nodes: int, chance: Random) -> Iterator[Step]:
    frontier = FRONTIERS[design.order](design.queue_size or QUEUE_SIZE)
    capacity = None if design.order == STACK_OF_QUEUES else design.queue_size
    gap_s = 1 / (design.rate or RATE)
    answer_s = min(ANSWER_S, gap_s / 2)
    taken, idle = deque([0]), design.workers - 1
    answers: list[tuple[float, int, int]] = []
    turn = 0
    while taken or answers:
        now = turn * gap_s
        while answers and answers[0][0] <= now:
            for child in children(heapq.heappop(answers)[2], nodes):
                if capacity is None or len(frontier) < capacity:
                    frontier.add(child)
            idle += 1
            while idle and frontier:
                taken.append(frontier.take())
                idle -= 1
        turn += 1
        if taken:
            late_s = chance.uniform(0, design.jitter) if design.jitter else 0.0
            heapq.heappush(answers, (now + answer_s + late_s, turn, node := taken.popleft()))
            yield now, node
        elif answers:
            turn = max(turn, int(answers[0][0] / gap_s))
