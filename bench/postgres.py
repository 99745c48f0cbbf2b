"""Run a private PostgreSQL on loopback, with its default settings, and tell what CPU it has used."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import processes
from bench.machine import CannotRun


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def cpu_s(self) -> float:
        """Of all its processes, living and ended."""
        # Read again if one ended meanwhile.
        while (family := processes.family(self.pid)).keys() != processes.family(self.pid).keys():
            pass
        return sum(process.cpu_s for process in family.values())


def programs() -> Path:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        raise CannotRun("PostgreSQL is missing. Install it:\n  sudo apt-get install postgresql")
    return Path(found).resolve().parent


def _not_root() -> list[str]:
    """It refuses to run as root. A user namespace has no `nobody`, so there it gets a namespace of its own."""
    if os.geteuid():
        return []
    if Path("/proc/self/uid_map").read_text().split()[2] == "1":
        return ["unshare", "--map-user=1000", "--map-group=1000"]
    return ["setpriv", "--reuid=nobody"]


@contextmanager
def serve() -> Iterator[Server]:
    where, user = programs(), _not_root()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"postgresql://bench@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory(prefix="bench-pg-") as folder, tempfile.TemporaryFile("w+") as log:
        if "setpriv" in user:
            shutil.chown(folder, "nobody")
        words = [*user, where / "initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C", "data"]
        if (made := subprocess.run(words, cwd=folder, capture_output=True, text=True)).returncode:
            raise CannotRun(f"initdb failed:\n{made.stderr}")
        words = [*user, where / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as server:
            try:
                deadline = time.monotonic() + 60
                while subprocess.run([where / "pg_isready", "-q", "-d", url]).returncode:
                    if server.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise CannotRun(f"PostgreSQL did not start:\n{log.read()}")
                    time.sleep(0.05)
                yield Server(url, server.pid)
            finally:
                server.send_signal(signal.SIGQUIT)
