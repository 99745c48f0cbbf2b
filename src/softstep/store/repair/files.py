"""Which files does a repair read, what do they say of their crawl, and how does the database come to list them?"""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from softstep.store import manifest
from softstep.store.archive.scan import sound_records
from softstep.store.archive.storage import Size, Storage
from softstep.store.archive.writer import FILES_PER_WORKER, FileName
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows
from softstep.store.manifest import Manifest
from softstep.store.queries import lookup

_OPENING_BYTES = 1 << 23

Gaps = list[tuple[int, int]]


class FoundFile(NamedTuple):
    name: str
    length: int
    manifest: Manifest | None
    """None in formats 1 and 2, or if its warcinfo is damaged."""
    user_agent: str | None


def read_openings(storage: Storage, sizes: dict[str, Size]) -> list[FoundFile]:
    """In the order in which they began."""
    found = []
    for name, size in sizes.items():
        with storage.open(name) as file:
            first = next(sound_records(file, min(size.length, _OPENING_BYTES)), None)
        about = manifest.read_fields(first.block) if first and first.fields.first("warc-type") == "warcinfo" else []
        found.append(
            FoundFile(name, size.length, manifest.manifest_in(about), dict(about).get("http-header-user-agent"))
        )
    return sorted(found, key=lambda file: FileName.read(file.name) or ())


def main_crawl(files: list[FoundFile]) -> str | None:
    """The id of the crawl that has most of these bytes."""
    sizes = Counter[str]()
    for file in files:
        if file.manifest:
            sizes[file.manifest.id] += file.length
    return max(sizes, key=sizes.__getitem__, default=None)


def listed(db: Database) -> dict[str, tuple[int, Gaps]]:
    """Each file's length and gaps, as the database has them."""
    return {file.name: (file.length, lookup.gaps(db, file.id)) for file in lookup.warc_files(db)}


def rewritten(before: Collection[str], now: Collection[str]) -> list[str]:
    """Files that are gone, and have a later rewrite in their place."""
    latest = {parts.id: parts.rewrite for name in sorted(now) if (parts := FileName.read(name))}
    gone = [(name, parts) for name in sorted(before) if name not in now and (parts := FileName.read(name))]
    return [name for name, parts in gone if latest.get(parts.id, 0) > parts.rewrite]


def missing(before: Collection[str], now: Collection[str]) -> list[str]:
    return sorted(set(before).difference(now, rewritten(before, now)))


def holes(names: Collection[str]) -> list[str]:
    """Files whose worker's previous file is not there. A prune leaves such holes too."""
    parts = {name: each for name in names if (each := FileName.read(name))}
    ids = {each.id for each in parts.values()}
    return sorted(name for name, each in parts.items() if each.serial > 1 and each.id - 1 not in ids)


def keep_names_apart(db: Database, names: list[str]) -> None:
    """No later worker or prune may take a number that one of these files has."""
    parts = [each for each in map(FileName.read, names) if each]
    most = {"workers": [each.worker for each in parts], "rewrites": [each.rewrite for each in parts]}
    meta.add(db, {name: max(max(numbers, default=0) - meta.tally(db, name), 0) for name, numbers in most.items()})


def relist(db: Database, wanted: dict[str, tuple[int, Gaps]]) -> dict[str, int]:
    """Have the database list just these. Call it inside a transaction, once lost captures are gone. Gives their ids."""
    before, ids = listed(db), {file.name: file.id for file in lookup.warc_files(db)}
    for name in before.keys() - wanted.keys():
        db.run("DELETE FROM gap WHERE warc = ?", ids[name])
        db.run("DELETE FROM warc WHERE id = ?", ids.pop(name))
    taken = set(ids.values())
    for name, (length, gaps) in wanted.items():
        if before.get(name) == (length, gaps):
            continue
        if name not in ids:
            parts = FileName.read(name)
            assert parts is not None
            ids[name] = meta.next_id(db, "workers") * FILES_PER_WORKER + 1 if parts.id in taken else parts.id
            taken.add(ids[name])
        db.run(
            "INSERT INTO warc VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET length = excluded.length",
            *(ids[name], name, length),
        )
        db.run("DELETE FROM litter WHERE name = ?", name)
        db.run("DELETE FROM gap WHERE warc = ?", ids[name])
        db.run("INSERT INTO gap SELECT * FROM batch", batch=Rows("warc, start, until", [(ids[name], *g) for g in gaps]))
    # Every byte is accounted for now, so no worker's files are left to be cut.
    db.run("DELETE FROM gone")
    db.run("DELETE FROM pending_part")
    db.run("DELETE FROM fate")
    meta.forget(db, "lost_files")
    return ids
