"""Serve a folder on loopback, and tell what was asked for.

Each server is one private process with its own configuration and log. The system's nginx is never touched.
"""

import json
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.machine import CannotRun, first_line, program

ECHO = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
NICENESS = -15  # a starved nginx stamps its log late, and so makes gaps look short
CONFIG = """
{modules}
daemon off;
master_process off;
{user}
pid nginx.pid;
events {{ worker_connections {connections}; }}
http {{
    types {{ text/html html; text/css css; text/plain txt; image/png png; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format rows escape=json '["$request_method", "$request_uri", $status, "$sent_http_content_type", '
        '"$host", "$server_addr", $msec, $request_time]';
    access_log access.log rows;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on;
    {servers}
}}
"""
WEB = """
root "{root}/$host";
log_not_found off;
gzip_static always;
ssl_protocols TLSv1.2 TLSv1.3;
"""
SERVER = """
server {{
    listen {address}:{port} {tls};
    rewrite ^/$ /index.html;
    location / {{ {wait} }}
    location @file {{ }}
}}
"""


@dataclass(frozen=True, slots=True)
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


class Server(NamedTuple):
    address: str
    latency_s: float = 0.0  # before each answer
    certificate: Path | None = None  # with its key


def describe() -> str:
    raised = first_line("nice", "-n", str(NICENESS), "nice").startswith("-")
    return f"nginx at {'raised' if raised else 'ordinary'} priority"


def spare_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


def serve(root: Path, directives: str = "") -> AbstractContextManager[Site]:
    port = spare_port()
    return _run(Site(f"http://127.0.0.1:{port}/"), f'server {{ listen 127.0.0.1:{port}; root "{root}"; {directives} }}')


def serve_web(root: Path, port: int, servers: Sequence[Server]) -> AbstractContextManager[Site]:
    """`root` has a folder for each host name. A file's gzipped twin is sent in its place."""
    blocks = [WEB.format(root=root)]
    for address, latency_s, pem in servers:
        tls = f'ssl; ssl_certificate "{pem}"; ssl_certificate_key "{pem}"' if pem else ""
        wait = f"echo_sleep {latency_s}; echo_exec @file;" if latency_s else ""
        blocks.append(SERVER.format(address=address, port=port, tls=tls, wait=wait))
    modules = f"load_module {ECHO};" if any(server.latency_s for server in servers) else ""
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 32_768)
    site = Site(f"http://{servers[0].address}:{port}/")
    return _run(site, "".join(blocks), modules, files, ["prlimit", f"--nofile={files}:"])


@contextmanager
def _run(
    site: Site, servers: str, modules: str = "", connections: int = 1024, wrapper: Sequence[str] = ()
) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="bench-nginx-") as folder:
        home = Path(folder)
        # As root, nginx gives its folders to `nobody`, who does not exist in a user namespace.
        user = "user root;" if os.geteuid() == 0 else ""
        config = CONFIG.format(user=user, modules=modules, connections=connections, servers=servers)
        (home / "nginx.conf").write_text(config)
        command = [*wrapper, program("nginx") or "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
            try:
                with suppress(PermissionError):
                    os.setpriority(os.PRIO_PROCESS, server.pid, NICENESS)
                deadline = time.monotonic() + 120
                while not (home / "nginx.pid").exists():  # written once the port is bound
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise CannotRun("nginx did not start")
                    time.sleep(0.01)
                yield site
            finally:
                server.terminate()
        with (home / "access.log").open(errors="replace") as log:
            site.requests.extend(Request(*json.loads(line)) for line in log)
