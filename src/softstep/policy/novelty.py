"""Does this page show anything that its host has not shown us before?

A page is new if it has a new word or picture, or enough new phrases or numbers. What a generator can vary at no cost
does not count: dates, the names of months and days, words that echo the URL, and a changed number in a known phrase.

memory.py says how much is remembered, and for how long.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from softstep.policy.memory import HostMemories, HostMemory, hashes_of

SHINGLE_WORDS = 4
"""Text is compared in shingles: overlapping phrases of this many words. `_phrases_in` is written for four."""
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
_REMEMBERED_PAGES = 50_000
"""Originals are kept for their editions in two generations. When the young one has more, the old one is dropped."""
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
_BODY, _PICTURE = range(2)
"""Tags that keep a body's digest, a picture and a block apart in the memory, even if they are spelled alike."""
_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
"""A number with separators, one Chinese or Japanese character, or a run of other letters and digits."""
_SPACED = bytes(byte if chr(byte).isalnum() else ord(" ") for byte in range(256))
"""A table that turns all but letters and digits into spaces."""
_JOINED_DIGITS = re.compile(r"[.,](?<=\d.)\d")
"""A separator inside a number. It comes first in the pattern, which makes the search quicker."""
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


def _tokens_in(text: str) -> list[str]:
    """The matches of `_TOKEN`. Splitting finds them in most ASCII text, and is several times as fast."""
    if text.isascii() and not _JOINED_DIGITS.search(text):
        return text.encode().translate(_SPACED).decode().split()
    return _TOKEN.findall(text)


def words_in(text: str) -> list[str]:
    """Without what may be a date or a time, since those change by themselves."""
    tokens = [token for token in _tokens_in(text.lower()) if token not in _CALENDAR_WORDS]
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
    peers: int | None = None
    """How many pages of its family had been read since the memory of its host began, if that is known."""


class PageText(NamedTuple):
    """What is compared of a page. `blocks` are its runs of visible text, and `digest` is of its whole body."""

    host: int
    path: str
    depth: int
    digest: str
    blocks: list[str]
    pictures: list[str]
    has_script: bool
    family: int = 0


@dataclass(slots=True)
class _Original:
    """A page that was new, and how often it has come again."""

    depth: int
    editions: int = 0


class Memory:
    """What each host has shown so far."""

    def __init__(self) -> None:
        self.hosts = HostMemories()
        self._originals: dict[int, _Original] = {}
        """By a hash of the host and of the page's text without its digits."""
        self._old_originals: dict[int, _Original] = {}

    def measure(self, page: PageText) -> Novelty:
        """Compare the page with what its host has shown before, and remember it."""
        memory = self.hosts.of(page.host)
        novelty = _compare(page, memory)._replace(peers=memory.pages_read[page.family])
        memory.pages_read[page.family] += 1
        self.hosts.count(memory)
        if len(self._originals) > _REMEMBERED_PAGES:
            self._originals, self._old_originals = {}, self._originals
        key = hash("".join(page.blocks).encode(errors="replace").translate(None, b"0123456789")) ^ page.host
        original = self._originals.get(key) or self._old_originals.get(key)
        if novelty.kind in (Shown.NEW, Shown.UNKNOWN):
            self._originals[key] = original or _Original(page.depth)
        elif original and page.depth <= original.depth + _EDITION_DEPTH and original.editions < EDITIONS:
            original.editions += 1
            return novelty._replace(kind=Shown.EDITION)
        return novelty


def _compare(page: PageText, memory: HostMemory) -> Novelty:
    blocks = page.blocks
    if len(blocks) > _MAX_BLOCKS:  # the middle of a page is the likeliest to be its own
        start = (len(blocks) - _MAX_BLOCKS) // 2
        blocks = blocks[start : start + _MAX_BLOCKS]
    # Two hashes, since a page that is taken for a copy by chance would cost the most.
    body = set(hashes_of([(page.digest, _BODY), (_BODY, page.digest)]))
    pictures = set(hashes_of([(picture, _PICTURE) for picture in page.pictures]))
    block_hashes = hashes_of(blocks)
    pieces = {*block_hashes, *body, *pictures}
    new = memory.pieces.learn(pieces)
    if new.isdisjoint(body):
        return Novelty(Shown.COPY)
    new_pictures = len(new & pictures)
    shingles, words, numbers, dated = _phrases_in(_first_with(new, block_hashes, blocks), page.path)
    phrases = shingles.union(words, numbers)
    new = memory.phrases.learn(phrases)
    if not memory.pages_read:
        return Novelty(Shown.UNKNOWN)
    new_shingles, new_words, new_numbers = len(new & shingles), len(new & words), len(new & numbers)
    if new_shingles >= NEW_SHINGLES or new_numbers >= NEW_NUMBERS or new_words or new_pictures:
        amount = new_shingles + new_words + new_numbers // _NUMBERS_PER_WORD + NEW_SHINGLES * new_pictures
        return Novelty(Shown.NEW, amount, dated, new_pictures > 0)
    # Its links will wait behind the host's other pages, and must then be compared with it.
    memory.pieces.pin(pieces)
    memory.phrases.pin(phrases)
    if new_shingles:
        return Novelty(Shown.FAINT, new_shingles, dated)
    opaque = page.has_script and sum(block.count(" ") + 1 for block in blocks) < FEW_WORDS
    return Novelty(Shown.OPAQUE if opaque else Shown.STALE, 0, dated)


def _first_with(wanted: set[int], hashes: Iterable[int], blocks: list[str]) -> Iterator[str]:
    """The blocks with those hashes, once each. Uses up the set."""
    for each, block in zip(hashes, blocks, strict=True):
        if each in wanted:
            wanted.remove(each)
            yield block


class _Phrases(NamedTuple):
    """The sets are of hashes."""

    shingles: set[int]
    words: set[int]
    numbers: set[int]
    dated: bool


def _phrases_in(blocks: Iterable[str], path: str) -> _Phrases:
    echoes = set(_tokens_in(path.lower()))
    special = echoes | _CALENDAR_WORDS
    shingles: list[tuple[str, ...]] = []
    words: set[str] = set()
    numbers: list[tuple[str, str]] = []
    dated = False
    for block in blocks:
        text = block[:_MAX_BLOCK_CHARS].lower()
        masked = tokens = _tokens_in(text)
        is_letters = "".join(tokens).isalpha()
        # Most blocks are plain prose, in which there is nothing to mask.
        if not (is_letters and special.isdisjoint(tokens)):
            tokens = [token for token in tokens if token not in echoes]
            dated = dated or not _CALENDAR_WORDS.isdisjoint(tokens) or not (is_letters or _DATE.search(text) is None)
            masked = [token if token.isalpha() and token not in _CALENDAR_WORDS else "" for token in tokens]
            figures = [token for token in tokens if not token.isalpha() and not _DATE_LIKE.fullmatch(token)]
            # A measurement such as 21.5 soon recurs, but seldom in the same row, such as "14:00 21.5".
            numbers += [(token, text if "." in token and len(text) < _ROW_CHARS else "") for token in figures]
        if len(masked) < SHINGLE_WORDS:
            shingles.append(tuple(filter(None, masked)))
        else:
            shingles += zip(masked, masked[1:], masked[2:], masked[3:], strict=False)
        words.update(masked)
        if len(shingles) > _MAX_SHINGLES:
            break
    long_words = [word for word in words if len(word) > _SHORT_WORD_CHARS]
    return _Phrases(set(hashes_of(shingles)), set(hashes_of(long_words)), set(hashes_of(numbers)), dated)
