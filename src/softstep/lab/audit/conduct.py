"""How hard did a crawler press, and did it heed robots.txt?"""

from collections.abc import Callable

import numpy as np

from softstep.lab.audit.figures import Burst, Hammering, Robots
from softstep.lab.audit.log import ASSET, FORBIDDEN, NO_URL, ROBOTS, Column, Requests
from softstep.lab.audit.series import Tallied, duration_s
from softstep.model.units import show_time

LEAST_BURST = 10
"""Pages of one host in a second."""
_BURST_FACTOR = 3
_SUSTAINED_PAGES, _SUSTAINED_S = 10, 10
_AROUND_S = 5
_SHOWN = 5


def page_times(requests: Requests) -> list[Column]:
    """For each host."""
    pages = requests.flags & (ASSET | ROBOTS | NO_URL) == 0
    at, host = requests.at[pages], requests.host[pages]
    if not len(at) or (host == host[0]).all():
        return [at] * bool(len(at))
    order = np.argsort(host, kind="stable")
    return np.split(at[order], np.flatnonzero(np.diff(host[order])) + 1)


def sustained_rate(at: Column) -> float:
    """Over the whole, or in the busiest ten seconds, so that a pause excuses nothing."""
    if len(at) < _SUSTAINED_PAGES:
        return 0.0
    busiest = int((np.searchsorted(at, at + _SUSTAINED_S) - np.arange(len(at))).max())
    # The one that opens the window is left out, or an even pace at the very limit could seem above it.
    return max(len(at) / max(duration_s(at), 1), (busiest - 1) / _SUSTAINED_S)


def by_address(requests: Requests) -> Requests:
    """As if each address had a site of its own."""
    return requests._replace(host=requests.address, key=requests.key ^ requests.address)


def bursts(at: Column) -> tuple[int, int, list[Burst]]:
    """The busiest second's count; how many runs of seconds stand far above the usual; and the largest of those."""
    seconds, counts = np.unique(at.astype(np.int64), return_counts=True)
    if (peak := int(counts.max())) < LEAST_BURST:
        return peak, 0, []
    # Silent seconds nearby count, or a crawler that comes only in bursts would have none.
    around = np.searchsorted(at, seconds + _AROUND_S + 1) - np.searchsorted(at, seconds - _AROUND_S)
    heavy = counts >= max(LEAST_BURST, _BURST_FACTOR * np.median(around) / (2 * _AROUND_S + 1))
    if not heavy.any():
        return peak, 0, []
    seconds, counts = seconds[heavy], counts[heavy]
    starts = np.flatnonzero(np.diff(seconds, prepend=-2) > 1)
    lengths, sizes = np.diff(starts, append=len(seconds)), np.add.reduceat(counts, starts)
    worst = np.argsort(-sizes, kind="stable")[:_SHOWN]
    return peak, len(starts), [Burst(show_time(seconds[starts[n]]), int(lengths[n]), int(sizes[n])) for n in worst]


def excused_repeats(requests: Requests, urls: Tallied) -> int:
    again = np.ones(len(urls.order), bool)
    again[urls.starts] = False
    later, earlier = urls.order[again], urls.order[np.flatnonzero(again) - 1]
    before, other = requests.status[earlier], requests.flags[later] & (ROBOTS | ASSET) != 0
    excused = other | (before >= 500) | np.isin(before, (401, 408, 429)) | (requests.status[later] == 206)
    # The log does not tell http from https, so a redirect from one to the other looks like a repeat.
    excused |= np.isin(before, (301, 302, 307, 308)) & (requests.status[later] != before)
    return int(excused.sum())


def hammering(requests: Requests, urls: Tallied, target: Callable[[int], str]) -> Hammering | None:
    order = urls.order[requests.status[urls.order] != 206]
    if len(urls.starts) == len(urls.order) or not len(order):
        return None
    at, key = requests.at[order], requests.key[order]
    # Times are laid end to end, a URL after a URL, so that one search finds how many follow each within a second.
    steps = np.where(key[1:] == key[:-1], np.minimum(np.diff(at), 2), 2)
    line = np.concatenate([[0], np.cumsum(np.round(steps * 1000).astype(np.int64))])
    del at, key, steps
    within = np.searchsorted(line, line + 1000) - np.arange(len(line))
    worst = order[most := int(within.argmax())]
    if within[most] < 2:
        return None
    return Hammering(target(int(requests.place[worst])), int(within[most]), show_time(requests.at[worst]))


def robots(requests: Requests, judged: bool, delay_s: float | None, target: Callable[[int], str]) -> Robots:
    asked, forbidden = requests.flags & ROBOTS != 0, requests.flags & FORBIDDEN != 0
    too_soon = 0
    for at in page_times(requests) if delay_s else ():
        assert delay_s is not None
        # Whole seconds can make a gap look up to one shorter than it was.
        gaps = np.diff(at)
        too_soon += int((gaps < delay_s - 0.002).sum() if (at[:64] % 1).any() else (gaps + 1 <= delay_s).sum())
    return Robots(
        fetched=int(asked.sum()),
        first=bool(asked.any() and requests.at[asked.argmax()] == requests.at[0]),
        disallowed=int(forbidden.sum()) if judged else None,
        examples=list(dict.fromkeys(target(int(place)) for place in requests.place[forbidden][:50]))[:_SHOWN],
        crawl_delay_s=delay_s,
        too_soon=too_soon,
    )
