"""How far had the database come? A small file beside it says, so that one which has been put back is known as such.

It holds the number of captures as of the folder's last commit. It is not synced, and workers may overwrite each
other's, so it is only ever a lower bound.
"""

import os
from contextlib import suppress
from pathlib import Path

NAME = "last-commit.txt"


def write(folder: Path, captures: int) -> None:
    with suppress(OSError):  # the commit stands, and the next one will meet the same trouble
        handle = os.open(folder / NAME, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.pwrite(handle, b"%020d\n" % captures, 0)
        finally:
            os.close(handle)


def read(folder: Path) -> int:
    try:
        return int((folder / NAME).read_bytes())
    except (OSError, ValueError):
        return 0
