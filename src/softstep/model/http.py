"""What goes to a server, and what comes back?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import IO, NamedTuple

from softstep.model.url import Url

CHUNK_BYTES = 1 << 20


class Payload:
    """Bytes that are held in memory while small, and in a temporary file once large."""

    __slots__ = ("_file", "_folder", "_parts", "size")
    MEMORY_BYTES = 1 << 19

    def __init__(self, data: bytes = b"", *, folder: str | None = None) -> None:
        self._parts = [data] if data else []
        self._file: IO[bytes] | None = None
        self._folder = folder
        self.size = len(data)

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def append(self, data: bytes) -> None:
        self.size += len(data)
        if self._file:
            self._file.write(data)
            return
        self._parts.append(data)
        if self.size > self.MEMORY_BYTES:
            from tempfile import TemporaryFile

            self._file = TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._file.writelines(self._parts)
            self._parts = []

    def chunks(self) -> Iterator[bytes]:
        if self._file:
            self._file.seek(0)
            while chunk := self._file.read(CHUNK_BYTES):
                yield chunk
        elif self._parts:
            if len(self._parts) > 1:
                self._parts = [b"".join(self._parts)]
            yield self._parts[0]

    def close(self) -> None:
        if self._file:
            file, self._file = self._file, None
            file.close()


class Head(NamedTuple):
    status: int
    headers: dict[str, str]
    """By lower-case name, read as Latin-1. A repeated header's values are joined with newlines."""
    lines: list[bytes]
    """The status line and the header lines as they came, without line ends."""

    def first(self, name: str) -> str | None:
        value = self.headers.get(name)
        return value and value.partition("\n")[0]

    def joined(self, name: str) -> str:
        return self.headers.get(name, "").replace("\n", ", ")


def read_head(raw: bytes) -> Head:
    """Read a status line and its header lines, however sloppy their line ends."""
    lines = raw.rstrip(b"\r\n").splitlines() or [b""]
    headers: dict[str, str] = {}
    name = ""
    for line in b"\n".join(lines[1:]).decode("latin-1").split("\n"):
        if line[:1] in " \t":
            if name:  # a folded line, RFC 9112, 5.2
                headers[name] += " " + line.strip(" \t")
            continue
        name, _, value = line.partition(":")
        name, value = name.rstrip().lower(), value.strip(" \t")
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    code = b"".join(lines[0].split(None, 2)[1:2])[:3]
    return Head(int(code) if code.isdigit() else 0, headers, lines)


class Fault(StrEnum):
    """Why there is no whole answer."""

    CONNECT = "cannot connect"
    TLS = "TLS failed"
    CERTIFICATE = "bad certificate"
    TIMEOUT = "timed out"
    DROPPED = "connection dropped"
    PROTOCOL = "not a valid HTTP answer"
    PROXY = "the proxy failed"
    WITHDRAWN = "withdrawn before it was sent"


CHALLENGED = "challenged"
"""Starts the error of a request that got a test for browsers in place of its page."""
UNKNOWN_HOST = "unknown host"
NO_NETWORK = f"{Fault.CONNECT}: network is unreachable"
MAX_PARSED_BYTES = 52_428_800
"""As much as a sitemap may hold."""
REFUSALS = (402, 403, 999)
"""The statuses by which a site turns a crawler away."""


class Cut(StrEnum):
    """Why a body is incomplete, in the words of WARC-Truncated (WARC 1.1, 5.15)."""

    LENGTH = "length"
    TIME = "time"
    DISCONNECT = "disconnect"
    UNWANTED = "unspecified"


@dataclass(slots=True)
class Request:
    url: Url
    address: str
    """The one address to connect to."""
    headers: list[str]
    max_bytes: int
    secret_headers: list[str] = field(default_factory=list)
    """Sent, but never recorded."""
    wanted: Callable[[Head, bytes], bool] | None = None
    """Given the head and the body's first bytes: is the rest worth downloading?"""
    validators: Sequence[bytes] = ()
    """Header lines that make it conditional."""
    method: str = "GET"
    body: bytes | None = None
    """Only a login's POST has one."""
    proxy: str = ""
    """With one, there is no address: the proxy finds its own."""
    cookies: list[str] = field(default_factory=list)
    """Lines of a Netscape cookie file, of which those that apply are sent."""
    insecure: bool = False
    """Any certificate is accepted from the site, though not from a proxy."""


@dataclass(slots=True)
class Reply:
    request: Request
    at: float
    """When it began, by the calendar."""
    elapsed_s: float
    sent: bool
    head: Head | None
    payload: Payload
    """The body de-chunked, but still content-encoded."""
    cut: Cut | None = None
    fault: Fault | None = None
    detail: str = ""
    cookies: list[str] | None = None
    """The request's, as the answer has changed them. None if it set none."""
    mended: bool = False
    """It failed, but the fetcher has learned something about the origin, so the same request may fare differently.

    An origin gets only a few such replies.
    """
    needs: str | None = None
    """It failed for want of the issuer's certificate at this URL. Give that to `Fetcher.supply`, and ask again."""

    @property
    def status(self) -> int | None:
        return self.head.status if self.head else None

    @property
    def error(self) -> str | None:
        if self.fault is None:
            return None
        return f"{self.fault}: {self.detail}" if self.detail else str(self.fault)


class Cookie(NamedTuple):
    """A line of a Netscape cookie file, read as Latin-1, under the domain that it names."""

    domain: str
    key: str
    line: str | None
    """None once it is deleted."""

    @property
    def identity(self) -> tuple[str, str]:
        """A later cookie with the same one replaces it."""
        return self.domain, self.key

    @classmethod
    def from_line(cls, line: str) -> "Cookie":
        domain, subdomains, path, _, _, name, *_ = line.removeprefix("#HttpOnly_").split("\t")
        return cls(domain.lstrip(".").lower(), f"{subdomains}\t{path}\t{name}", line)


def cookie_domains(host: str) -> list[str]:
    """The domains whose cookies could apply to `host`."""
    if host[0] == "[" or host.replace(".", "").isdigit():
        return [host.strip("[]")]
    labels = host.split(".")
    return [".".join(labels[at:]) for at in range(max(len(labels) - 1, 1))]
