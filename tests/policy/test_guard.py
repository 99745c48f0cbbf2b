"""Which addresses are public? Pure functions: nothing here opens a socket."""

from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softstep.model.domains import literal_address
from softstep.model.url import parse_url
from softstep.policy.guard import is_local_name, is_public

CLOSED_V4 = {
    "this network, RFC 791": "0.0.0.0/8",
    "private 10, RFC 1918": "10.0.0.0/8",
    "carrier NAT, RFC 6598": "100.64.0.0/10",
    "loopback, RFC 1122": "127.0.0.0/8",
    "Azure's host channel": "168.63.129.16/32",
    "link-local, RFC 3927": "169.254.0.0/16",
    "private 172, RFC 1918": "172.16.0.0/12",
    "protocol assignments, RFC 6890": "192.0.0.0/24",
    "documentation 1, RFC 5737": "192.0.2.0/24",
    "6to4 relays, RFC 7526": "192.88.99.0/24",
    "private 192, RFC 1918": "192.168.0.0/16",
    "benchmarking, RFC 2544": "198.18.0.0/15",
    "documentation 2, RFC 5737": "198.51.100.0/24",
    "documentation 3, RFC 5737": "203.0.113.0/24",
    "multicast, RFC 5771": "224.0.0.0/4",
    "reserved and broadcast, RFC 1112": "240.0.0.0/4",
}
CLOSED_V6 = {
    "unspecified, loopback and IPv4-compatible, RFC 4291": "::/96",
    "IPv4-translated, RFC 2765": "::ffff:0:0:0/96",
    "local NAT64, RFC 8215": "64:ff9b:1::/48",
    "discard, RFC 6666": "100::/64",
    "Teredo, RFC 4380": "2001::/32",
    "benchmarking, RFC 5180": "2001:2::/48",
    "documentation, RFC 3849": "2001:db8::/32",
    "documentation, RFC 9637": "3fff::/20",
    "segment routing, RFC 9602": "5f00::/16",
    "unique local, RFC 4193": "fc00::/7",
    "link-local, RFC 4291": "fe80::/10",
    "site-local, RFC 3879": "fec0::/10",
    "multicast, RFC 4291": "ff00::/8",
}
CLOSED = CLOSED_V4 | CLOSED_V6
NETWORKS_V4 = [ip_network(text) for text in CLOSED_V4.values()]


def dotted(address, form):
    return ".".join(form % byte for byte in address.packed)


SPELLINGS = {
    "plain": str,
    "a last dot": lambda address: f"{address}.",
    "decimal": lambda address: str(int(address)),
    "octal": lambda address: f"0{int(address):o}",
    "hex": lambda address: f"0X{int(address):X}",
    "dotted octal": lambda address: dotted(address, "000%o"),
    "dotted hex": lambda address: dotted(address, "0x%x"),
    "two parts": lambda address: f"{address.packed[0]}.{int(address) & 0xFFFFFF}",
    "three mixed parts": lambda address: f"0x{address.packed[0]:x}.0{address.packed[1]:o}.{int(address) & 0xFFFF}",
    "escaped": lambda address: "".join(f"%{ord(each):02x}" for each in str(address)),
    "full-width": lambda address: "".join(chr(ord(each) + 0xFEE0) for each in str(address)),
    "ideographic stops": lambda address: str(address).replace(".", "\u3002"),
    "tabs inside": lambda address: str(address).replace(".", ".\t"),
    "behind userinfo": lambda address: f"site.test:80@{address}",
    "before a backslash": lambda address: f"{address}\\@site.test",
    "IPv4-mapped": lambda address: f"[::ffff:{address}]",
    "IPv4-mapped, in full": lambda address: f"[{IPv6Address(0xFFFF << 32 | int(address)).exploded.upper()}]",
    "NAT64": lambda address: f"[64:ff9b::{address}]",
    "6to4": lambda address: f"[{IPv6Address(0x2002 << 112 | int(address) << 80 | 1)}]",
}


def verdict(host):
    """What the guard says of a link to this host."""
    address = literal_address(parse_url(f"//{host}/path", "http://site.test/").host)
    assert address, f"{host} was taken for a name"
    return is_public(address)


def is_closed(address):
    return any(address in network for network in NETWORKS_V4)


@pytest.mark.parametrize("text", CLOSED.values(), ids=list(CLOSED))
def test_a_special_range_is_closed_from_end_to_end(text):
    network = ip_network(text)
    assert [is_public(str(network[at])) for at in (0, network.num_addresses // 2, -1)] == [False] * 3


def test_the_neighbours_of_special_ranges_are_public():
    numbers = [number for network in NETWORKS_V4 for number in (int(network[0]) - 1, int(network[-1]) + 1)]
    neighbours = [IPv4Address(number) for number in numbers if 0 <= number < 2**32]
    assert [each for each in neighbours if not is_closed(each) and not is_public(str(each))] == []


@pytest.mark.parametrize("address", ["2001:200::", "2001:db7:ffff::1", "2001:db9::", "2600::1", "2a00::1"])
def test_global_unicast_is_public(address):
    assert verdict(f"[{address}]")


@pytest.mark.parametrize("host", ["0", "0x", "127.1", "[::]", "[0:0:0:0:0:0:0:1]", "[::127.0.0.1]", "[FE80::1]"])
def test_short_and_long_forms_are_closed(host):
    assert not verdict(host)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=list(SPELLINGS))
def test_a_closed_address_is_closed_in_any_spelling(spell):
    ends = [network[at] for network in NETWORKS_V4 for at in (0, -1)]
    assert [spell(address) for address in ends if verdict(spell(address))] == []


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32 - 1).map(IPv4Address))
def test_no_spelling_changes_the_verdict(address):
    assert {verdict(spell(address)) for spell in SPELLINGS.values()} == {not is_closed(address)}


@pytest.mark.parametrize("host", ["4294967296", "127.0.0.256", "1.127.0.0.1", "127.0.0.09", "[fe80::1%25lo]", "[::1"])
def test_a_broken_address_is_no_url_and_so_never_a_name(host):
    assert parse_url(f"http://{host}/") is None


@pytest.mark.parametrize("host", ["127.0.0.1.test", "0x7f000001.test", "host1"])
def test_a_name_that_looks_like_an_address_is_a_name(host):
    assert literal_address(parse_url(f"http://{host}/").host) is None


@pytest.mark.parametrize("host", ["localhost", "LocalHost.", "a.localhost", "printer.local", "db.internal", "wiki"])
def test_a_name_of_the_local_network_is_known_without_its_address(host):
    assert is_local_name(parse_url(f"http://{host}/").host)


@pytest.mark.parametrize("host", ["site.test", "localhost.test", "internal.site.test", "site.milan"])
def test_other_names_are_not_local(host):
    assert not is_local_name(host)
