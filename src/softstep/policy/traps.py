"""Is this family of URLs worth going on with?

Two kinds of trap are told from large honest sites, without a page budget.

*Barren.* A page is barren if it shows nothing new, and the links found on it are *doubtful*. A doubtful page that is
barren too adds to the *debt* of the family that led to it, and one that shows something new reduces it. At the limit,
the family's doubtful URLs are parked. A URL that a sitemap or a page with new content also names is never doubtful.

*Breeding.* A family that keeps multiplying is put on *trial*, whatever its text. In a real site, pages lead to the same
places by different routes, and how often they do gives its size (capture and recapture). In a strict tree they never
do, so a few random *dives* to its leaves estimate its size instead (Knuth, 1975). A family that has no bottom, or that
is both vast and regular, is parked.
"""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from softstep.model.traps import Brood, Family, Reason, Record, Survey
from softstep.policy.novelty import Novelty, Shown

# Which pages are read

_TRUSTED_RUN = 8
"""After this many rich pages in a row, only a sample of a family's pages is read."""
_TRUSTED_AMOUNT = 24
"""A page is rich if its `Novelty.amount` is at least this."""
_SAMPLE_EVERY = 32
"""A trusted family is sampled once in this many pages."""
_SAMPLE_PAGES = 2
"""A sample is this many pages in a row."""
_ALERT_PAGES = 50
"""After a barren page, sampling stops until this many pages have shown something new."""

# Barren families

DEBT_LIMIT = 200
"""The debt at which a family's doubtful URLs are parked. Debt never goes higher."""
_RELEASE_DEBT = DEBT_LIMIT / 2
"""A family that was parked as barren is released when its debt falls below this."""
SUSPECT_DEBT = 50
"""Above this debt, a family's doubtful links wait in a still lower band."""
_DEBTS = {Shown.FAINT: 0.04, Shown.OPAQUE: 0.04, Shown.THIN: 0.25, Shown.STALE: 1.0, Shown.COPY: 4.0}
"""What a doubtful page of each barren kind adds to the debt. The limit is 5,000 faint pages, or 50 copies."""
_CREDIT_PER_WORD = 4
"""What a doubtful page with new content takes off the debt, for each unit of its `Novelty.amount`."""
_SELF_RENEWING = 0.6
"""A family is parked only if its barren pages average this many new URLs each. With fewer, it runs out by itself."""
_RENEWAL_PAGES = 60
"""That average is taken over roughly this many of the latest barren pages."""
_PLAIN_SEGMENTS = 2
"""A path with more segments than this, not counting numbers, may be a combination of filters."""
_PLAIN_ONWARD = 2
"""A page with more onward links than this offers more than "previous" and "next", as a page of filters does."""
_NAMED = re.compile(r"/[^/?]+/[A-Za-z]+(?:[_-][A-Za-z]+){0,2}")
"""A directory and a name of one to three words, such as /wiki/Red_fox."""

# Dates

FAR_FUTURE_S = 400 * 86400
"""A page counts as barren if its URL is dated in a later month than the one that lies this far ahead."""
_FUTURE_PAGES = 30
"""Once this many such pages have had new text, the text is taken to be generated, and all dated URLs are barren."""
_DATE = re.compile(
    r"(?<!\d)((?:1[89]|2\d)\d\d)(?:[-/_](?:0[1-9]|1[0-2])|[-/_]\d[-/_]\d\d?|(?:0[1-9]|1[0-2])[0-3]\d)(?!\d)"
    r"|(?<![a-z])(?:year|yr|y)=((?:1[89]|2\d)\d\d)(?!\d)"
)
"""A date in a URL, such as 2024-05, 2024/5/7, 20240507 or year=2024. Either group captures the year."""
_DATE_WORD = re.compile(r"(?<![a-z])(?:cal|calendar|day|date|week|month|year)s?(?![a-z])", re.IGNORECASE)
"""A word that marks a URL as a calendar's, even if it holds no date."""

# Breeding families: the survey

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
_LARGEST_COMPUTED = LARGEST_REGULAR_TREE / 2
"""A family estimated at more pages than this is checked for links that are computed from the page's number."""
_COMPUTED_SHARE = 0.9
"""Links count as computed if at least this share of the surveyed pages follow one formula."""
_SMALL_NUMBER = 20
"""A page numbered up to this is no evidence of a formula, since most numbers lie near a multiple of a small one."""
_NUMBER_CHARS = 60
"""A page's number is looked for in this many characters at the end of its URL."""

# Breeding families: the dives

DIVES = 4
"""How many dives a trial makes."""
_DIVE_STEPS = 25
"""A dive gives up after following this many links."""
_BOTTOMLESS_WIDTH = 1000
"""A dive that gives up has found no bottom only if the tree is this wide there. A long, thin chain does not count."""


class Sighting(NamedTuple):
    """Where a page stands in its site."""

    path: str
    """With its query."""
    doubtful: bool
    """Whether only barren pages are known to link to it."""
    bred: int
    """How many of its links on the same host are new to us."""
    onward: int
    """`bred`, plus its links to doubtful URLs that are still waiting."""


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


def should_examine(family: Family, page: Sighting) -> bool:
    """Whether to read the page's text. That costs CPU, so a family whose pages keep being rich is only sampled."""
    record = family.record
    return (
        page.doubtful
        or record.alert > 0
        or record.fertile_run < _TRUSTED_RUN
        or family.fetched % _SAMPLE_EVERY < _SAMPLE_PAGES
    )


