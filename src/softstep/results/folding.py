"""Which spellings does a reader take for the same word?

Folding has two steps, because stemmers need accents. `cleaned` removes the differences that mean nothing in any
language, and `bare` those that people skip when they type.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer
from turbohtml.detect import normalize

_ASCII = bytes(
    ord(char.lower() if char.isalnum() else " " if char.isspace() else "\n") for char in map(chr, range(128))
) + bytes(range(128, 256))
_ASCII_BYTES = bytes(range(128))
_FEW_CHANGES = 100
_PIECE = re.compile(r"[\0-\x7f]+(?![^\0-\x7f])|.", re.DOTALL)
# The blocks whose marks are optional: accents, stress, the vowel points of Hebrew, Arabic and Syriac, the nukta
# and variation selectors. Elsewhere, as in Devanagari's vowels, Thai and kana, marks spell the word.
_OPTIONAL = re.compile(
    "[\u0300-\u074f\u0870-\u08ff\u093c\u0951-\u0954\u17b4\u17b5\u180b-\u180f\u1ab0-\u1aff\u1cd0-\u1cff\u1dc0-\u1dff"
    "\u20d0-\u20ff\u2de0-\u2dff\ua66f-\ua69f\ufb1e\ufe00-\ufe2f\U000e0100-\U000e01ef]"
)
_FILLERS = "\u0640\u115f\u1160"  # tatweel and Hangul's, which Unicode counts as letters
_INTONATION = "\u055b\u055c\u055e"  # Armenian writes emphasis, exclamation and question marks inside a word
_APOSTROPHES = "ʹʺʻʼʽʾʿ"  # likewise
_SIGNS = "™℠№"  # NFKC would make them letters of the next word
_COMPOSING = re.compile("[\u1161-\u11ff\uff9e\uff9f]")  # NFKC joins these to the letter before, though not marks
_OWN_LETTERS = "йїўѓќ"
_VARIANTS = {
    **dict(zip("ٱىیےکةەہھۃ", "ايييكههههه", strict=True)),
    "װ": "וו",
    "ױ": "וי",
    "ײ": "יי",  # Yiddish ligatures, which NFKC leaves
    "\u0901": "\u0902",  # Hindi often writes anusvara for candrabindu
    # Older text spells these Malayalam and Bengali letters as a consonant, a virama and a joiner.
    **{letter: f"{consonant}\u0d4d" for letter, consonant in zip("ൺൻർൽൾൿ", "ണനരലളക", strict=True)},
    "ৎ": "ত\u09cd",
}
_TO_ASCII = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).filter(Filter.lowercase()).build()


def cleaned(text: str) -> str:
    """In lower case, without variant forms, invisible characters and loose marks.

    White space becomes spaces, and all else that is not part of a word becomes line ends.
    """
    if not text.isascii():
        for sign in _SIGNS:
            text = text.replace(sign, ".")
        text = normalize("NFKC", text)
        others = set(text.encode(errors="replace").translate(None, _ASCII_BYTES).decode())
        changes = {char: new for char in others if (new := _cleaned(char)) != char}
        if len(changes) > _FEW_CHANGES:
            text = text.translate(str.maketrans(changes))
        else:  # one `translate` costs as much as a hundred of these
            for char, new in changes.items():
                text = text.replace(char, new)
    return text.encode(errors="replace").translate(_ASCII).decode()


def cleaned_with_places(text: str, clean: Callable[[str], str]) -> tuple[str, list[int], list[int]]:
    """What `clean` makes of a text, and where in the text each of its characters starts and ends. Far slower."""
    cuts = [
        piece.start()
        for piece in _PIECE.finditer(text)
        if not (piece.start() and (_is_mark(piece[0][0]) or _COMPOSING.match(piece[0])))
    ]
    cleaned_piece = cache(clean)
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for start, end in zip(cuts, [*cuts[1:], len(text)], strict=False):
        pieces.append(piece := cleaned_piece(text[start:end]))
        one_to_one = text[start:end].isascii()
        starts += range(start, end) if one_to_one else [start] * len(piece)
        ends += range(start + 1, end + 1) if one_to_one else [end] * len(piece)
    return "".join(pieces), starts, ends


def bare(word: str) -> str:
    """A cleaned word without accents, and with one letter for all its variants."""
    return word if word.isascii() else "".join(map(_bare, word))


def _is_mark(char: str) -> bool:
    return unicodedata.category(char)[0] == "M"


def _is_optional(char: str) -> bool:
    return _is_mark(char) and bool(_OPTIONAL.match(char))


@lru_cache(maxsize=20_000)
def _cleaned(char: str) -> str:
    if (lower := char.lower()) != char:
        return "".join(map(_cleaned, lower))
    category = unicodedata.category(char)
    if category == "Cf" or char in _FILLERS + _INTONATION or _is_optional(char):
        return ""
    if char == "ς":  # the one lower case that depends on the letters around
        return "σ"
    if category == "Nd":
        return str(unicodedata.decimal(char))
    # The planes of ideographs gain letters sooner than Python learns of them.
    if (category[0] in "LMN" and char not in _APOSTROPHES) or "\U00020000" <= char <= "\U0003ffff":
        return char
    return " " if char.isspace() else "."


@lru_cache(maxsize=20_000)
def _bare(char: str) -> str:
    base, *marks = list(normalize("NFD", char))
    if char not in _OWN_LETTERS and all(map(_is_optional, marks)):
        char = base
    return _VARIANTS.get(char) or _TO_ASCII.analyze(char.casefold())[0]
