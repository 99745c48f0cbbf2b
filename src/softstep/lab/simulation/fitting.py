"""Which simulated order is most like the one in a log?

A node scores the ratio of its two positions, the lesser over the greater, so that a swap of neighbours costs little
and a node that comes at another time altogether scores nothing.
"""

from functools import lru_cache
from itertools import islice

from softstep.lab.audit.figures import Fit
from softstep.lab.audit.series import FITTED_NODES
from softstep.lab.simulation.crawling import ROBOTS, Design
from softstep.lab.simulation.orders import SOFTSTEP, STACK_OF_QUEUES
from softstep.lab.simulation.steps import steps

_WORKERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 50, 64)
_QUEUE_SIZES = (4, 8, 16, 32, 64, 128)
_DESIGNS = [  # the simplest first, since it wins a tie
    Design("fifo"),
    Design(SOFTSTEP),
    *(Design(order, workers) for workers in _WORKERS for order in ("lifo", "deepest-first")),
    *(Design(STACK_OF_QUEUES, workers, queue_size=size) for workers in (1, 2, 4, 8, 16, 32) for size in _QUEUE_SIZES),
]


def fits(order: list[int], nodes: int) -> list[Fit]:
    best: dict[str, Fit] = {}
    for design, positions in _simulated(nodes):
        pairs = ((at, positions.get(node)) for at, node in enumerate(order, 1))
        score = round(sum(min(at / other, other / at) for at, other in pairs if other) / len(order), 6)
        if design.order not in best or score > best[design.order].score:
            best[design.order] = Fit(design.order, design.workers, design.queue_size, score)
    return sorted(best.values(), key=lambda fit: -fit.score)


@lru_cache(maxsize=1)
def _simulated(nodes: int) -> list[tuple[Design, dict[int, int]]]:
    orders = ((design, (node for _, node in steps(design, nodes) if node != ROBOTS)) for design in _DESIGNS)
    return [(design, {node: at for at, node in enumerate(islice(its, 2 * FITTED_NODES), 1)}) for design, its in orders]
