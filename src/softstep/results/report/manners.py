"""How did the crawl behave? Judged from the recorded times of its requests, not from its settings."""

from dataclasses import dataclass

from softstep.settings.table import Settings
from softstep.store.queries.report import Gap as Measured
from softstep.store.queries.report import Requests

MOST_LISTED = 500


@dataclass(frozen=True)
class Gap:
    name: str
    requests: int
    shortest_s: float
    """For a host, below zero if its requests overlapped."""
    median_s: float


@dataclass(frozen=True)
class Manners:
    requests: int
    repeats: int
    retries: int
    revisits: int
    delay_s: float
    ip_delay_s: float
    """Both as set for the latest run."""
    hosts: list[Gap]
    addresses: list[Gap]
    """The shortest first."""


def manners(requests: Requests, settings: Settings) -> Manners:
    again = requests.asked_again()
    return Manners(
        requests=requests.sent(),
        repeats=again.get("repeat", 0),
        retries=again.get("retry", 0),
        revisits=again.get("revisit", 0),
        delay_s=min(settings.delays_s),
        ip_delay_s=settings.ip_gap_for(min(settings.delays_s)),
        hosts=list(map(_rounded, requests.host_gaps(MOST_LISTED))),
        addresses=list(map(_rounded, requests.address_gaps(MOST_LISTED))),
    )


def _rounded(gap: Measured) -> Gap:
    """Starts are recorded to the millisecond, so a smaller overlap is none."""
    shortest_s, median_s = (0.0 if abs(each) < 0.001 else round(each, 3) for each in (gap.shortest_s, gap.median_s))
    return Gap(gap.name, gap.requests, shortest_s, median_s)
