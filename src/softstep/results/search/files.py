"""Where is the index, who may write it, and is it whole?

The folder holds tantivy's files, whose commits are atomic, and a note of the last finished catch-up. The index alone
says which pages it holds, so a lost note costs only a comparison. Whoever writes holds a lock on the folder.
"""

import fcntl
import json
import os
import shutil
import struct
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from softstep.store.archive.storage import replacing
from softstep.store.folder import try_lock

FOLDER_NAME = "index"
VERSION = "4"
_NOTE, _VERSION_FILE, _META = "note.npz", "version", "meta.json"
_SEGMENT_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")


class Note(NamedTuple):
    stamp: str = ""
    """The crawl's, when the index last held all of it."""
    ranked_at: int = 0
    """The crawl's last capture when the ranks were worked out."""
    pages: NDArray[np.int64] = np.zeros(0, np.int64)
    """Fingerprints, sorted."""
    ranks: NDArray[np.float64] = np.zeros(0)


class Files:
    def __init__(self, crawl: Path) -> None:
        self.path = crawl / FOLDER_NAME
        with suppress(OSError):
            self.path.mkdir(exist_ok=True)
        if not (self.path.is_dir() and not self.path.is_symlink() and os.access(self.path, os.W_OK)):
            self._stand_in()

    def _stand_in(self) -> None:
        """Even reading takes a lock file. Segments never change, so links to them save building the index again."""
        self._spare = tempfile.TemporaryDirectory(prefix="softstep-")
        own, self.path = self.path.absolute(), Path(self._spare.name)
        with suppress(OSError):
            for entry in own.iterdir():
                if entry.name in (_NOTE, _VERSION_FILE, _META):
                    shutil.copy2(entry, self.path / entry.name)
                    (self.path / entry.name).chmod(0o600)
                elif not entry.name.startswith("."):
                    (self.path / entry.name).symlink_to(entry)

    @contextmanager
    def locked(self, deadline: float) -> Iterator[bool]:
        """False if another writer held it until the deadline. The system drops the lock of one that is killed."""
        self.path.mkdir(exist_ok=True)
        handle = os.open(self.path, os.O_RDONLY)
        try:
            while not (held := try_lock(handle, fcntl.LOCK_EX)) and time.monotonic() < deadline:
                time.sleep(0.05)
            yield held
        finally:
            os.close(handle)

    def signature(self) -> tuple[int, ...]:
        """Changes with every commit and every note."""
        return tuple(map(self._changed_ns, (_META, _NOTE)))

    def _changed_ns(self, name: str) -> int:
        try:
            return (self.path / name).stat().st_mtime_ns
        except OSError:
            return 0

    def is_whole(self) -> bool:
        """Files that changed since the last note are checked against their checksums. Hold the lock."""
        noted_ns = self._changed_ns(_NOTE)
        try:
            files = []
            for segment in json.loads((self.path / _META).read_bytes())["segments"]:
                name = segment["segment_id"].replace("-", "")
                files += [self.path / f"{name}.{part}" for part in _SEGMENT_PARTS]
                if deletes := segment["deletes"]:
                    files.append(self.path / f"{name}.{deletes['opstamp']}.del")
            return (self.path / _VERSION_FILE).read_text() == VERSION and all(
                file.stat().st_mtime_ns < noted_ns or _has_its_checksum(file) for file in files
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False

    def clear(self) -> None:
        for entry in sorted(self.path.iterdir(), key=lambda entry: entry.name != _NOTE):
            if is_index_file(entry.name):
                entry.unlink(missing_ok=True)
        (self.path / _VERSION_FILE).write_text(VERSION)

    def note(self) -> Note:
        try:
            with open(self.path / _NOTE, "rb") as file, np.load(file) as saved:
                return Note(str(saved["stamp"]), int(saved["ranked_at"]), saved["pages"], saved["ranks"])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError):
            return Note()

    def save(self, note: Note) -> None:
        with replacing(self.path / _NOTE, f".tmp{_NOTE}") as file:
            np.savez(file, **note._asdict())


def is_index_file(name: str) -> bool:
    """Anything else in the folder is the user's, and stays."""
    segment, _, ending = name.partition(".")
    if len(segment) == 32 and ending.rpartition(".")[2] in (*_SEGMENT_PARTS, "del", "temp"):
        return True
    return name in (_NOTE, _VERSION_FILE, _META, ".managed.json") or name.startswith((".tantivy-", ".tmp"))


def _has_its_checksum(path: Path) -> bool:
    """tantivy ends a file with JSON that holds a CRC, the length of that JSON, and a magic number."""
    with open(path, "rb") as file:
        end = file.seek(-8, os.SEEK_END)
        length, _ = struct.unpack("<II", file.read(8))
        left = file.seek(end - min(length, 1000))
        expected, crc = json.loads(file.read(end - left))["crc"], 0
        file.seek(0)
        while data := file.read(min(left, 1 << 20)):
            crc, left = zlib.crc32(data, crc), left - len(data)
    return bool(crc == expected)
