"""Which stretch of a page shows the most of a query, and where in it are the query's words?

Finding where words stand is slow, so it is done only for stretches that are known to hold more of the query.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from softstep.results import words
from softstep.results.search.query import Part, stemmer_named

LENGTH = 200
_LEAD = 50
_STRETCH = 1500
_PATIENCE = 20_000
_NEAR = 12


class _Match(NamedTuple):
    start: int
    end: int
    word: int


class _Asked:
    """The words of a query, numbered in order, as a page in one language spells them."""

    def __init__(self, parts: Sequence[Part], stemmer: str | None) -> None:
        self._stemmer = stemmer
        texts = (part.text for part in parts if not (part.is_site or part.excluded))
        found = [word for text in texts for word in words.split(text, stemmer)]
        self._numbers: dict[str, int] = {}
        for terms in words.spellings(found, stemmer):
            for number, term in enumerate(terms):
                self._numbers.setdefault(term, number)
        self._has_lone = any(words.characters(word) == [word] for word in found)
        self._seen: set[str] = set()
        self._forms: dict[str, int] = {}
        """The words seen so far that match one of the query's, and its number."""
        self.size = self._count(set(found))

    def count_in(self, text: str) -> int:
        """How many of the query's words it holds."""
        return self._count({*words.split(text, self._stemmer), *(words.characters(text) if self._has_lone else ())})

    def matches(self, text: str) -> list[_Match]:
        found = words.located(text, self._stemmer, self._forms) if self.count_in(text) else ()
        return sorted(_Match(start, end, self._forms[word]) for start, end, word in found)

    def _count(self, found: set[str]) -> int:
        new = list(found - self._seen)
        self._seen.update(new)
        for terms in words.spellings(new, self._stemmer):
            for word, term in zip(new, terms, strict=True):
                if term in self._numbers:
                    self._forms.setdefault(word, self._numbers[term])
        return len({number for word, number in self._forms.items() if word in found})


def snippet_of(text: str, parts: Sequence[Part], stemmer: str) -> tuple[str, list[tuple[int, int]]]:
    asked = _Asked(parts, stemmer_named(stemmer))
    anchor = _best_place(text, asked)
    start = max(min(anchor - _LEAD, len(text) - LENGTH), 0)
    if start:
        start = text.find(" ", start - 1, anchor) + 1 or start
    end = min(start + LENGTH, len(text))
    if end < len(text) and (space := text.rfind(" ", end - _LEAD // 2, end + 1)) > 0:
        end = space
    snippet = f"{'… ' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}"
    highlights: list[tuple[int, int]] = []
    for match in asked.matches(snippet):
        if highlights and match.start <= highlights[-1][1]:
            highlights[-1] = highlights[-1][0], max(match.end, highlights[-1][1])
        else:
            highlights.append((match.start, match.end))
    return snippet, highlights


def _best_place(text: str, asked: _Asked) -> int:
    """A long page is read in stretches, and only as far as need be."""
    best, place = (0, 0, 0), 0
    for near in range(0, len(text) if asked.size else 0, _STRETCH):
        start = _word_start(text, near)
        stretch = text[start : _word_start(text, near + _STRETCH + LENGTH)]
        if asked.count_in(stretch) > best[0]:
            matches = asked.matches(stretch)
            for at, match in enumerate(matches):
                if (worth := _worth(matches, at)) > best:
                    best, place = worth, start + match.start
        if best[0] == asked.size or (best[0] and start >= _PATIENCE):
            break
    return place


def _word_start(text: str, near: int) -> int:
    """Half a word could pass for another word."""
    return near if near >= len(text) else text.rfind(" ", max(near - _LEAD, 0), near) + 1 or near


def _worth(matches: list[_Match], first: int) -> tuple[int, int, int]:
    """Different words count most, then words that follow each other as in the query."""
    near = [match for match in matches[first : first + _NEAR] if match.end <= matches[first].start + LENGTH - _LEAD]
    in_order = sum(b.word == a.word + 1 and b.start <= a.end + 2 for a, b in pairwise(near))
    return len({match.word for match in near}), in_order, min(len(near), 2)
