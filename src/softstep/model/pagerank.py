"""How much does each node of a link graph matter? Importing this loads numpy, so import it only when needed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

DAMPING = 0.85
_TOLERANCE = 1e-5
_MAX_ROUNDS = 60


class Ranks(NamedTuple):
    """One entry for each node, in the order of their names."""

    nodes: NDArray[np.int64]
    rank: NDArray[np.float64]
    """Sums to 1."""
    inlinks: NDArray[np.intp]
    outlinks: NDArray[np.intp]


def pagerank(sources: ArrayLike, targets: ArrayLike) -> Ranks:
    """Edge i leads from `sources[i]` to `targets[i]`."""
    starts, ends = np.asarray(sources, np.int64), np.asarray(targets, np.int64)
    nodes = np.union1d(starts, ends)
    size = len(nodes)
    starts, ends = np.searchsorted(nodes, starts), np.searchsorted(nodes, ends)
    outlinks = np.bincount(starts, minlength=size)
    rank = settle(outlinks, lambda share: np.bincount(ends, share[starts], size))
    return Ranks(nodes, rank, np.bincount(ends, minlength=size), outlinks)


def settle(
    outlinks: NDArray[np.integer],
    gather: Callable[[NDArray[np.float64]], NDArray[np.number]],
    total: int = 1,
    rounds: int = _MAX_ROUNDS,
) -> NDArray[np.float64]:
    """Ranks that sum to `total`. A node without links spreads its rank over all.

    The caller keeps the edges: `gather` is told what each node sends along a link, and says what each node receives.
    """
    size = len(outlinks)
    passed_on = DAMPING / np.maximum(outlinks, 1)
    rank = np.full(size, total / max(size, 1))
    for _ in range(rounds if size else 0):
        inflow = gather(rank * passed_on)
        before, rank = rank, inflow + (total - inflow.sum()) / size
        if np.abs(rank - before).sum() < _TOLERANCE * total:
            break
    return rank


def leaders(ranks: Ranks, most: int, *, unvisited: bool) -> list[tuple[int, float]]:
    """The best nodes, each with how many times the median node's rank its in-links bring it."""
    chosen = (ranks.inlinks > 0) & ((ranks.outlinks == 0) | (not unvisited))
    if not chosen.any():
        return []
    everyones = (1 - DAMPING + DAMPING * ranks.rank[ranks.outlinks == 0].sum()) / len(ranks.nodes)
    earned = np.maximum(ranks.rank[chosen] - everyones, 1e-15)
    best = np.argsort(-earned)[:most]
    return list(zip(ranks.nodes[chosen][best].tolist(), (earned[best] / np.median(earned)).tolist(), strict=True))
