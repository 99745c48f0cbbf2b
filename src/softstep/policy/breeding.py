"""Does this family of URLs multiply without end?

A family that keeps multiplying is put on *trial*, whatever its text. In a real site, pages lead to the same
places by different routes, and how often they do gives its size (capture and recapture). In a strict tree they never
do, so a few random *dives* to its leaves estimate its size instead (Knuth, 1975). A family that has no bottom, or that
is both vast and regular, is parked.
"""

import re
from collections import Counter
from typing import NamedTuple

from softstep.model.traps import Family, Reason, Record, Survey

# The survey

FIRST_TRIAL = 800
"""No family is tried before this many of its pages have been fetched."""
_RECHECK_PAGES = FIRST_TRIAL // 2
"""A family that was not breeding is checked again after this many more pages."""
BREEDING_RATE = 1.3
"""A family is breeding if its pages since the last check average at least this many new URLs each."""
_RETRIAL_GROWTH = 2
"""After a trial, the next check comes when the fetched pages have grown by this factor, if not sooner."""
_LEAST_BROODS = 20
"""A survey is too small to judge by if fewer pages than this have children that are still waiting."""
_LEAST_PENDING = 100
"""A family with fewer waiting URLs than this is not judged."""
_UNIFORM_SHARE = 0.9
"""A family is uniform if more than this share of its surveyed pages have the same number of children."""
_UNIFORM_SPREAD = 0.2
"""It is also uniform if the standard deviation of those numbers is under this share of their mean."""
_LEAST_RECAPTURES = 3
"""With fewer second routes than this there is no estimate of size, and the family may be endless."""
_HUB_LINKS = 3
"""A URL with more second routes than this is a hub, such as a menu's entry, and says nothing of the family's size."""
_NEXT_DISTANCE = 2
"""A link to a number at most this far from the page's own is a "previous" or a "next" link."""
LARGEST_WEB = 3_000_000
"""A family estimated at up to this many pages is taken for real. A dive also stops at a level this wide."""
_OUTGROWN_FACTOR = 3
"""A uniform family that has outgrown its earlier estimates by this factor is no longer acquitted by an estimate."""
LARGEST_REGULAR_TREE = 250_000
"""A uniform family stays parked if its dives estimate more pages than this."""
_NUMBER_CHARS = 60
"""A page's number is looked for in this many characters at the end of its URL."""

# The dives

DIVES = 4
"""How many dives a trial makes."""
_DIVE_STEPS = 25
"""A dive gives up after following this many links."""
_BOTTOMLESS_WIDTH = 1000
"""A dive that gives up has found no bottom only if the tree is this wide there. A long, thin chain does not count."""


class _Dive(NamedTuple):
    """A dive under way. `Record.dives` stores it as a list, so the order of the fields is part of the format."""

    steps: float = 0
    """The links followed so far."""
    width: float = 1
    """The estimated number of pages on this level: the product of the numbers of children on the way down."""
    size: float = 0
    """The estimated number of pages below the dive's start, down to this level: the sum of the widths."""


class _Landing(NamedTuple):
    """A finished dive. `Record.landings` stores it as a list, so the order of the fields is part of the format."""

    steps: float
    size: float
    bottomless: float
    """True if the dive gave up in a wide tree, without reaching a leaf."""


def count_page(family: Family, bred: int) -> bool:
    """Count a fetched page, and the `bred` new URLs that it led to. Returns whether the family is due for a trial."""
    record = family.record
    family.fetched += 1
    record.window_pages += 1
    record.window_bred += bred
    if family.fetched < (record.next_trial or FIRST_TRIAL) or family.reason or family.ruling:
        return False
    breeding = record.window_bred >= BREEDING_RATE * record.window_pages
    record.next_trial = family.fetched + _RECHECK_PAGES
    record.window_pages = record.window_bred = 0
    return breeding


