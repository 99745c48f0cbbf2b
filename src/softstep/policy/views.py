"""Is this page only another view of content that has a page of its own, and are all pages of its shape?

A page is a *view* if it brings nothing of its own, be that text, a title or links to new pages, and there is a *sign*
of what it is instead. Each view adds to the debt of its URL's shapes, and each page with content reduces it. A shape
is parked at the same limit as a barren family, if its views were about enough different subjects.

When in doubt, a page is content: a view too many costs a request, and a page too few is lost.
"""

from collections import Counter
from collections.abc import Set
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from softstep.model.shapes import TAIL, WILD, Shape, complexity, parts_of
from softstep.model.traps import Family, Reason
from softstep.policy.novelty import Novelty, Shown
from softstep.policy.overlap import Overlap
from softstep.policy.traps import DEBT_LIMIT, RELEASE_DEBT

SUBJECTS = 8
"""So many views, each of another subject, park a shape."""
_ORDERS = 3
"""Or so many rearrangements of a list."""
_SELECTOR_SUBJECTS = 40
"""Or so many, for a shape that may select content, since its first values may all be empty ones."""
_CREDIT = 3 * DEBT_LIMIT / SUBJECTS
"""What a page with content takes off the debt. So a shape is parked only if over three in four are views."""
_LESSER_CREDIT = DEBT_LIMIT / SUBJECTS
"""For a page with only a title of its own, or only links, unless it is a numbered page of a list."""
_MOST_CREDIT = 10 * DEBT_LIMIT
_SAMPLE_EVERY = 16
PROVEN_DEBT = -_CREDIT
"""A shape with no more debt than this has shown that it has content."""
_OWN_WORDS = 40
"""A page that the site itself marks as no content needs so many new words to count as content."""
_COPIED_WORDS = 16
_COPIED_PER_FRESH = 2
"""A page is a copy if it has at least those words from earlier pages, and this many for each new one."""
_SHORT_NUMBER_CHARS = 5
"""A longer number is no page's number."""
_SIGNS_NAMED = 3


class Sign(StrEnum):
    """The values are stored, and are shown as evidence."""

    NOINDEX = "say noindex, unlike the site's content"
    CANONICAL = "name another page as canonical"
    NOFOLLOW = "are linked with rel=nofollow"
    REDIRECT = "redirect to a known place"
    REFUSED = "are not open to us"
    MISSING = "answer that there is nothing"
    FILE = "are no HTML"
    FORM = "are a form with little text of their own"
    MORE = "are a known URL with a parameter more"
    ECHO = "have the name of the page that links to them in their URL"
    COPIED = "repeat text that was seen before"
    REARRANGED = "are a known list in another order"


_SITES_WORD = frozenset({Sign.NOINDEX, Sign.CANONICAL, Sign.NOFOLLOW, Sign.REDIRECT})
"""The site itself says that the page is no content."""
_NO_PAGE = frozenset({Sign.FILE, Sign.REFUSED, Sign.MISSING})
_SUBORDINATE = frozenset({Sign.MORE, Sign.ECHO})


class Yield(Enum):
    CONTENT = auto()
    TITLE = auto()
    """Its text was seen before, but its title is its own, as that of a post which a list has shown in full."""
    LINKS = auto()
    """It has no content, but leads to some."""
    VIEW = auto()
    UNCLEAR = auto()


class Sample(NamedTuple):
    """A fetched page whose URL or whose link gives cause to doubt it."""

    path: str
    parent: str
    """The path of the page that links to it."""
    signs: frozenset[Sign]
    extra: frozenset[str] = frozenset()
    """The parameters without which it is a known URL."""
    leads_on: bool = False
    """It links to a new URL that is likely to be content."""
    novelty: Novelty = Novelty(Shown.STALE)
    overlap: Overlap = Overlap()
    is_titled: bool = True
    may_be_original: bool = False
    """It says so, or its text may have come first under a URL that is no simpler, such as a link to one post."""


