"""What language is a text in, and which stemmer is for it?"""

import re

from turbohtml.detect import detect_language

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
_OTHER_SCRIPT = re.compile("[\u0370-\u1cff\u3040-\ud7af]+")
_STRETCHES, _STRETCH_CHARS = 20, 100
_TRUSTED_CHARS = 300
_PLAINLY_ENGLISH = 5


def declared_language(html: str, content_language: str | None = None) -> str | None:
    match = _DECLARED.search(html, 0, 4000) or re.match(r"\s*([A-Za-z]{2,3})\b", content_language or "")
    code = match[1].lower() if match else None
    return "no" if code in ("nb", "nn") else code


def language_of(text: str, declared: str | None = None) -> str | None:
    """An ISO 639-1 code. Templates often declare English whatever they hold, so a sure guess outranks that."""
    if declared and declared != "en":
        return declared
    step = max(len(text) // _STRETCHES, _STRETCH_CHARS)  # a translation may have left some paragraphs as they were
    sample = "".join(text[at : at + _STRETCH_CHARS] for at in range(0, len(text), step))
    others = _OTHER_SCRIPT.findall(sample)
    if len(" ".join(others).encode()) > len(sample.encode(errors="replace")) / 2:
        sample = " ".join(others)
    elif sample.count(" the ") >= _PLAINLY_ENGLISH:  # far quicker than the detector
        return "en"
    guess = detect_language(sample)
    sure = guess.confidence >= 0.99 and (len(text) >= _TRUSTED_CHARS or not declared or guess.script != "Latin")
    return _SHORT_CODES.get(guess.language or "", declared) if sure else declared


def stemmer_of(language: str | None) -> str | None:
    """Text in no known language is taken for English."""
    return _LANGUAGES.get(language or "en", ("", None))[1]