def hear(family: Family, survey: Survey) -> None:
    """The first part of a trial: estimate the family's size from a survey of its waiting URLs.

    The family is either acquitted, or held back until its dives are done.
    """
    record, broods = family.record, survey.broods
    sizes = [len(brood.own) for brood in broods if brood.own]
    record.next_trial = _RETRIAL_GROWTH * family.fetched
    if len(sizes) < _LEAST_BROODS or survey.pending < _LEAST_PENDING:
        return
    # Uniform need not mean all alike: the first and last pages surveyed may have only some of their children waiting.
    usual = Counter(sizes).most_common(1)[0][1] / len(sizes)
    mean = sum(sizes) / len(sizes)
    record.uniform = (
        usual > _UNIFORM_SHARE or sum((size - mean) ** 2 for size in sizes) / len(sizes) < (_UNIFORM_SPREAD * mean) ** 2
    )
    record.pending = survey.pending
    sightings = Counter(url for brood in broods for url in brood.shared if not _is_next(brood.url, url))
    recaptures = sum(times for times in sightings.values() if times <= _HUB_LINKS)
    # Among n links to random pages out of N, about n² / 2N pairs lead to the same page.
    population = sum(sizes) ** 2 / (2 * recaptures) if recaptures >= _LEAST_RECAPTURES else float("inf")
    outgrown = record.uniform and 0 < _OUTGROWN_FACTOR * record.population < family.fetched + survey.pending
    if population <= LARGEST_WEB and not outgrown:
        record.population = max(record.population, population)
        return
    record.on_trial, record.dives, record.landings = True, {}, []
    family.reason = Reason.BREEDING
    family.evidence = (
        f"after {family.fetched:,} pages, each still leads to {mean:.1f} new ones, and only {recaptures} of "
        f"{sum(sizes) + recaptures:,} links lead to a waiting page by a second route"
    )


def dive(family: Family, page: int, children: list[int]) -> int | None:
    """The second part of a trial: a dive has reached `page`, whose new links are `children`. All are fingerprints.

    Returns the child to fetch next, or None if the dive has ended. The last dive to end brings the verdict.
    """
    record = family.record
    so_far = _Dive(*record.dives.pop(str(page), ()))
    width = so_far.width * (len(children) or 1)
    if children and so_far.steps < _DIVE_STEPS and width < LARGEST_WEB:
        child = min(children)  # fingerprints are as good as random
        record.dives[str(child)] = list(_Dive(steps=so_far.steps + 1, width=width, size=so_far.size + width))
        return child
    bottomless = bool(children) and width >= _BOTTOMLESS_WIDTH
    record.landings.append(list(_Landing(so_far.steps, so_far.size, bottomless)))
    if len(record.landings) >= DIVES:
        _give_verdict(family, record)
    return None


def _give_verdict(family: Family, record: Record) -> None:
    """The family stays parked if half of its dives found no bottom, or if it is both uniform and vast."""
    landings = [_Landing(*stored) for stored in record.landings]
    record.on_trial, record.dives, record.landings = False, {}, []
    # Each waiting URL is taken to have as many pages below it as the average dive found.
    estimate = record.pending * sum(landing.size for landing in landings) / len(landings)
    if (endless := sum(bool(landing.bottomless) for landing in landings)) >= len(landings) / 2:
        family.evidence += f"; {endless} of {len(landings)} dives into it found no bottom"
    elif record.uniform and estimate > LARGEST_REGULAR_TREE:
        family.evidence += f"; it has about {float(f'{estimate:.2g}'):,.0f} pages, all of one shape"
    else:
        family.reason, family.evidence = None, ""
        # If it outlasts the estimate, the dives were wrong, and it is checked again then.
        record.next_trial = min(record.next_trial, family.fetched + record.pending + round(estimate))


def _last_number(url: str) -> int | None:
    """The last number in the URL's path or query, cut to the 18 digits that always fit in 64 bits."""
    path_at = url.index("/", 8)  # the first slash after "https://"
    match = re.search(r"(\d{1,18})\D*$", url[path_at:][-_NUMBER_CHARS:])
    return int(match[1]) if match else None


def _is_next(url: str, target: str) -> bool:
    """Whether this is a "previous" or "next" link. A generator makes those too, so they are no second route."""
    own, other = _last_number(url), _last_number(target)
    return own is not None and other is not None and abs(own - other) <= _NEXT_DISTANCE
