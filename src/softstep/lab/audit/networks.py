"""Whose is an address? By a file with lines of `CIDR name`; the narrowest range wins."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from softstep.model.errors import UsageError
from softstep.parse.saved_text import saved_lines


def plain_address(client: str) -> str:
    """Its one spelling, without a port. What is no address, such as a name that was looked up, stays."""
    bare = match[1] or match[2] if (match := re.fullmatch(r"\[(.*)\](?::\d+)?|([\d.]+):\d+", client)) else client
    try:
        address = ip_address(bare)
    except ValueError:
        return client.encode(errors="replace").decode()
    return str(getattr(address, "ipv4_mapped", None) or address)


class Networks:
    def __init__(self, path: str) -> None:
        self._names: dict[IPv4Network | IPv6Network, str] = {}
        try:
            with open(path, "rb") as file:
                for number, line in enumerate(saved_lines(file, path), 1):
                    self._add(re.sub(r"(^|\s)#.*", "", line).strip(), f"{path}, line {number}")
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        self._lengths = sorted({network.prefixlen for network in self._names}, reverse=True)

    def _add(self, line: str, place: str) -> None:
        if not line.strip(",; \t"):
            return
        cidr, *name = (part.strip('",; \t') for part in re.split(r"[\s,;]+", line, maxsplit=1))
        try:
            network = ip_network(cidr, strict=False)
        except ValueError:
            name = []
        if not any(name):
            raise UsageError(f"{place}: expected an address range and a name, such as: 192.0.2.0/24 Example Hosting")
        self._names[network] = " ".join(name[0].split())

    def name_of(self, address: str) -> str | None:
        for length in self._lengths:
            try:
                if name := self._names.get(ip_network(f"{address}/{length}", strict=False)):
                    return name
            except ValueError:  # no address, or one of the other family
                continue
        return None
