"""How is the archive packed as WACZ 1.1.1?

Its WARC files hold only the committed records that are sound, and its index and page list name only those. So it is
valid and replays whatever has happened to the archive.
"""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from softstep.model import media
from softstep.model.errors import StorageError
from softstep.model.http import CHUNK_BYTES
from softstep.model.log import warn
from softstep.model.units import show_count, show_time
from softstep.model.version import __version__
from softstep.results.export.cdxj import write_blocks, write_index
from softstep.results.export.choosing import Progress
from softstep.results.export.fields import Row
from softstep.results.export.formats import write_jsonl
from softstep.results.export.inventory import Inventory, Stretch, with_inventory
from softstep.store.archive.storage import Storage, first_bytes
from softstep.store.folder import Folder
from softstep.store.queries.export import Indexed

# ReplayWeb.page does not decode zstd and deflate, nor pywb zstd and br.
_NOT_REPLAYED = ("zstd", "br", "deflate")
MOST_PLAIN_RECORDS = 2_000
"""A small WACZ has a plain index, which programs may read by its name. A larger one cannot keep it beside the blocks,
since ReplayWeb.page loads all of any plain index before it shows a page."""


class _Listed(NamedTuple):
    records: int
    not_replayed: Counter[str]
    """Records, by their content codings."""


def write_wacz(folder: Folder, file: IO[bytes], progress: Progress | None) -> int:
    tell = progress or (lambda done, total: None)
    with TemporaryFile() as index, TemporaryFile() as pages:
        with closing(folder.open_to_read()) as db:
            inventory, listed = with_inventory(
                db, folder, partial(_list, index, pages), lambda done, total: tell(done, 2 * total), _NOT_REPLAYED
            )
        with ZipFile(file, "w") as package:
            files = inventory.files
            resources = [*_add_index(package, index, listed.records), _add_spool(package, "pages/pages.jsonl", pages)]
            for done, (name, sound) in enumerate(files.items(), 1):
                if sound.stretches:
                    chunks = _bytes_of(inventory.archive, name, sound.stretches)
                    resources.append(_add(package, f"archive/{name}", chunks, sound.size))
                tell(len(files) + done, 2 * len(files))
            _describe(package, resources)
    inventory.losses.warn("the WACZ leaves out captures of {}")
    if codings := listed.not_replayed:
        warn(
            f"{codings.total():,} of the WACZ's {show_count(listed.records, 'record')} will show as garbage in "
            f"ReplayWeb.page or pywb, because of their Content-Encoding "
            f"({', '.join(f'{name}: {count:,}' for name, count in codings.most_common())}). "
            "softstep cat and the other exports read them"
        )
    return listed.records


def _list(index: IO[bytes], pages: IO[bytes], inventory: Inventory) -> _Listed:
    """Writes the index and the list of pages, in place of what the files held."""
    not_replayed = Counter[str]()
    pages.seek(0)
    pages.truncate()
    write_jsonl([{"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}], pages)

    def packed(record: Indexed) -> Indexed:
        if record.is_page and record.status == 200 and record.content_type in media.HTML:
            title = record.title or record.url
            write_jsonl([{"id": str(record.id), "url": record.url, "ts": show_time(record.at), "title": title}], pages)
        if codings := inventory.codings(record):
            not_replayed[" and ".join(sorted(codings))] += 1
        offset = inventory.files[record.file].packed(record.offset)
        assert offset is not None
        return record._replace(offset=offset)

    return _Listed(write_index(map(packed, inventory.records()), index), not_replayed)


def _add_index(package: ZipFile, index: IO[bytes], records: int) -> list[Row]:
    if records <= MOST_PLAIN_RECORDS:
        return [_add_spool(package, "indexes/index.cdx", index)]
    with TemporaryFile() as blocks, TemporaryFile() as starts:
        index.seek(0)
        write_blocks(index, blocks, starts, "index.cdx.gz")
        return [_add_spool(package, "indexes/index.cdx.gz", blocks), _add_spool(package, "indexes/index.idx", starts)]


def _add_spool(package: ZipFile, path: str, spool: IO[bytes]) -> Row:
    """All that was just written to it."""
    size = spool.tell()
    spool.seek(0)
    return _add(package, path, iter(partial(spool.read, CHUNK_BYTES), b""), size)


def _bytes_of(storage: Storage, name: str, stretches: list[Stretch]) -> Iterator[bytes]:
    try:
        with storage.open(name) as file:
            for stretch in stretches:
                file.seek(stretch.start)
                yield from first_bytes(file, stretch.end - stretch.start)
    except OSError as error:
        raise StorageError(
            f"cannot read {storage}/{name} any more: {error.strerror}; if it was just pruned, export again"
        ) from error


def _describe(package: ZipFile, resources: list[Row]) -> None:
    about = {
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "created": show_time(time.time()),
        "software": f"softstep {__version__}",
        "resources": resources,
    }
    manifest = json.dumps(about, indent=2).encode()
    listed = _add(package, "datapackage.json", [manifest], len(manifest))
    digest = json.dumps({"path": listed["path"], "hash": listed["hash"]}).encode()
    _add(package, "datapackage-digest.json", [digest], len(digest))


def _add(package: ZipFile, path: str, chunks: Iterable[bytes], size: int) -> Row:
    """WARC files and the index's blocks are not compressed again, so that a reader can seek in them."""
    entry, digest = ZipInfo(path, time.gmtime()[:6]), sha256()
    entry.file_size, entry.external_attr = size, 0o644 << 16
    entry.compress_type = ZIP_STORED if path.startswith("archive/") or path.endswith(".gz") else ZIP_DEFLATED
    with package.open(entry, "w") as member:
        for chunk in chunks:
            member.write(chunk)
            digest.update(chunk)
    return {"name": path.rpartition("/")[2], "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}
