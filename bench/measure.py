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
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.machine import CannotRun


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float


def measure(command: Sequence[str], *, cwd: Path, ok: Sequence[int] = (0,), limit_s: float = 600) -> Cost:
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command, cwd=cwd, env=direct, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        watchdog = threading.Timer(limit_s, os.killpg, (child.pid, signal.SIGKILL))
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise
        finally:
            watchdog.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in ok:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
            tail = output.read().decode(errors="replace")
            raise CannotRun(f"`{shlex.join(command)}` ended with {child.returncode} (time limit {limit_s} s):\n{tail}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