def judge(page: Sample) -> tuple[Yield, frozenset[Sign]]:
    """With all the signs that it has."""
    overlap, signs = page.overlap, set(page.signs)
    if overlap.copied >= max(_COPIED_WORDS, _COPIED_PER_FRESH * overlap.fresh):
        signs.add(Sign.COPIED)
    if overlap.rearranged and parts_of(page.path).parameters:
        signs.add(Sign.REARRANGED)
    return _yield(page, signs), frozenset(signs)


def _yield(page: Sample, signs: set[Sign]) -> Yield:
    kind, overlap, marked = page.novelty.kind, page.overlap, is_marked(signs)
    numbers = _numbered(page.path)
    if kind is Shown.UNKNOWN or _has_own_text(page, signs, marked=marked):
        return Yield.CONTENT
    # An action's title is often its subject's name with a word more.
    if overlap.own_title and not (marked and (Sign.FORM in signs or Sign.CANONICAL in signs or signs >= _SUBORDINATE)):
        return Yield.TITLE
    if page.leads_on and (numbers or not marked):  # a site may well mark the later pages of a list
        return Yield.LINKS
    if signs & _NO_PAGE:
        is_part = _is_below(page.path, page.parent)  # a file or a broken link, which the user may want to hear of
        return Yield.VIEW if signs & _SUBORDINATE and not is_part else Yield.UNCLEAR
    if marked or Sign.REARRANGED in signs:
        return Yield.VIEW
    if (
        page.may_be_original
        or kind is Shown.OPAQUE
        or _is_next(page)
        or (signs.isdisjoint(_SUBORDINATE) and Sign.FORM not in signs)
    ):
        return Yield.UNCLEAR
    if Sign.MORE in signs:
        # It may be the next page of a list, whose items other lists have shown. A version has its own page's text.
        return Yield.UNCLEAR if page.extra.issubset(numbers) and overlap.elsewhere > overlap.again else Yield.VIEW
    if Sign.FORM in signs:
        return Yield.VIEW
    # It may be a page of another edition, an item that has nothing but its number, or an empty part of its parent.
    is_empty_part = _is_below(page.path, page.parent) and not (
        Sign.COPIED in signs and overlap.again > overlap.elsewhere
    )
    is_edition = kind in (Shown.EDITION, Shown.COPY) and not complexity(page.path)
    return Yield.UNCLEAR if is_edition or is_empty_part or not page.is_titled else Yield.VIEW


def _is_below(path: str, parent: str) -> bool:
    return "?" not in path and path.startswith(parent.removesuffix("/") + "/")


def is_marked(signs: Set[Sign]) -> bool:
    return not signs.isdisjoint(_SITES_WORD)


def _has_own_text(page: Sample, signs: set[Sign], *, marked: bool) -> bool:
    novelty, overlap = page.novelty, page.overlap
    if novelty.kind is not Shown.NEW or Sign.REARRANGED in signs:
        return False
    if marked or Sign.FORM in signs:
        return overlap.fresh >= max(_OWN_WORDS, overlap.copied) or (novelty.pictures and Sign.FORM not in signs)
    return novelty.pictures or Sign.COPIED not in signs


def _numbered(path: str) -> list[str]:
    """The parameters that may count pages."""
    return [name for name, value in parts_of(path).parameters if value.isdigit() and len(value) <= _SHORT_NUMBER_CHARS]


def _is_next(page: Sample) -> bool:
    """It differs from its parent only by a number or a date. Such a chain may have content further on."""
    own, parents = parts_of(page.path), parts_of(page.parent)
    changed = set(own.parameters) ^ set(parents.parameters)
    same_names = [name for name, _ in own.parameters] == [name for name, _ in parents.parameters]
    return own.segments == parents.segments and same_names and all(v.replace("-", "").isdigit() for _, v in changed)


