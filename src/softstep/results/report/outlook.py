"""How long would a far larger crawl take at this rate, and what set the rate?

Each rule of politeness gives a least time for the requests that were sent. If one accounts for most of the time
taken, a faster machine would not have helped.
"""

from dataclasses import dataclass

from softstep.model.states import MAX_SLOW_GAP_S, SLOW_FACTOR, Wait, explain_wait
from softstep.results.report.growth import Growth
from softstep.settings.table import Settings
from softstep.store.queries.report import Requests

SIZES = {"10M": 10**7, "1B": 10**9}
_MOST = 0.6


@dataclass(frozen=True)
class Limit:
    by: str
    """`politeness` or `machine`."""
    reason: str


def scaled(amount: float, pages: int) -> dict[str, int | None]:
    """What `pages` took, for each of SIZES."""
    return {name: round(amount / pages * size) if pages and amount else None for name, size in SIZES.items()}


def limit(requests: Requests, settings: Settings, growth: Growth) -> Limit | None:
    if requests.sent() < 2:
        return None
    least, delay_s = (0.0, ""), min(settings.delays_s)
    for load in requests.loads(delay_s, SLOW_FACTOR if delay_s else 0, MAX_SLOW_GAP_S):
        wait, gap_s = Wait.SLOW if load.rest_s > 1.5 * delay_s else Wait.DELAY, load.rest_s
        if load.waiting == Wait.CRAWL_DELAY and load.gap_s > gap_s:
            wait, gap_s = Wait.CRAWL_DELAY, load.gap_s
        at_once = f"{load.host} gets requests {settings.per_host} at a time; --per-host changes that"
        reason = explain_wait(wait, load.host, gap_s) if gap_s else at_once
        least = max(least, (load.busy_s / settings.per_host + (load.requests - 1) * gap_s, reason))
    address, count = requests.busiest_address()
    ip_gap_s = settings.ip_gap_for(delay_s)
    shared = f"the hosts at {address} together get a request every {ip_gap_s:g} s; --ip-delay changes that"
    least = max(least, ((count - 1) * ip_gap_s, shared))
    if settings.rate:
        least = max(least, ((requests.sent() - 1) / settings.rate, explain_wait(Wait.RATE, "", 1 / settings.rate)))
    most_s = _MOST * growth.points[-1].at_s
    if least[0] >= most_s:
        return Limit("politeness", least[1])
    if growth.paused_s >= most_s and settings.render != "off":
        return Limit("machine", "most of the time went on rendering or on pauses, with no request in flight")
    if growth.paused_s >= most_s:
        return Limit("politeness", "most of the time went on pauses between requests, with none in flight")
    return Limit("machine", "no delay or rate accounts for most of the time, so the processor, disk or network did")
