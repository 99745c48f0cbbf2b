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

_MONTH = rb"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NUMBER_FIRST = re.compile(
    rb"[0-9](?:\d{3}-\d\d-\d\dt?|\d?/\d\d?/\d{4}|\d?\.\d\d\.\d{4}|\d?:\d\d(?::\d\d)?|\d? %b,? \d{4}|"
    rb"[\d,.]{0,12} (?:views|visits|visitors|hits|times|likes|ms|seconds|(?:minutes|hours|days) ago)\b)" % _MONTH
)
_WORD_FIRST = {
    re.compile(rb", \d{4}"): re.compile(rb"%b \d\d?, \d{4}" % _MONTH),
    re.compile(rb"visitor "): re.compile(rb"visitor (?:number |no\. |#)?[\d,]+"),
    re.compile(rb"s: \d"): re.compile(rb"(?:views|visits|visitors|hits): [\d,]+"),
}
"""By a part of each that is quick to look for."""
_WORD_FIRST_REACH = 20
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")
_ASCII = bytes(range(128))
_SPACING = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
_FEW_SIGNS = 50
_DIGITS = re.compile(r"\d\d*")  # a pattern that starts with a class is searched for faster


def _hash(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "big", signed=True)


_FACTORS = np.array([_hash(bytes([n])) | 1 for n in range(BANDS * ROWS + 3)], np.int64).view(np.uint64)
_HALF = np.uint64(32)


def _words(text: str) -> list[bytes]:
    """Without dates and counters. In scripts without spaces, each character is a word."""
    data = text.encode(errors="replace")
    others = set(data.translate(None, _ASCII).decode())
    changes = {
        char: f" {char} " if char.isalnum() else " " for char in others if not char.isalnum() or _UNSPACED.match(char)
    }
    if len(changes) > _FEW_SIGNS:
        data = text.translate(str.maketrans(changes)).encode(errors="replace")
    else:
        for char, new in changes.items():
            data = data.replace(char.encode(), new.encode())
    for clue, pattern in _WORD_FIRST.items():
        data = _without(pattern, clue, data)
    return _NUMBER_FIRST.sub(b" ", data).translate(_SPACING).split()


def _without(pattern: re.Pattern[bytes], clue: re.Pattern[bytes], data: bytes) -> bytes:
    """A pattern is slow on a long text, so it runs only near its clue."""
    kept, end = [], 0
    for found in clue.finditer(data):
        if match := pattern.search(data, max(found.start() - _WORD_FIRST_REACH, end), found.end() + _WORD_FIRST_REACH):
            kept.append(data[end : match.start()])
            end = match.end()
    return b" ".join([*kept, data[end:]])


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
    hashes = np.fromiter(map(crc32, [*words, b"", b""]), np.uint64, len(words) + 2)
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
