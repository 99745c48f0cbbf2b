"""What is to be simulated? Crawls, how they follow or overlap each other, and a pool of addresses. Saved as TOML."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from importlib.resources import files
from ipaddress import ip_network
from typing import Any

from softstep.inputs.text_file import saved_lines
from softstep.lab.simulation.crawling import Design
from softstep.lab.simulation.orders import ORDERS
from softstep.lab.tree import MAX_NODES, NODES
from softstep.model.errors import UsageError, suggestion
from softstep.model.units import parse_time
from softstep.settings import values

SHIPPED = files(__package__).joinpath("scenarios")
_LEAST_PROBE = 10


@dataclass(frozen=True)
class Crawl:
    design: Design
    after: float = 86400.0
    """Idle seconds since the earlier crawls ended, unless it overlaps."""
    overlap: float | None = None
    """The share of the crawl before it that is still to come when it starts."""
    requests: int | None = None
    """It stops after so many, as a probe does."""
    strays: int = 0
    """Pages that come before their parents."""


@dataclass(frozen=True)
class Pool:
    network: str = "198.18.0.0/15"
    count: int | None = None
    """Without it, one; or, if addresses change, a new one each time for as long as the network lasts."""
    in_every_series: int | None = None
    change_every: int | None = None


@dataclass(frozen=True)
class Scenario:
    crawls: list[Crawl]
    nodes: int = NODES
    seed: int = 0
    start: float = parse_time("2030-01-01")
    agent: str | None = None
    addresses: Pool = field(default_factory=Pool)


def shrunk(scenario: Scenario, nodes: int) -> Scenario:
    """On a smaller tree, probes and the pool shrink in step, so that the story stays the same."""

    def part(count: int | None, least: int = 1) -> int | None:
        return count and min(count, max(count * nodes // scenario.nodes, least))

    pool = scenario.addresses
    return replace(
        scenario,
        nodes=nodes,
        crawls=[replace(crawl, requests=part(crawl.requests, _LEAST_PROBE)) for crawl in scenario.crawls],
        addresses=replace(pool, count=part(pool.count), in_every_series=part(pool.in_every_series)),
    )


def _rate(value: object) -> float:
    if not 1e-6 <= (rate := values.rate(value)) <= 1e6:
        raise ValueError("expected from 0.000001 to 1000000 requests a second")
    return rate


def _wait(value: object) -> float:
    if (seconds := values.duration(value)) > 86400:
        raise ValueError("at most a day")
    return seconds


def _share(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 1:
        raise ValueError("expected a share above 0 and up to 1")
    return value


def _nodes(value: object) -> object:
    if (nodes := values.count(1)(value)) > MAX_NODES:  # type: ignore[operator]
        raise ValueError(f"at most {MAX_NODES:,}")
    return nodes


def _start(value: object) -> float:
    if not 0 <= (at := parse_time(value)) < parse_time("9000-01-01"):
        raise ValueError("expected a time between the years 1970 and 9000")
    return at


READERS: dict[str, Callable[[object], Any]] = {
    "order": values.choice(*ORDERS),
    "rate": _rate,
    "after": values.duration,
    "overlap": _share,
    "nodes": _nodes,
    "start": _start,
    "agent": values.text,
    "network": lambda value: str(ip_network(values.text(value), strict=False)),
    **dict.fromkeys(("jitter", "delay"), _wait),
    **dict.fromkeys(("workers", "queue_size", "requests", "count", "change_every"), values.count(1)),
    **dict.fromkeys(("strays", "seed", "in_every_series"), values.count(0)),
}


def _names(kind: type) -> set[str]:
    return {each.name for each in fields(kind)} & READERS.keys()


def shipped() -> list[str]:
    return sorted(each.name.removesuffix(".toml") for each in SHIPPED.iterdir())


def read_scenario(name: str) -> Scenario:
    """`name` is a file, or a scenario that comes with softstep."""
    try:
        if name in shipped() and not os.path.exists(name):
            return _scenario(tomllib.loads(SHIPPED.joinpath(f"{name}.toml").read_text()))
        with open(name, "rb") as file:
            return _scenario(tomllib.loads("\n".join(saved_lines(file, name)) + "\n"))
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}; built in: {', '.join(shipped())}") from None
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def _scenario(table: dict[str, Any]) -> Scenario:
    listed, pool = table.pop("crawl", None), table.pop("addresses", {})
    if not (listed and isinstance(listed, list) and all(isinstance(each, dict) for each in (*listed, pool))):
        raise ValueError("expected a [[crawl]] table for each crawl, and at most one [addresses]")
    top, crawls = _read(table, "", Scenario, Design), []
    for number, each in enumerate(listed, 1):
        own = {**top, **_read(each, f"crawl {number}: ", Crawl, Design)}
        if "overlap" in own and ("after" in own or number == 1):
            raise ValueError(f"crawl {number}: overlap needs a crawl before it, and does not go with after")
        crawls.append(Crawl(Design(**_only(own, Design)), **_only(own, Crawl)))
    return Scenario(crawls, addresses=Pool(**_read(pool, "addresses: ", Pool)), **_only(top, Scenario))


def _read(table: dict[str, Any], place: str, *kinds: type) -> dict[str, Any]:
    known, values = set().union(*map(_names, kinds)), {}
    for name, value in table.items():
        if name not in known:
            raise ValueError(f"{place}unknown name {name!r}{suggestion(name, known)}")
        try:
            values[name] = READERS[name](value)
        except ValueError as error:
            raise ValueError(f"{place}{name} = {value!r}: {error}") from None
    return values


def _only(values: dict[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in _names(kind)}
