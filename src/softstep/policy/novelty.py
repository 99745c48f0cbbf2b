"""Does this page show anything that its host has not shown us before?

A page is new if it has a new word or picture, or enough new phrases or numbers. What a generator can vary at no cost
does not count: dates, the names of months and days, words that echo the URL, and a changed number in a known phrase.

One bounded memory serves all hosts, and keeps them apart. It forgets what it has not met for a long time, so
boilerplate, which keeps coming back, stays known.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

SHINGLE_WORDS = 4
"""Text is compared in shingles: overlapping phrases of this many words."""
NEW_SHINGLES = 8
"""This many new shingles make a page new, even if all its words are known. A new picture is worth as many."""
NEW_NUMBERS = 8
"""This many new numbers, dates aside, make a page new: it is a table of figures or a list of new things."""
FEW_WORDS = 20
"""A page with a script and fewer words than this may be drawn by the script, so its text says little about it."""
EDITIONS = 24
"""A page that was new may come again this many times, with only its digits changed, and count as an edition."""

_EDITION_DEPTH = 2
"""An edition lies at most this many links deeper than the original. A generator's repeats lie ever deeper."""
_GENERATION = 200_000
"""The memory holds two generations of hashes. When the young one has more than this many, the old one is dropped."""
_REMEMBERED_PAGES = 100_000
"""When more originals than this are remembered for their editions, all are forgotten."""
_MAX_BLOCKS = 300
"""At most this many of a page's blocks of text are compared, to bound the cost."""
_MAX_BLOCK_CHARS = 2000
"""Only this many characters at the start of a block are read, to bound the cost."""
_MAX_SHINGLES = 150
"""No further block is read once a page's unfamiliar blocks have given more shingles than this."""
_SHORT_WORD_CHARS = 2
"""A word of up to this many letters counts within shingles, but not as a new word."""
_NUMBERS_PER_WORD = 2
"""In `Novelty.amount`, this many new numbers are worth one new word."""
_ROW_CHARS = 40
"""A block shorter than this is taken for a row of a table, and a decimal in it is remembered with the whole row."""
_WORD, _NUMBER, _PICTURE = range(3)
"""Tags that keep a word, a number, a picture and a block apart in the memory, even if they are spelled alike."""
_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
"""A number with separators, one Chinese or Japanese character, or a run of other letters and digits."""
_DATE_LIKE = re.compile(
    r"\d{1,2}(?:st|nd|rd|th)?|(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?|[12]\d{9}|\d\d?\.\d\d?\.\d+"
)
"""A token that may be part of a date or a time: 7, 21st, 202405, 20240507, a Unix time, or 7.5.2024."""
_DATE = re.compile(r"\d{4}[-/]\d\d?\b|\b\d\d?[./]\d\d?[./]\d{2,4}\b")
"""A date in running text, such as 2024-05 or 7/5/2024."""
_CALENDAR_WORDS = frozenset(
    """january february march april may june july august september october november december jan feb mar apr jun jul aug
    sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun
    januar februar märz mai juni juli oktober dezember montag dienstag mittwoch donnerstag freitag samstag sonntag
    janvier février mars avril juin juillet août septembre octobre novembre décembre lundi mardi mercredi jeudi vendredi
    samedi dimanche enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre lunes
    martes miércoles jueves viernes sábado domingo""".split()  # noqa: SIM905
)
"""The names of months and days in English, German, French and Spanish."""


def words_in(text: str) -> list[str]:
    """Without what may be a date or a time, since those change by themselves."""
    tokens = [token for token in _TOKEN.findall(text.lower()) if token not in _CALENDAR_WORDS]
    return [token for token in tokens if not (token[0].isdigit() and _DATE_LIKE.fullmatch(token))]


class Shown(Enum):
    """What a page showed. The kinds from FAINT on are *barren*."""

    UNKNOWN = auto()
    """The host's first page, with nothing to compare it with."""
    NEW = auto()
    """A new word or picture, or enough new phrases or numbers."""
    EDITION = auto()
    """A repeat of a page that was new, apart from its digits, such as the same page in another version of a manual."""
    FAINT = auto()
    """A few known words in a new order, as in a title."""
    OPAQUE = auto()
    """Nothing new, but it has almost no text, and a script that may draw the real page."""
    THIN = auto()
    """Nothing new, and no sign of a calendar or of filters. Only `traps.classify` gives this kind."""
    STALE = auto()
    """Nothing new. After `traps.classify`, it also means that the page looks like a calendar's or a filter's."""
    COPY = auto()
    """The same bytes as an earlier page. Views count as copies, and so do barren pages whose path repeats itself."""


