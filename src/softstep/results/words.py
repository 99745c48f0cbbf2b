"""What are a text's words, stemmed? Search, exports and reports all count words this way."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, pairwise

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from softstep.results.folding import bare, cleaned
from softstep.results.language import stemmer_of

# Scripts in which spaces do not set words apart. Tibetan is not one: punctuation ends each of its syllables.
_SOUTHEAST_ASIAN = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf"
)
_EAST_ASIAN = "\u3005-\u312f\u31a0-\u31ff\u3400-\u9fff\ua000-\ua48f\uf900-\ufaff\U00020000-\U0003ffff"
_HANGUL = "\uac00-\ud7af"
_UNSPACED = _SOUTHEAST_ASIAN + _EAST_ASIAN + _HANGUL
_MARKS = "".join(
    char
    for char in re.findall(f"[{_UNSPACED}]", "".join(map(chr, [*range(0xE00, 0x3100), *range(0xA980, 0xAAE0)])))
    if unicodedata.category(char)[0] == "M"
)
_CHARACTER = re.compile(f"[{_UNSPACED}][{_MARKS}]*")
# A space within a run is most often where a line of the source ended, but Korean means its spaces.
_RUN = re.compile(f"[{_UNSPACED}](?:[{_UNSPACED}]+|(?<![{_HANGUL}]) +(?![{_HANGUL}])[{_UNSPACED}])*+")
_IN_WORD = re.compile(rf"[^\s{_UNSPACED}]")
_OTHER_BYTES = bytes(byte for byte in range(256) if byte < 0xE0 or byte == 0xE2)

_BY_SCRIPT = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "TAMIL": "tamil"}
_WORD_CHARS = 64
_KEYWORD_CHARS = 40
_REMEMBERED_WORDS = 50_000


def cleaned_for(text: str, stemmer: str | None) -> str:
    """Cleaned as its language asks: in Turkish, `I` is the capital of the dotless letter."""
    return cleaned(text.replace("I", "ı") if stemmer == "turkish" else text)


def split(text: str, stemmer: str | None) -> list[str]:
    """Its cleaned words. Scripts without spaces give overlapping pairs."""
    text = cleaned_for(text, stemmer)
    return (_RUN.sub(_pairs, text) if _may_be_unspaced(text) else text).split()


def spaced(clean: str) -> list[str]:
    """The words of a cleaned text, but for those in scripts without spaces."""
    return (_RUN.sub(" ", clean) if _may_be_unspaced(clean) else clean).split()


def characters(text: str) -> list[str]:
    """Those from scripts without spaces, each with its marks."""
    text = cleaned(text)
    found = _CHARACTER.findall(text) if _may_be_unspaced(text) else []
    return [character[:_WORD_CHARS] for character in found]


def is_unspaced(word: str) -> bool:
    return bool(_CHARACTER.match(word))


def places(word: str, clean: str) -> Iterator[tuple[int, int]]:
    """Where a word of `split` starts and ends in a cleaned text."""
    parts = _CHARACTER.findall(word)
    first, start = parts[0] if parts else word, -1
    while (start := clean.find(first, start + 1)) >= 0:
        if not parts:
            end = start + len(word)
            if not (_IN_WORD.match(clean, end) or (start and _IN_WORD.match(clean, start - 1))):
                yield start, end
        elif run := _RUN.match(clean, start, start + _WORD_CHARS):
            found = list(islice(_CHARACTER.finditer(clean, *run.span()), len(parts)))
            if [character[0] for character in found] == parts:
                yield start, found[-1].end()


def _may_be_unspaced(text: str) -> bool:
    """By the bytes that start those characters in UTF-8, which is far quicker than a search."""
    return not text.isascii() and bool(text.encode(errors="replace").translate(None, _OTHER_BYTES))


def _pairs(run: re.Match[str]) -> str:
    found = _CHARACTER.findall(run[0])
    return f" {' '.join(map(''.join, pairwise(found))) or found[0]} "


def spellings(found: list[str], stemmer: str | None) -> list[list[str]]:
    """The terms that words are searched by, one for each word, in one or two spellings.

    A stemmer knows endings by their accents, so only a stem of the word as written joins `créée` to `créer`. But
    whoever types `creee` gets another stem, which only a stem of the bare word matches. English needs no accents.
    """
    typed = list(map(_typed_term(stemmer), found))
    if stemmer in (None, "english"):
        return [typed]
    written = list(map(_written_term(stemmer), found))
    return [typed] if written == typed else [written, typed]


def keywords(text: str, language: str | None) -> list[str]:
    """Its stemmed words in order, without stop words, lone letters, very long words and what has no letter."""
    stemmer = stemmer_of(language)
    return list(filter(None, map(_keyword(stemmer), split(text, stemmer))))


def distinct_keywords(text: str, language: str | None) -> frozenset[str]:
    stemmer = stemmer_of(language)
    return frozenset(map(_keyword(stemmer), set(split(text, stemmer)))) - {""}


@cache
def analyzer(stemmer: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(stemmer)).build()


def _stem(word: str, stemmer: str | None) -> str:
    """Some stemmers take a whole word for an ending. A page in English may have passages in another script."""
    if stemmer == "english" and not word.isascii():
        stemmer = _BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0], stemmer)
    return (analyzer(stemmer).analyze(word)[0] or word) if stemmer else word


class _Remembered(dict[str, str]):
    """Most words have been seen before, and looking one up is several times quicker than stemming it."""

    def __init__(self, work_out: Callable[[str], str]) -> None:
        self._work_out = work_out

    def __missing__(self, word: str) -> str:
        if len(word) > _WORD_CHARS:
            return self[word[:_WORD_CHARS]]
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        self[word] = answer = self._work_out(word)
        return answer


@cache
def _written_term(stemmer: str) -> Callable[[str], str]:
    return _Remembered(lambda word: bare(_stem(word, stemmer))).__getitem__


@cache
def _typed_term(stemmer: str | None) -> Callable[[str], str]:
    return _Remembered(lambda word: bare(_stem(bare(word), stemmer))).__getitem__


@cache
def _keyword(stemmer: str | None) -> Callable[[str], str]:
    """Gives an empty string for a word that is no keyword."""
    try:
        stopping = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(stemmer or "")).build()
    except ValueError:  # not every language has a list
        stopping = None

    def keyword(word: str) -> str:
        if len(word) >= _KEYWORD_CHARS or (stopping and not stopping.analyze(word)):
            return ""
        stem = _stem(word, stemmer)
        return "" if stem.isdigit() or (len(stem) == 1 and stem.isascii()) else stem

    return _Remembered(keyword).__getitem__
