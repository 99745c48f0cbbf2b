"""How did a crawler spread its requests over its addresses?"""

import math
from collections.abc import Sequence

import numpy as np

from softstep.lab.audit.log import Column

_CANDIDATES = 30
_MOST_SHARE = 0.5
_CHANCE = 1e-4


def histogram(values: Column) -> dict[int, int]:
    return dict(zip(*(column.tolist() for column in np.unique(values, return_counts=True)), strict=True))


def common_multiple(counts: Column) -> tuple[int, float] | None:
    """The number that divides most addresses' counts, where chance would not do, and the share that it divides."""
    values, weights = np.unique(counts, return_counts=True)
    commonest = values[np.argsort(-weights, kind="stable")[:_CANDIDATES]].tolist()
    small = {(value, n) for value in commonest for n in range(1, math.isqrt(value) + 1) if value % n == 0}
    best, least_chance = None, math.log(_CHANCE)
    for divisor in sorted({each for value, n in small for each in (n, value // n)} - {1}):
        share = float(weights[values % divisor == 0].sum() / len(counts))
        if share > max(_MOST_SHARE, 1 / divisor) and len(counts) > 2:
            # Chernoff's bound on the chance that so many would be multiples of it anyway.
            rest = (1 - share) * math.log((1 - share) / (1 - 1 / divisor)) if share < 1 else 0
            if (chance := -len(counts) * (share * math.log(share * divisor) + rest)) < least_chance:
                best, least_chance = (divisor, round(share, 4)), chance
    return best


def by_series(series: Sequence[Column]) -> dict[int, int]:
    """For each number of series, how many addresses took part in that many."""
    return histogram(np.unique(np.concatenate([np.unique(each) for each in series]), return_counts=True)[1])
