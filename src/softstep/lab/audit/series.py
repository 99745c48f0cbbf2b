"""Which requests belong together, and what happened in one such series?"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softstep.lab.audit.figures import Fit, Series, Tree, Window
from softstep.lab.audit.log import NO_URL, Column, Requests
from softstep.model.units import show_time

Fitter = Callable[[list[int], int], list[Fit]]
"""Given nodes in the order of their first requests, and the size of the tree."""

FITTED_NODES = 4096
_MINOR_SHARE = 0.02
"""Beside a crawler's largest series, one smaller than this is a probe or irregular."""
_LEAST_PROBE, _PROBE_GAP_S = 10, 60.0
_LEAST_SERIES, _LEAST_TREE = 3, 7
_WHOLE_SHARE, _PASS_SHARE, _PARTIAL_SHARE = 0.99, 0.9, 0.05
_LEAST_LAG = 10
"""Requests between two for one URL, below which they are a stutter and not two crawls."""


class Parts(NamedTuple):
    series: list[Requests]
    probes: list[Requests]
    irregular: int


def split(requests: Requests, idle_s: float) -> Parts:
    edges = np.concatenate([[0], np.flatnonzero(np.diff(requests.at) > idle_s) + 1, [requests.size]])
    sizes = np.diff(edges)
    major = (sizes >= _MINOR_SHARE * sizes.max()) & (sizes >= _LEAST_SERIES)
    major[sizes.argmax()] = True
    spans = requests.at[edges[1:] - 1] - requests.at[edges[:-1]]
    probing = ~major & (sizes >= _LEAST_PROBE) & (spans <= _PROBE_GAP_S * sizes)
    series, probes = (
        [requests.take(slice(*edges[n : n + 2])) for n in np.flatnonzero(each)] for each in (major, probing)
    )
    return Parts(series, probes, int(sizes[~major & ~probing].sum()))


def duration_s(at: Column) -> float:
    """With the last request's own share, which in a log of whole seconds is taken to end with its second."""
    span_s = float(at[-1] - at[0])
    if len(at) < 2 or not span_s or not (at[:64] % 1).any():
        return span_s + 1
    return max(span_s * len(at) / (len(at) - 1), 0.001)  # it is rounded to milliseconds, and then divided by


class Tallied(NamedTuple):
    """A series' requests, grouped by URL."""

    order: Column
    """Positions in the series: by URL, then by time."""
    starts: Column
    counts: Column


def by_url(requests: Requests) -> Tallied:
    order = np.argsort(requests.key, kind="stable")
    order = order[requests.flags[order] & NO_URL == 0]
    keys = requests.key[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])
    return Tallied(order, starts, np.diff(starts, append=len(keys)))


def measure(requests: Requests, urls: Tallied, nodes: int, fit: Fitter | None) -> Series:
    passes, overlaps = _passes(requests.at, urls)
    tree = _tree(requests, nodes, passes, fit) if nodes and (requests.place >= 0).any() else None
    allowed = max(tree.whole_crawls if tree else 1, 1)
    seconds = np.unique(requests.at.astype(np.int64), return_counts=True)[1]
    spread = np.bincount(seconds)
    spread[0] = int(requests.at[-1]) - int(requests.at[0]) + 1 - len(seconds)
    took_s, shared = duration_s(requests.at), sum(window.requests for window, _ in overlaps)
    alone_s = took_s - sum(length_s for _, length_s in overlaps)
    return Series(
        start=show_time(requests.at[0]),
        end=show_time(requests.at[-1]),
        duration_s=round(took_s, 3),
        requests=requests.size,
        addresses=len(np.unique(requests.address)),
        rate_per_s=round(requests.size / took_s, 3),
        rate_alone_per_s=round((requests.size - shared) / alone_s, 3) if alone_s >= 1 else None,
        per_second={int(count): int(spread[count]) for count in np.flatnonzero(spread)},
        repeats=int(np.maximum(urls.counts - allowed, 0).sum()),
        overlaps=[window for window, _ in overlaps],
        tree=tree,
    )


def _passes(at: Column, urls: Tallied) -> tuple[int, list[tuple[Window, float]]]:
    """How often the series went over its URLs, and where that overlapped. A URL's nth request is the nth pass's."""
    if len(urls.counts) < _LEAST_TREE:
        return 1, []
    passes = int(np.quantile(urls.counts, 1 - _PASS_SHARE, method="lower"))
    # A pass that broke off shows as many URLs with one request more, among them the first. Odd repeats do not.
    common = np.bincount(urls.counts) >= max(_PARTIAL_SHARE * len(urls.counts), _LEAST_TREE)
    opening = urls.counts[np.argsort(urls.order[urls.starts])[:_LEAST_TREE]]
    begun = max(passes, int(np.median(opening)))
    begun = begun if common[begun] else passes
    if begun < 2:
        return 1, []
    firsts = urls.starts[urls.counts == begun]
    if np.median(urls.order[firsts + 1] - urls.order[firsts]) < min(_LEAST_LAG, len(firsts)):
        return 1, []
    regular = (urls.counts == passes) | (urls.counts == begun)
    each_pass = (at[urls.order[urls.starts[regular & (urls.counts > n)] + n]] for n in range(begun))
    spans = [(times.min(), times.max()) for times in each_pass]
    starts, ends = np.sort([start for start, _ in spans]), np.sort([end for _, end in spans])
    windows = []
    for start, end in pairwise(np.unique(spans)):
        crawls = int(np.searchsorted(starts, start, "right") - np.searchsorted(ends, start, "right"))
        if crawls > 1:
            count, length_s = int(np.searchsorted(at, end) - np.searchsorted(at, start)), float(end - start)
            windows.append(
                (Window(show_time(start), show_time(end), crawls, count, round(count / length_s, 3)), length_s)
            )
    return passes, windows


def _tree(requests: Requests, nodes: int, passes: int, fit: Fitter | None) -> Tree:
    inside = (requests.place >= 0) & (requests.place < nodes)
    node, at = requests.place[inside], requests.at[inside]
    seen, first, counts = np.unique(node, return_index=True, return_counts=True)
    enough = int(np.ceil(_WHOLE_SHARE * nodes))
    whole = min(int(np.partition(counts, -enough)[-enough]), passes) if len(seen) >= enough else 0
    # Lines of one second may be in any order, so a parent counts as late only if its time is later.
    parent = (node - 1) // 2
    found = np.minimum(np.searchsorted(seen, parent), len(seen) - 1)
    stray = (node > 0) & ((seen[found] != parent) | (at[first][found] > at))
    order = node[np.sort(first)]
    run = int(np.argmax(np.append(order != np.arange(len(order)), True)))
    later = np.flatnonzero(order == run)
    return Tree(
        nodes=nodes,
        coverage=round(len(seen) / nodes, 6),
        whole_crawls=whole if nodes > 1 else 0,
        out_of_sequence=int(stray.sum()),
        strays=node[stray][:10].tolist(),
        in_order_until=run - 1 if run else None,
        next_node_at=round(float(later[0]) / len(order), 4) if run and len(later) else None,
        fits=fit(order[:FITTED_NODES].tolist(), nodes) if fit and len(order) >= _LEAST_TREE else [],
    )
