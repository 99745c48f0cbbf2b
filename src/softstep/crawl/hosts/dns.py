"""Which address is a host pinned to?

A lease is for one address. When the pinned address changes, the host is given back and leased again under its new
server, so that it is paced, and checked by the address guard, there.
"""

from typing import NamedTuple

from softstep.model.domains import registered_domain
from softstep.net.dns import Answer
from softstep.net.proxy import Proxies
from softstep.policy.guard import is_local_name, is_public

UNSEEN = "~"
"""Starts the stand-in address of a name that only the proxy can resolve. Such hosts are paced by their domain."""
MAX_ADDRESSES = 4
STALE_S = 30.0
"""For this long after its TTL, an address is still used while the next look-up runs."""


class Resolution(NamedTuple):
    """What DNS last said of a host."""

    addresses: tuple[str, ...]
    """The first is pinned."""
    fresh_until: float
    error: str | None
    domain: str | None
    typed: bool
    """The user typed a seed on this host, so its next addresses are to be trusted."""
    trusted: bool | None
    """Whether a typed seed has its address. None while that cannot be known yet."""


class AddressChooser:
    def __init__(self, proxies: Proxies, *, allow_private: bool) -> None:
        self._proxies, self._allow_private = proxies, allow_private

    def after(self, answer: Answer, name: str, before: Resolution, now: float, *, in_use: bool) -> Resolution:
        """`in_use`: requests went on to the earlier address during the look-up."""
        fresh = before._replace(fresh_until=now + answer.ttl_s)
        if not answer.error:
            return fresh._replace(
                addresses=self._ordered(answer.addresses, before),
                error=None,
                domain=before.domain or registered_domain(name),
                typed=False,
                trusted=before.typed or before.trusted,
            )
        if in_use:  # one lost look-up does not stop a host that works
            return before._replace(fresh_until=now + STALE_S)
        if self._proxies.covers(name) and self._may_go_unseen(name, before):
            return fresh._replace(addresses=(UNSEEN + registered_domain(name),), typed=False, error=None)
        return fresh._replace(error=answer.error)

    def _ordered(self, addresses: list[str], before: Resolution) -> tuple[str, ...]:
        if not (before.typed or self._allow_private):
            addresses = [address for address in addresses if is_public(address)] or addresses
        pinned = before.addresses[0] if before.addresses and before.addresses[0] in addresses else addresses[0]
        others = [address for address in addresses if address != pinned]
        # If the pinned address is dead, its whole family may be.
        others.sort(key=lambda address: (":" in address) == (":" in pinned))
        return (pinned, *others)[:MAX_ADDRESSES]

    def _may_go_unseen(self, name: str, before: Resolution) -> bool:
        was_unseen = any(address.startswith(UNSEEN) for address in before.addresses)
        return self._allow_private or before.typed or was_unseen or not is_local_name(name)
