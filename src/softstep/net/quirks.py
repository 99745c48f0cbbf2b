"""What have failures taught us about an HTTPS origin, and in which way is it asked next?

Nothing is sent from here. A failure that teaches something is marked on its reply, and the caller asks again through
the gate. Each kind of lesson is counted, so no server can keep that going.
"""

from collections import OrderedDict
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from softstep.model.http import Fault, Reply, Request
from softstep.net.roots import Roots

if TYPE_CHECKING:
    from softstep.net.chains import ChainBuilder

MAX_ORIGINS = 8192
MAX_ISSUERS = 1024
MAX_SWITCHES = 3
"""Changes of HTTP version after which a request is asked again."""
MAX_PEEKS = 3
"""More than one, since a site may renew its certificate, or have several servers."""
_MAX_SHOWN_BYTES = 1 << 15
_UNANSWERED = (Fault.TLS, Fault.PROTOCOL, Fault.DROPPED)


class Way(NamedTuple):
    """How a request differs from the usual."""

    http1: bool = False
    insecure: bool = False
    peek: bool = False
    """Only shake hands, to read the server's certificates. The request is not sent."""
    chain: bytes = b""
    """Verified intermediates and their root, in place of all the roots."""


USUAL = Way()


class Sign(Enum):
    BAD_HTTP2 = auto()
    LOST_CONNECTION = auto()
    """A kept connection failed. HTTP/2 may be the cause, which only a new connection can show."""
    NO_ANSWER = auto()
    """The server closed the connection. libcurl reports a GOAWAY for an error in HTTP/2 as no more than that."""
    NO_ISSUER = auto()
    PEEKED = auto()


@dataclass(slots=True)
class _Origin:
    http1: bool = False
    http1_works: bool = False
    switches: int = 0
    lost_connection: bool = False
    peek: bool = False
    peeks: int = 0
    shown: bytes = b""
    """The server's certificates, while they wait for the issuer at `needs`."""
    needs: str | None = None
    chain: bytes = b""
    problem: str = ""
    """Why the chain cannot be completed."""


class Quirks:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._origins: OrderedDict[str, _Origin] = OrderedDict()
        self._issuers: OrderedDict[str, str] = OrderedDict()

    def way_for(self, request: Request) -> Way:
        known = self._origins.get(request.url.origin)
        if known is None:
            return Way(insecure=True) if request.insecure else USUAL
        self._origins.move_to_end(request.url.origin)
        if request.insecure:
            return Way(known.http1, insecure=True)
        if known.needs in self._issuers:
            self._complete(known, request.url.host)
        way = Way(known.http1, peek=known.peek, chain=known.chain)
        return USUAL if way == USUAL else way

    def supply(self, url: str, pem: str) -> None:
        self._issuers[url] = pem or self._issuers.get(url, "")
        if len(self._issuers) > MAX_ISSUERS:
            self._issuers.popitem(last=False)

    def learn(self, reply: Reply, way: Way, sign: Sign | None, shown: bytes) -> None:
        """Take in a reply to a request that went in that way, and set its `mended` or `needs`."""
        origin = reply.request.url.origin
        if reply.fault in (None, Fault.WITHDRAWN, Fault.PROXY):
            sign = None
        if sign and origin not in self._origins:
            self._origins[origin] = _Origin()
            if len(self._origins) > MAX_ORIGINS:
                self._origins.popitem(last=False)
        if (known := self._origins.get(origin)) is None:
            return
        if sign is Sign.PEEKED:
            self._peeked(known, reply, way, shown)
        elif sign is Sign.NO_ISSUER:
            self._lacks_issuer(known, reply, way)
        elif way.http1:
            known.http1_works |= reply.head is not None
            if reply.fault in _UNANSWERED and not known.http1_works:  # it may speak nothing but HTTP/2
                if known.switches:
                    _switch(known, reply, http1=False)
                known.http1 = False
        elif sign is Sign.BAD_HTTP2:
            _switch(known, reply, http1=True)
        elif sign is Sign.NO_ANSWER and not known.switches:
            known.http1 = True  # only a guess, so it earns no try beyond the usual retries
        elif sign is Sign.LOST_CONNECTION:
            reply.mended, known.lost_connection = not known.lost_connection, True

    def _peeked(self, known: _Origin, reply: Reply, way: Way, shown: bytes) -> None:
        reply.fault, reply.detail = Fault.CERTIFICATE, "unable to get local issuer certificate"
        if known.peek:  # or another request in flight was first
            known.peek, known.shown = False, shown[:_MAX_SHOWN_BYTES]
            self._complete(known, reply.request.url.host)
        _tell(known, reply, way)

    def _lacks_issuer(self, known: _Origin, reply: Reply, way: Way) -> None:
        if known.needs in self._issuers:
            self._complete(known, reply.request.url.host)
        if way.chain == known.chain and not (known.peek or known.needs):
            if known.peeks < MAX_PEEKS and not known.problem:
                known.peek, known.peeks = True, known.peeks + 1
            else:
                known.chain = b""  # the usual roots will do again once the site sends its whole chain
        _tell(known, reply, way)

    def _complete(self, known: _Origin, host: str) -> None:
        chain, known.needs, known.problem = self._builder.build(host, known.shown, self._issuer_at)
        if chain not in known.chain:
            known.chain += chain
        if not known.needs:
            known.shown = b""

    def _issuer_at(self, url: str) -> str | None:
        if url in self._issuers:
            self._issuers.move_to_end(url)
        return self._issuers.get(url)

    @cached_property
    def _builder(self) -> "ChainBuilder":
        from softstep.net.chains import ChainBuilder

        return ChainBuilder(self._roots.certificates())


def _switch(known: _Origin, reply: Reply, *, http1: bool) -> None:
    known.switches += known.http1 != http1 or not known.switches
    known.http1 = http1
    reply.mended = known.switches <= MAX_SWITCHES


def _tell(known: _Origin, reply: Reply, way: Way) -> None:
    """Say what is to follow a request that failed for want of an issuer."""
    if known.needs:
        reply.needs = known.needs
    elif known.peek or known.chain not in (b"", way.chain):
        reply.mended = True
    elif known.problem:
        reply.detail += f"; {known.problem}"
