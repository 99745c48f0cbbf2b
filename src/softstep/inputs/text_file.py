"""Which lines does a file hold, however an editor, a shell or a spreadsheet saved it?

It is read once, from start to end and in bounded memory, so it may be a pipe.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any

from softstep.model.errors import UsageError

MAX_LINE_CHARS = 1 << 17
_HEAD_BYTES = 512
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    (b"PK\x03\x04",): "a zip file or a workbook; unpack it, or save the sheet as CSV",
    (b"\xd0\xcf\x11\xe0",): "an Office file; save it as CSV or plain text",
    (b"{\\rtf", b"%PDF-"): "a formatted document; save it as plain text",
    (b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9", b"7z\xbc\xaf"): "packed with something other than gzip; unpack it",
}
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class _Rewound(io.RawIOBase):
    """A stream whose head has been looked at."""

    def __init__(self, rest: io.BufferedIOBase) -> None:
        self.head = self._unread = rest.read(_HEAD_BYTES)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._rest.read1(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def as_text(file: io.BufferedIOBase, name: str, *, holes: bool = False) -> io.TextIOWrapper:
    """Unpacked and decoded. With `holes` it may hold runs of NULs, as a log does that was emptied while open."""
    stream = _Rewound(file)
    if stream.head.startswith(b"\x1f\x8b"):
        stream = _Rewound(gzip.GzipFile(fileobj=io.BufferedReader(stream)))
    encoding = _encoding(re.sub(rb"\0{4,}", b"", stream.head) if holes else stream.head, name)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return io.TextIOWrapper(io.BufferedReader(stream, 1 << 16), encoding, errors)


def text_pieces(file: io.BufferedIOBase, name: str) -> Iterator[str]:
    """A log's text as it comes, so that all that precedes a damaged part is given before the error."""
    text: Any = as_text(file, name, holes=True)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(text.encoding)(text.errors), translate=True)
    while data := text.buffer.read1(MAX_LINE_CHARS):
        yield decoder.decode(data)
    yield decoder.decode(b"", final=True)


def saved_lines(file: io.BufferedIOBase, name: str, *, keep_bytes: bool = False) -> Iterator[str]:
    """Each line without its ending. Raises UsageError if the file is not text, or cannot be read to its end.

    A line that is not UTF-8 is read as Windows-1252, or with `keep_bytes` has those bytes as surrogate escapes.
    """
    try:
        text = as_text(file, name)
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS + 1), ""), 1):
            line = line.removesuffix("\n")
            if len(line) > MAX_LINE_CHARS:
                raise UsageError(
                    f"{name}, line {number}: longer than {MAX_LINE_CHARS:,} characters; is it the right file?"
                )
            if keep_bytes:
                line = line.removeprefix("\ufeff" * (number == 1))
            elif not line.isascii():
                if _NOT_UTF8.search(line):
                    line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
                line = line.lstrip("\ufeff")  # on any line, since files get joined
            yield line.rstrip("\x1a")  # the end-of-file mark of DOS
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(f"{name} is a damaged or incomplete gzip file; get it again") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror or error}") from None


def _encoding(head: bytes, name: str) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for signs, what in _NOT_TEXT.items():
        if head.startswith(signs):
            raise UsageError(f"{name} is {what}")
    if b"\0" not in head:
        return "utf-8"
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    raise UsageError(f"{name} is not a text file")
