"""Which addresses does a host name have?

Look-ups run side by side, so a slow one holds up no other. The hosts file is read first. Answers are cached with
their host in the store, for as long as `Answer.ttl_s` says.
"""

import asyncio
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from softstep.model.domains import literal_address, plain_address
from softstep.model.http import UNKNOWN_HOST

if TYPE_CHECKING:
    from aiodns import DNSResolver

LEAST_TTL_S = 1.0
MAX_TTL_S = 86400.0
FAILURE_TTL_S = 300.0
TIMEOUT_S = 15.0


class Answer(NamedTuple):
    addresses: list[str]
    """The family that this machine prefers comes first."""
    ttl_s: float
    error: str | None = None


class Resolver:
    def __init__(self, name_servers: Iterable[str], fixed: Iterable[str]) -> None:
        self._name_servers = list(name_servers)
        self._fixed: dict[str, list[str]] = {}
        for entry in fixed:
            host, _, addresses = entry.partition("=")
            self._fixed.setdefault(host, []).extend(addresses.split(","))
        self._channel: DNSResolver | None = None

    def afresh(self) -> "Resolver":
        """One that asks the same servers, and has cached nothing."""
        return Resolver(self._name_servers, ())

    def known(self, host: str) -> Answer | None:
        """The answer, if it takes no look-up."""
        if address := literal_address(host):
            return Answer([address], MAX_TTL_S)
        labels = host.split(".")
        for name in (host, *("*." + ".".join(labels[at:]) for at in range(1, len(labels)))):
            if name in self._fixed:
                return Answer(self._fixed[name], MAX_TTL_S)
        return None

    async def look_up(self, host: str) -> Answer:
        import pycares
        from aiodns import DNSResolver, error

        if self._channel is None:
            # With a name server of the user's choice, the system's search domains do not apply. Otherwise a name with
            # a dot is tried as it is first, whatever the system's `ndots`.
            own = {"flags": pycares.ARES_FLAG_NOSEARCH | pycares.ARES_FLAG_EDNS} if self._name_servers else {}
            self._channel = DNSResolver(self._name_servers or None, None, timeout=2.0, tries=3, ndots=1, **own)
        try:
            async with asyncio.timeout(TIMEOUT_S):
                result = await self._channel.getaddrinfo(host, type=socket.SOCK_STREAM)
        except TimeoutError:
            return Answer([], FAILURE_TTL_S, "DNS look-up failed: no answer")
        except error.DNSError as failure:
            if failure.args[0] in (error.ARES_ENOTFOUND, error.ARES_ENODATA, error.ARES_EBADNAME):
                return Answer([], FAILURE_TTL_S, UNKNOWN_HOST)
            return Answer([], FAILURE_TTL_S, f"DNS look-up failed: {failure.args[-1]}")
        except ValueError:  # a name that cannot be put in a query
            return Answer([], FAILURE_TTL_S, UNKNOWN_HOST)
        if not result.nodes:
            return Answer([], FAILURE_TTL_S, UNKNOWN_HOST)
        found = [plain_address(node.addr[0].decode()) for node in result.nodes]
        # Sorted, so that names which share a set of addresses share a pinned one, and so a pace.
        addresses = sorted(set(found), key=lambda address: ((":" in address) != (":" in found[0]), address))
        ttl_s = min([node.ttl for node in result.nodes] + [alias.ttl for alias in result.cnames])
        return Answer(addresses, min(max(ttl_s, LEAST_TTL_S), MAX_TTL_S))

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()
