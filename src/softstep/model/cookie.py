"""How is a cookie kept? As a line of a Netscape cookie file, read as Latin-1, under the domain that it names."""

from typing import NamedTuple


class Cookie(NamedTuple):
    domain: str
    key: str
    line: str | None
    """None once it is deleted."""

    @classmethod
    def from_line(cls, line: str) -> "Cookie":
        domain, subdomains, path, _, _, name, *_ = line.removeprefix("#HttpOnly_").split("\t")
        return cls(domain.lstrip(".").lower(), f"{subdomains}\t{path}\t{name}", line)


def cookie_domains(host: str) -> list[str]:
    """The domains whose cookies could apply to `host`."""
    if host[0] == "[" or host.replace(".", "").isdigit():
        return [host.strip("[]")]
    labels = host.split(".")
    return [".".join(labels[at:]) for at in range(max(len(labels) - 1, 1))]
