"""Does this page show anything that its host has not shown us before?

What a generator varies for free does not count: numbers within sentences, dates, the names of months and days, and
what echoes the URL. The memory is bounded and shared by all hosts, and keeps what is met again, as boilerplate is.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

SHINGLE_WORDS = 4
NEW_SHINGLES = 8
NEW_NUMBERS = 8
"""So many numbers that are no dates make a table of figures or a list of new things."""
FEW_WORDS = 20
EDITIONS = 24

_EDITION_DEPTH = 2
"""Versions stand side by side. A generator's repeats lie ever deeper."""
_GENERATION = 200_000
_REMEMBERED_PAGES = 100_000
_MAX_BLOCKS = 300
_MAX_NEW_WORDS = 150
_ROW_CHARS = 40
_MAX_BLOCK_CHARS = 2000
_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_DATE_LIKE = re.compile(
    r"\d{1,2}(?:st|nd|rd|th)?|(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?|[12]\d{9}|\d\d?\.\d\d?\.\d+"
)
_DATE = re.compile(r"\d{4}[-/]\d\d?\b|\b\d\d?[./]\d\d?[./]\d{2,4}\b")
_CALENDAR_WORDS = frozenset(
    """january february march april may june july august september october november december jan feb mar apr jun jul aug
    sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun
    januar februar märz mai juni juli oktober dezember montag dienstag mittwoch donnerstag freitag samstag sonntag
    janvier février mars avril juin juillet août septembre octobre novembre décembre lundi mardi mercredi jeudi vendredi
    samedi dimanche enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre lunes
    martes miércoles jueves viernes sábado domingo""".split()  # noqa: SIM905
)


class Shown(Enum):
    UNKNOWN = auto()
    """There is nothing to compare it with yet."""
    NEW = auto()
    EDITION = auto()
    """But for its numbers, a page that was new once, and has come only as often as a manual has versions."""
    FAINT = auto()
    """A few known words in a new order, as in a title."""
    OPAQUE = auto()
    """Nothing new, but next to no text either, and a script that may well draw the real page."""
    THIN = auto()
    """Nothing new, but nothing of a calendar or a filter about it either."""
    STALE = auto()
    COPY = auto()


class Novelty(NamedTuple):
    kind: Shown
    amount: int = 0
    """Roughly, in words."""
    dated: bool = False
    """Some of the text that differs from the host's other pages holds a date."""


class Sample(NamedTuple):
    host: int
    path: str
    depth: int
    digest: str
    blocks: list[str]
    pictures: list[str]
    has_script: bool


class Memory:
    def __init__(self) -> None:
        self._young: set[int] = set()
        self._old: set[int] = set()
        self._editions: dict[int, list[int]] = {}
        """For each page that was new: its depth, and how often it has come again."""

    def measure(self, page: Sample) -> Novelty:
        novelty = self._compare(page)
        if len(self._editions) > _REMEMBERED_PAGES:
            self._editions.clear()
        key = hash("".join(page.blocks).encode(errors="replace").translate(None, b"0123456789")) ^ page.host
        if novelty.kind in (Shown.NEW, Shown.UNKNOWN):
            self._editions.setdefault(key, [page.depth, 0])
        elif (first := self._editions.get(key)) and page.depth <= first[0] + _EDITION_DEPTH and first[1] < EDITIONS:
            first[1] += 1
            return novelty._replace(kind=Shown.EDITION)
        return novelty

    def _compare(self, page: Sample) -> Novelty:
        host, blocks = page.host, page.blocks
        warm = not self._learn(host, [""])
        if not self._learn(host, [page.digest]):
            return Novelty(Shown.COPY)
        if len(blocks) > _MAX_BLOCKS:  # the middle of a page is the likeliest to be its own
            start = (len(blocks) - _MAX_BLOCKS) // 2
            blocks = blocks[start : start + _MAX_BLOCKS]
        echoes = set(_TOKEN.findall(page.path.lower()))
        special = echoes | _CALENDAR_WORDS
        shingles: list[object] = []
        words: list[object] = []
        numbers: list[object] = []
        dated = False
        for block in self._learn(host, blocks):
            text = block[:_MAX_BLOCK_CHARS].lower()
            masked = tokens = _TOKEN.findall(text)
            figures = []
            # Most blocks are plain prose, in which there is nothing to mask.
            if not ("".join(tokens).isalpha() and special.isdisjoint(tokens)):
                tokens = [token for token in tokens if token not in echoes]
                dated = dated or not _CALENDAR_WORDS.isdisjoint(tokens) or _DATE.search(text) is not None
                masked = [token if token.isalpha() and token not in _CALENDAR_WORDS else "" for token in tokens]
                figures = [token for token in tokens if not token.isalpha() and not _DATE_LIKE.fullmatch(token)]
            shingles += zip(*(masked[at:] for at in range(SHINGLE_WORDS)), strict=False)
            if len(masked) < SHINGLE_WORDS:
                shingles.append(tuple(filter(None, masked)))
            words += [(word, 0) for word in masked if len(word) > 2]
            # Readings come round again, but seldom in the same row.
            numbers += [(token, text if "." in token and len(text) < _ROW_CHARS else 1) for token in figures]
            if len(shingles) > _MAX_NEW_WORDS:
                break
        new_shingles, new_words, new_numbers, new_pictures = (
            self._count_new(host, items) for items in (shingles, words, numbers, [(p, 2) for p in page.pictures])
        )
        if not warm:
            return Novelty(Shown.UNKNOWN)
        if new_shingles >= NEW_SHINGLES or new_numbers >= NEW_NUMBERS or new_words or new_pictures:
            return Novelty(Shown.NEW, new_shingles + new_words + new_numbers // 2 + NEW_SHINGLES * new_pictures, dated)
        if new_shingles:
            return Novelty(Shown.FAINT, new_shingles, dated)
        opaque = page.has_script and sum(block.count(" ") + 1 for block in blocks) < FEW_WORDS
        return Novelty(Shown.OPAQUE if opaque else Shown.STALE, 0, dated)

    def _count_new(self, host: int, items: "list[object] | list[tuple[str, int]]") -> int:
        self._make_room()
        keys = set(map(host.__xor__, map(hash, items))) - self._young
        self._young |= keys
        return len(keys - self._old)

    def _make_room(self) -> None:
        if len(self._young) > _GENERATION:
            self._young, self._old = set(), self._young

    def _learn(self, host: int, items: list[str]) -> list[str]:
        """Those of the items that are new, once each."""
        self._make_room()
        young, old = self._young, self._old
        keyed = {hash(item) ^ host: item for item in items}
        new = [item for key, item in keyed.items() if key not in young and key not in old]
        young.update(keyed)
        return new
