"""Was a crawl polite? Judged from the log of one server on one address, and from nothing that the crawler says."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from softstep.lab.server import Hit


class Check(NamedTuple):
    name: str
    ok: bool
    found: str


def judge(log: Iterable[Hit], *, host_gap_s: float, address_gap_s: float, disallowed: Mapping[str, str]) -> list[Check]:
    """`disallowed` gives the start of the paths that each host's robots.txt forbids."""
    hits = sorted(log, key=lambda hit: hit.arrived_at)
    by_host = defaultdict[str, list[Hit]](list)
    for hit in hits:
        by_host[hit.request.host].append(hit)
    host_gaps = [b.arrived_at - a.answered_at for each in by_host.values() for a, b in pairwise(each)]
    address_gaps = [b.arrived_at - a.arrived_at for a, b in pairwise(hits)]
    asked = [(hit.request.host, hit.request.target) for hit in hits]
    repeats = len(asked) - len(set(asked))
    mannerly = sum(each[0].request.target == "/robots.txt" for each in by_host.values())
    trespasses = sum(host in disallowed and target.startswith(disallowed[host]) for host, target in asked)
    return [
        _least("least host gap", host_gaps, host_gap_s),
        _least("least address gap", address_gaps, address_gap_s),
        Check("repeats", not repeats, f"{repeats} in {len(asked)} requests"),
        Check("robots.txt first", mannerly == len(by_host), f"on {mannerly} of {len(by_host)} hosts"),
        Check("robots.txt obeyed", not trespasses, f"{trespasses} requests for disallowed paths"),
    ]


def _least(name: str, gaps_s: list[float], promised_s: float) -> Check:
    if not gaps_s:
        return Check(name, False, "too few requests to measure it")
    return Check(name, min(gaps_s) >= promised_s, f"{min(gaps_s):.3f} s (promised: {promised_s:g} s)")
