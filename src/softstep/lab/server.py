"""What did a crawler ask for, and when? A small HTTP/1.1 server that keeps its own log.

A request is logged before its answer is written, so a client that has its answer is in the log.
"""

import asyncio
import re
import socket
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from http import HTTPStatus
from threading import Thread
from typing import NamedTuple, Self, cast

import uvloop

from softstep.model.errors import UsageError

ADDRESS = "127.0.0.1"
MAX_HEAD_BYTES = 65536
IDLE_S = 60.0
"""A client that has neither asked nor read for this long is dropped."""

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_PORT = re.compile(r":\d*$")
_REQUEST_LINE = re.compile(r"([A-Z]+) (/[^\x00-\x20\x7f]*) HTTP/1\.([01])")


class Request(NamedTuple):
    method: str
    host: str
    """In lower case, without the port."""
    target: str
    headers: dict[str, str]
    """By lower-case name."""
    client: str = ADDRESS
    line: str = ""
    """As it came, in Latin-1. If it made no sense, the method and the target are empty."""


class Response(NamedTuple):
    status: int = 200
    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()
    wait_s: float = 0
    raw: Iterable[bytes | float] | None = None
    """Bytes to send and seconds to pause, in place of a well-formed answer. The connection is then closed."""


class Hit(NamedTuple):
    """One line of the log. Times are by the monotonic clock."""

    request: Request
    status: int
    arrived_at: float
    answered_at: float
    body_bytes: int = 0


Handler = Callable[[Request], Response]


class Server:
    """Serves GET and HEAD on a thread of its own, inside a `with`. The handler must not block.

    Hits go to `record` if it is given, and else to `self.log`.
    """

    def __init__(
        self, handler: Handler, *, address: str = ADDRESS, port: int = 0, record: Callable[[Hit], None] | None = None
    ) -> None:
        self.address, self.port = address, port
        self.log: list[Hit] = []
        self._handler, self._record = handler, record or self.log.append

    def __enter__(self) -> Self:
        try:
            family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
            listener = socket.create_server((self.address, self.port), family=family)
        except OSError as error:
            raise UsageError(f"cannot listen on {self.address}:{self.port}: {error.strerror}") from None
        self.port = listener.getsockname()[1]
        self._closing: Future[None] = Future()
        self._thread = Thread(target=uvloop.run, args=[self._serve(listener)], name="softstep-lab", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set_result(None)
        self._thread.join()

    async def _serve(self, listener: socket.socket) -> None:
        connections: set[_Connection] = set()
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self._handler, self._record, connections), sock=listener, backlog=1024
        )
        closing = asyncio.wrap_future(self._closing)
        while not closing.done():
            await asyncio.wait([closing], timeout=IDLE_S / 4)
            for connection in list(connections):
                if closing.done() or time.monotonic() > connection.busy_until + IDLE_S:
                    connection.abort()
        server.close()


class _Connection(asyncio.Protocol):
    def __init__(self, handler: Handler, record: Callable[[Hit], None], connections: set["_Connection"]) -> None:
        self._handler, self._record, self._connections = handler, record, connections
        self._buffer = b""
        self._slow: asyncio.Task[None] | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self.busy_until = time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._client = (transport.get_extra_info("peername") or "-")[0]
        self._connections.add(self)

    def connection_lost(self, _: Exception | None) -> None:
        self._connections.discard(self)
        if self._slow:
            self._slow.cancel()

    def abort(self) -> None:
        self._transport.abort()

    def pause_writing(self) -> None:
        self._writable.clear()
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._writable.set()
        self._read_on()

    def _read_on(self) -> None:
        self.busy_until = max(self.busy_until, time.monotonic())
        if self._writable.is_set() and not (self._slow or self._transport.is_closing()):
            asyncio.get_running_loop().call_soon(self.data_received, b"")

    def data_received(self, data: bytes) -> None:
        arrived_at = time.monotonic()
        self._buffer += data
        while self._writable.is_set() and not (self._slow or self._transport.is_closing()):
            end = self._buffer.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
            if end < 0:
                if len(self._buffer) >= MAX_HEAD_BYTES:
                    self._refuse(431, self._buffer.decode("latin-1").partition("\r\n")[0], arrived_at)
                else:  # only now, or a client that sends faster than it is answered would fill our memory
                    self._transport.resume_reading()
                return
            head, self._buffer = self._buffer[:end], self._buffer[end + 4 :]
            self._answer(head.decode("latin-1"), arrived_at)

    def _refuse(self, status: int, line: str, arrived_at: float) -> None:
        self._record(Hit(Request("", "", "", {}, self._client, line), status, arrived_at, time.monotonic()))
        self._send(Response(status), close=True)

    def _answer(self, head: str, arrived_at: float) -> None:
        first, *lines = head.split("\r\n")
        if not (match := _REQUEST_LINE.fullmatch(first)):
            self._refuse(400, first, arrived_at)
            return
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        host = _PORT.sub("", headers.get("host", "")).lower()
        request = Request(match[1], host, match[2], headers, self._client, first)
        response, with_body = self._respond(request), request.method != "HEAD"
        self.busy_until = time.monotonic() + response.wait_s
        self._record(Hit(request, response.status, arrived_at, self.busy_until, len(response.body) * with_body))
        # Bodies are never read, so whatever follows one cannot be taken for a request.
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        close = has_body or match[3] == "0" or "close" in headers.get("connection", "").lower()
        if response.wait_s or response.raw is not None:
            self._transport.pause_reading()
            self._slow = asyncio.create_task(self._send_slowly(response, close=close, with_body=with_body))
        else:
            self._send(response, close=close, with_body=with_body)

    async def _send_slowly(self, response: Response, *, close: bool, with_body: bool) -> None:
        await asyncio.sleep(response.wait_s)
        if response.raw is None:
            self._send(response, close=close, with_body=with_body)
            self._slow = None
            self._read_on()
            return
        for part in response.raw:
            if isinstance(part, bytes):
                self._transport.write(part)
            pause_s = 0 if isinstance(part, bytes) else part
            self.busy_until = time.monotonic() + pause_s
            await asyncio.sleep(pause_s)  # even 0 gives the other clients a turn
            await self._writable.wait()
        self._transport.close()

    def _respond(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            return Response(405, headers=(("Allow", "GET, HEAD"),))
        try:
            return self._handler(request)
        except Exception:
            traceback.print_exc()
            return Response(500)

    def _send(self, response: Response, *, close: bool, with_body: bool = True) -> None:
        lines = [
            f"HTTP/1.1 {response.status} {_PHRASES[response.status]}",
            "Server: softstep-lab",
            f"Content-Type: {response.content_type}",
            f"Content-Length: {len(response.body)}",
            *(f"{name}: {value}" for name, value in response.headers),
            *["Connection: close"] * close,
        ]
        self._transport.write("\r\n".join([*lines, "", ""]).encode("latin-1") + (response.body if with_body else b""))
        if close:
            self._transport.close()
