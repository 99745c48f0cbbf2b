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
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench import processes
from bench.machine import CannotRun


class Sample(NamedTuple):
    """Of all of a command's processes, and of the machine. Seconds are running totals."""

    at: float
    resident_mb: float
    cpu_s: float
    disk_wait_s: float
    """A core had nothing to do but wait for the disk."""
    stolen_s: float
    """A virtual core was ready, and its host ran something else."""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float  # of the largest process
    samples: Sequence[Sample] = ()  # one a second, if it was watched


def _sample(head: int) -> Sample:
    family = processes.family(head).values()
    resident_mb, cpu_s = sum(each.resident_mb for each in family), sum(each.cpu_s for each in family)
    disk_wait, _, _, stolen = map(int, Path("/proc/stat").read_text().split()[5:9])
    return Sample(time.time(), resident_mb, cpu_s, disk_wait / processes.TICKS_PER_S, stolen / processes.TICKS_PER_S)


def _watch(head: int, samples: list[Sample], ended: threading.Event) -> None:
    while not ended.wait(1):
        samples.append(_sample(head))


def measure(
    command: Sequence[str], *, cwd: Path, ok: Sequence[int] = (0,), limit_s: float = 600, watch: bool = False
) -> Cost:
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command, cwd=cwd, env=direct, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        watchdog = threading.Timer(limit_s, os.killpg, (child.pid, signal.SIGKILL))
        watchdog.start()
        samples, ended = list[Sample](), threading.Event()
        if watch:
            threading.Thread(target=_watch, args=(child.pid, samples, ended)).start()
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
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, tuple(samples))
