"""Does a page hold a passage of this text?

Both are cut into shingles, which are runs of five words. Shared shingles count only where they lie close together on
the page, so neither a long page nor stock phrases scattered over it change the verdict.
"""

import math
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import softstep
from softstep.plugins.monitor.letters import FOLDED, LETTER, UNSPACED

SHINGLE_WORDS = 5
MIN_WORDS = 8
MAX_GAP_WORDS = 15
ENOUGH_SHINGLES = 20
ENOUGH_OF_SHORT_TEXT = 0.7
_EVIDENCE_CHARS = 500
_WORD = re.compile(f"{LETTER}+|[{UNSPACED}]")


class Copy(NamedTuple):
    source: str
    evidence: str
    words: int
    containment: float


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.translate(FOLDED))


def _shingles(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(SHINGLE_WORDS)), strict=False)


class Work:
    def __init__(self, name: str, text: str) -> None:
        words = words_of(text)
        if len(words) < MIN_WORDS:
            raise softstep.UsageError(f"texts: {name!r} has fewer than {MIN_WORDS} words; put short phrases in terms")
        self._name, self._shingles = name, set(_shingles(words))
        self._enough = min(ENOUGH_SHINGLES, math.ceil(ENOUGH_OF_SHORT_TEXT * len(self._shingles)))

    def find(self, text: str, words: list[str]) -> Copy | None:
        """The longest copied passage. `words` are those of `text`."""
        passages: list[list[tuple[int, tuple[str, ...]]]] = []
        for at, shingle in enumerate(_shingles(words)):
            if shingle in self._shingles:
                if not passages or at - passages[-1][-1][0] > SHINGLE_WORDS + MAX_GAP_WORDS:
                    passages.append([])
                passages[-1].append((at, shingle))
        best = max(passages, key=lambda passage: len({shingle for _, shingle in passage}), default=[])
        if len({shingle for _, shingle in best}) < self._enough:
            return None
        spans = list(islice(_WORD.finditer(text.translate(FOLDED)), best[0][0], best[-1][0] + SHINGLE_WORDS))
        start, end = FOLDED.origin(text, spans[0].start(), spans[-1].end())
        shared = {shingle for passage in passages for _, shingle in passage}
        evidence = " ".join(text[start:end].split())[:_EVIDENCE_CHARS]
        return Copy(self._name, evidence, len(spans), round(len(shared) / len(self._shingles), 3))


def read_work(given: str) -> Work:
    """`given` is a file's name, or the text itself."""
    path = os.path.expanduser(given)
    if not os.path.exists(path) and not re.fullmatch(r"[!-~]+|.*\.(?:txt|md)", given):
        return Work(" ".join(given.split())[:60], given)
    try:
        return Work(given, Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise softstep.UsageError(f"texts: cannot read {os.path.abspath(path)}: {error.strerror}") from None
    except UnicodeError:
        raise softstep.UsageError(f"texts: {given} is not plain text in UTF-8; save it as that") from None
