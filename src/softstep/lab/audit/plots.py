"""How are millions of requests drawn? Binned, so that a plot's size does not grow with the log.

The frames are those of results/charts.py. A few points are dots; many are a raster, which masks the page's colour.
"""

import math
import struct
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256

import numpy as np
from markupsafe import Markup

from softstep.lab.audit.log import Column
from softstep.lab.tree import rank
from softstep.results.charts import compact, round_step, time_ticks

_WIDTH, _HEIGHT = 448, 224
_MOST_DOTS, _LARGE_DOTS = 600, 150
_BARS = 150
_CHUNK = 1 << 18
_LABEL_GAP = 0.075
"""Of a plot's height."""

Ticks = Iterable[tuple[float, str]]
"""Each is a share of the axis, and its label."""


def nodes_against_time(at: Column, node: Column, nodes: int) -> tuple[Markup, Markup] | None:
    """On a linear and on a log2 scale. Requests for anything but the tree's nodes are left out."""
    highest = int(node.max(initial=-1, where=node < nodes))
    if highest < 0:
        return None
    span_s, ranks, top = float(at[-1] - at[0]) or 1.0, rank(highest) + 1, max(highest, 1)
    linear, log2 = np.zeros((2, _HEIGHT, _WIDTH), bool)
    for start in range(0, len(at), _CHUNK):
        some = node[start : start + _CHUNK]
        inside = (some >= 0) & (some < nodes)
        x = (at[start : start + _CHUNK][inside] - at[0]) / span_s
        _mark(linear, x, some[inside] / top)
        _mark(log2, x, np.log2(some[inside] + 1) / ranks)
    firsts, times = [2**n - 1 for n in range(ranks)], _times(span_s)
    linear_ranks = _ranks([first / top for first in firsts])
    log2_ranks = _ranks([n / ranks for n in range(ranks)])
    log2_nodes = [(n / ranks, _node(firsts[n])) for n in range(0, ranks, math.ceil(ranks * _LABEL_GAP))]
    return (
        _frame("Node against time, linear scale", _points(linear), _left(_counts(top)), *linear_ranks, times),
        _frame("Node against time, log2 scale", _points(log2), _left(log2_nodes), *log2_ranks, times),
    )


