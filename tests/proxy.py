"""A forward proxy on loopback that keeps its own log.

    with Proxy(site, login="ann:word") as proxy: ...

It resolves no name: whatever is asked for on the port of one of its sites goes to that site, and the rest gets a 502.
"""

import select
import socket
import threading
from base64 import b64encode
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Asked(NamedTuple):
    method: str
    target: str
    headers: dict


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, *sites, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ports, self.log = {site.port for site in sites}, []
        self.token = login and b64encode(login.encode()).decode()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, login=None):
        return f"http://{f'{login}@' if login else ''}127.0.0.1:{self.server_address[1]}"

    def targets(self):
        return [asked.target for asked in self.log]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while (line := self.rfile.readline()) and self._serve(line):
                pass

    def _serve(self, line):
        """Returns whether the connection can be kept."""
        method, target, _ = line.decode("latin-1").split(" ")
        headers = {}
        while (header := self.rfile.readline()).strip():
            name, _, value = header.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        self.server.log.append(Asked(method, target, headers))
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if self.server.token and headers.get("proxy-authorization") != f"Basic {self.server.token}":
            return self._refuse('407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="proxy"')
        if url.port not in self.server.ports:
            return self._refuse("502 Bad Gateway")
        with socket.create_connection(("127.0.0.1", url.port), timeout=60) as site:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\nServer: the-proxy\r\n\r\n")
                return self._tunnel(site)
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if not name.startswith("proxy-"))
            path = url.path + (f"?{url.query}" if url.query else "")
            site.sendall(f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode("latin-1"))
            site.shutdown(socket.SHUT_WR)
            while data := site.recv(65536):
                self.wfile.write(data)
        return True

    def _refuse(self, status):
        self.wfile.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n".encode())
        return True

    def _tunnel(self, site):
        other = {site: self.connection, self.connection: site}
        while ready := select.select(list(other), [], [], 60)[0]:
            for end in ready:
                if not (data := end.recv(65536)):
                    return False
                other[end].sendall(data)
        return False
