"""Which characters read as the same letter? Look-alikes come from Unicode's confusables data (UTS 39)."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate

from confusable_homoglyphs.confusables import confusables_data

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no space between words: Thai, Lao, kana and Han."""
LETTER = rf"[^\W_{UNSPACED}]"

# Marks of other scripts, such as Devanagari's vowels and kana's voicing, tell words apart.
_ACCENT = re.compile(r"COMBINING (?!KATAKANA)|VARIATION SELECTOR|HEBREW|ARABIC")
_HANGUL_FILLERS = "\u115f\u1160\u3164\uffa0"
_MAX_REMEMBERED = 100_000


class Table(dict[int, str]):
    """For `str.translate`, filled as characters are met."""

    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    def __missing__(self, code: int) -> str:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        self[code] = changed = self._change(chr(code))
        return changed

    def origin(self, text: str, start: int, end: int) -> tuple[int, int]:
        """Where a span of the translation lies in `text`."""
        ends = list(accumulate(len(self[ord(char)]) for char in text))
        return bisect_right(ends, start), bisect_right(ends, end - 1) + 1


def _is_unseen(char: str) -> bool:
    category = unicodedata.category(char)
    is_accent = category in ("Mn", "Me") and bool(_ACCENT.match(unicodedata.name(char, "")))
    return is_accent or category == "Cf" or char in _HANGUL_FILLERS


def _plain(char: str) -> str:
    if _is_unseen(char):
        return ""
    if char in "™℠" or unicodedata.category(char) == "No":  # these end a word, though they decompose to letters
        return " "
    if char in "’ʼ":
        return "'"
    if len(char.casefold()) > 1:
        char = char.casefold()
    elif base := re.fullmatch(r"(LATIN \w+ LETTER \w) WITH (?!SMALL).*", unicodedata.name(char, "")):
        with suppress(KeyError):
            char = unicodedata.lookup(base[1])  # ø and ł do not decompose
    return unicodedata.normalize("NFC", "".join(c for c in unicodedata.normalize("NFKD", char) if not _is_unseen(c)))


PLAIN = Table(_plain)
"""Drops accents, styles and invisible characters. It keeps case, on which a letter's look depends."""


def _listed_with(char: str) -> list[str]:
    return [each["c"] for each in confusables_data.get(char, ()) if len(each["c"]) == 1]


def look_alikes(char: str) -> set[str]:
    """The plain letters and digits that pass for it. The data links each to one prototype, hence two steps."""
    near = _listed_with(char)
    found = {each.translate(PLAIN) for each in [*near, *(far for each in near for far in _listed_with(each))]}
    return {each for each in found if len(each) == 1 and each.isalnum()}


def _latin(char: str) -> str:
    if char.isascii():
        return char
    return next((each for each in _listed_with(char) if each.isascii() and each.isalpha()), char)


FOLDED = Table(lambda char: "".join(map(_latin, char.translate(PLAIN))).casefold())
"""Drops case too, and turns look-alikes of Latin letters into those."""