class Novelty(NamedTuple):
    kind: Shown
    amount: int = 0
    """How much is new: one for each word and each shingle, less for a number and more for a picture."""
    dated: bool = False
    """Some of the text that differs from the host's other pages holds a date."""
    pictures: bool = False
    """It has a new one."""


class PageText(NamedTuple):
    """What is compared of a page. `blocks` are its runs of visible text, and `digest` is of its whole body."""

    host: int
    path: str
    depth: int
    digest: str
    blocks: list[str]
    pictures: list[str]
    has_script: bool


@dataclass(slots=True)
class _Original:
    """A page that was new, and how often it has come again."""

    depth: int
    editions: int = 0


class Memory:
    """What each host has shown so far, as hashes."""

    def __init__(self) -> None:
        self._young: set[int] = set()
        self._old: set[int] = set()
        self._originals: dict[int, _Original] = {}
        """By a hash of the host and of the page's text without its digits."""

    def measure(self, page: PageText) -> Novelty:
        """Compare the page with what its host has shown before, and remember it."""
        novelty = self._compare(page)
        if len(self._originals) > _REMEMBERED_PAGES:
            self._originals.clear()
        key = hash("".join(page.blocks).encode(errors="replace").translate(None, b"0123456789")) ^ page.host
        if novelty.kind in (Shown.NEW, Shown.UNKNOWN):
            self._originals.setdefault(key, _Original(page.depth))
        elif (
            (original := self._originals.get(key))
            and page.depth <= original.depth + _EDITION_DEPTH
            and original.editions < EDITIONS
        ):
            original.editions += 1
            return novelty._replace(kind=Shown.EDITION)
        return novelty

    def _compare(self, page: PageText) -> Novelty:
        host, blocks = page.host, page.blocks
        host_is_known = not self._learn(host, [""])  # the empty string stands for the host itself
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
            words += [(word, _WORD) for word in masked if len(word) > _SHORT_WORD_CHARS]
            # A measurement such as 21.5 soon recurs, but seldom in the same row, such as "14:00 21.5".
            numbers += [(token, text if "." in token and len(text) < _ROW_CHARS else _NUMBER) for token in figures]
            if len(shingles) > _MAX_SHINGLES:
                break
        new_shingles, new_words, new_numbers, new_pictures = (
            self._count_new(host, items) for items in (shingles, words, numbers, [(p, _PICTURE) for p in page.pictures])
        )
        if not host_is_known:
            return Novelty(Shown.UNKNOWN)
        if new_shingles >= NEW_SHINGLES or new_numbers >= NEW_NUMBERS or new_words or new_pictures:
            amount = new_shingles + new_words + new_numbers // _NUMBERS_PER_WORD + NEW_SHINGLES * new_pictures
            return Novelty(Shown.NEW, amount, dated, new_pictures > 0)
        if new_shingles:
            return Novelty(Shown.FAINT, new_shingles, dated)
        opaque = page.has_script and sum(block.count(" ") + 1 for block in blocks) < FEW_WORDS
        return Novelty(Shown.OPAQUE if opaque else Shown.STALE, 0, dated)

    def _count_new(self, host: int, items: "list[object] | list[tuple[str, int]]") -> int:
        """Remember the items. Returns how many different ones were new."""
        self._make_room()
        keys = set(map(host.__xor__, map(hash, items))) - self._young
        self._young |= keys
        return len(keys - self._old)

    def _make_room(self) -> None:
        if len(self._young) > _GENERATION:
            self._young, self._old = set(), self._young

    def _learn(self, host: int, items: list[str]) -> list[str]:
        """Remember the items. Returns those that were new, once each."""
        self._make_room()
        young, old = self._young, self._old
        keyed = {hash(item) ^ host: item for item in items}
        new = [item for key, item in keyed.items() if key not in young and key not in old]
        young.update(keyed)
        return new
