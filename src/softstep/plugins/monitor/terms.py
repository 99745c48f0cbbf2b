"""Does a text use one of these terms, as whole words, however disguised?"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import softstep
from softstep.plugins.monitor.letters import LETTER, PLAIN, look_alikes

_GAP = r"[\s_\-\u2010-\u2015]"
_CONTEXT_CHARS = 80
_MAX_MATCH_CHARS = 200


class Use(NamedTuple):
    source: str
    evidence: str
    match: str
    times: int
    look_alike: bool


class Terms:
    def __init__(self, terms: Sequence[str]) -> None:
        self._terms = [_Term(term) for term in terms]

    def find(self, text: str, *, in_host: bool = False) -> Iterator[Use]:
        """One use for each term: the first with look-alike letters, or else the first."""
        plain = text.translate(PLAIN)
        for term in self._terms:
            pattern = term.in_host if in_host else term.in_text
            if found := [each for each in pattern.finditer(plain) if term.passes_for(each[0])]:
                disguised = next((each for each in found if _letters(each[0]) != term.letters), None)
                start, end = PLAIN.origin(text, *(disguised or found[0]).span())
                end = min(end, start + _MAX_MATCH_CHARS)
                around = " ".join(text[max(start - _CONTEXT_CHARS, 0) : end + _CONTEXT_CHARS].split())
                yield Use(term.name, around, text[start:end], len(found), disguised is not None)


class _Term:
    def __init__(self, name: str) -> None:
        plain = name.translate(PLAIN).casefold()
        self.name, self.letters = name, _letters(plain)
        if not self.letters:
            raise softstep.UsageError(f"terms: {name!r} has no letter or digit")
        words = [word for word in re.split(f"{_GAP}+", plain) if word]
        before, after = (bool(re.match(LETTER, char)) for char in (words[0][0], words[-1][-1]))
        frame = f"(?<!{LETTER})" * before + "%s" + f"(?!{LETTER})" * after
        self.in_text = re.compile(frame % f"{_GAP}+".join("".join(map(_any_form, word)) for word in words))
        # In prose, rn for m would make every "modern" a "modem". In a host name it is an old trick.
        labels = ["".join(f"(?:rn|{_any_form(c)})" if c == "m" else _any_form(c) for c in word) for word in words]
        self.in_host = re.compile(frame % "[-_.]*".join(labels))

    def passes_for(self, match: str) -> bool:
        """101 is not "lol", and MAIL is not "mall", although AppIe is "Apple"."""
        letters = _letters(match)
        if letters.isdigit():
            return letters == self.letters
        return not (match.isupper() and ("i", "l") in zip(letters, self.letters, strict=False))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _any_form(char: str) -> str:
    cases = {char, char.upper()[0]} | ({"ς"} if char == "σ" else set())
    forms = {each for case in cases for each in look_alikes(case)} if char.isalpha() else set()
    if char.isascii():  # of two ASCII letters, only I passes for l
        forms = {each for each in forms if not (each.isascii() and each.isalpha()) or (each, char) == ("I", "l")}
    return f"[{re.escape(''.join(sorted(cases | forms)))}]"
