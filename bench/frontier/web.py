"""A web on loopback that has a page at any path, so that a frontier of any size can be crawled.

Every page has its own text, links to queued URLs that are chosen at random, and links to URLs that nobody has seen.
Home pages have no links, so a crawl of the seeds ends.
"""

import asyncio
import random
import resource
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import uvloop

HOSTS, ADDRESSES = 2000, 250
_WORDS_ON_A_PAGE = 200  # few, so that reading a page does not hide what the store costs


class Links(NamedTuple):
    """How many a page has of each sort."""

    known: int = 30
    new: int = 7
    elsewhere: int = 3
    """New, and on other hosts."""


_USUAL_LINKS = Links()


def name_of(host: int) -> str:
    return f"h{host // ADDRESSES}.site{host % ADDRESSES:03}.test"


def address_of(host: int) -> str:
    return f"127.0.2.{1 + host % ADDRESSES}"


def path_of(number: int) -> str:
    return f"/articles/story-{number:010}.html"


@dataclass
class Web:
    port: int
    links: Links = _USUAL_LINKS
    known_per_host: int = 0  # a host's paths below this number are in the frontier
    requests: list[tuple[float, bytes, bytes]] = field(default_factory=list)  # monotonic time, host and path

    def __post_init__(self) -> None:
        self._chance = chance = random.Random(0)
        letters = "abcdefghijklmnopqrstuvwxyz"
        self._words = ["".join(chance.choices(letters, k=chance.randint(3, 9))) for _ in range(20_000)]

    def origin(self, host: int) -> str:
        return f"http://{name_of(host)}:{self.port}"

    def describe(self) -> str:
        known, new, elsewhere = self.links
        return (
            f"{HOSTS:,} hosts on {ADDRESSES} addresses, URLs of {len(self.origin(0) + path_of(0))} characters. "
            f"Generated pages of {_WORDS_ON_A_PAGE} words, each with {known} links to random known URLs, {new} to new "
            f"ones and {elsewhere} to new ones on other hosts. The server shares the cores."
        )

    def resolving(self) -> list[str]:
        return [f"--resolve=*.{name_of(n).partition('.')[2]}={address_of(n)}" for n in range(ADDRESSES)]

    def answer(self, head: bytes) -> bytes:
        path, host = head.split(b" ", 2)[1], head.lower().partition(b"\r\nhost: ")[2].partition(b"\r")[0]
        self.requests.append((time.monotonic(), host, path))
        if path == b"/robots.txt":
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        body = self._page(linked=path != b"/").encode()
        return b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n%b" % (
            len(body),
            body,
        )

    def _page(self, *, linked: bool) -> str:
        pick, words = self._chance.randrange, self._chance.choices(self._words, k=_WORDS_ON_A_PAGE)
        links = []
        if linked:
            origins = [""] * self.links.new + [self.origin(pick(HOSTS)) for _ in range(self.links.elsewhere)]
            links += [origin + path_of(pick(10**9, 10**10)) for origin in origins]
            links += [path_of(pick(self.known_per_host)) for _ in range(self.links.known)]
        text = "".join(f"<p>{' '.join(words[at : at + 100])}</p>" for at in range(0, len(words), 100))
        anchors = "".join(f'<a href="{link}">{word}</a> ' for link, word in zip(links, words, strict=False))
        return f"<!doctype html><title>{' '.join(words[-4:])}</title>{text}{anchors}"


class _Connection(asyncio.Protocol):
    def __init__(self, web: Web) -> None:
        self._web, self._head = web, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._head += data
        if self._head.endswith(b"\r\n\r\n"):
            self._transport.write(self._web.answer(self._head))
            self._head = b""


@contextmanager
def serve(links: Links = _USUAL_LINKS) -> Iterator[Web]:
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], min(limits[1], 2 * HOSTS)), limits[1]))
    with socket.create_server((address_of(0), 0)) as spare:
        web = Web(spare.getsockname()[1], links)
    loop, addresses = uvloop.new_event_loop(), [address_of(n) for n in range(ADDRESSES)]
    server = loop.run_until_complete(loop.create_server(lambda: _Connection(web), addresses, web.port))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield web
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
