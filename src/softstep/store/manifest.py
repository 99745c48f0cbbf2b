"""What does a WARC file say of its crawl? Enough to go on with it, should the database be lost.

Each file's warcinfo has the crawl's id, its settings and its first seeds. A longer list of seeds is written once, as a
file of its own. No secret is among them: the database holds none either.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

from softstep.model.errors import storage_failure
from softstep.model.seed import Seed
from softstep.model.states import Flag
from softstep.model.url import parse_link
from softstep.model.version import __version__
from softstep.settings.table import Settings
from softstep.store.archive import warc
from softstep.store.archive.finisher import finish_for
from softstep.store.archive.storage import Storage
from softstep.store.archive.writer import FILES_PER_WORKER, FileName
from softstep.store.db import meta
from softstep.store.db.protocol import Database, value

SEEDS_IN_EACH = 1000
_SEEDS_IN_A_RECORD = 20_000
_MAX_TRUSTED = 1000
LEFT_OUT = ("plugins", "log", "ray", "workers", "browser")
"""A plug-in's options may hold a secret, and the others belong to one machine."""
_SOFTWARE = ("software", f"softstep/{__version__}")
_CRAWL, _SEED = "softstep-crawl", "softstep-seed"
_SEEDS = """SELECT seed.host, seed.fp, seed.url, url.flags, host.weight FROM seed CROSS JOIN url CROSS JOIN host
    WHERE (seed.host, seed.fp) > (?, ?) AND url.host = seed.host AND url.fp = seed.fp AND host.id = seed.host
    ORDER BY seed.host, seed.fp LIMIT ?"""


class Manifest(NamedTuple):
    id: str
    first_seed: str = ""
    seeds: int = 0
    """How many the crawl has."""
    settings: dict[str, Any] | None = None
    """None in the file of seeds."""
    trusted: list[str] | None = None
    login_hosts: list[str] | None = None
    had_plugin_options: bool = False
    recrawl: bool = False


def fields(db: Database, settings: Settings, *, recrawl: bool) -> list[tuple[str, str]]:
    about = [_SOFTWARE, ("robots", "obey"), ("http-header-user-agent", settings.agent)]
    if settings.contact:
        about.append(("operator", settings.contact))
    saved = meta.recall(db, "settings") or {}
    manifest = Manifest(
        meta.recall(db, "crawl_id"),
        meta.recall(db, "first_seed"),
        meta.recall(db, "seeds_archived"),
        {name: setting for name, setting in saved.items() if name not in LEFT_OUT},
        [address for (address,) in db.all("SELECT address FROM trusted LIMIT ?", _MAX_TRUSTED)],
        meta.recall(db, "login_hosts"),
        bool(saved.get("plugins")),
        recrawl,
    )
    return [*about, (_CRAWL, json.dumps(manifest._asdict())), *islice(_seed_fields(db, SEEDS_IN_EACH), SEEDS_IN_EACH)]


def prepare(db: Database, storage: Storage) -> None:
    """Call it before a run, while no worker runs, once the seeds are in."""
    if not meta.recall(db, "crawl_id"):
        meta.remember(db, "crawl_id", os.urandom(16).hex())
    count = value(db, "SELECT count(*) FROM seed")
    if count != meta.recall(db, "seeds_archived"):
        if count > SEEDS_IN_EACH:
            _write_seeds(db, storage)
        meta.remember(db, "seeds_archived", count)


def _write_seeds(db: Database, storage: Storage) -> None:
    """As a worker that is gone already, so that a kill leaves an ordinary tail."""
    with db.transaction():
        worker, now = meta.next_id(db, "workers"), db.now()
        db.run("INSERT INTO gone VALUES (?, 0)", worker)
    number, length, seeds = worker * FILES_PER_WORKER + 1, 0, _seed_fields(db, _SEEDS_IN_A_RECORD)
    name, crawl = FileName.spell(number, now), (_CRAWL, json.dumps({"id": meta.recall(db, "crawl_id")}))
    try:
        with closing(storage.create(name)) as file:
            while some := list(islice(seeds, _SEEDS_IN_A_RECORD)):
                file.write(record := warc.warcinfo(name, now, [_SOFTWARE, crawl, *some]))
                length += len(record)
            file.sync()
    except OSError as error:
        raise storage_failure(storage, error) from error
    with db.transaction():
        db.run("INSERT INTO warc VALUES (?, ?, ?)", number, name, length)
    finish_for(db, storage, [worker])


def _seed_fields(db: Database, step: int) -> Iterator[tuple[str, str]]:
    after = (-(1 << 63), 0)
    while rows := sorted(db.all(_SEEDS, *after, step)):
        for _, _, url, flags, weight in rows:
            yield (
                _SEED,
                url + " guessed-scheme" * bool(flags & Flag.GUESSED_SCHEME) + f" weight={weight}" * bool(weight),
            )
        after = rows[-1][0], rows[-1][1]


def read_fields(block: bytes) -> list[tuple[str, str]]:
    lines = (line.partition(": ") for line in block.decode(errors="replace").split("\r\n"))
    return [(name, text) for name, _, text in lines]


def manifest_in(about: Iterable[tuple[str, str]]) -> Manifest | None:
    """None for a file of format 1 or 2."""
    for name, text in about:
        if name == _CRAWL:
            with suppress(ValueError, TypeError, AttributeError):
                return Manifest(**{key: each for key, each in json.loads(text).items() if key in Manifest._fields})
    return None


def seed_lines(about: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (text for name, text in about if name == _SEED)


def seeds_in(lines: Iterable[str]) -> Iterator[Seed]:
    for href, *marks in (line.split(" ") for line in lines):
        if url := parse_link(href):
            weight = next((float(mark[7:]) for mark in marks if mark.startswith("weight=")), None)
            yield Seed(url, "guessed-scheme" in marks, login=None, typed=False, weight=weight)
