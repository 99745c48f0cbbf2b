"""Which simulation plays a design? softstep's own order uses its real policies, and the others a plain frontier."""

from collections.abc import Iterator
from random import Random

from softstep.lab.simulation.crawling import Design, Step, frontier_steps
from softstep.lab.simulation.orders import SOFTSTEP
from softstep.lab.tree import NODES


def steps(design: Design, nodes: int = NODES, chance: Random | None = None) -> Iterator[Step]:
    chance = chance or Random(0)
    if design.order == SOFTSTEP:
        from softstep.lab.simulation.own import own_steps

        return own_steps(design, nodes, chance)
    return frontier_steps(design, nodes, chance)
