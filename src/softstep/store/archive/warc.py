"""How is an exchange written as WARC 1.1 records, and read back?

Each record is its own gzip member. The stored head always agrees with the stored body, which is de-chunked but
still content-encoded.
"""

import os
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from itertools import chain, count
from typing import IO, NamedTuple

from isal import isal_zlib

from softstep.model.capture import Records
from softstep.model.http import CHUNK_BYTES, Head, Payload, Reply, read_head

_GZIP, _LEVEL = 31, 2
_serial = count(int.from_bytes(os.urandom(5)))
_END = b"\r\n\r\n"
_MAX_HEAD_BYTES = 1 << 21
_HTTP_RESPONSE = "Content-Type: application/http; msgtype=response\r\n"
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_IDENTICAL = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
HTML_IN_UTF_8 = "text/html; charset=utf-8"


class DamagedRecordError(Exception):
    pass


def warc_date(at: float) -> str:
    seconds, milliseconds = divmod(round(at * 1000), 1000)
    return f"{_second(seconds)}.{milliseconds:03}Z"


@lru_cache(maxsize=8)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _record_id() -> str:
    return f"<urn:uuid:{_id_prefix(os.getpid())}{next(_serial):012x}>"


@lru_cache(maxsize=1)
def _id_prefix(_process: int) -> str:
    digits = os.urandom(9).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:]}-"


def writer_of(fields: Head) -> str:
    """The part of a record's id that is the same for all that one process writes."""
    return (fields.first("warc-record-id") or "").rpartition("-")[0]


def read_date(text: str | None) -> float:
    return datetime.fromisoformat(text or "").timestamp()


def _opening(kind: str, record_id: str, fields: str, length: int) -> bytes:
    return (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {record_id}\r\n{fields}Content-Length: {length}\r\n\r\n"
    ).encode()


def _small_record(kind: str, record_id: str, fields: str, block: bytes) -> bytes:
    fields += f"WARC-Block-Digest: sha256:{sha256(block).hexdigest()}\r\n"
    return isal_zlib.compress(_opening(kind, record_id, fields, len(block)) + block + _END, 0, _GZIP)


def warcinfo(name: str, at: float, about: Iterable[tuple[str, str]]) -> bytes:
    fields = f"WARC-Date: {warc_date(at)}\r\nWARC-Filename: {name}\r\nContent-Type: application/warc-fields\r\n"
    lines = [*about, ("format", "WARC File Format 1.1")]
    return _small_record("warcinfo", _record_id(), fields, "".join(f"{k}: {v}\r\n" for k, v in lines).encode())


def exchange(
    reply: Reply, payload_digest: str, spool: str, *, is_repeat: bool = False, is_resource: bool = False
) -> Records:
    assert reply.head is not None
    request, payload, record_id = reply.request, reply.payload, _record_id()
    url = request.url
    shared = f"WARC-Date: {warc_date(reply.at)}\r\nWARC-Target-URI: {url.href}\r\n"
    if request.address:
        shared += f"WARC-IP-Address: {request.address}\r\n"
    if request.insecure:
        shared += "Softstep-Certificate: unchecked\r\n"
    shared += f"Softstep-Seconds: {reply.elapsed_s:.4f}\r\n"
    if is_repeat:
        shared += "Softstep-Visit: repeated\r\n"
    if is_resource:
        shared += "Softstep-For: rendering\r\n"
    if reply.head.lines[0].startswith(b"HTTP/2"):
        shared += "WARC-Protocol: h2\r\n"
    lines = [f"GET {url.target} HTTP/1.1", f"Host: {url.authority}", *request.headers]
    asked = _small_record(
        "request",
        _record_id(),
        f"{shared}WARC-Concurrent-To: {record_id}\r\nContent-Type: application/http; msgtype=request\r\n",
        b"\r\n".join(["\r\n".join(lines).encode(), *request.validators, b"", b""]),
    )
    fields = f"{shared}WARC-Payload-Digest: sha256:{payload_digest}\r\n"
    fields += _HTTP_RESPONSE
    if reply.cut:
        fields += f"WARC-Truncated: {reply.cut}\r\n"
    head = _stored_head(reply.head, payload.size)
    parts = chain([_opening("response", record_id, fields, len(head) + payload.size), head], payload.chunks(), [_END])
    if payload.on_disk:
        response, deflater = Payload(folder=spool), isal_zlib.compressobj(_LEVEL, wbits=_GZIP)
        for part in parts:
            response.append(deflater.compress(part))
        response.append(deflater.flush())
    else:
        response = Payload(isal_zlib.compress(b"".join(parts), _LEVEL, _GZIP))
    return Records(response, asked, record_id, fields, head)


