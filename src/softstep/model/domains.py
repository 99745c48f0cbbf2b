"""What does a host name or an address belong to?"""

from functools import cache, lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any


def literal_address(host: str) -> str | None:
    """The address that a URL's host spells, if it is no name."""
    if host[0] != "[" and not host[-1].isdigit():
        return None
    try:
        return plain_address(host)
    except ValueError:
        return None


def plain_address(text: str) -> str:
    """One spelling for each address. Raises ValueError for anything else."""
    address = ip_address(text.strip("[]"))
    return str(address.ipv4_mapped or address) if isinstance(address, IPv6Address) else str(address)


def server_of(address: str) -> str:
    """The unit of pacing by address: an IPv4 address, or an IPv6 /64, since one machine may own all of it."""
    return str(ip_network((address, 64), strict=False)) if ":" in address else address


def without_www(host: str) -> str:
    return host.removeprefix("www.")


@lru_cache(maxsize=4096)
def registered_domain(host: str, *, platforms: bool = True) -> str:
    """`example.co.uk` for `a.example.co.uk`. Without `platforms`, all blogs on `blogspot.com` are one domain."""
    if literal_address(host):
        return host
    if host.count(".") <= 1:
        return host
    return str(_suffixes(platforms).privatesuffix(host) or host)


@cache
def _suffixes(platforms: bool) -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=not platforms)