def classify(novelty: Novelty, page: Sighting) -> Shown:
    """What the page showed. If its text had nothing new, its URL and its links decide how much that counts."""
    kind, (path, _, query) = novelty.kind, page.path.partition("?")
    if kind in (Shown.NEW, Shown.UNKNOWN, Shown.COPY):
        return kind
    segments = [segment for segment in path.split("/") if not segment.isdigit() and segment]
    if len(set(segments)) < len(segments):  # a path that repeats itself, such as /shop/help/shop/
        return Shown.COPY
    if _is_dated(novelty, page):
        return Shown.STALE
    if kind is Shown.STALE and _NAMED.fullmatch(page.path):  # a stub, under a name that somebody chose
        return Shown.FAINT
    # A page of filters also puts known words in a new order. Its query or long path and its many links give it away.
    combines = (query or len(segments) > _PLAIN_SEGMENTS) and page.onward > _PLAIN_ONWARD
    if combines and kind in (Shown.FAINT, Shown.STALE):
        return Shown.STALE
    return Shown.THIN if kind is Shown.STALE else kind


def _is_dated(novelty: Novelty, page: Sighting) -> bool:
    return novelty.dated or _year_in(page.path) is not None or _DATE_WORD.search(page.path) is not None


def weigh(family: Family, novelty: Novelty, page: Sighting, *, now: float) -> bool:
    """Add an examined page to the evidence, which may park or release the family.

    Returns whether the page's links are doubtful.
    """
    record, kind, doubtful = family.record, classify(novelty, page), page.doubtful
    if kind is Shown.NEW and (year := _year_in(page.path)):
        # New text for a date so far ahead is likely to be generated, and then so is the text for every other date.
        far = _is_far_ahead(page.path, year, now)
        record.future_pages += far
        if far or record.future_pages >= _FUTURE_PAGES:
            kind = Shown.STALE
    if kind is Shown.NEW:
        record.fertile_run = record.fertile_run + 1 if novelty.amount >= _TRUSTED_AMOUNT else 0
        record.alert = max(record.alert - 1, 0)
        if doubtful:
            record.debt = max(record.debt - _CREDIT_PER_WORD * novelty.amount, 0)
            if not record.debt:
                record.barren = record.spawned = 0
            if family.reason == Reason.BARREN and record.debt < _RELEASE_DEBT:
                family.reason, family.evidence = None, ""
        return False
    if kind in (Shown.UNKNOWN, Shown.EDITION):  # no evidence either way, so read the next page too
        record.alert = max(record.alert, 1)
        return doubtful
    record.fertile_run, record.alert = 0, _ALERT_PAGES
    record.led_on |= page.bred > 0
    # An undated page that leads nowhere, such as a shop's item, cannot prolong the crawl and adds no debt.
    # A calendar's day may lead nowhere too, but the calendar has no last day.
    if doubtful and (page.onward or _is_dated(novelty, page)):
        record.debt = min(record.debt + _DEBTS[kind], DEBT_LIMIT)
        record.barren += 1
        record.spawned += page.bred
        record.renewal += (page.bred - record.renewal) / min(record.barren, _RENEWAL_PAGES)
        if record.debt >= DEBT_LIMIT and record.renewal >= _SELF_RENEWING and not family.reason:
            family.reason = Reason.BARREN
            family.evidence = (
                f"{record.barren:,} pages, each found on a page with nothing new, brought nothing new themselves, "
                f"and led to {record.spawned:,} more URLs"
            )
            if record.future_pages >= _FUTURE_PAGES:
                family.evidence += "; its text is generated, since it also has pages dated over a year ahead"
    return True


def _year_in(path: str) -> int | None:
    match = _DATE.search(path)
    return int(match[1] or match[2]) if match else None


def _is_far_ahead(path: str, year: int, now: float) -> bool:
    horizon = datetime.fromtimestamp(now + FAR_FUTURE_S, UTC)
    month = re.search(rf"{year}[-/_]?(1[0-2]|0?[1-9])", path)
    return (year, int(month[1]) if month else 1) > (horizon.year, horizon.month)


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
    computed = population > _LARGEST_COMPUTED and _is_arithmetic(broods)
    record.uniform |= computed
    # A computed tree numbers its pages without gaps, so its highest number gives a size. Dives that start near its
    # leaves would miss most of it.
    record.largest = max(_last_number(url) or 0 for brood in broods for url in brood.own) if computed else 0
    if population <= LARGEST_WEB and not outgrown and not computed:
        record.population = max(record.population, population)
        return
    record.on_trial, record.dives, record.landings = True, {}, []
    family.reason = Reason.BREEDING
    family.evidence = (
        f"after {family.fetched:,} pages, each still leads to {mean:.1f} new ones, and only {recaptures} of "
        f"{sum(sizes) + recaptures:,} links lead to a waiting page by a second route"
    )
    if computed:
        family.evidence += "; its links are computed from the page's own number"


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
    estimate = max(record.pending * sum(landing.size for landing in landings) / len(landings), record.largest)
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


def _is_arithmetic(broods: list[Brood]) -> bool:
    """Whether nearly every page N links to a·N + b for one a and at least two small b, as in 2N and 2N + 1."""
    factors: Counter[int] = Counter()
    for brood in broods:
        if (own := _last_number(brood.url)) and own > _SMALL_NUMBER:
            numbers = [number for url in (*brood.own, *brood.shared) if (number := _last_number(url))]
            near = Counter(a for n in numbers if (a := round(n / own)) > 1 and abs(n - a * own) <= a + 1)
            factors.update(a for a, times in near.items() if times > 1)
    return bool(factors) and max(factors.values()) >= _COMPUTED_SHARE * len(broods)
