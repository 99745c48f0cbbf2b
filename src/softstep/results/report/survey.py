"""Which server products answered, and how quickly? A Server header is only a claim, and anyone can write one."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from softstep.store.queries.report import Requests

OTHER, MISSING = "other", "no header"
_NO_PRODUCT, _NO_HEADER = "?", ""
_KNOWN = {
    name.lower(): name
    for name in re.findall(
        r"\S+",
        """AkamaiGHost AkamaiNetStorage AmazonS3 Apache Apache-Coyote ATS awselb BunnyCDN Caddy Cherokee cloudflare
        CloudFront Cowboy ddos-guard envoy GitHub.com GSE gunicorn gws Jetty Kestrel lighttpd LiteSpeed
        Microsoft-HTTPAPI Microsoft-IIS Netlify nginx OpenResty Pepyaka sffe Squarespace squid Sucuri Tengine
        TornadoServer uvicorn Varnish Vercel Werkzeug Zope""",
    )
}
_FIRST = re.compile(r"([a-z][a-z0-9._-]{1,39}?)(?:[-_ ]v?\d[\w.-]*)?(?=$|[/ (,])", re.ASCII)
_MOST_NAMED = 12
_RARE = 0.005
_FEW_DOMAINS = 10


@dataclass(frozen=True)
class Server:
    name: str
    hosts: int
    domains: int
    share: float
    """Of hosts, from 0 to 1."""
    domain_share: float
    samples: int = 0
    mean_ms: float | None = None
    median_ms: float | None = None
    stdev_ms: float | None = None
    p10_ms: float | None = None
    p90_ms: float | None = None


@lru_cache(maxsize=1024)
def product_of(header: str | None) -> str:
    """The first product, in lower case and without its version."""
    if not (text := (header or "").strip().lower()):
        return _NO_HEADER
    if not (match := _FIRST.match(text)) or match[1] == OTHER:
        return _NO_PRODUCT
    if match[1] in _KNOWN:
        return match[1]
    if (family := match[1].partition("-")[0]) in _KNOWN:
        return family
    is_prose = re.match(r",? +[^( ]", text[match.end() :])
    return _NO_PRODUCT if is_prose else match[1]


def survey(requests: Requests) -> list[Server]:
    hosts, domains = requests.surveyed()
    rows, names = {}, {_NO_HEADER: MISSING}
    for product, its_hosts, its_domains in requests.shares(1000):
        # Among many domains, a name that only one of them uses is a vanity, however many hosts it has.
        credible = product in _KNOWN or (product != _NO_PRODUCT and (its_domains > 1 or domains < _FEW_DOMAINS))
        common = max(its_hosts / hosts, its_domains / domains) >= _RARE
        if product == _NO_HEADER or (credible and common and len(names) <= _MOST_NAMED):
            rows[names.setdefault(product, _KNOWN.get(product, product))] = (its_hosts, its_domains)
    rest = hosts - sum(row[0] for row in rows.values()), domains - sum(row[1] for row in rows.values())
    if rest[0]:
        rows[OTHER] = rest
    requests.name_products(names)
    times = {name or OTHER: _timing(group) for name, group in groupby(requests.download_times(), lambda row: row[0])}
    rows = dict.fromkeys(times, (0, 0)) | rows
    found = [
        Server(name, h, d, round(h / hosts, 4), round(d / domains, 4), *times.get(name, ()))
        for name, (h, d) in rows.items()
    ]
    return sorted(found, key=lambda each: (each.name == MISSING, each.name == OTHER, -each.hosts, each.name))


def _timing(rows: Iterable[tuple[str | None, int, float]]) -> tuple[int, float, float, float | None, float, float]:
    """From times in rising order. Quantiles lie between the two nearest."""
    count, mean, squares, quantiles = 0, 0.0, 0.0, dict.fromkeys((0.1, 0.5, 0.9), 0.0)
    for place, (_, count, seconds) in enumerate(rows):
        off = 1000 * seconds - mean
        mean += off / (place + 1)
        squares += off * (1000 * seconds - mean)
        for share in quantiles:
            quantiles[share] += 1000 * seconds * max(1 - abs(place - share * (count - 1)), 0)
    low, median, high = (round(each, 2) for each in quantiles.values())
    return count, round(mean, 2), median, round(math.sqrt(squares / (count - 1)), 2) if count > 1 else None, low, high
