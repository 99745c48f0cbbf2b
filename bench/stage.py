"""Put a generated web on loopback, with its names and certificates, and set a crawler on it for a time."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from bench import evidence, machine, nginx
from bench.measure import Cost, measure
from bench.web import Web

SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
SPIDERS = str(Path(__file__).parent / "peers/scrapy_crawl.py")
DELAY_S, IP_DELAY_S = 1.0, 0.25  # softstep's defaults: no run passes them, and each is judged by them
LATENCY_S = 0.05

Command = Callable[[str], Sequence[str]]
"""A crawler's words, given the name server. It runs in a folder that has seeds.txt, and ca.pem for a secure web."""


class Crawl(NamedTuple):
    cost: Cost
    log: list[nginx.Request]
    seen: evidence.Evidence


def require() -> None:
    machine.require({"nginx-light": "nginx", "libnginx-mod-http-echo": nginx.ECHO, "util-linux": "prlimit"})
    if missing := [name for name in ("dnslib", "trustme") if not find_spec(name)]:
        raise machine.CannotRun(f"some Python packages are missing. Install them:\n  pip install {' '.join(missing)}")


def reach(seconds: float) -> int:
    """The most pages that a polite crawl gets from one host in this time."""
    return math.ceil(seconds / (DELAY_S + LATENCY_S)) + 1


def softstep(seconds: float, *flags: str, program: Sequence[str] = (SOFTSTEP,)) -> Command:
    words = [*program, "crawl", "-o", "web.crawl", "-i", "seeds.txt", "--allow-private", f"--max-time={seconds}"]
    return lambda dns: [*words, f"--dns={dns}", *flags]


def scrapy(peers: Path, seconds: float) -> Command:
    return lambda dns: [str(peers), SPIDERS, "broad", "seeds.txt", dns, str(DELAY_S), str(seconds)]


def crawl(
    web: Web,
    command: Command,
    seconds: float,
    *,
    seeds: Iterable[str] = (),
    latencies_s: Mapping[str, float] = {},
    unserved: Mapping[str, str] = {},
) -> Crawl:
    """`seeds` go before the web's own. `latencies_s` is by address. `unserved` hosts have a name, but no nginx."""
    from bench import names

    with tempfile.TemporaryDirectory(prefix="bench-crawl-") as scratch:
        folder = Path(scratch)
        with (folder / "seeds.txt").open("w") as file:
            file.writelines(f"{url}\n" for urls in (seeds, web.seeds()) for url in urls)
        certificates = _certify(web, folder) if web.secure else {}
        servers = [
            nginx.Server(address, latencies_s.get(address, LATENCY_S), certificates.get(address))
            for address in dict.fromkeys(web.places.values())
        ]
        with names.serve({**web.places, **unserved}) as dns, nginx.serve_web(web.root, web.port, servers) as site:
            cost = measure(command(dns), cwd=folder, limit_s=seconds + 300, watch=True)
    return Crawl(cost, site.requests, evidence.weigh(site.requests, DELAY_S, IP_DELAY_S))


def _certify(web: Web, folder: Path) -> dict[str, Path]:
    import trustme

    authority, files = trustme.CA(), {}
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for host, address in web.places.items():
        files[address] = folder / f"{host}.pem"
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(files[address])
    return files
