"""Who may be to blame for a reply that is not the page: the page, its host, or we?"""

from enum import Enum, auto

from softstep.model.http import REFUSALS, Cut, Fault, Reply

_UNREACHED = frozenset({Fault.CONNECT, Fault.TLS, Fault.CERTIFICATE, Fault.PROXY})
_GATEWAY = frozenset({502, 503, 504, *range(520, 531)})
"""From 520 on, a CDN says that it cannot reach the site."""
_LEAST_STALL_S = 1.0
_STALL_SHARE = 0.25


class Blame(Enum):
    NOTHING = auto()
    """It is the page's answer, though that may be a 404."""
    OURS = auto()
    """We were paused, or have yet to learn how this server must be asked."""
    PAGE = auto()
    """Most likely the page's own error: a 500, junk, or a body that broke off."""
    FORBIDDEN = auto()
    """This page is closed, or else the whole site is closed to us."""
    CHALLENGE = auto()
    """A test for browsers stood in for the page. We never take one."""
    SILENCE = auto()
    """The request was sent, and nothing came back."""
    GATEWAY = auto()
    """Most likely an outage."""
    HOST = auto()
    """It says nothing about the page: no connection, or a request to come back later."""
    THROTTLE = auto()
    """As HOST, and the site says that we are the reason."""

    @property
    def is_refusal(self) -> bool:
        return self in (Blame.FORBIDDEN, Blame.CHALLENGE, Blame.THROTTLE)


def blame(reply: Reply) -> Blame:
    """From the status alone. Challenges and our own faults have other signs."""
    if reply.head is None:
        if reply.fault in _UNREACHED:
            return Blame.HOST
        return Blame.PAGE if reply.fault is Fault.PROTOCOL else Blame.SILENCE
    status = reply.head.status
    if status < 400:
        return Blame.PAGE if reply.cut is Cut.DISCONNECT else Blame.NOTHING
    come_back = "retry-after" in reply.head.headers
    if status == 429 or (status == 403 and come_back):
        return Blame.THROTTLE
    if status in REFUSALS:
        return Blame.FORBIDDEN
    if status in _GATEWAY:
        return Blame.HOST if status == 503 and come_back else Blame.GATEWAY
    return Blame.PAGE if status == 408 or 500 <= status < 600 else Blame.NOTHING


def is_ours(reply: Reply, stalled_s: float) -> bool:
    """`stalled_s` is how long this process stood still while the request was under way."""
    if reply.mended or reply.needs:
        return True
    broken = reply.fault is not None or reply.cut is Cut.TIME
    return broken and stalled_s >= max(_LEAST_STALL_S, _STALL_SHARE * reply.elapsed_s)
