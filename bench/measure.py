"""What did one command cost?

The kernel's account of the whole process, from start-up to exit, with its threads and the children that it waited for.
Linux starts a child's peak memory at its parent's, so no peak reads lower than the benchmark's own size.
"""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.machine import CannotRun


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float  # of the largest process
    memory: Sequence[tuple[float, float]] = ()  # if watched: the time, and the resident MB of all its processes


def _family_mb(head: int) -> float:
    parents, pages = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            pid, fields = int(path.parent.name), path.read_text().rpartition(")")[2].split()
            parents[pid], pages[pid] = int(fields[1]), int(fields[21])
    family = [head]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return sum(pages.get(pid, 0) for pid in family) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _watch(head: int, memory: list[tuple[float, float]], ended: threading.Event) -> None:
    while not ended.wait(1):
        memory.append((time.time(), _family_mb(head)))


def measure(
    command: Sequence[str], *, cwd: Path, ok: Sequence[int] = (0,), limit_s: float = 600, watch_memory: bool = False
) -> Cost:
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command, cwd=cwd, env=direct, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        watchdog = threading.Timer(limit_s, os.killpg, (child.pid, signal.SIGKILL))
        watchdog.start()
        memory, ended = list[tuple[float, float]](), threading.Event()
        if watch_memory:
            threading.Thread(target=_watch, args=(child.pid, memory, ended)).start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise
        finally:
            watchdog.cancel()
            ended.set()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in ok:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
            tail = output.read().decode(errors="replace")
            raise CannotRun(f"`{shlex.join(command)}` ended with {child.returncode} (time limit {limit_s} s):\n{tail}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, tuple(memory))
