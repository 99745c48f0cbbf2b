"""Which band does a URL wait in? Lower bands go first; within one, the crawl is breadth-first."""

from softstep.model.reasons import Flag, Kind
from softstep.model.work import LAST_BAND, URGENT_BAND, USUAL_BAND

DOUBTFUL, SUSPECT, FROM_NOISE = 2, 6, 6
"""How many bands down a link goes for the page that it was found on."""


def band_of(kind: Kind, *, depth: int, flags: int, penalty: int) -> int:
    if flags & Flag.SEED:
        return URGENT_BAND
    # An index may name thousands of sitemaps, so those wait until their URLs are needed.
    later = kind is Kind.CHECK or (kind is Kind.SITEMAP and depth > 0)
    return min(USUAL_BAND + later + penalty, LAST_BAND)
