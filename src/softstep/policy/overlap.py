"""How much of this page's text has its host shown before, and under which title?

Where `novelty` asks whether anything is new, this reads the whole page and gives shares. Phrases are sampled by their
hashes, so every page samples the same ones.
"""

import re
from collections.abc import Set
from typing import NamedTuple
from zlib import crc32

from softstep.model.shapes import complexity
from softstep.policy.novelty import SHINGLE_WORDS, words_in

SAMPLE_EVERY = 4
"""One phrase in so many is sampled, so each stands for that many words."""
_MAX_CHARS = 24_000
"""Only so much of a page's text is read."""
_GENERATION = 150_000
"""The memory holds two generations of hashes. When the young one has more than this many, the old one is dropped."""
_TITLES_OF_TEMPLATE = 3
"""A phrase that comes under so many titles is the site's template."""
_TITLE_WORD, _TITLE, _LABEL, _ORDER, _SIMPLEST, _PATH = range(6)
"""Tags that keep these apart in the memory."""
_LABEL_CHARS = 120
_TITLE_PARTS = re.compile(r"\s[-–—·»«|/]\s|:\s")


class Overlap(NamedTuple):
    """The counts are of words, and estimates."""

    fresh: int = 0
    again: int = 0
    """Shown before under the same title."""
    elsewhere: int = 0
    """Shown before under another title or two."""
    own_title: bool = False
    """Its title has a word that none had before, is a name by which an earlier page called it, or has so far
    come only under URLs that are less simple."""
    rearranged: bool = False
    """It has just the text of an earlier page, in another order."""

    @property
    def copied(self) -> int:
        return self.again + self.elsewhere

    def with_fresh(self, words: int) -> "Overlap":
        """As if so many more of its words had been new, or so many fewer."""
        again = min(self.again, max(self.copied - words, 0))
        return self._replace(fresh=self.fresh + words, again=again, elsewhere=max(self.copied - words - again, 0))


class Phrases(NamedTuple):
    """The hashes of a page's sampled phrases."""

    shown: Set[int] = frozenset()
    first: Set[int] = frozenset()
    """Those that no page had before."""
    telling: int = 0
    """How many are not the site's template."""


class Overlaps:
    def __init__(self) -> None:
        self._young: dict[int, int] = {}
        self._old: dict[int, int] = {}

    def has_measured(self, host: int, path: str) -> bool:
        return (key := hash((path, _PATH)) ^ host) in self._young or key in self._old

    def measure(self, host: int, titles: list[str], blocks: list[str], path: str) -> tuple[Overlap, Phrases]:
        """Compare the page with its host's earlier ones, and remember it."""
        if len(self._young) > _GENERATION:
            self._young, self._old = {}, self._young
        self._young[hash((path, _PATH)) ^ host] = 0
        own_title = self._has_own_title(host, titles, set(words_in(path))) | self._is_simplest(host, titles, path)
        for block in blocks:
            if len(block) <= _LABEL_CHARS:
                self._young[hash((block, _LABEL)) ^ host] = 0
        order = hash(tuple(blocks))
        rearranged = self._swap(hash((frozenset(blocks), _ORDER)) ^ host, order) not in (None, order)
        phrases, again, elsewhere = self._count(host, hash(tuple(titles)), blocks)
        fresh, again, elsewhere = (SAMPLE_EVERY * count for count in (len(phrases.first), again, elsewhere))
        return Overlap(fresh, again, elsewhere, own_title, rearranged), phrases

    def _count(self, host: int, title: int, blocks: list[str]) -> tuple[Phrases, int, int]:
        """A phrase is remembered with its latest title, and in the two lowest bits with how many it has had."""
        text, title = " ".join(words_in(" ".join(blocks)[:_MAX_CHARS])), title << 2
        # Python's hash of a string differs from run to run, and so would the sample.
        words = list(map(crc32, text.encode(errors="replace").split()))
        hashes = map(hash, zip(*(words[at:] for at in range(SHINGLE_WORDS)), strict=False))
        shown, first = {each ^ host for each in hashes if not each % SAMPLE_EVERY}, set[int]()
        young, old, again, elsewhere = self._young, self._old, 0, 0
        for key in shown:
            held = young.get(key) or old.get(key) or 0
            titles, is_same = held & 3, held & ~3 == title
            if not titles:
                first.add(key)
            elif titles < _TITLES_OF_TEMPLATE:
                again, elsewhere = again + is_same, elsewhere + (not is_same)
            young[key] = title | min(titles + (not (titles and is_same)), _TITLES_OF_TEMPLATE)
        return Phrases(shown, first, len(first) + again + elsewhere), again, elsewhere

    def _has_own_title(self, host: int, titles: list[str], echoes: set[str]) -> bool:
        words = {word for word in words_in(" ".join(titles)) if word.isalpha() or word not in echoes}
        new_words = [word for word in words if self._swap(hash((word, _TITLE_WORD)) ^ host, 0) is None]
        parts = {part.strip() for title in titles for part in (title, *_TITLE_PARTS.split(title))}
        new_parts = [part for part in parts if self._swap(hash((part, _TITLE)) ^ host, 0) is None]
        labels = [hash((part, _LABEL)) ^ host for part in new_parts]
        return bool(new_words) or any(label in self._young or label in self._old for label in labels)

    def _is_simplest(self, host: int, titles: list[str], path: str) -> bool:
        """Of two URLs with one title, the simpler is the page, even if its old version was fetched first."""
        key, own = hash((*titles, _SIMPLEST)) ^ host, complexity(path)
        least = self._young.get(key, self._old.get(key, own))
        self._young[key] = min(own, least)
        return own < least

    def _swap(self, key: int, value: int) -> int | None:
        before = self._young.get(key, self._old.get(key))
        self._young[key] = value
        return before
