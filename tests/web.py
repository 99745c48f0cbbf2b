"""A scripted web server on loopback that keeps its own log. Manners are judged from that log alone.

    site = serve({"/": page("/a"), "/a": Answer(status=404), "b.test/": page()})

A route is a request target, optionally with a host name in front. Its value is HTML text, an `Answer`, a list of
those (one for each request; the last repeats), or a function of the `Hit` that returns one, or None for a 404.
`routes` may itself be such a function.
"""

import contextlib
import socket
import struct
import sys
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

_SO_TIMESTAMPNS = 35


@dataclass
class Answer:
    body: object = b""
    """Text, bytes, or an iterable of bytes, which is sent without a length until it ends or the client leaves."""
    status: int = 200
    headers: object = ()
    """A dict or pairs. Content-Type defaults to text/html; None leaves a header out."""
    wait_s: float = 0
    raw: object = None
    """Bytes, or an iterable of them, to send in place of a well-formed answer. The connection is then closed."""


@dataclass
class Hit:
    host: str
    address: str
    method: str
    target: str
    headers: dict
    began: float
    ended: float = None
    """Just before the answer's last bytes were sent, so that no client can have seen its end earlier."""
    connection: int = 0
    sent_bytes: int = field(default=0, repr=False)
    body: bytes = b""


def page(*links, title="", text=""):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><html><head><title>{title}</title></head><body><p>{text}</p>{anchors}</body></html>"


def redirect(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def plain(text, **more):
    return Answer(text, headers={"Content-Type": "text/plain"}, **more)


class Site:
    def __init__(self, routes, addresses=("127.0.0.1",), tls=None):
        self.routes, self.log, self._tls = routes, [], tls
        self._asked = Counter()
        self._closed = threading.Event()
        self._connections = []
        self._listeners = _listen(addresses)
        self.port = self._listeners[0].getsockname()[1]
        self.address = addresses[0]
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def url(self, target="/", host=None):
        return f"http{'s' if self._tls else ''}://{host or self.address}:{self.port}{target}"

    def targets(self, host=None):
        """What was asked for, in order, without robots.txt."""
        return [hit.target for hit in self.log if hit.target != "/robots.txt" and host in (None, hit.host)]

    def repeats(self):
        return {key: n for key, n in Counter((hit.host, hit.target) for hit in self.log).items() if n > 1}

    def host_gaps(self):
        """From the end of each answer to the next request for that host."""
        return [b.began - (a.ended or a.began) for hits in self._by("host") for a, b in pairwise(hits)]

    def address_gaps(self):
        """Between the starts of requests to one address."""
        return [b.began - a.began for hits in self._by("address") for a, b in pairwise(hits)]

    def _by(self, name):
        groups = defaultdict(list)
        for hit in sorted(self.log, key=lambda hit: hit.began):
            groups[getattr(hit, name)].append(hit)
        return groups.values()

    def close(self):
        self._closed.set()
        for each in [*self._listeners, *self._connections]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for listener in self._listeners:
            listener.close()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._talk, args=(connection,), daemon=True).start()

    def _talk(self, connection):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(connection)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
            self._connections.append(connection)
            number, reader = len(self._connections), stack.enter_context(connection.makefile("rb"))
            while (arrived := None if self._tls else _arrival(connection)) != 0 and reader.peek(1)[:1].isalpha():
                began, line, headers = arrived or time.time(), reader.readline(), {}
                while (header := reader.readline()).strip():
                    name, _, value = header.decode("latin-1").partition(":")
                    headers[name.lower()] = value.strip()
                method, target, _ = line.decode("latin-1").split(" ")
                host = headers.get("host", "").removesuffix(f":{self.port}")
                hit = Hit(host, connection.getsockname()[0], method, target, headers, began, connection=number)
                hit.body = reader.read(int(headers.get("content-length", 0)))
                self.log.append(hit)
                if not self._answer(connection, hit, self._route(hit)):
                    return

    def _route(self, hit):
        routes = self.routes
        found = routes if callable(routes) else routes.get(hit.host + hit.target, routes.get(hit.target))
        found = found(hit) if callable(found) else found
        if isinstance(found, list):
            self._asked[hit.host, hit.target] += 1
            found = found[min(self._asked[hit.host, hit.target], len(found)) - 1]
        if found is None:
            return Answer("not found", status=404)
        return found if isinstance(found, Answer) else Answer(found)

    def _answer(self, connection, hit, answer):
        """Returns whether the connection can be kept."""
        self._closed.wait(answer.wait_s)
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        whole = answer.raw is None and isinstance(body, bytes)
        if answer.raw is not None:
            parts = [answer.raw] if isinstance(answer.raw, bytes) else answer.raw
        else:
            given = list(answer.headers.items() if isinstance(answer.headers, dict) else answer.headers)
            framing = ("Content-Length", len(body)) if whole else ("Connection", "close")
            usual = [pair for pair in [("Content-Type", "text/html"), framing] if pair[0] not in dict(given)]
            lines = "".join(f"{name}: {value}\r\n" for name, value in usual + given if value is not None)
            head = f"HTTP/1.1 {answer.status} Status\r\n{lines}\r\n".encode("latin-1")
            parts = [head] if hit.method == "HEAD" else [head + body] if whole else _after(head, body)
        for part in parts:
            if self._closed.is_set():
                return False
            hit.ended = time.time()
            connection.sendall(part)
            hit.sent_bytes += len(part)
        return whole


def _arrival(connection):
    """When the next request reached the kernel, which a busy machine does not delay. 0 if the client has left."""
    data, notes, *_ = connection.recvmsg(1, 64, socket.MSG_PEEK)
    stamps = [struct.unpack("ll", note) for _, kind, note in notes if kind == _SO_TIMESTAMPNS]
    return 0 if not data else stamps[0][0] + stamps[0][1] / 1e9 if stamps else None


def _after(first, rest):
    yield first
    yield from rest


def _listen(addresses):
    """One port number on every address."""
    for _ in range(20):
        listeners = []
        try:
            for address in addresses:
                port = listeners[0].getsockname()[1] if listeners else 0
                family = socket.AF_INET6 if ":" in address else socket.AF_INET
                listeners.append(socket.create_server((address, port), family=family, backlog=1024))
                if sys.platform == "linux":
                    listeners[-1].setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        except OSError:
            for listener in listeners:
                listener.close()
        else:
            return listeners
    raise OSError(f"no port is free on all of {addresses}")
