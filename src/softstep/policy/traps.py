"""Is this family of URLs worth going on with?

Two kinds of trap are told from large honest sites, with no budget.

*Barren.* Links found on a page that shows nothing new are *doubtful*. A doubtful page that shows nothing new either
runs up a debt for the family that led to it, and one that does pays the debt off. At the limit, the family's doubtful
URLs are parked. A URL that any page with content, or a sitemap, also names is never doubtful.

*Breeding.* A family that keeps multiplying is put on trial, whatever its text. In a real site pages lead to the same
places by different routes, and how often they do gives its size (capture and recapture). In a strict tree they never
do, so a few random dives to its leaves estimate its size instead (Knuth, 1975). What is endless, or vast and perfectly
regular, is parked.
"""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from softstep.model.traps import Brood, Family, Reason, Record, Survey
from softstep.policy.novelty import Novelty, Shown

DEBT_LIMIT = 200
SUSPECT_DEBT = 50
_DEBTS = {Shown.FAINT: 0.04, Shown.OPAQUE: 0.04, Shown.THIN: 0.25, Shown.STALE: 1.0, Shown.COPY: 4.0}
_SELF_RENEWING = 0.6
_RENEWAL_PAGES = 60
"""New URLs for each of about so many recent barren pages. Well under one, the family is running out by itself."""
_CREDIT_PER_WORD = 4
_ALERT_PAGES = 50
_TRUSTED_RUN = 8
_TRUSTED_AMOUNT = 24
_SAMPLE_EVERY = 32

FAR_FUTURE_S = 400 * 86400
_FUTURE_PAGES = 30
_DATE = re.compile(
    r"(?<!\d)((?:1[89]|2\d)\d\d)(?:[-/_](?:0[1-9]|1[0-2])|[-/_]\d[-/_]\d\d?|(?:0[1-9]|1[0-2])[0-3]\d)(?!\d)"
    r"|(?<![a-z])(?:year|yr|y)=((?:1[89]|2\d)\d\d)(?!\d)"
)

_NAMED = re.compile(r"/[^/?]+/[A-Za-z]+(?:[_-][A-Za-z]+){0,2}")
_DATE_WORD = re.compile(r"(?<![a-z])(?:cal|calendar|day|date|week|month|year)s?(?![a-z])", re.IGNORECASE)

FIRST_TRIAL = 800
BREEDING_RATE = 1.3
DIVES = 4
_DIVE_STEPS = 25
_LEAST_RECAPTURES = 3
_HUB_LINKS = 3
LARGEST_WEB = 3_000_000
LARGEST_REGULAR_TREE = 250_000


def should_examine(family: Family, page: "Sighting") -> bool:
    """Reading a page's text is dear, so a family that has earned it is only sampled, two pages at a time."""
    record = family.record
    return page.doubtful or record.alert > 0 or record.fertile_run < _TRUSTED_RUN or family.fetched % _SAMPLE_EVERY < 2


class Sighting(NamedTuple):
    """Where a page stands in its site."""

    path: str
    doubtful: bool
    bred: int
    """Its links on the same host that are new to us."""
    onward: int
    """Those, and its links to doubtful URLs that are still waiting."""


def classify(novelty: Novelty, page: Sighting) -> Shown:
    """What the page showed, in the light of its URL."""
    kind, (path, _, query) = novelty.kind, page.path.partition("?")
    if kind in (Shown.NEW, Shown.UNKNOWN, Shown.COPY):
        return kind
    segments = [segment for segment in path.split("/") if not segment.isdigit() and segment]
    if len(set(segments)) < len(segments):
        return Shown.COPY
    if _is_dated(novelty, page):
        return Shown.STALE
    if kind is Shown.STALE and _NAMED.fullmatch(page.path):  # a stub, under a name that somebody chose
        return Shown.FAINT
    # Filters, too, put known words in new orders. They show in the URL, and lead many ways at once.
    combines = (query or len(segments) > 2) and page.onward > 2
    if combines and kind in (Shown.FAINT, Shown.STALE):
        return Shown.STALE
    return Shown.THIN if kind is Shown.STALE else kind


def _is_dated(novelty: Novelty, page: Sighting) -> bool:
    return novelty.dated or _year_in(page.path) is not None or _DATE_WORD.search(page.path) is not None


