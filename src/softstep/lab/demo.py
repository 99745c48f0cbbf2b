"""How does the demo run? It serves the village, crawls it with the default manners, and judges the server's log.

It replaces a folder only if that holds an earlier demo and nothing else.
"""

import os
import shutil
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from softstep.api.crawler import Crawler
from softstep.lab import village
from softstep.lab.junkyard.access_log import virtual_host_line
from softstep.lab.manners import Check, judge
from softstep.lab.server import ADDRESS, Hit, Server
from softstep.model.errors import SoftstepError, UsageError, storage_failure
from softstep.model.progress import Watcher
from softstep.results.search import files as search_files
from softstep.store import startup
from softstep.store.archive import receipt
from softstep.store.db import meta
from softstep.store.derived import database as derived_db
from softstep.store.folder import Folder

# Written out, not read from the settings, so that a weaker default would fail the demo.
HOST_GAP_S = 1.0
ADDRESS_GAP_S = 0.25
MAX_TIME_S = 120

_LOG_NAME = "access.log"
_MARK_NAME = "demo.txt"
_MARK = b"This crawl was made by softstep demo. The next demo in this folder replaces it.\n"


class Demo(NamedTuple):
    folder: Path
    log: Path
    checks: list[Check]
    home_url: str
    forbidden_url: str
    copy_url: str
    trap_pages: int
    trap_end_url: str
    """The first URL of the trap that was not asked for."""


def run_demo(path: str | os.PathLike[str], watcher: Watcher | None = None) -> Demo:
    folder = Folder(path)
    try:
        _clear(folder)
        _claim(folder)
    except OSError as error:
        raise storage_failure(folder.path, error) from error
    server: Server = Server(lambda request: village.answer(request, server.port))
    with server:
        home, forbidden, copy = (
            village.url_of(place, server.port) for place in (village.HOME, village.FORBIDDEN, village.COPY)
        )
        crawler = Crawler(
            folder.path, scope="domain", resolve=f"*.{village.DOMAIN}={ADDRESS}", proxy="direct", max_time=MAX_TIME_S
        )
        summary = crawler.run(home, watcher=watcher)
    if summary.failure:
        raise SoftstepError(f"the demo could not reach its own server. {summary.failure}")
    checks = judge(server.log, host_gap_s=HOST_GAP_S, address_gap_s=ADDRESS_GAP_S, disallowed=village.DISALLOWED)
    _write_log(log := folder.path / _LOG_NAME, server.log)
    trap_pages = sum((hit.request.host + hit.request.target).startswith(village.TRAP) for hit in server.log)
    trap_end = village.url_of(village.TRAP + village.STAIRS * trap_pages, server.port)
    return Demo(folder.path, log, checks, home, forbidden, copy, trap_pages, trap_end)


def _write_log(path: Path, hits: list[Hit]) -> None:
    epoch = time.time() - time.monotonic()
    try:
        path.write_text("".join(virtual_host_line(hit, epoch + hit.arrived_at) for hit in hits), "ascii")
    except OSError as error:
        raise storage_failure(path, error) from error


def _claim(folder: Folder) -> None:
    folder.open_to_write().close()
    try:
        (folder.path / _MARK_NAME).write_bytes(_MARK)
    finally:
        folder.unlock()


def _clear(folder: Folder) -> None:
    """Empty an earlier demo's folder, and refuse any other that is not empty. Without the mark, nothing is opened."""
    if not folder.path.is_dir() or not (entries := set(folder.path.iterdir()) - {folder.path / ".DS_Store"}):
        return
    mark = folder.path / _MARK_NAME
    if not mark.is_file() or mark.stat().st_size != len(_MARK) or mark.read_bytes() != _MARK:
        raise _refusal(folder, "is not empty, and is not an earlier demo's")
    if folder.archive.is_dir():
        entries.update(folder.archive.iterdir())
    databases = [Path(f"{folder.database}{ending}") for ending in ("-wal", "-shm", "")]
    databases[:0] = [folder.path / f"{derived_db.FILE_NAME}{ending}" for ending in ("-journal", "")]
    databases[:0] = [folder.path / "report.html", folder.path / _LOG_NAME, folder.path / receipt.NAME]
    ours = {mark, folder.archive, *databases, *folder.archive.glob("softstep-*.warc.gz")}
    index = folder.path / search_files.FOLDER_NAME
    indexed = set(index.iterdir()) if index.is_dir() else set()
    entries |= indexed
    ours |= {index, *(file for file in indexed if search_files.is_index_file(file.name))} if index.is_dir() else set()
    if foreign := sorted(entry for entry in entries if entry not in ours or entry.is_symlink()):
        raise _refusal(folder, f"holds {foreign[0].relative_to(folder.path)}, which the demo did not write")
    db = folder.open_to_write(beside=str(mark.absolute()))
    try:
        with closing(db):
            seed = meta.recall(db, "first_seed")
            if startup.seed_count(db) > 1 or (seed and not seed.startswith(f"http://{village.HOME[:-1]}:")):
                raise _refusal(folder, "has been used for another crawl since the demo")
        for file in [*folder.archive.glob("softstep-*.warc.gz"), *databases]:
            file.unlink(missing_ok=True)
        folder.archive.rmdir()
        shutil.rmtree(index, ignore_errors=True)
        mark.unlink()
    finally:
        folder.unlock()


def _refusal(folder: Folder, why: str) -> UsageError:
    return UsageError(f"{folder.path} {why}; choose another folder with -o")
