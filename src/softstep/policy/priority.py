"""Which band does a URL wait in? Lower bands go first; within one, the crawl is breadth-first."""

from math import log2
from typing import NamedTuple

from softstep.model.frontier import LAST_BAND, URGENT_BAND, USUAL_BAND
from softstep.model.states import Flag, Kind

DOUBTFUL, SUSPECT, FROM_NOISE = 2, 6, 6
"""How many bands down a link goes for the page that it was found on."""
LIKELY_VIEW = 10
"""And for a shape whose samples have mostly been views."""
DEEP = 8
"""From this depth on, a page waits one band down."""
INLINK_BANDS = {3: USUAL_BAND - 2, 8: USUAL_BAND - 4, 24: USUAL_BAND - 6, 72: USUAL_BAND - 8}
"""The band that a URL reaches with its nth in-link."""
MAX_LIFT = 12
OVERGROWN_DROP = 4
URLS_PER_LINKING_HOST = 10_000

_FIRST_RANKING = 100
_RANKING_GROWTH = 1.4
_SHORT_CRAWL_S = 10.0
_DRAINING_S = 120.0


class Pace(NamedTuple):
    done: int
    queued: int
    done_in_run: int
    elapsed_s: float


def band_of(kind: Kind, *, depth: int, flags: int, penalty: int) -> int:
    if flags & Flag.SEED:
        return URGENT_BAND
    # An index may name thousands of sitemaps, so those wait until their URLs are needed.
    later = kind is Kind.CHECK or (kind is Kind.SITEMAP and depth > 0)
    return min(USUAL_BAND + later + penalty, LAST_BAND)


def sitemap_lift(priority: float | None) -> int:
    """Up to two bands either way from the protocol's default of 0.5."""
    return 0 if priority is None else round(4 * (min(max(priority, 0), 1) - 0.5))


def seed_lift(weight: float | None) -> int:
    return round(4 * (weight or 0))


def rank_lift(ratio: float) -> int:
    """For a node whose in-links bring it `ratio` times the median."""
    return min(round(1.5 * log2(ratio)), MAX_LIFT) if ratio > 1 else 0


def turn_cost(band: int, lift: int) -> float:
    """What a request takes from its domain's share. A list of seeds, all urgent, earns a domain no more turns."""
    return 2.0 ** ((0 if band <= URGENT_BAND else band - USUAL_BAND) - lift)


def ranking_is_due(pace: Pace, ranked_at: int, max_pages: int | None) -> bool:
    """Only once the crawl has grown, and only if order matters: not all will be fetched, or not soon."""
    if pace.done < max(_FIRST_RANKING, ranked_at * _RANKING_GROWTH):
        return False
    if max_pages is not None and pace.done + pace.queued > max_pages:
        return pace.done < max_pages
    return pace.elapsed_s > _SHORT_CRAWL_S and pace.queued * pace.elapsed_s > _DRAINING_S * pace.done_in_run


def overgrowth(urls: int, linking_hosts: int) -> str:
    """The evidence that a host has more URLs than the links into it justify, or "" if it has not."""
    if urls <= URLS_PER_LINKING_HOST * max(linking_hosts, 1):
        return ""
    links = "host links" if linking_hosts == 1 else "hosts link"
    return f"it has {urls:,} URLs, and {linking_hosts:,} other {links} to it; it gets fewer turns"
