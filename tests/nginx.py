"""A private nginx on loopback that speaks TLS and keeps its own log. The system's nginx is never touched.

with Nginx(tmp_path, {"index.html": page()}) as site: ...
site.log  # whole, once the server has stopped
"""

import json
import os
import shutil
import socket
import subprocess
import time
from typing import NamedTuple

import pytest
import trustme

CONFIG = """
daemon off;
master_process off;
{user}
pid nginx.pid;
events {{ worker_connections 64; }}
http {{
    types {{ text/html html; text/css css; text/plain txt; image/png png; }}
    log_format rows escape=json
        '["$host", "$request_uri", $status, "$server_protocol", $connection, "$http_authorization", "$gzip_ratio"]';
    access_log access.log rows;
    access_log combined.log combined;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} ssl {http2};
        ssl_certificate site.pem;
        ssl_certificate_key site.pem;
        root www;
        gzip on; gzip_min_length 1; gzip_types text/css;
        {directives}
    }}
}}
"""


class Line(NamedTuple):
    host: str
    target: str
    status: int
    protocol: str
    connection: int
    authorization: str
    gzip_ratio: str


class Nginx:
    """Serves `files` as site.test and other.test. Skips the test where there is no nginx."""

    def __init__(self, folder, files, *, http2=True, directives=""):
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
        if not program:
            pytest.skip("nginx is not installed (on Debian: nginx-light)")
        self._home = home = folder / "nginx"
        for name, content in files.items():
            (path := home / "www" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        authority, self.ca_file = trustme.CA(), home / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("site.test", "other.test").private_key_and_cert_chain_pem.write_to_path(home / "site.pem")
        self.combined_log = home / "combined.log"
        self.flags = ["--ca-file", self.ca_file, "--resolve=*.test=127.0.0.1"]
        # As root, nginx gives its folders to `nobody`, who does not exist in a user namespace.
        user, http2 = "user root;" if os.geteuid() == 0 else "", "http2" if http2 else ""
        for _ in range(3):  # another test may take the port first
            with socket.create_server(("127.0.0.1", 0)) as spare:
                self.port = spare.getsockname()[1]
            config = CONFIG.format(user=user, port=self.port, http2=http2, directives=directives)
            (home / "nginx.conf").write_text(config)
            self._process = subprocess.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "error.log"])
            if self._came_up():
                return
            self.__exit__()
        raise RuntimeError(f"nginx did not start: {(home / 'error.log').read_text()}")

    def _came_up(self):
        give_up_at = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < give_up_at:
            if (self._home / "nginx.pid").exists():  # written once the port is bound
                return True
            time.sleep(0.01)
        return False

    def url(self, target="/", host="site.test"):
        return f"https://{host}:{self.port}{target}"

    @property
    def log(self):
        return [Line(*json.loads(line)) for line in (self._home / "access.log").read_text().splitlines()]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(30)
