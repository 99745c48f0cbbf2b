"""Which stretch of a page shows the most of a query, and where in it are the query's words?

Words are looked for in cleaned text. Tracing them back to the page's own characters is slow, so it is done only for
the snippet.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from softstep.results import words
from softstep.results.folding import cleaned_with_places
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
        self._unspaced = {word: number for word, number in self._numbers.items() if words.is_unspaced(word)}
        self.size = len(set(self._numbers.values()))

    def clean(self, text: str) -> str:
        return words.cleaned_for(text, self._stemmer)

    def forms_in(self, clean: str) -> dict[str, int]:
        """The words that may match in a cleaned text, each with its number in the query."""
        forms = {word: number for word, number in self._unspaced.items() if word[0] in clean}
        if len(self._unspaced) < len(self._numbers):
            found = list(set(words.spaced(clean)))
            for terms in words.spellings(found, self._stemmer):
                if not self._numbers.keys().isdisjoint(terms):
                    pairs = zip(found, terms, strict=True)
                    forms |= {word: self._numbers[term] for word, term in pairs if term in self._numbers}
        return forms


def _matches(forms: dict[str, int], clean: str) -> list[_Match]:
    return sorted(_Match(*place, number) for word, number in forms.items() for place in words.places(word, clean))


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
    clean, starts, ends = cleaned_with_places(snippet, asked.clean)
    for match in _matches(asked.forms_in(clean), clean):
        start, end = starts[match.start], ends[match.end - 1]
        if highlights and start <= highlights[-1][1]:
            highlights[-1] = highlights[-1][0], max(end, highlights[-1][1])
        else:
            highlights.append((start, end))
    return snippet, highlights


def _best_place(text: str, asked: _Asked) -> int:
    """A long page is read in stretches, and only as far as need be."""
    best, best_start, best_stretch, place = (0, 0, 0), 0, "", 0
    for near in range(0, len(text) if asked.size else 0, _STRETCH):
        start = _word_start(text, near)
        stretch = text[start : _word_start(text, near + _STRETCH + LENGTH)]
        forms = asked.forms_in(clean := asked.clean(stretch))
        if len(set(forms.values())) > best[0]:
            matches = _matches(forms, clean)
            for at, match in enumerate(matches):
                if (worth := _worth(matches, at)) > best:
                    best, best_start, best_stretch, place = worth, start, stretch, match.start
        if best[0] == asked.size or (best[0] and start >= _PATIENCE):
            break
    return best_start + _before_cleaning(place, best_stretch, asked)


def _before_cleaning(place: int, text: str, asked: _Asked) -> int:
    """Cleaning adds and drops characters, though in most text it does neither."""
    if len(asked.clean(text[:place])) == place:
        return place
    return bisect_left(range(len(text)), place, key=lambda end: len(asked.clean(text[:end])))


def _word_start(text: str, near: int) -> int:
    """Half a word could pass for another word."""
    return near if near >= len(text) else text.rfind(" ", max(near - _LEAD, 0), near) + 1 or near


def _worth(matches: list[_Match], first: int) -> tuple[int, int, int]:
    """Different words count most, then words that follow each other as in the query."""
    near = [match for match in matches[first : first + _NEAR] if match.end <= matches[first].start + LENGTH - _LEAD]
    in_order = sum(b.word == a.word + 1 and b.start <= a.end + 2 for a, b in pairwise(near))
    return len({match.word for match in near}), in_order, min(len(near), 2)
