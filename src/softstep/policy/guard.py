"""Is this an address on the public internet?

The ranges are written out, from IANA's special-purpose registries, because `ipaddress.is_global` differs between
Python versions and takes no account of IPv4 addresses inside IPv6 ones.
"""

from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address, ip_network

_NOT_PUBLIC = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 "
    "192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 "
    "168.63.129.16/32 "  # public on paper, but it is Azure's channel to the virtual machine's host
    "2001::/23 2001:db8::/32 3fff::/20"
)


@cache
def _not_public() -> list[IPv4Network | IPv6Network]:
    return [ip_network(network) for network in _NOT_PUBLIC.split()]


def is_public(text: str) -> bool:
    address = ip_address(text)
    if not isinstance(address, IPv4Address):
        number = int(address)
        if number >> 32 == 0x0064FF9B << 64:  # NAT64, RFC 6052
            address = IPv4Address(number & 0xFFFFFFFF)
        elif inner := address.ipv4_mapped or address.sixtofour:
            address = inner
        elif number >> 125 != 1:  # global unicast is 2000::/3
            return False
    return not any(address in network for network in _not_public())


def is_local_name(host: str) -> bool:
    """All that can be told of a name whose address we cannot see."""
    return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan", ".home.arpa"))
