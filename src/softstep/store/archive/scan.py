"""Which records of a WARC file are sound? Found without the database, and past any damage."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from softstep.model.http import Head
from softstep.store.archive import warc

_GZIP_START = b"\x1f\x8b\x08"
_SEARCH_BYTES = 1 << 16
_KEPT = ("warcinfo", "request")


class Sound(NamedTuple):
    offset: int
    end: int
    fields: Head
    block: bytes
    """Only of a warcinfo or a request."""


def sound_records(file: IO[bytes], length: int) -> Iterator[Sound]:
    """A stored download may itself be a WARC file, whose records can show through the damaged one that holds them.

    The ids of one writer's records all begin alike, so after damage only such a record is believed.
    """
    offset, after_damage, writer = 0, False, None
    while offset < length:
        found = _read(file, offset, length)
        is_answer = found and found.fields.first("warc-type") != "warcinfo"  # which a prune writes anew
        its_writer = found and warc.writer_of(found.fields)
        if found and not (after_damage and writer not in (None, its_writer)):
            yield found
            offset, writer = found.end, writer or (its_writer if is_answer else None)
        else:
            offset, after_damage = _next_start(file, offset + 1, length), True


def _read(file: IO[bytes], offset: int, length: int) -> Sound | None:
    try:
        file.seek(offset)
        record = warc.read_record(file)
        block = b"".join(record.block) if record.fields.first("warc-type") in _KEPT else None
        warc.check_digest(record if block is None else record._replace(block=iter([block])))
    except warc.DamagedRecordError:
        return None
    return Sound(offset, file.tell(), record.fields, block or b"") if file.tell() <= length else None


def _next_start(file: IO[bytes], offset: int, length: int) -> int:
    file.seek(offset)
    carried = b""
    while offset < length and (chunk := file.read(_SEARCH_BYTES)):
        if (at := (carried + chunk).find(_GZIP_START)) >= 0:
            return offset - len(carried) + at
        offset, carried = offset + len(chunk), (carried + chunk)[1 - len(_GZIP_START) :]
    return length
