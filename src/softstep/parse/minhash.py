"""How alike are two pages' texts? MinHash finds the candidates, and their shingles decide.

This is the one module that imports numpy, which takes too long to load for every crawl. Hashes are stored, so a
change here needs a new `store.derived.VERSION`.
"""

import re
from collections.abc import Sequence
from hashlib import blake2b
from urllib.parse import unquote
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from softstep.parse.blocks import Text

BANDS, ROWS = 10, 3
"""Pages that share 70% of their shingles meet in a band 98 times in 100."""
KEPT_SHINGLES = 512
"""A longer page keeps its lowest hashes, which are a fair sample."""
_MAX_CHARS = 1_000_000
_TEMPLATE_HEADINGS = 2
_TEMPLATE_PAGES = 8

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NUMBER_FIRST = re.compile(
    rf"\d(?:\d{{3}}-\d\d-\d\dt?|\d?/\d\d?/\d{{4}}|\d?\.\d\d\.\d{{4}}|\d?:\d\d(?::\d\d)?|\d? {_MONTH},? \d{{4}}|"
    r"[\d,.]{0,12} (?:views|visits|visitors|hits|times|likes|ms|seconds|(?:minutes|hours|days) ago)\b)"
)
_CHANGING = re.compile(
    rf"{_NUMBER_FIRST.pattern}|"
    rf"{_MONTH} \d\d?, \d{{4}}|visitor (?:number |no\. |#)?[\d,]+|(?:views|visits|visitors|hits): [\d,]+"
)
_YEAR = re.compile(r", \d{4}")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")
_SPACING = bytes(byte if byte > 127 or _WORD.match(chr(byte)) else 32 for byte in range(256))
_DIGITS = re.compile(r"\d\d*")  # a pattern that starts with a class is searched for faster


def _hash(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "big", signed=True)


_FACTORS = np.array([_hash(bytes([n])) | 1 for n in range(BANDS * ROWS + 3)], np.int64).view(np.uint64)
_HALF = np.uint64(32)


def _words(text: str) -> list[bytes]:
    """Patterns are slow on a long text, so each runs only where it can make a difference."""
    word_first = "visit" in text or "views: " in text or "hits: " in text or _YEAR.search(text)
    plain = (_CHANGING if word_first else _NUMBER_FIRST).sub(" ", text).encode(errors="replace").translate(_SPACING)
    if not plain.isascii():
        runs = [run if run.isascii() else " ".join(_WORD.findall(run.decode())).encode() for run in plain.split()]
        plain = b" ".join(runs)
    return plain.split()


def gist_of(text: Text, path: str) -> int:
    """The same for pages that differ only in their numbers, or in naming their own address."""
    plain = f"{text.title} {' '.join(text.blocks)[:_MAX_CHARS]}".lower()
    for own in (path, unquote(path), path.partition("?")[0]) if len(path) > 1 else ():
        plain = plain.replace(own.lower(), "")
    return _hash(_DIGITS.sub("", plain).encode(errors="replace"))


def sketch_of(headings: str, text: str) -> tuple[int, bytes, list[int]]:
    """Its heading's hash, its shingles and its bands. Those include the heading, or all pages of a kind would meet."""
    heading, words = b" ".join(_words(headings.lower())), _words(text[:_MAX_CHARS].lower())
    if not words:
        return _hash(heading), b"", []
    hashes = np.array([*map(crc32, words), 0, 0], np.uint64)
    mixed = hashes[:-2] * _FACTORS[-1] + hashes[1:-1] * _FACTORS[-2] + hashes[2:] * _FACTORS[-3]
    ordered = np.sort(mixed >> _HALF)
    shingles = ordered[np.append(True, ordered[1:] != ordered[:-1])][:KEPT_SHINGLES]
    least = (_FACTORS[: BANDS * ROWS, None] * shingles).min(axis=1).reshape(BANDS, ROWS)
    bands = [_hash(heading + row.astype("<u8").tobytes()) for row in least]
    return _hash(heading), shingles.astype("<u4").tobytes(), bands


def _unpack(shingles: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(shingles, "<u4")


def template_of(heading: int, neighbours: Sequence[tuple[int, bytes]]) -> bytes:
    """The shingles that a host puts around any text: those under other headings too, or on most of its pages."""
    by_heading: dict[int, bytes] = {other: shingles for other, shingles in neighbours if other != heading}
    shared, counts = np.unique(_unpack(b"".join(by_heading.values())), return_counts=True)
    usual, pages = np.unique(_unpack(b"".join(shingles for _, shingles in neighbours)), return_counts=True)
    most = max(_TEMPLATE_PAGES, len(neighbours) // 2 + 1)
    return np.union1d(shared[counts >= _TEMPLATE_HEADINGS], usual[pages >= most]).astype("<u4").tobytes()


def likeness(one: bytes, other: bytes, template: bytes = b"") -> float:
    """The share of their shingles that both have (Jaccard), outside the template."""
    if not (one and other):
        return 0.0
    if one == other:
        return 1.0
    pair = _unpack(one), _unpack(other)
    ceiling = min(int(each[-1]) if len(each) == KEPT_SHINGLES else 0xFFFFFFFF for each in pair)
    first, second = (set(each[each <= ceiling].tolist()).difference(_unpack(template).tolist()) for each in pair)
    return len(first & second) / max(len(first | second), 1)
