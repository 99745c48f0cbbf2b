"""Is this family of URLs worth going on with?

Traps are told from large honest sites without a page budget.

A page is barren if it shows nothing new, and the links found on it are *doubtful*. A doubtful page that is
barren too adds to the *debt* of the family that led to it, and one that shows something new reduces it. At the limit,
the family's doubtful URLs are parked. A URL that a sitemap or a page with new content also names is never doubtful.

breeding.py finds the families that multiply whatever their text, and views.py the shapes that have no content.
"""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from softstep.model.traps import Family, Reason
from softstep.policy.novelty import Novelty, Shown

# Which pages are read

_TRUSTED_RUN = 8
"""After this many rich pages in a row, only a sample of a family's pages is read."""
_SHORT_RUN = 3
"""This many are enough on a host whose families have `_TRUSTED_RUN` between them, and none is under suspicion."""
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
RELEASE_DEBT = DEBT_LIMIT / 2
"""A family that was parked as barren is released when its debt falls below this."""
SUSPECT_DEBT = 50
"""Above this debt, a family's doubtful links wait in a still lower band."""
_DEBTS = {Shown.FAINT: 0.04, Shown.OPAQUE: 0.04, Shown.THIN: 0.25, Shown.STALE: 1.0, Shown.COPY: 4.0}
"""What a doubtful page of each barren kind adds to the debt. The limit is 5,000 faint pages, or 50 copies."""
_CREDIT_PER_WORD = 4
"""What a doubtful page with new content takes off the debt, for each unit of its `Novelty.amount`."""
_RELEARNING_PAGES = 3
"""Once a host's text has been forgotten, so many pages of a family in debt are read before their text counts as new."""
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


def should_examine(family: Family, page: Sighting, on_host: Collection[Family] = ()) -> bool:
    """Whether to read the page's text. That costs CPU, so a family whose pages keep being rich is only sampled.

    `on_host` are all the families of its host.
    """
    record = family.record
    return (
        page.doubtful
        or record.alert > 0
        or record.fertile_run < _SHORT_RUN
        or family.fetched % _SAMPLE_EVERY < _SAMPLE_PAGES
        or (record.fertile_run < _TRUSTED_RUN and not _is_ordinary(on_host))
    )


def _is_ordinary(families: Collection[Family]) -> bool:
    rich_pages = 0
    for family in families:
        # An alert of 1 only asks for the next page, as after the host's first.
        if family.record.alert > 1 or family.record.debt or family.reason:
            return False
        rich_pages += family.record.fertile_run
    return rich_pages >= _TRUSTED_RUN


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
    # One link on and nothing else, as in a list that has run out and still offers its next page.
    return Shown.THIN if kind is Shown.STALE and page.bred != 1 else kind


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
    if kind is Shown.NEW and doubtful and _is_relearning(family, novelty):
        kind = Shown.UNKNOWN
    if kind is Shown.NEW:
        record.fertile_run = record.fertile_run + 1 if novelty.amount >= _TRUSTED_AMOUNT else 0
        record.alert = max(record.alert - 1, 0)
        if doubtful:
            record.debt = max(record.debt - _CREDIT_PER_WORD * novelty.amount, 0)
            if not record.debt:
                record.barren = record.spawned = 0
            if family.reason == Reason.BARREN and record.debt < RELEASE_DEBT:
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


def _is_relearning(family: Family, novelty: Novelty) -> bool:
    """Its debt is older than the memory of its text, so its own template looks new, and would wipe the debt out.

    A parked family gets few probes, and each must be able to release it.
    """
    peers = novelty.peers
    return peers is not None and not family.reason and peers < min(family.record.barren, _RELEARNING_PAGES)


def _year_in(path: str) -> int | None:
    match = _DATE.search(path)
    return int(match[1] or match[2]) if match else None


def _is_far_ahead(path: str, year: int, now: float) -> bool:
    horizon = datetime.fromtimestamp(now + FAR_FUTURE_S, UTC)
    month = re.search(rf"{year}[-/_]?(1[0-2]|0?[1-9])", path)
    return (year, int(month[1]) if month else 1) > (horizon.year, horizon.month)
