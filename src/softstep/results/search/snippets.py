"""Which stretch of a page shows the most of a query, and where in it are the query's words?

Stemming a whole page would take longer than the search, so only words that start like a stem are stemmed.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

from softstep.results import words
from softstep.results.search.query import Part, stems

LENGTH = 200
_LEAD = 50
_CANDIDATES = 400
_MATCHES = 8
_STRETCH = 10_000
_PATIENCE = 20_000
_WORDS = 12
_WORD_END = rf"[^\W_{words.UNSPACED_RANGES}]*"
_IN_WORD = re.compile(rf"[^\W_{words.UNSPACED_RANGES}]")

_Pattern = tuple[re.Pattern[str], str | None, str]
"""What may be a form of a word, its stem if it has one, and the stemmer."""


class _Match(NamedTuple):
    start: int
    end: int
    word: int


def snippet_of(text: str, parts: Sequence[Part], stemmer: str) -> tuple[str, list[tuple[int, int]]]:
    asked = " ".join(part.text for part in parts if not (part.is_site or part.excluded))
    patterns = _patterns(asked, stemmer)
    anchor = _best_place(text, patterns)
    start = max(min(anchor - _LEAD, len(text) - LENGTH), 0)
    if start:
        start = text.find(" ", start - 1, anchor) + 1 or start
    end = min(start + LENGTH, len(text))
    if end < len(text) and (space := text.rfind(" ", end - _LEAD // 2, end + 1)) > 0:
        end = space
    snippet = f"{'… ' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}"
    highlights: list[tuple[int, int]] = []
    for match in _matches(snippet, patterns, LENGTH):
        if highlights and match.start <= highlights[-1][1]:
            highlights[-1] = highlights[-1][0], max(match.end, highlights[-1][1])
        else:
            highlights.append((match.start, match.end))
    return snippet, highlights


def _best_place(text: str, patterns: list[_Pattern]) -> int:
    """A long page is read in stretches, and only as far as need be."""
    best, place = (0, 0, 0), 0
    for start in range(0, len(text) if patterns else 0, _STRETCH):
        matches = _matches(text[start : start + _STRETCH + LENGTH], patterns, _MATCHES)
        for at, match in enumerate(matches):
            if (worth := _worth(matches, at)) > best:
                best, place = worth, start + match.start
        if best[0] == len(patterns) or (best[0] and start >= _PATIENCE):
            break
    return place


def _matches(text: str, patterns: list[_Pattern], most: int) -> list[_Match]:
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    found = (islice(_find(text, lower, word, *each), most) for word, each in enumerate(patterns))
    return sorted(chain.from_iterable(found))


def _worth(matches: list[_Match], first: int) -> tuple[int, int, int]:
    """Different words count most, then words that follow each other as in the query."""
    near = [match for match in matches[first : first + _WORDS] if match.end <= matches[first].start + LENGTH - _LEAD]
    in_order = sum(b.word == a.word + 1 and b.start <= a.end + 2 for a, b in pairwise(near))
    return len({match.word for match in near}), in_order, min(len(near), 2)


@lru_cache(maxsize=64)
def _patterns(asked: str, stemmer: str) -> list[_Pattern]:
    typed = dict(zip(stems(asked, stemmer), stems(asked, "none"), strict=False))
    patterns: list[_Pattern] = []
    for stem, word in islice(typed.items(), _WORDS):
        if words.unspaced(stem):
            patterns.append((re.compile(re.escape(stem)), None, stemmer))
        else:
            letters = zip(_bare(stem[: max(len(stem) - 1, 3)]), _bare(word), strict=False)
            start = "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], letters)) or word
            literal = stemmer in ("english", "none") and word.isascii()
            patterns.append(
                (re.compile((start if literal else "".join(map(_accented, start))) + _WORD_END), stem, stemmer)
            )
    return patterns


def _bare(word: str) -> str:
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in word)


@cache
def _accented(letter: str) -> str:
    """Stemmers drop accents."""
    forms = "".join(form for form in map(chr, range(0xC0, 0x500)) if form.islower() and _bare(form) == letter)
    return f"[{re.escape(letter)}{forms}]"


_stems = lru_cache(maxsize=4096)(stems)


def _find(
    text: str, lower: str, word: int, pattern: re.Pattern[str], stem: str | None, stemmer: str
) -> Iterator[_Match]:
    found = pattern.finditer(lower)
    if stem is not None:
        whole = (match for match in found if not (match.start() and _IN_WORD.match(lower, match.start() - 1)))
        found = (m for m in islice(whole, _CANDIDATES) if stem in _stems(text[m.start() : m.end()][:_LEAD], stemmer))
    return (_Match(*match.span(), word) for match in found)