def weight(shape: Shape, page: Sample, signs: frozenset[Sign]) -> float:
    """What a view adds to the debt of one of its shapes."""
    if shape.pattern.endswith(TAIL) and (page.parent + "/").startswith(shape.pattern.removesuffix(TAIL)):
        return 0  # it is a part of the same section as the page that links to it
    parents = parts_of(page.parent).names
    from_parent = [
        name in parents or name.partition(".")[0] in parents
        for name in parts_of(page.path).names
        if name not in shape.pattern
    ]
    if Sign.MISSING in signs:  # a few dead items say nothing of the others
        return DEBT_LIMIT / SUBJECTS * all(from_parent)
    # If only one value varies, it selects content unless it names a page that exists.
    if (
        shape.wildcards > 1
        or any(from_parent)
        or any(f"{name}={WILD}" not in shape.pattern for name in page.extra if name)
    ):
        return DEBT_LIMIT / SUBJECTS
    return DEBT_LIMIT / _SELECTOR_SUBJECTS if signs & _SITES_WORD else 0


def subject_of(shape: Shape, page: Sample) -> str:
    """A tail counts by its first segment, which may be an action, unless it is carried over from another section."""
    section, is_tail, _ = shape.pattern.partition(TAIL)
    own, parent, start = parts_of(page.path), parts_of(page.parent), section.count("/") - 1
    is_carried = own.segments[:start] != parent.segments[:start] and set(own.segments[start:-1]) <= parent.names
    return "/".join(own.segments[start:]) if is_tail and is_carried and WILD not in section else shape.subject


ORDER_WEIGHT = DEBT_LIMIT / _ORDERS


def is_trusted(family: Family) -> bool:
    """Then only a sample of its pages is read, until one is a view."""
    return family.record.debt <= -_MOST_CREDIT and family.fetched % _SAMPLE_EVERY > 0


def has_content(family: Family) -> bool:
    """Most of its pages have their own, and do not only lead on."""
    return family.record.debt <= PROVEN_DEBT and 2 * family.record.with_content > family.fetched


def knows_only_variants(family: Family) -> bool:
    """Too few of its views were anything but a known URL with a parameter more to tell what the others are."""
    return family.record.barren - family.record.signs.get(Sign.MORE, 0) < SUBJECTS


def _credit(page: Sample, found: Yield) -> float:
    is_sure = found is Yield.CONTENT or (found is Yield.LINKS and bool(_numbered(page.path)))
    return _CREDIT if is_sure else _LESSER_CREDIT


def count_useful(family: Family, page: Sample, found: Yield) -> None:
    record = family.record
    family.fetched += 1
    record.with_content += found is not Yield.LINKS
    record.debt = max(record.debt - _credit(page, found), -_MOST_CREDIT)
    if family.reason == Reason.VIEW and record.debt < RELEASE_DEBT:
        family.reason, family.evidence = None, ""


def retract_content(family: Family, page: Sample, found: Yield) -> None:
    """Undo `count_useful` for a page that had passed for content."""
    record = family.record
    family.fetched -= 1
    record.with_content -= 1
    record.debt = min(record.debt + _credit(page, found), DEBT_LIMIT)


def count_view(family: Family, subject: str, debt: float, signs: frozenset[Sign]) -> None:
    """Many views of one subject say nothing of the others."""
    record = family.record
    family.fetched += 1
    if subject not in record.subjects and len(record.subjects) < SUBJECTS:
        record.subjects = [*record.subjects, subject]
    record.debt, record.barren = min(record.debt + debt, DEBT_LIMIT), record.barren + 1
    record.signs = dict(Counter(record.signs) + Counter(sign.value for sign in signs))
    if round(record.debt) >= DEBT_LIMIT and len(record.subjects) >= min(SUBJECTS, round(DEBT_LIMIT / debt)):
        named = sorted(record.signs.items(), key=lambda sign: (-sign[1], sign[0]))[:_SIGNS_NAMED]
        family.reason = Reason.VIEW
        family.evidence = f"{record.barren:,} samples brought no content of their own: " + "; ".join(
            f"{count:,} {sign}" for sign, count in named
        )
