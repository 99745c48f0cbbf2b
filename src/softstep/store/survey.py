"""Does the archive hold what the database says, no more and no less? Asked before anything is cut or deleted.

Bytes that the database does not know are a *tail* only if a worker that never signed off was writing there, and nothing
shows that they were committed. Even a tail is copied aside before it is cut. Any other surplus means that the database
is out of date, and nothing may be touched until a repair.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from softstep.model.errors import StorageError, storage_failure
from softstep.model.units import show_count
from softstep.store.archive import receipt
from softstep.store.archive.storage import Size, Storage, first_bytes, write_durably
from softstep.store.archive.writer import FILES_PER_WORKER, FileName, WarcFile
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup

SET_ASIDE = "set-aside"
"""In the crawl's folder."""
_NAMED = 5


class Surplus(NamedTuple):
    name: str
    known: int
    """How much of it the database knows."""
    length: int

    def __str__(self) -> str:
        return f"{self.name} (its last {self.length - self.known:,} bytes)" if self.known else self.name


class Shortfall(NamedTuple):
    file: WarcFile
    left: int

    def __str__(self) -> str:
        return f"{self.file.name} ({'cut short' if self.left else 'missing'})"


class Survey(NamedTuple):
    tails: list[Surplus]
    unknown: list[Surplus]
    lost: list[Shortfall]


def our_files(storage: Storage) -> dict[str, Size]:
    try:
        return {name: size for name, size in sorted(storage.sizes().items()) if FileName.read(name)}
    except OSError as error:
        raise storage_failure(storage, error) from error


def survey(db: Database, storage: Storage, folder: Path) -> Survey:
    # In this order, so that a commit in between makes the database look later, not earlier.
    receipted, sizes = receipt.read(folder), our_files(storage)
    with db.snapshot():
        files = {file.name: file for file in lookup.warc_files(db)}
        litter = {name for (name,) in db.all("SELECT name FROM litter")}
        unfinished = {worker for (worker,) in db.all("SELECT id FROM worker UNION SELECT worker FROM gone")}
        is_current, ignored = receipted <= meta.tally(db, "captures"), meta.recall(db, "ignored_files") or ()
    lost = [
        Shortfall(file, left) for file in files.values() if (left := sizes.get(file.name, Size(0)).length) < file.length
    ]
    lost_ids = {each.file.id for each in lost}
    last_ids = {file.id // FILES_PER_WORKER: file.id for file in files.values()}
    found = Survey([], [], lost)
    for name, size in sizes.items():
        parts, known = FileName.read(name), files[name].length if name in files else 0
        assert parts is not None
        # What a prune left is litter only while the file that stands in its place is whole.
        if size.length <= known or name in ignored or (name in litter and parts.id not in lost_ids):
            continue
        was_open = parts.worker in unfinished and parts.id >= last_ids.get(parts.worker, 0) and not parts.rewrite
        is_tail = was_open and is_current and not size.is_final
        (found.tails if is_tail else found.unknown).append(Surplus(name, known, size.length))
    return found


def protect(db: Database, storage: Storage, folder: Path) -> list[Shortfall]:
    """Call it while no worker runs, before any file is finished or swept. Gives the files that have lost bytes."""
    if meta.recall(db, "repairing"):
        raise StorageError(f"a repair of {folder} did not end. Run it again: {repair_command(folder)}")
    found = survey(db, storage, folder)
    if found.unknown:
        raise StorageError(
            f"{storage} holds records that the database does not know: {named(found.unknown)}. The database may be "
            f"an older copy. Nothing was changed. To take them in: {repair_command(folder)}"
        )
    for tail in found.tails:
        _set_aside(tail, storage, folder / SET_ASIDE)
    return found.lost


def loss_in_words(lost: list[Shortfall], folder: Path) -> str:
    return (
        f"the archive has lost bytes of {show_count(len(lost), 'file')}: {named(lost)}. Put them back, or have their "
        f"pages fetched again with: {repair_command(folder)}"
    )


def repair_command(folder: Path) -> str:
    return f"softstep repair {shlex.quote(str(folder))}"


def named(files: Sequence[object]) -> str:
    more = f", and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return ", ".join(map(str, files[:_NAMED])) + more


def _set_aside(tail: Surplus, storage: Storage, aside: Path) -> None:
    name = f"{tail.name.removesuffix('.warc.gz')}-from-{tail.known}.tail"
    try:
        aside.mkdir(exist_ok=True)
        with storage.open(tail.name) as file:
            file.seek(tail.known)
            write_durably(aside / name, f"{name}.part", first_bytes(file, tail.length - tail.known))
    except OSError as error:
        raise storage_failure(aside, error) from error
