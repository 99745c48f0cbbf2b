"""Which address is a held host pinned to?

A lease is for one address. When the pinned address changes, the host is given back and leased again under its new
server, so that it is paced, and judged by the address guard, there.
"""

import asyncio
import time
from collections.abc import Callable

from softstep.crawl.hosts.host import LeasedHost
from softstep.model.domains import registered_domain
from softstep.net.dns import Answer, Resolver
from softstep.net.proxy import Proxies
from softstep.policy.guard import is_local_name, is_public
from softstep.settings.table import Settings

UNSEEN = "~"
"""Starts the stand-in address of a name that only the proxy can resolve. Such hosts are paced by their domain."""
MAX_LOOKUPS = 512
MAX_ADDRESSES = 4
STALE_S = 30.0
"""For this long after its TTL, an address is still used while the next look-up runs."""


class Addresses:
    def __init__(
        self,
        settings: Settings,
        proxies: Proxies,
        *,
        resolved: Callable[[LeasedHost], None],
        trust: Callable[[list[str]], None],
        failed: Callable[[BaseException], None],
    ) -> None:
        self._resolver = Resolver(settings.dns, settings.resolve)
        self._proxies = proxies
        self._allow_private = settings.allow_private
        self._resolved, self._trust, self._failed = resolved, trust, failed
        self._lookups: set[asyncio.Task[None]] = set()

    @property
    def room(self) -> int:
        return MAX_LOOKUPS - len(self._lookups)

    def keep_fresh(self, host: LeasedHost, now: float) -> None:
        if now < host.resolved_until or host.looking_up:
            return
        host.awaits_address = bool(host.dns_error) or now > host.resolved_until + STALE_S or not host.address
        if answer := self._resolver.known(host.name):
            self._pin(host, answer)
        else:
            host.looking_up = True
            lookup = asyncio.create_task(self._look_up(host))
            self._lookups.add(lookup)
            lookup.add_done_callback(self._lookups.discard)

    def try_next(self, host: LeasedHost) -> None:
        """The pinned address is dead."""
        if len(host.addresses) > 1 and not host.leaving:
            host.addresses.append(host.addresses.pop(0))
            host.leaving = True

    async def _look_up(self, host: LeasedHost) -> None:
        try:
            answer = await self._resolver.look_up(host.name)
            host.looking_up = False
            self._pin(host, answer)
            self._resolved(host)
        except Exception as error:
            self._failed(error)

    def _pin(self, host: LeasedHost, answer: Answer) -> None:
        in_background, host.awaits_address, host.changed = not host.awaits_address, False, True
        host.resolved_until = time.monotonic() + answer.ttl_s
        if answer.error:
            if in_background:  # one lost look-up does not stop a host that works
                host.resolved_until = time.monotonic() + STALE_S
            elif self._proxies.covers(host.name) and self._may_go_unseen(host):
                host.addresses, host.typed, host.dns_error = [UNSEEN + registered_domain(host.name)], False, None
                host.leaving |= host.addresses[0] != host.address
            else:
                host.dns_error = answer.error
            return
        addresses = answer.addresses
        if host.typed:
            self._trust([address for address in addresses if not is_public(address)])
            host.typed, host.trusted = False, True
        elif not self._allow_private:
            addresses = [address for address in addresses if is_public(address)] or addresses
        pinned = host.addresses[0] if host.addresses and host.addresses[0] in addresses else addresses[0]
        others = [address for address in addresses if address != pinned]
        # If the pinned address is dead, its whole family may be.
        others.sort(key=lambda address: (":" in address) == (":" in pinned))
        host.addresses = [pinned, *others][:MAX_ADDRESSES]
        host.domain = host.domain or registered_domain(host.name)
        host.dns_error = None
        host.leaving |= pinned != host.address

    def _may_go_unseen(self, host: LeasedHost) -> bool:
        return self._allow_private or host.typed or host.address.startswith(UNSEEN) or not is_local_name(host.name)

    async def close(self) -> None:
        for lookup in self._lookups:
            lookup.cancel()
        await self._resolver.close()
