"""Where in the archive is each URL? A CDXJ index, sorted through temporary files, plain or in blocks."""

import gzip
import heapq
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import sha256
from itertools import islice
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import SplitResult, quote_from_bytes, unquote_to_bytes, urlsplit

from softstep.results.export.choosing import Progress
from softstep.results.export.inventory import with_inventory
from softstep.store.archive.warc import warc_date
from softstep.store.folder import Folder
from softstep.store.queries.export import Indexed

_BLOCK_LINES = 1_000
_RUN_LINES = 20_000
_RUNS_MERGED = 32
_UNESCAPED = bytes(byte for byte in range(0x21, 0x7F) if byte not in b"#%")
_MOST_UNESCAPINGS = 100
_SESSIONS = [
    re.compile(f"(.*){pattern}(?:&(.*))?")
    for pattern in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]
_PATH_SESSION = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=[^?]+\.aspx)")


def search_key(url: str) -> str:
    """The SURT form by which replay tools look a URL up."""
    parts = urlsplit(url)
    segments: list[str] = []
    for segment in _respelled(parts.path).split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    path = _PATH_SESSION.sub("", "/" + "/".join(filter(None, segments)))
    query = _respelled(parts.query)
    for session in _SESSIONS:
        if match := session.fullmatch(query):
            query = match[1] + (match[2] or "")
    query = "&".join(sorted(query.split("&"), key=lambda pair: pair.split("=", 1)))
    return f"{_site_key(parts)}{path}{'?' if query else ''}{query}"


def _site_key(parts: SplitResult) -> str:
    host = re.sub(r"^www\d*\.", "", parts.hostname or "")
    port = f":{parts.port}" if parts.port else ""
    return f"{','.join(reversed(host.split('.')))}{port})"


def _respelled(text: str) -> str:
    raw = text.encode()
    for _ in range(_MOST_UNESCAPINGS):
        if raw == (raw := unquote_to_bytes(raw)):
            break
    return quote_from_bytes(raw, _UNESCAPED).lower()


def write_cdxj(folder: Folder, file: IO[bytes], progress: Progress | None) -> int:
    """Its offsets are those in the archive's own files."""
    with closing(folder.open_to_read()) as db, TemporaryFile() as index:
        inventory, count = with_inventory(db, folder, lambda found: write_index(found.records(), index), progress)
        index.seek(0)
        shutil.copyfileobj(index, file)
    inventory.losses.warn("the index leaves out captures of {}")
    return count


def write_index(records: Iterable[Indexed], file: IO[bytes]) -> int:
    """In place of what the file held. A replay runs a page's scripts itself, so renderings are left out."""
    file.seek(0)
    file.truncate()
    count = 0
    for line in in_order(_line(record) for record in records if not record.rendering):
        file.write(line)
        count += 1
    return count


def _line(record: Indexed) -> bytes:
    about = {
        "url": record.url,
        "mime": "warc/revisit" if record.revisit else record.content_type or "unk",
        "status": str(record.status or "-"),
        "digest": f"sha256:{record.payload_digest}",
        "length": str(record.length),
        "offset": str(record.offset),
        "filename": record.file,
    }
    stamp = re.sub(r"\D", "", warc_date(record.at))[:14]
    return f"{search_key(record.url)} {stamp} {json.dumps(about)}\n".encode()


def write_blocks(index: Iterable[bytes], blocks: IO[bytes], starts: IO[bytes], name: str) -> None:
    """The index in ZipNum form: `blocks`, known as `name`, gets gzip members, and `starts` a line for each."""
    starts.write(b"!meta 0 %s\n" % json.dumps({"format": "cdxj-gzip-1.0", "filename": name}).encode())
    lines = in_order(_under_both_keys(index))
    while some := list(islice(lines, _BLOCK_LINES)):
        block = gzip.compress(b"".join(some), compresslevel=6, mtime=0)
        place = {"offset": blocks.tell(), "length": len(block), "digest": f"sha256:{sha256(block).hexdigest()}"}
        key, stamp, _ = some[0].split(b" ", 2)
        starts.write(b"%s %s %s\n" % (key, stamp, json.dumps(place).encode()))
        blocks.write(block)


def _under_both_keys(index: Iterable[bytes]) -> Iterator[bytes]:
    """ReplayWeb.page loads only the block where its own key for a URL would be, and pywb's may be in another."""
    for line in index:
        yield line
        key, stamp, about = line.split(b" ", 2)
        if (other := _viewer_key(json.loads(about)["url"]).encode()) != key:
            yield b" ".join((other, stamp, about))


def _viewer_key(url: str) -> str:
    """It keeps the escapes, slashes and session ids that `search_key` does away with."""
    parts = urlsplit(url.lower())
    query = "&".join(sorted(parts.query.replace("'", "%27").split("&")))  # a browser escapes that quote
    return f"{_site_key(parts)}{parts.path}{'?' if query else ''}{query}"


def in_order(lines: Iterator[bytes], run_lines: int = _RUN_LINES) -> Iterator[bytes]:
    """Runs of one size are merged once there are many, so that few files are ever open."""
    runs: list[tuple[int, IO[bytes]]] = []
    try:
        while some := sorted(islice(lines, run_lines)):
            runs.append((0, _spooled(some)))
            while len(runs) >= _RUNS_MERGED and runs[-_RUNS_MERGED][0] == (level := runs[-1][0]):
                files = [file for _, file in runs[-_RUNS_MERGED:]]
                runs[-_RUNS_MERGED:] = [(level + 1, _spooled(heapq.merge(*files)))]
                for file in files:
                    file.close()
        yield from heapq.merge(*(file for _, file in runs))
    finally:
        for _, file in runs:
            file.close()


def _spooled(lines: Iterable[bytes]) -> IO[bytes]:
    file = TemporaryFile()  # noqa: SIM115
    file.writelines(lines)
    file.seek(0)
    return file
