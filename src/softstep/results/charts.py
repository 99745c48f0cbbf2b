"""How is a series drawn? As inline SVG that needs no script, no network and no `style` attribute.

Shapes are placed by percentages and text is not scaled, so a chart is as legible on a phone as on a desk.
The colours are in style.css. Every label is escaped.
"""

import math
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


class Bar(NamedTuple):
    label: str
    value: float
    text: str = ""
    """Shown in place of the value."""
    tone: str = ""
    """good, warn, bad or quiet."""


def stylesheet() -> str:
    return files("softstep.results").joinpath("style.css").read_text("utf-8")


def compact(number: float) -> str:
    """1.5k, 20M."""
    number = float(f"{number:.3g}")
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def time_series(
    points: Sequence[tuple[float, float]], label: str, *, tone: str = "", show: Callable[[float], str] = compact
) -> Markup:
    """`points` are (seconds from the start, value), in order. `label` is for those who cannot see the chart."""
    if not points:
        return Markup('<p class="empty chart">Nothing yet.</p>')
    end_s, highest = max(points[-1][0], 1e-3), max(value for _, value in points) or 1
    step = round_step(highest / 5)
    if all(value == int(value) for _, value in points):
        step = max(step, 1)
    steps = math.ceil(highest / step)
    top, marks = step * steps, []
    for n in range(steps + 1):
        y = f"{100 - 100 * n / steps:.2f}%"
        marks.append(Markup('<line class="{0}" x2="100%" y1="{1}" y2="{1}"/>').format("rule" if n else "axis", y))
        marks.append(Markup('<text x="-8" y="{}" dy=".32em" text-anchor="end">{}</text>').format(y, show(n * step)))
    for share, text in time_ticks(end_s):
        x = 100 * share
        tick = Markup('<text x="{:.2f}%" y="100%" dy="18" text-anchor="{}">{}</text>')
        marks.append(tick.format(x, "end" if x > 96 else "middle", text))
    placed = [(100 * at / end_s, 100 - 100 * value / top) for at, value in points]
    return Markup(
        '<div class="chart {tone}"><svg role="img" aria-label="{label}">{marks}'
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
        '<polygon class="area" points="{first:.2f},100 {line} {x:.2f},100"/><polyline class="line" points="{line}"/>'
        '</svg><circle class="dot" cx="{x:.2f}%" cy="{y:.2f}%" r="3.5"/></svg></div>'
    ).format(
        tone=tone,
        label=label,
        marks=Markup().join(marks),
        line=" ".join(f"{x:.2f},{y:.2f}" for x, y in placed),
        first=placed[0][0],
        x=placed[-1][0],
        y=placed[-1][1],
    )


def bar_chart(bars: Sequence[Bar], *, top: float | None = None) -> Markup:
    """Horizontal bars. A full one stands for `top`, or else for the greatest value."""
    if not bars:
        return Markup('<p class="empty">None.</p>')
    top = top or max(each.value for each in bars) or 1
    row = Markup('<li><span>{}</span><span class="num">{}</span>{}</li>')
    rows = (row.format(b.label, b.text or f"{b.value:,.0f}", meter(b.value / top, b.tone)) for b in bars)
    return Markup('<ul class="bars">{}</ul>').format(Markup().join(rows))


def meter(share: float, tone: str = "") -> Markup:
    """One bar, from 0 to 1, that fits a table's cell. Write its number beside it."""
    return Markup(
        '<svg class="meter {}" aria-hidden="true"><rect class="track" width="100%" height="100%" rx="3"/>'
        '<rect width="{:.2f}%" height="100%" rx="3"/></svg>'
    ).format(tone, 100 * min(max(share, 0.008), 1) if share > 0 else 0)


def spread(low: float, middle: float, high: float, top: float) -> Markup:
    """A range with a dot in it, on a scale from 0 to `top`, that fits a table's cell."""
    x1, x, x2 = (100 * min(each / (top or 1), 1) for each in (low, middle, high))
    return Markup(
        '<svg class="spread" aria-hidden="true"><line class="rule" x2="100%" y1="50%" y2="50%"/>'
        '<line class="range" x1="{:.2f}%" x2="{:.2f}%" y1="50%" y2="50%"/>'
        '<circle class="dot" cx="{:.2f}%" cy="50%" r="4"/></svg>'
    ).format(x1, x2, x)


def time_ticks(span_s: float) -> list[tuple[float, str]]:
    """Each with its place from 0 to 1."""
    unit_s, unit = next((each for each in _TIME_UNITS if span_s >= 3 * each[0]), _TIME_UNITS[-1])
    step = round_step(span_s / unit_s / 5.5)
    marks = [n * step for n in range(int(span_s / unit_s / step) + 1)]
    return [(mark * unit_s / span_s, f"{mark:g} {unit}" if mark else "0") for mark in marks]


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on that is no less."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
