"""Which stretch of a page shows the most of a query, and where in it are the query's words?

Stemming a whole page would take longer than the search, so only words that start like a stem are stemmed.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, pairwise
from os.path import commonprefix
from typing import NamedTuple

from softstep.results import words
from softstep.results.search.query import Part, stems

LENGTH = 200
_LEAD = 50
_CANDIDATES = 400
_MATCHES = 25
_WORDS = 12
_WORD_END = rf"[^\W_{words.UNSPACED_RANGES}]*"
_IN_WORD = re.compile(rf"[^\W_{words.UNSPACED_RANGES}]")


class _Match(NamedTuple):
    start: int
    end: int
    word: int


def snippet_of(text: str, parts: Sequence[Part], stemmer: str) -> tuple[str, list[tuple[int, int]]]:
    asked = " ".join(part.text for part in parts if not (part.is_site or part.excluded))
    patterns = _patterns(asked, stemmer)
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    matches = sorted(
        match for word, each in enumerate(patterns) for match in islice(_find(text, lower, word, *each), _MATCHES)
    )
    first = max(range(len(matches)), key=lambda at: _worth(matches, at), default=None)
    anchor = 0 if first is None else matches[first].start
    start = max(min(anchor - _LEAD, len(text) - LENGTH), 0)
    if start:
        start = text.find(" ", start - 1, anchor) + 1 or start
    end = min(start + LENGTH, len(text))
    if end < len(text) and (space := text.rfind(" ", end - _LEAD // 2, end + 1)) > 0:
        end = space
    snippet = f"{'… ' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}"
    lower = snippet.replace("İ", "I").lower()
    highlights: list[tuple[int, int]] = []
    for match in sorted(match for word, each in enumerate(patterns) for match in _find(snippet, lower, word, *each)):
        if highlights and match.start <= highlights[-1][1]:
            highlights[-1] = highlights[-1][0], max(match.end, highlights[-1][1])
        else:
            highlights.append((match.start, match.end))
    return snippet, highlights


def _worth(matches: list[_Match], first: int) -> tuple[int, int, int]:
    """Different words count most, then words that follow each other as in the query."""
    near = [match for match in matches[first : first + _WORDS] if match.end <= matches[first].start + LENGTH - _LEAD]
    in_order = sum(b.word == a.word + 1 and b.start <= a.end + 2 for a, b in pairwise(near))
    return len({match.word for match in near}), in_order, min(len(near), 2)


@lru_cache(maxsize=64)
def _patterns(asked: str, stemmer: str) -> list[tuple[re.Pattern[str], str | None, str]]:
    """For each word: what may be a form of it, its stem if it has one, and the stemmer."""
    typed = dict(zip(stems(asked, stemmer), stems(asked, "none"), strict=False))
    patterns: list[tuple[re.Pattern[str], str | None, str]] = []
    for stem, word in islice(typed.items(), _WORDS):
        if words.unspaced(stem):
            patterns.append((re.compile(re.escape(stem)), None, stemmer))
        else:
            start = commonprefix([_bare(stem[: max(len(stem) - 1, 3)]), _bare(word)]) or word
            patterns.append((re.compile("".join(map(_accented, start)) + _WORD_END), stem, stemmer))
    return patterns


def _bare(word: str) -> str:
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in word)


@cache
def _accented(letter: str) -> str:
    """Stemmers drop accents."""
    forms = "".join(form for form in map(chr, range(0xC0, 0x500)) if form.islower() and _bare(form) == letter)
    return f"[{re.escape(letter)}{forms}]"


def _find(
    text: str, lower: str, word: int, pattern: re.Pattern[str], stem: str | None, stemmer: str
) -> Iterator[_Match]:
    found = pattern.finditer(lower)
    if stem is not None:
        whole = (match for match in found if not (match.start() and _IN_WORD.match(lower, match.start() - 1)))
        found = (m for m in islice(whole, _CANDIDATES) if stem in stems(text[m.start() : m.end()], stemmer))
    return (_Match(*match.span(), word) for match in found)
