"""What have the running processes used so far? Linux tells it in /proc."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TICKS_PER_S = os.sysconf("SC_CLK_TCK")


class Process(NamedTuple):
    parent: int
    cpu_s: float
    """User and system: its own, and that of the children that it has reaped."""
    resident_mb: float


def read(pid: int) -> Process:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = sum(map(int, fields[11:15])), int(fields[21])
    return Process(int(fields[1]), ticks / TICKS_PER_S, pages * os.sysconf("SC_PAGE_SIZE") / 1e6)


def family(head: int) -> dict[int, Process]:
    """A process and its descendants, by id."""
    running = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError, IndexError):  # it has just ended
            running[pid] = read(pid)
    members = [head]
    for member in members:
        members += [pid for pid, process in running.items() if process.parent == member]
    return {pid: running[pid] for pid in members if pid in running}
