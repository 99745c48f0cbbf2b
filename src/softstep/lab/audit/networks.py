"""Whose is an address? By a file with lines of `CIDR name`; the narrowest range wins."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError

_EXPECTED = "expected an address range and a name, such as: 192.0.2.0/24 Example Hosting"
_INNER = [
    ip_network(each) for each in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7")
]


def client_behind(peer: str, forwarded: str) -> str:
    """X-Forwarded-For is believed only as far as the site's own proxies wrote it, since a client can say anything."""
    if forwarded in ("", "-"):
        return peer
    for hop in reversed(forwarded.split(",")):
        if not _is_inner(peer) or _parsed(hop := hop.strip()) is None:
            break
        peer = hop
    return peer


@lru_cache(maxsize=4096)
def names_an_outsider(forwarded: str) -> bool:
    """Would it, as the X-Forwarded-For of one of the site's proxies?"""
    return not _is_inner(client_behind("127.0.0.1", forwarded))


def _is_inner(client: str) -> bool:
    address = _parsed(client)
    return any(address in each for each in _INNER) if address else client == "unix:"


def plain_address(client: str) -> str:
    """Its one spelling, without a port. What is no address, such as a name that was looked up, stays."""
    return str(_parsed(client) or client).encode(errors="replace").decode()


def _parsed(client: str) -> IPv4Address | IPv6Address | None:
    bare = match[1] or match[2] if (match := re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", client)) else client
    try:
        address = ip_address(bare)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class Networks:
    def __init__(self, path: str) -> None:
        self._names: dict[IPv4Network | IPv6Network, str] = {}
        try:
            with open(path, "rb") as file:
                for number, line in enumerate(saved_lines(file, path), 1):
                    self._add(re.sub(r"(^|\s)#.*", "", line).strip(), f"{path}, line {number}")
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        if not self._names:
            raise UsageError(f"{path}: {_EXPECTED}")
        self._lengths = sorted({network.prefixlen for network in self._names}, reverse=True)

    def _add(self, line: str, place: str) -> None:
        if not line.strip(",; \t"):
            return
        cidr, *name = (part.strip('",; \t') for part in re.split(r"[\s,;]+", line, maxsplit=1))
        try:
            network = ip_network(cidr, strict=False)
        except ValueError:
            if not self._names and not re.search(r"\d[./]|::", line):  # a title, or the columns' names
                return
            name = []
        if not any(name):
            raise UsageError(f"{place}: {_EXPECTED}")
        self._names[network] = " ".join(name[0].split())

    def name_of(self, address: str) -> str | None:
        for length in self._lengths:
            try:
                if name := self._names.get(ip_network(f"{address}/{length}", strict=False)):
                    return name
            except ValueError:  # no address, or one of the other family
                continue
        return None
