"""How can an answer go wrong, and which ones do? The choice depends on the target alone, so every run is the same."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from hashlib import blake2b
from itertools import chain, repeat
from typing import NamedTuple

from softstep.lab.server import Response

ONE_IN = 10
RETRY_AFTER_S = 5
DRIP_S = 1.0
STALL_S = 300.0
BOMB_MB = 100

_LOOP = re.compile(r"[?&]loop$")


class Fault(NamedTuple):
    kind: str
    one_in: int = ONE_IN


def _head(length: int | None = None) -> bytes:
    framing = b"" if length is None else b"Content-Length: %d\r\n" % length
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nConnection: close\r\n%b\r\n" % framing


def _drip(body: bytes) -> Iterator[bytes | float]:
    yield _head(len(body))
    for byte in body:
        yield DRIP_S
        yield bytes([byte])


def _loop(target: str) -> Response:
    path, mark, query = target.partition("?")
    here = f"./{path.rpartition('/')[2]}{mark}{query}"
    other = _LOOP.sub("", here) if _LOOP.search(here) else f"{here}{'&' if mark else '?'}loop"
    return Response(302, headers=(("Location", other),))


@cache
def _bomb() -> bytes:
    packer = zlib.compressobj(wbits=31, strategy=zlib.Z_RLE)
    return b"".join(map(packer.compress, repeat(b" " * 1_000_000, BOMB_MB))) + packer.flush()


_RETRY_AFTER = (("Retry-After", str(RETRY_AFTER_S)),)
_UNANSWERED = 444  # what nginx logs when it closes without an answer
KINDS: dict[str, Callable[[str, bytes], Response]] = {
    "500": lambda target, body: Response(500),
    "503": lambda target, body: Response(503, headers=_RETRY_AFTER),
    "429": lambda target, body: Response(429, headers=_RETRY_AFTER),
    "redirect-loop": lambda target, body: _loop(target),
    "drip": lambda target, body: Response(raw=_drip(body)),
    "stall": lambda target, body: Response(_UNANSWERED, raw=[STALL_S]),
    "drop": lambda target, body: Response(_UNANSWERED, raw=[]),
    "cut": lambda target, body: Response(raw=[_head(len(body)) + body[: len(body) // 2]]),
    "garbage": lambda target, body: Response(_UNANSWERED, raw=[b"\x00\xffThis is not HTTP.\r\n\r\n"]),
    "endless": lambda target, body: Response(raw=chain([_head(), body], repeat(b"<p>And so on.</p>\n" * 1000))),
    "gzip-bomb": lambda target, body: Response(body=_bomb(), headers=(("Content-Encoding", "gzip"),)),
}


def without_loop(target: str) -> str:
    """Both ends of a redirect loop are one page."""
    return _LOOP.sub("", target)


def chosen(faults: Sequence[Fault], target: str) -> str | None:
    for kind, one_in in faults:
        if int.from_bytes(blake2b(f"{kind} {target}".encode(), digest_size=8).digest()) % one_in == 0:
            return kind
    return None