def requests_a_second(at: Column) -> Markup:
    """The mean of each stretch of time, and behind it the busiest second."""
    seconds, counts = np.unique(at.astype(np.int64), return_counts=True)
    seconds -= seconds[0]
    span_s, top = int(seconds[-1]) + 1, int(counts.max())
    width_s = math.ceil(span_s / _BARS)
    edges = np.append(np.arange(0, span_s, width_s), span_s)
    means, peaks = np.bincount(seconds // width_s, counts) / np.diff(edges), np.zeros(len(edges) - 1, np.int64)
    np.maximum.at(peaks, seconds // width_s, counts)
    bars = _bars("peak", edges / span_s, peaks / top) + _bars("mean", edges / span_s, means / top)
    return _frame("Requests a second", _stretched(bars), _left(_counts(top), ruled=True), _times(span_s))


def requests_for_each_address(per_address: dict[int, int]) -> Markup:
    """The busiest address first. A common multiple shows as stairs."""
    requests = np.array(sorted(per_address, reverse=True))
    ends = np.cumsum([per_address[each] for each in requests])
    total, top = int(ends[-1]), int(requests[0])
    bars = min(total, _WIDTH)
    heights = requests[np.searchsorted(ends, np.arange(bars) * total // bars, "right")]
    return _frame(
        "Requests for each address",
        _stretched(_bars("mean", np.linspace(0, 1, bars + 1), heights / top)),
        _left(_counts(top), ruled=True),
        _below(_counts(total)),
    )


def _frame(label: str, drawing: Markup, *marks: Markup) -> Markup:
    return Markup(
        '<div class="chart"><svg role="img" aria-label="{}">{}<line class="axis" x2="100%" y1="100%" y2="100%"/>{}'
        "</svg></div>"
    ).format(label, Markup().join(marks), drawing)


def _counts(top: int) -> Ticks:
    return [(n / top, compact(n)) for n in range(0, top + 1, round(max(round_step(top / 6), 1)))]


def _times(span_s: float) -> Markup:
    return _below(time_ticks(span_s))


def _below(ticks: Ticks) -> Markup:
    label = Markup('<text x="{:.1%}" y="100%" dy="18" text-anchor="middle">{}</text>')
    return Markup().join(label.format(*each) for each in ticks)


def _node(number: int) -> str:
    return str(number) if number < 10_000 else compact(number)


def _rule(share: float) -> Markup:
    return Markup('<line class="rule" x2="100%" y1="{0:.1%}" y2="{0:.1%}"/>').format(1 - share)


def _left(ticks: Ticks, *, ruled: bool = False) -> Markup:
    label = Markup('<text x="-8" y="{:.1%}" dy=".32em" text-anchor="end">{}</text>')
    return Markup().join(label.format(1 - share, text) + _rule(share) * ruled for share, text in ticks)


def _ranks(starts: list[float]) -> Iterator[Markup]:
    """A line where each begins, and its number where there is room."""
    room = math.inf
    for number, start in reversed(list(enumerate(starts))):
        yield _rule(start)
        if start <= room:
            yield Markup('<text x="100%" dx="8" y="{:.1%}" dy=".32em">r{}</text>').format(1 - start, number)
            room = start - _LABEL_GAP


def _stretched(shapes: Markup) -> Markup:
    return Markup('<svg viewBox="0 0 {} {}" preserveAspectRatio="none">{}</svg>').format(_WIDTH, _HEIGHT, shapes)


def _bars(kind: str, edges: Column, heights: Column) -> Markup:
    y = np.floor(_HEIGHT * (1 - heights) + 1e-9).astype(int)
    lasts = np.flatnonzero(np.diff(y, append=-1))
    steps = "".join(f"V{y[n]}H{edges[n + 1] * _WIDTH:.4g}" for n in lasts)
    return Markup('<path class="{0}" d="M0 {1}{2}V{1}z"/>').format(kind, _HEIGHT, steps)


def _mark(grid: Column, x: Column, y: Column) -> None:
    grid[np.rint((1 - y) * (_HEIGHT - 1)).astype(int), np.rint(x * (_WIDTH - 1)).astype(int)] = True


def _points(grid: Column) -> Markup:
    y, x = np.nonzero(grid)
    if len(x) <= _MOST_DOTS:
        dots = "".join(f"M{across} {down}h0" for across, down in zip(x, y, strict=True))
        path = Markup('<path class="dots{}" transform="translate(.5 .5)" d="{}"/>')
        return _stretched(path.format(" large" * (len(x) <= _LARGE_DOTS), dots))
    # Each point takes four pixels, so that a lone stray can be seen.
    grid[1:] |= grid[:-1]
    grid[:, 1:] |= grid[:, :-1]
    png = _png(grid)
    return _stretched(
        Markup(
            '<mask id="m{0}"><image width="{1}" height="{2}" href="data:image/png;base64,{3}"/></mask>'
            '<rect class="raster" width="{1}" height="{2}" mask="url(#m{0})"/>'
        ).format(sha256(png).hexdigest()[:12], _WIDTH, _HEIGHT, b64encode(png).decode())
    )


def _png(grid: Column) -> bytes:
    """Black and white, at one bit a pixel. Each row opens with a zero, for no filter."""
    rows = np.pad(np.packbits(grid, axis=1), ((0, 0), (1, 0)))
    chunks = b"IHDR" + struct.pack(">IIB4x", _WIDTH, _HEIGHT, 1), b"IDAT" + zlib.compress(rows.tobytes(), 9), b"IEND"
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
