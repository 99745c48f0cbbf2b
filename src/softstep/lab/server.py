"""What did a crawler ask for, and when? A small HTTP/1.1 server on loopback that keeps its own log.

A request is logged before its answer is written, so a client that has its answer is in the log.
"""

import asyncio
import re
import socket
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from threading import Thread
from typing import NamedTuple, Self, cast

from softstep.model.errors import UsageError

ADDRESS = "127.0.0.1"
MAX_HEAD_BYTES = 65536

_REQUEST_LINE = re.compile(r"([A-Z]+) (/[^\x00-\x20\x7f]*) HTTP/1\.([01])")


class Request(NamedTuple):
    method: str
    host: str
    """In lower case, without the port."""
    target: str
    headers: dict[str, str]
    """By lower-case name."""


class Response(NamedTuple):
    status: int = 200
    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


class Hit(NamedTuple):
    """One line of the log. Times are by the monotonic clock."""

    request: Request
    status: int
    arrived_at: float
    answered_at: float


Handler = Callable[[Request], Response]


class Server:
    """Serves GET and HEAD on a thread of its own, inside a `with`. The handler must not block.

    Hits go to `record` if it is given, and else to `self.log`.
    """

    def __init__(self, handler: Handler, *, port: int = 0, record: Callable[[Hit], None] | None = None) -> None:
        self.port = port
        self.log: list[Hit] = []
        self._handler, self._record = handler, record or self.log.append

    def __enter__(self) -> Self:
        try:
            listener = socket.create_server((ADDRESS, self.port))
        except OSError as error:
            raise UsageError(f"cannot listen on {ADDRESS}:{self.port}: {error.strerror}") from None
        self.port = listener.getsockname()[1]
        self._closing: Future[None] = Future()
        self._thread = Thread(target=asyncio.run, args=[self._serve(listener)], name="softstep-lab", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set_result(None)
        self._thread.join()

    async def _serve(self, listener: socket.socket) -> None:
        transports: set[asyncio.Transport] = set()
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self._handler, self._record, transports), sock=listener, backlog=1024
        )
        await asyncio.wrap_future(self._closing)
        server.close()
        for transport in list(transports):
            transport.abort()


class _Connection(asyncio.Protocol):
    def __init__(self, handler: Handler, record: Callable[[Hit], None], transports: set[asyncio.Transport]) -> None:
        self._handler, self._record, self._transports = handler, record, transports
        self._buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transports.add(self._transport)

    def connection_lost(self, _: Exception | None) -> None:
        self._transports.discard(self._transport)

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()
        asyncio.get_running_loop().call_soon(self.data_received, b"")

    def data_received(self, data: bytes) -> None:
        arrived_at = time.monotonic()
        self._buffer += data
        while self._transport.is_reading():
            end = self._buffer.find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)
            if end < 0:
                if len(self._buffer) >= MAX_HEAD_BYTES:
                    self._send(Response(431), close=True)
                return
            head, self._buffer = self._buffer[:end], self._buffer[end + 4 :]
            self._answer(head.decode("latin-1"), arrived_at)

    def _answer(self, head: str, arrived_at: float) -> None:
        first, *lines = head.split("\r\n")
        if not (match := _REQUEST_LINE.fullmatch(first)):
            self._send(Response(400), close=True)
            return
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        request = Request(match[1], re.sub(r":\d*$", "", headers.get("host", "")).lower(), match[2], headers)
        response = self._respond(request)
        self._record(Hit(request, response.status, arrived_at, time.monotonic()))
        # Bodies are never read, so whatever follows one cannot be taken for a request.
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        close = has_body or match[3] == "0" or "close" in headers.get("connection", "").lower()
        self._send(response, close=close, with_body=request.method != "HEAD")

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
            f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}",
            "Server: softstep-lab",
            f"Content-Type: {response.content_type}",
            f"Content-Length: {len(response.body)}",
            *(f"{name}: {value}" for name, value in response.headers),
            *["Connection: close"] * close,
        ]
        self._transport.write("\r\n".join([*lines, "", ""]).encode("latin-1") + (response.body if with_body else b""))
        if close:
            self._transport.close()
