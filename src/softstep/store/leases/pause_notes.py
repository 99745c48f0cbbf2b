"""How does a pause that a site asks for outlast a kill that comes before the next commit?

It is noted at once as an empty file in the crawl's folder, named `pause-HOST-UNTIL`. Making one is a single call to the
system, so a kill leaves it whole or not at all. The commit that holds the pause removes it, unless the pause is
long: that one stays until it is over, so that it also outlasts the loss of the database.
"""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from softstep.model.errors import storage_failure
from softstep.model.states import REST_S, Wait, explain_wait
from softstep.store.db.protocol import Database
from softstep.store.leases.hosts import schedule

_LONG_S = 300.0


def write(folder: Path, host: int, until: float) -> str:
    path = f"{folder}/pause-{host % (1 << 64):016x}-{math.ceil(until * 1000)}"
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    except OSError as error:
        raise storage_failure(folder, error) from error
    return path


def left_in(folder: Path) -> list[Path]:
    return list(folder.glob("pause-" + "[0-9a-f]" * 16 + "-[0-9]*[0-9]"))


def apply(db: Database, folder: Path, now: float) -> list[str]:
    """Take in what dead workers left, inside a transaction. Gives the notes that can go when it has ended."""
    taken = []
    for path in left_in(folder):
        _, digits, until_ms = path.name.split("-", 2)
        host = int.from_bytes(bytes.fromhex(digits), signed=True)
        if until_ms.isdecimal() and not db.one("SELECT 1 FROM host WHERE id = ? AND owner IS NOT NULL", host):
            until = int(until_ms) / 1000
            db.run(
                "UPDATE host SET ready_at = ?, gap_s = ?, waiting = ? WHERE id = ? AND ready_at < ?",
                *(until, max(until - now, 0.0), Wait.RETRY_AFTER.value, host, until),
            )
            if until - now > REST_S:
                trouble = explain_wait(Wait.RETRY_AFTER, "its host", until - now)
                db.run("UPDATE host SET rest_until = ready_at, trouble = ? WHERE id = ?", trouble, host)
            schedule(db, [host], now)
            taken.append(str(path))
    return taken


def remove(paths: Iterable[str]) -> None:
    for path in paths:
        if int(path.rpartition("-")[2]) / 1000 < time.time() + _LONG_S:
            with suppress(OSError):
                os.unlink(path)
