"""What is under a Content-Encoding?

Decodes as a browser does, a slice at a time, so that no body can inflate beyond the caller's limit.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import chain

from isal import isal_zlib

from softstep.model.http import CHUNK_BYTES

ACCEPTED = "gzip"
"""What we ask for: the one coding that every replay tool reads. The others are decoded if they come anyway."""
MAX_CODINGS = 4
GZIP_MAGIC = b"\x1f\x8b"


class _BrokenError(Exception):
    pass


class Decoding:
    """Iterate for the decoded bytes. Afterwards, `cut` and `error` say why they ended early, if they did."""

    def __init__(self, chunks: Iterator[bytes], content_encoding: str, max_bytes: int) -> None:
        self._chunks = chunks
        self._names = [name for name in content_encoding.lower().replace(",", " ").split() if name in _DECODERS]
        self._max_bytes = max_bytes
        self.encoded = bool(self._names)
        self.cut = False
        self.error: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        if len(self._names) > MAX_CODINGS:
            self.error = f"cannot decode the body: it has {len(self._names)} codings"
            return
        chunks = self._chunks
        for name in reversed(self._names):
            chunks = self._bounded(_DECODERS[name](chunks))
        try:
            yield from chunks if self._names else self._bounded(chunks)
        except (_BrokenError, isal_zlib.error) as error:  # type: ignore[misc]
            if not self.cut:
                self.error = f"cannot decode the {', '.join(self._names)} body: {error}"

    def _bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        room = self._max_bytes
        for chunk in chunks:
            if len(chunk) > room:
                self.cut = True
                yield chunk[:room]
                return
            room -= len(chunk)
            if chunk:
                yield chunk


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    start = b""
    while len(start) < size and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start, chain([start], chunks)


def _inflate(chunks: Iterator[bytes], window_bits: int) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(window_bits)
    # Small slices, because what is left over is copied once for each member.
    pieces = (chunk[at : at + 65536] for chunk in chunks for at in range(0, len(chunk), 65536))
    for data in pieces:
        while True:
            plain = inflater.decompress(data, CHUNK_BYTES)
            yield plain
            if inflater.eof:
                data = inflater.unused_data
                if len(data) < 2:
                    data += next(pieces, b"")
                if window_bits != 31 or not data.startswith(GZIP_MAGIC):
                    return  # trailing bytes are ignored
                inflater = isal_zlib.decompressobj(window_bits)
            elif not (data := inflater.unconsumed_tail) and len(plain) < CHUNK_BYTES:
                break


def _gzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start, chunks = _peek(chunks, 512)
    if start.startswith(GZIP_MAGIC):
        yield from _inflate(chunks, 31)
    elif _is_zlib(start):
        yield from _inflate(chunks, 15)
    else:
        yield from _plain(start, chunks)


def _deflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start, chunks = _peek(chunks, 512)
    if start.startswith(GZIP_MAGIC) or _is_zlib(start) or _is_markup(start):
        yield from _gzip(chunks)
    else:
        yield from _inflate(chunks, -15)


def _brotli(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import brotli

    start, chunks = _peek(chunks, 512)
    if _is_markup(start):
        yield from chunks
        return
    decoder = brotli.Decompressor()
    try:
        for data in chunks:
            while plain := decoder.process(data, output_buffer_limit=CHUNK_BYTES):
                yield plain
                data = b""
                if decoder.is_finished():
                    return
    except brotli.error as error:
        raise _BrokenError(error) from None


def _zstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    start, chunks = _peek(chunks, 512)
    if _is_markup(start):
        yield from chunks
        return
    decoder = zstd.ZstdDecompressor()
    try:
        for chunk in chunks:
            for at in range(0, len(chunk), 65536):
                data = chunk[at : at + 65536]
                while data or not (decoder.eof or decoder.needs_input):
                    if decoder.eof:
                        decoder = zstd.ZstdDecompressor()
                    yield decoder.decompress(data, CHUNK_BYTES)
                    data = decoder.unused_data if decoder.eof else b""
    except zstd.ZstdError as error:
        raise _BrokenError(error) from None


def _plain(start: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A coding was claimed for what may be plain text. Anything else must not pass for text."""
    if not _is_text(start):
        raise _BrokenError("it is neither that nor plain text")
    return chunks


def _unsupported(chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield from _plain(*_peek(chunks, 512))


def _is_zlib(start: bytes) -> bool:
    return len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0 and not _is_text(start)


def _is_text(start: bytes) -> bool:
    return not any(byte < 9 or 13 < byte < 27 for byte in start[:512])


def _is_markup(start: bytes) -> bool:
    return start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<") and _is_text(start)


_DECODERS: dict[str, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
    **dict.fromkeys(("compress", "x-compress", "dcb", "dcz", "exi", "aes128gcm", "pack200-gzip"), _unsupported),
}