def revisit(records: Records, original_url: str, original_at: float) -> bytes:
    """Stands in for the response record when its payload is already stored (6.7.2)."""
    fields = (
        f"{records.fields}WARC-Profile: {_IDENTICAL}\r\nWARC-Refers-To-Target-URI: {original_url}\r\n"
        f"WARC-Refers-To-Date: {warc_date(original_at)}\r\n"
    )
    return _small_record("revisit", records.record_id, fields, records.http_head)


def not_modified(
    records: Records, original_url: str, original_at: float, payload_digest: str, usage: int | None
) -> bytes:
    """For a 304 (6.7.3). Its block is empty, so that replay tools take the original's head with its payload."""
    shared = records.fields.partition("WARC-Payload-Digest")[0]
    if usage is not None:  # for a repair, since the 304's own headers are not kept
        shared += f"Softstep-Usage: {usage}\r\n"
    fields = (
        f"{shared}WARC-Payload-Digest: sha256:{payload_digest}\r\nWARC-Profile: {_NOT_MODIFIED}\r\n"
        f"WARC-Refers-To-Target-URI: {original_url}\r\nWARC-Refers-To-Date: {warc_date(original_at)}\r\n"
    )
    return _small_record("revisit", records.record_id, fields, b"")


def lone_record(kind: str, fields: str, block: bytes) -> Records:
    """One that no request goes with."""
    record_id = _record_id()
    whole = isal_zlib.compress(_opening(kind, record_id, fields, len(block)) + block + _END, _LEVEL, _GZIP)
    return Records(Payload(whole), b"", record_id, "", b"")


def head_of_rendering(lines: list[str]) -> Head:
    return read_head("\r\n".join(["HTTP/1.1 200 OK", f"Content-Type: {HTML_IN_UTF_8}", *lines]).encode("latin-1"))


def is_conversion(fields: Head) -> bool:
    return fields.first("warc-type") == "conversion"


def _stored_head(head: Head, size: int) -> bytes:
    """The head as it came, but with CRLF, with a status line that replay tools read, and framed by Content-Length."""
    status, *lines = head.lines
    if not status.startswith(b"HTTP/1."):
        from http import HTTPStatus

        phrase = next((each.phrase for each in HTTPStatus if each == head.status), "Unknown")
        status = f"HTTP/1.1 {head.status} {phrase}".encode()
    if "transfer-encoding" in head.headers or head.headers.get("content-length") != str(size):
        framing = (b"transfer-encoding", b"content-length")
        lines = [
            b"X-Archive-Orig-" + line if line.partition(b":")[0].rstrip().lower() in framing else line for line in lines
        ]
        lines.append(b"Content-Length: %d" % size)
    return b"\r\n".join([status, *lines, b"", b""])


class Record(NamedTuple):
    fields: Head
    """The WARC header."""
    block: Iterator[bytes]
    """Read it to its end to have the record checked and the file placed after it."""


def read_record(file: IO[bytes]) -> Record:
    """The record at the file's position. Raises DamagedRecordError, also while the block is read."""
    opening, rest = _split(_member(file))
    fields = read_head(opening)
    length = fields.first("content-length") or ""
    if not opening.startswith(b"WARC/1.") or not length.isdigit():
        raise DamagedRecordError("no WARC record starts here")
    return Record(fields, _block(rest, int(length)))


def read_http(record: Record) -> tuple[Head, Iterator[bytes]]:
    """A response or revisit record's head and payload. A rendering's head is made from its WARC header."""
    if is_conversion(record.fields):
        return head_of_rendering(record.fields.headers.get("softstep-header", "").splitlines()), record.block
    head, payload = _split(record.block)
    return read_head(head), payload