def weigh(family: Family, novelty: Novelty, page: Sighting, *, now: float) -> bool:
    """Take an examined page into account. Returns whether its links are doubtful."""
    record, kind, doubtful = family.record, classify(novelty, page), page.doubtful
    if kind is Shown.NEW and (year := _year_in(page.path)):
        # Nobody writes the diary of the year after next. A site that does makes up the rest of its calendar too.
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
            if family.reason == Reason.BARREN and record.debt < DEBT_LIMIT / 2:
                family.reason, family.evidence = None, ""
        return False
    if kind in (Shown.UNKNOWN, Shown.EDITION):
        record.alert = max(record.alert, 1)
        return doubtful
    record.fertile_run, record.alert = 0, _ALERT_PAGES
    record.led_on |= page.bred > 0
    # A shop's items may say little, but they lead nowhere and so come to an end. A calendar's days never do.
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
    """Returns whether the family is now due for a trial."""
    record = family.record
    family.fetched += 1
    record.window_pages += 1
    record.window_bred += bred
    if family.fetched < (record.next_trial or FIRST_TRIAL) or family.reason or family.ruling:
        return False
    breeding = record.window_bred >= BREEDING_RATE * record.window_pages
    record.next_trial = family.fetched + FIRST_TRIAL // 2
    record.window_pages = record.window_bred = 0
    return breeding


def hear(family: Family, survey: Survey) -> None:
    """The trial's first part. Acquits the family, or holds it back until its dives are done."""
    record, broods = family.record, survey.broods
    sizes = [len(brood.own) for brood in broods if brood.own]
    record.next_trial = 2 * family.fetched
    if len(sizes) < 20 or survey.pending < 100:
        return
    # The first and last pages sampled may have only a part of their brood left.
    usual = Counter(sizes).most_common(1)[0][1] / len(sizes)
    mean = sum(sizes) / len(sizes)
    record.uniform = usual > 0.9 or sum((size - mean) ** 2 for size in sizes) / len(sizes) < (0.2 * mean) ** 2
    record.pending = survey.pending
    sightings = Counter(url for brood in broods for url in brood.shared if not _is_next(brood.url, url))
    recaptures = sum(times for times in sightings.values() if times <= _HUB_LINKS)
    population = sum(sizes) ** 2 / (2 * recaptures) if recaptures >= _LEAST_RECAPTURES else float("inf")
    outgrown = record.uniform and 0 < 3 * record.population < family.fetched + survey.pending
    computed = population > LARGEST_REGULAR_TREE / 2 and _is_arithmetic(broods)
    record.uniform |= computed
    # Such a tree numbers its pages without gaps, and dives that start near its leaves would miss most of it.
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
    """A dive has reached `page`. Returns the child to go on with, if any. Ends the trial after the last landing."""
    record = family.record
    steps, width, size = record.dives.pop(str(page), [0, 1, 0])
    width *= len(children) or 1
    if children and steps < _DIVE_STEPS and width < LARGEST_WEB:
        child = min(children)  # fingerprints are as good as random
        record.dives[str(child)] = [steps + 1, width, size + width]
        return child
    record.landings.append([steps, size, bool(children) and width >= 1000])
    if len(record.landings) >= DIVES:
        _give_verdict(family, record)
    return None


def _give_verdict(family: Family, record: Record) -> None:
    landings, record.on_trial, record.dives, record.landings = record.landings, False, {}, []
    estimate = max(record.pending * sum(size for _, size, _ in landings) / len(landings), record.largest)
    if (endless := sum(bool(bottomless) for *_, bottomless in landings)) >= len(landings) / 2:
        family.evidence += f"; {endless} of {len(landings)} dives into it found no bottom"
    elif record.uniform and estimate > LARGEST_REGULAR_TREE:
        family.evidence += f"; it has about {float(f'{estimate:.2g}'):,.0f} pages, all of one shape"
    else:
        family.reason, family.evidence = None, ""
        record.next_trial = min(record.next_trial, family.fetched + record.pending + round(estimate))


def _last_number(url: str) -> int | None:
    match = re.search(r"(\d{1,18})\D*$", url[url.index("/", 8) :][-60:])
    return int(match[1]) if match else None


def _is_next(url: str, target: str) -> bool:
    """A link to the next number is part of the generator, not a second route."""
    own, other = _last_number(url), _last_number(target)
    return own is not None and other is not None and abs(own - other) <= 2


def _is_arithmetic(broods: list[Brood]) -> bool:
    """Whether nearly every page N links to a·N + b for one a and at least two small b."""
    factors: Counter[int] = Counter()
    for brood in broods:
        if (own := _last_number(brood.url)) and own > 20:
            numbers = [number for url in (*brood.own, *brood.shared) if (number := _last_number(url))]
            near = Counter(a for n in numbers if (a := round(n / own)) > 1 and abs(n - a * own) <= a + 1)
            factors.update(a for a, times in near.items() if times > 1)
    return bool(factors) and max(factors.values()) >= 0.9 * len(broods)
