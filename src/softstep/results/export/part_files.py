"""How does a file replace another only once it is whole, and who clears up after a kill?

It is written under another name first, and its writer holds a lock on that part. The system drops the lock of a
process that dies, so a part that can be locked has no writer.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from softstep.store.folder import try_lock

_PART = re.compile(r"\.softstep-[0-9a-f]{12}\.part")


@contextmanager
def overwriting(path: Path) -> Iterator[IO[bytes]]:
    """The new file keeps the permissions of the old."""
    with _new_part(path.parent) as file:
        if path.is_file():
            shutil.copymode(path, file.name)
        yield file
        file.flush()
        os.replace(file.name, path)  # before the file is closed, which ends the lock


@contextmanager
def _new_part(folder: Path) -> Iterator[IO[bytes]]:
    while True:
        part = folder / f".softstep-{os.urandom(6).hex()}.part"
        try:
            with open(part, "xb") as file:
                with suppress(OSError):  # where files cannot be locked, `clear_stale` leaves them all
                    fcntl.flock(file, fcntl.LOCK_EX)
                if part.exists():  # or it was cleared in the instant before it was locked
                    yield file
                    return
        except BaseException:
            with suppress(OSError):
                part.unlink()
            raise


def clear_stale(folder: Path) -> None:
    """What cannot be listed, locked or deleted stays: it is no reason to fail an export."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _PART.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError), open(entry.path, "rb") as file:
                    if try_lock(file.fileno(), fcntl.LOCK_SH):
                        os.unlink(entry.path)
