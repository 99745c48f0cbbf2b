"""What does a server's log say of a crawl's pages and manners?"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bench.machine import CannotRun
from bench.nginx import Request

CLOCK_S = 0.002  # nginx rounds both times of a gap to milliseconds
MAX_MISSING_SHARE = 0.08  # softstep takes about one URL in 16 from far down its queue


class Gaps(NamedTuple):
    asked_s: float
    count: int
    short: int
    least_s: float

    def __str__(self) -> str:
        return (
            f"{self.short:,} of {self.count:,} short, least {self.least_s * 1000:,.0f} ms of {self.asked_s * 1000:,.0f}"
        )


class Evidence(NamedTuple):
    pages: int
    missing: int  # requests for pages that were not written
    repeats: int
    span_s: float  # from the first request to the last
    host_gaps: Gaps  # from an answer's end to the next request
    address_gaps: Gaps  # from request to request

    @property
    def rate(self) -> float:
        return self.pages / self.span_s

    def checks(self) -> dict[str, bool]:
        gaps = f"no gap broken (hosts: {self.host_gaps}; addresses: {self.address_gaps})"
        return {
            gaps: not (self.host_gaps.short or self.address_gaps.short),
            f"no request repeated ({self.repeats:,} were)": not self.repeats,
            f"at most {MAX_MISSING_SHARE:.0%} of requests went beyond the written pages ({self.missing:,} did)": (
                self.missing <= MAX_MISSING_SHARE * (self.pages + self.missing)
            ),
        }


def is_page(request: Request) -> bool:
    return request.status == 200 and request.content_type.startswith("text/html")


def weigh(log: Sequence[Request], delay_s: float, ip_delay_s: float) -> Evidence:
    if not (pages := len({(request.host, request.target) for request in log if is_page(request)})):
        raise CannotRun("the crawl fetched no page")
    return Evidence(
        pages,
        sum(request.status == 404 for request in log),
        sum(n - 1 for n in Counter((request.host, request.target) for request in log).values()),
        max(request.ended for request in log) - min(request.began for request in log),
        _gaps(log, "host", "ended", delay_s),
        _gaps(log, "address", "began", ip_delay_s),
    )


def _gaps(log: Sequence[Request], key: str, since: str, asked_s: float) -> Gaps:
    groups = defaultdict(list)
    for request in sorted(log, key=lambda request: request.began):
        groups[getattr(request, key)].append(request)
    gaps = [later.began - getattr(earlier, since) for group in groups.values() for earlier, later in pairwise(group)]
    short = sum(round(gap + CLOCK_S - asked_s, 3) < 0 for gap in gaps)
    return Gaps(asked_s, len(gaps), short, min(gaps, default=float("inf")))
