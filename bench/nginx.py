"""Serve a folder on loopback, and tell what was asked for.

Each server is one private process with its own configuration and log. The system's nginx is never touched.
"""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.machine import CannotRun, program

CONFIG = """
daemon off;
master_process off;
{user}
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; text/css css; text/plain txt; image/png png; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format rows escape=json '["$request_method", "$request_uri", $status, "$sent_http_content_type", '
        '"$host", "$server_addr", $msec, $request_time]';
    access_log access.log rows;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on;
    server {{ {listen} root "{root}"; }}
}}
"""


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    status: int
    content_type: str
    host: str
    address: str
    ended: float  # both by nginx's clock, which counts whole milliseconds
    took_s: float

    @property
    def began(self) -> float:
        return self.ended - self.took_s


@dataclass(frozen=True)
class Site:
    url: str
    requests: list[Request] = field(default_factory=list)  # filled once the server has stopped and its log is whole


@contextmanager
def serve(root: Path, addresses: Sequence[str] = ("127.0.0.1",)) -> Iterator[Site]:
    """A `root` that ends in `$host` has a folder for each host name."""
    with socket.create_server((addresses[0], 0)) as spare:
        port = spare.getsockname()[1]
    site = Site(f"http://{addresses[0]}:{port}/")
    with tempfile.TemporaryDirectory(prefix="bench-nginx-") as folder:
        home = Path(folder)
        # As root, nginx gives its folders to `nobody`, who does not exist in a user namespace.
        user = "user root;" if os.geteuid() == 0 else ""
        listen = " ".join(f"listen {address}:{port};" for address in addresses)
        (home / "nginx.conf").write_text(CONFIG.format(user=user, listen=listen, root=root))
        command = [program("nginx") or "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
            try:
                deadline = time.monotonic() + 20
                while not (home / "nginx.pid").exists():  # written once the port is bound
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise CannotRun("nginx did not start")
                    time.sleep(0.01)
                yield site
            finally:
                server.terminate()
        with (home / "access.log").open(errors="replace") as log:
            site.requests.extend(Request(*json.loads(line)) for line in log)
