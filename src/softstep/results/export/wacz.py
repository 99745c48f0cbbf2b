"""How is the archive packed as WACZ 1.1.1? Index, page list and WARC lengths are of one moment, so all is committed."""

import json
import time
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from softstep.model import media
from softstep.model.errors import StorageError
from softstep.model.http import CHUNK_BYTES
from softstep.model.units import show_time
from softstep.model.version import __version__
from softstep.results.export.cdxj import write_cdxj
from softstep.results.export.fields import Row
from softstep.results.export.formats import write_jsonl
from softstep.results.export.pages import Progress
from softstep.store.archive.storage import Storage, first_bytes
from softstep.store.db.protocol import Database
from softstep.store.queries import export as export_queries
from softstep.store.queries import lookup


def write_wacz(db: Database, archive: Storage, file: IO[bytes], progress: Progress | None) -> int:
    with TemporaryFile() as index, TemporaryFile() as pages:
        with db.snapshot():
            warcs = lookup.warc_files(db)
            count = write_cdxj(db, index)
            write_jsonl(_pages(db), pages)
        with ZipFile(file, "w") as package:
            resources = []
            for path, spool in (("indexes/index.cdx", index), ("pages/pages.jsonl", pages)):
                size = spool.tell()
                spool.seek(0)
                resources.append(_add(package, path, iter(partial(spool.read, CHUNK_BYTES), b""), size))
            for done, warc in enumerate(warcs, 1):
                chunks = _committed(archive, warc.name, warc.length)
                resources.append(_add(package, f"archive/{warc.name}", chunks, warc.length))
                if progress:
                    progress(done, len(warcs))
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
    return count


def _pages(db: Database) -> Iterator[Row]:
    yield {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}
    for page in export_queries.captures(db, lookup.last_capture(db), latest=False):
        if page.archived and page.status == 200 and page.content_type in media.HTML:
            yield {"id": str(page.id), "url": page.url, "ts": show_time(page.at), "title": page.title or page.url}


def _committed(storage: Storage, name: str, length: int) -> Iterator[bytes]:
    try:
        with storage.open(name) as file:
            yield from first_bytes(file, length)
    except OSError as error:
        raise StorageError(
            f"cannot read {storage}/{name}: {error.strerror}; "
            "unless it was just pruned, softstep verify lists all damage"
        ) from error


def _add(package: ZipFile, path: str, chunks: Iterable[bytes], size: int) -> Row:
    """WARC files stay as they are, so that a reader can seek in them."""
    entry, digest = ZipInfo(path, time.gmtime()[:6]), sha256()
    entry.file_size, entry.external_attr = size, 0o644 << 16
    entry.compress_type = ZIP_STORED if path.startswith("archive/") else ZIP_DEFLATED
    with package.open(entry, "w") as member:
        for chunk in chunks:
            member.write(chunk)
            digest.update(chunk)
    return {"name": path.rpartition("/")[2], "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}