def check_digest(record: Record) -> None:
    """Reads it to its end."""
    is_response, digest = record.fields.first("warc-type") == "response", sha256()
    for chunk in read_http(record)[1] if is_response else record.block:
        digest.update(chunk)
    stated = record.fields.first("warc-payload-digest" if is_response else "warc-block-digest")
    if stated != f"sha256:{digest.hexdigest()}":
        raise DamagedRecordError("its digest does not match")


def is_not_modified(fields: Head) -> bool:
    return fields.first("warc-profile") == _NOT_MODIFIED


def renamed_warcinfo(record: Record, name: str) -> bytes:
    fields = _fields_but(record, "warc-filename") + f"WARC-Filename: {name}\r\n"
    return _small_record("warcinfo", _record_id(), fields, b"".join(record.block))


def as_response(stand_in: Record, original: Record) -> Iterator[bytes]:
    """A revisit as a response with its original's payload. A 304 takes the head too, as it does in replay."""
    head, payload = _split(original.block)
    size = int(original.fields.first("content-length") or 0) - len(head + _END)
    head = b"".join(stand_in.block) or head + _END
    fields = _fields_but(stand_in, "warc-profile", "warc-refers-to", "content-type") + _HTTP_RESPONSE
    opening = _opening("response", stand_in.fields.first("warc-record-id") or "", fields, len(head) + size)
    deflater = isal_zlib.compressobj(_LEVEL, wbits=_GZIP)
    for part in chain([opening, head], payload, [_END]):
        yield deflater.compress(part)
    yield deflater.flush()


def naming(stand_in: Record, url: str, at: float, head_from: Record | None) -> bytes:
    """A revisit with another original. With `head_from`, a 304 gets that record's head as its own."""
    block, fields = b"".join(stand_in.block), _fields_but(stand_in, "warc-refers-to")
    if head_from and not block:
        block = _split(head_from.block)[0] + _END
        fields = _fields_but(stand_in, "warc-refers-to", "warc-profile")
        fields += f"WARC-Profile: {_IDENTICAL}\r\n{_HTTP_RESPONSE}"
    fields += f"WARC-Refers-To-Target-URI: {url}\r\nWARC-Refers-To-Date: {warc_date(at)}\r\n"
    return _small_record("revisit", stand_in.fields.first("warc-record-id") or "", fields, block)


def _fields_but(record: Record, *prefixes: str) -> str:
    left_out = ("warc/", "warc-type", "warc-record-id", "warc-block-digest", "content-length", *prefixes)
    lines = (line.decode() for line in record.fields.lines)
    return "".join(f"{line}\r\n" for line in lines if not line.lower().startswith(left_out))


def _split(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    start = b""
    for chunk in chunks:
        start += chunk
        head, found, rest = start.partition(_END)
        if found:
            return head, chain([rest], chunks)
        if len(start) > _MAX_HEAD_BYTES:
            break
    raise DamagedRecordError("its header never ends")


def _block(chunks: Iterator[bytes], length: int) -> Iterator[bytes]:
    tail = b""
    for chunk in chunks:
        if part := chunk[:length]:
            yield part
        tail += chunk[length:][:8]
        length -= len(part)
    if length or tail != _END:
        raise DamagedRecordError("its length is not what its header says")


def _member(file: IO[bytes]) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(_GZIP)
    plain, size = b"", 1 << 14
    try:
        while not inflater.eof:
            data = inflater.unconsumed_tail
            if not data and len(plain) < CHUNK_BYTES:
                data, size = file.read(size), min(size * 4, CHUNK_BYTES)
                if not data:
                    raise DamagedRecordError("the file ends inside it")
            yield (plain := inflater.decompress(data, CHUNK_BYTES))
    except isal_zlib.error as error:  # type: ignore[misc]
        raise DamagedRecordError(f"its gzip data is broken ({error})") from None
    file.seek(-len(inflater.unused_data), os.SEEK_CUR)
