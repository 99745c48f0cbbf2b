"""How did the totals grow, on a clock that stands still between runs?

The crawl records how long it ran in all, not when each run began. So the longest silences are cut to one length,
just far enough that the whole fits that time.
"""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf

from softstep.store.queries.report import Requests

_POINTS = 160
_MOST_RUNS = 10_000
_PAUSE_S = 0.2


@dataclass(frozen=True)
class Point:
    at_s: float = 0.0
    pages: int = 0
    keywords: int = 0
    urls_extracted: int = 0
    urls_crawlable: int = 0


@dataclass(frozen=True)
class Growth:
    points: list[Point]
    began_at: float | None = None
    ended_at: float | None = None
    paused_s: float = 0.0
    """Within runs, in silences too long to be the machine's."""


def growth(requests: Requests, running_s: float) -> Growth:
    longest, began_at, ended_at = list[float](), inf, -inf
    for silence_s, at, end in _silences(requests.spans()):
        began_at, ended_at = min(began_at, at), end
        (heapq.heappush if len(longest) < _MOST_RUNS else heapq.heappushpop)(longest, silence_s)
    if not longest:
        return Growth([])
    cap_s = _cap(sorted(longest, reverse=True), ended_at - began_at - running_s)
    step_s = (ended_at - began_at - sum(max(each - cap_s, 0) for each in longest)) / _POINTS
    points, totals, origin, end, paused_s = [Point()], [0, 0, 0, 0], began_at, began_at, 0.0
    for at, elapsed_s, *gains in requests.moments():
        origin += max(at - end - cap_s, 0)
        paused_s += min(at - end, cap_s) if at - end >= _PAUSE_S else 0
        end = max(end, at + elapsed_s)
        totals = [total + int(gain) for total, gain in zip(totals, gains, strict=True)]
        if len(points) > 1 and points[-1].at_s - points[-2].at_s < step_s:
            points.pop()
        points.append(Point(end - origin, *totals))
    return Growth([replace(each, at_s=round(each.at_s, 4)) for each in points], began_at, ended_at, paused_s)


def _silences(spans: Iterable[tuple[float, float]]) -> Iterator[tuple[float, float, float]]:
    """For each request: how long nothing was in flight before it, its start, and the latest end so far."""
    end = None
    for at, elapsed_s in spans:
        silence_s, end = (0, at + elapsed_s) if end is None else (max(at - end, 0), max(end, at + elapsed_s))
        yield silence_s, at, end


def _cap(longest_first: list[float], idle_s: float) -> float:
    if idle_s <= 0:
        return inf
    total_s, cap_s = 0.0, 0.0
    for count, (silence_s, next_s) in enumerate(zip(longest_first, [*longest_first[1:], 0], strict=True), 1):
        total_s += silence_s
        if (cap_s := (total_s - idle_s) / count) >= next_s:
            break
    return max(cap_s, 0)
