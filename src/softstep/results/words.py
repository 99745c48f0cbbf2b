"""What language is a text in, and what are its words, stemmed? Search, exports and reports all count words this way."""

import re
from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer
from turbohtml.detect import detect_language, normalize

# By ISO 639-1 code: the 639-3 code that the detector gives, and the stemmer's name if there is one.
_LANGUAGES = {
    code: (long, stemmer[0] if stemmer else None)
    for code, long, *stemmer in map(
        str.split,
        """ar ara arabic, da dan danish, de deu german, el ell greek, en eng english, es spa spanish, fi fin finnish,
        fr fra french, hu hun hungarian, it ita italian, nl nld dutch, no nob norwegian, pt por portuguese,
        ro ron romanian, ru rus russian, sv swe swedish, ta tam tamil, tr tur turkish, bg bul, bn ben, ca cat, cs ces,
        et est, fa pes, he heb, hi hin, hr hrv, id ind, ja jpn, ko kor, lt lit, lv lav, pl pol, sk slk, sl slv, sr srp,
        th tha, uk ukr, ur urd, vi vie, zh cmn""".split(","),  # noqa: SIM905
    )
}
_SHORT_CODES = {long: code for code, (long, _) in _LANGUAGES.items()}
_DECLARED = re.compile(r"""<html\b[^>]{0,500}?\blang\s*=\s*["']?([A-Za-z]{2,3})\b""", re.IGNORECASE)
UNSPACED_RANGES = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED = re.compile(f"[{UNSPACED_RANGES}]+")
_OTHER_BYTES = bytes(byte for byte in range(256) if byte != 0xE0 and not 0xE3 <= byte <= 0xED)
_SAMPLE_CHARS = 1500
_TRUSTED_CHARS = 300
_PLAINLY_ENGLISH = 5
_LONGEST_WORD = 40


def declared_language(html: str, content_language: str | None = None) -> str | None:
    match = _DECLARED.search(html, 0, 4000) or re.match(r"\s*([A-Za-z]{2,3})\b", content_language or "")
    code = match[1].lower() if match else None
    return "no" if code in ("nb", "nn") else code


def language_of(text: str, declared: str | None = None) -> str | None:
    """An ISO 639-1 code. Templates often declare English whatever they hold, so a sure guess outranks that."""
    if declared and declared != "en":
        return declared
    middle = max(len(text) - _SAMPLE_CHARS, 0) // 2
    sample = text[middle : middle + _SAMPLE_CHARS]
    if sample.count(" the ") >= _PLAINLY_ENGLISH:  # far quicker than the detector
        return "en"
    guess = detect_language(sample)
    sure = guess.confidence >= 0.99 and (len(text) >= _TRUSTED_CHARS or not declared or guess.script != "Latin")
    return _SHORT_CODES.get(guess.language or "", declared) if sure else declared


def stemmer_of(language: str | None) -> str | None:
    """Text in no known language is taken for English."""
    return _LANGUAGES.get(language or "en", ("", None))[1]


@cache
def analyzer(stemmer: str | None, *, keywords_only: bool = False) -> TextAnalyzer:
    """For text that has been through `separated`."""
    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(_LONGEST_WORD))
    builder = builder.filter(Filter.lowercase())
    if stemmer and keywords_only:
        try:
            builder = builder.filter(Filter.stopword(stemmer))
        except ValueError:  # not every language has a list, and the failure uses the builder up
            return analyzer(stemmer)
    return (builder.filter(Filter.stemmer(stemmer)) if stemmer else builder).build()


def separated(text: str) -> str:
    """Scripts that are written without spaces become overlapping pairs of characters."""
    text = normalize("NFKC", text)
    return _UNSPACED.sub(_pairs, text) if _may_be_unspaced(text) else text


def unspaced(text: str) -> str:
    """Its characters from scripts that are written without spaces."""
    text = normalize("NFKC", text)
    return "".join(_UNSPACED.findall(text)) if _may_be_unspaced(text) else ""


def _may_be_unspaced(text: str) -> bool:
    """By the bytes that start those characters in UTF-8, which is far quicker than a search."""
    return not text.isascii() and bool(text.encode(errors="replace").translate(None, _OTHER_BYTES))


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run[at : at + 2] for at in range(max(len(run) - 1, 1)))} "


def keywords(text: str, language: str | None) -> list[str]:
    """Its stemmed words in order, without stop words, lone letters and what has no letter."""
    words = analyzer(stemmer_of(language), keywords_only=True).analyze(separated(text))
    return [word for word in words if not word.isdigit() and (len(word) > 1 or not word.isascii())]
