"""Which of the archive's committed records are sound? An index or a package of the archive names only those.

Every record is read to its end, which checks its gzip checksum. After a damaged one, reading goes on at the next
record that the database knows. So bytes that `repair` has left in place are passed over, and count as no loss.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple, TypeVar

from softstep.model.errors import StorageError
from softstep.results.export.choosing import Progress
from softstep.results.losses import Loss, Losses
from softstep.store.archive import warc
from softstep.store.archive.writer import WarcFile
from softstep.store.captures.replay import is_damage
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries
from softstep.store.queries import lookup
from softstep.store.queries.export import Indexed

_TRIES = 3
_Made = TypeVar("_Made")


class Stretch(NamedTuple):
    """Sound records, one after another."""

    start: int
    end: int
    sound_before: int
    """How many sound bytes the file has before it."""


@dataclass
class SoundFile:
    stretches: list[Stretch] = field(default_factory=list)
    damage: str = "no record starts where the database says"
    """What was last found wrong with it."""
    encoded: defaultdict[str, "array[int]"] = field(default_factory=lambda: defaultdict(lambda: array("q")))
    """By Content-Encoding, the offsets of the responses that have it, in order."""

    @property
    def size(self) -> int:
        return sum(each.end - each.start for each in self.stretches)

    def add(self, start: int, end: int) -> None:
        last = self.stretches[-1] if self.stretches else Stretch(0, 0, 0)
        if self.stretches and last.end == start:
            self.stretches[-1] = last._replace(end=end)
        else:
            self.stretches.append(Stretch(start, end, last.sound_before + last.end - last.start))

    def packed(self, offset: int) -> int | None:
        """Where a record starts in a copy that has only the sound stretches. None if it is in none."""
        if at := bisect_right(self.stretches, offset, key=lambda each: each.start):
            stretch = self.stretches[at - 1]
            if offset < stretch.end:
                return stretch.sound_before + offset - stretch.start
        return None

    def codings(self, offset: int) -> list[str]:
        return [
            coding
            for coding, offsets in self.encoded.items()
            if (at := bisect_left(offsets, offset)) < len(offsets) and offsets[at] == offset
        ]


class Inventory:
    def __init__(self, db: Database, folder: Folder, progress: Progress | None, codings: tuple[str, ...]) -> None:
        self._db, self._codings = db, codings
        self.archive, self.losses = folder.storage, Losses(folder.path)
        with db.snapshot():
            warcs, self._last = lookup.warc_files(db), lookup.last_capture(db)
        self.files: dict[str, SoundFile] = {}
        for done, each in enumerate(warcs, 1):
            self.files[each.name] = self._check(each)
            if progress:
                progress(done, len(warcs))

    def records(self) -> Iterator[Indexed]:
        """The responses, revisits and renderings that are sound. The others go into `losses`."""
        for record in export_queries.indexed(self._db, self._last):
            own = self._loss(record.url, record.file, record.offset)
            if loss := own or self._loss(record.url, record.payload_file, record.payload_offset):
                self.losses.add(loss, is_page=bool(record.is_page))
            else:
                yield record

    def codings(self, record: Indexed) -> list[str]:
        """Those among the ones asked about that a sound record's payload has."""
        assert record.payload_file and record.payload_offset is not None
        return self.files[record.payload_file].codings(record.payload_offset) if record.size else []

    def _loss(self, url: str, name: str | None, offset: int | None) -> Loss | None:
        if name not in self.files or offset is None:
            return Loss(url, str(self.archive), "its record is missing")
        file = self.files[name]
        return Loss(url, f"{self.archive}/{name}", file.damage) if file.packed(offset) is None else None

    def _check(self, listed: WarcFile) -> SoundFile:
        found = SoundFile()
        try:
            with self.archive.open(listed.name) as file:
                self._walk(file, listed, found)
        except OSError as error:
            if not is_damage(error):
                raise StorageError(f"cannot read {self.archive}/{listed.name}: {error.strerror}") from error
            found.damage = str(error.strerror)
        return found

    def _walk(self, file: IO[bytes], listed: WarcFile, found: SoundFile) -> None:
        offset: int | None = 0
        while offset is not None and offset < listed.length:
            try:
                file.seek(offset)
                codings = _read_through(warc.read_record(file))
            except (OSError, warc.DamagedRecordError) as error:
                if not is_damage(error):
                    raise
                found.damage = str(getattr(error, "strerror", error))
                if isinstance(error, warc.DamagedRecordError) and _ends_at(file, offset):
                    return
                offset = export_queries.next_record(self._db, listed.id, offset)
                continue
            for coding in codings.intersection(self._codings):
                found.encoded[coding].append(offset)
            found.add(offset, file.tell())
            offset = file.tell()


def _read_through(record: warc.Record) -> set[str]:
    """Gives a response's content codings."""
    codings, rest = "", record.block
    if record.fields.first("warc-type") == "response":
        head, rest = warc.read_http(record)
        codings = head.joined("content-encoding")
    deque(rest, 0)
    return set(codings.lower().replace(",", " ").split())


def _ends_at(file: IO[bytes], offset: int) -> bool:
    file.seek(offset)
    return not file.read(1)


def with_inventory(
    db: Database,
    folder: Folder,
    make: Callable[[Inventory], _Made],
    progress: Progress | None,
    codings: tuple[str, ...] = (),
) -> tuple[Inventory, _Made]:
    """No snapshot is held meanwhile, so both are done again if a prune has moved records."""
    for _ in range(_TRIES):
        rewrites = meta.tally(db, "rewrites")
        inventory = Inventory(db, folder, progress, codings)
        made = make(inventory)
        if meta.tally(db, "rewrites") == rewrites:
            return inventory, made
    raise StorageError(f"a prune keeps changing {folder.storage}; export again when it has ended")
