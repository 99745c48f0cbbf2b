"""What links to what? The stored links as a graph of pages or of hosts, in bounded memory.

It is read in short steps, so that it holds no snapshot open beside a running crawl.
"""

from array import array
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from softstep.model.capture import unpack_links
from softstep.model.states import Kind
from softstep.store.db.protocol import Database
from softstep.store.queries import last_good
from softstep.store.queries.lookup import last_capture, steps


@dataclass
class Edges:
    """Pages go by their fingerprints, and hosts by their ids."""

    sources: "array[int]" = field(default_factory=lambda: array("q"))
    targets: "array[int]" = field(default_factory=lambda: array("q"))
    target_hosts: "array[int]" = field(default_factory=lambda: array("q"))
    """In a graph of pages, each target's host."""


def page_edges(db: Database, most: int, stopped: Callable[[], bool] = bool) -> Edges | None:
    """None if there are more than `most`."""
    edges = Edges()
    for host, fp, inner, outer in _linking(db, "hex(inner_links)", stopped):
        for target_host, target in unpack_links(host, inner, outer):
            edges.targets.append(target)
            edges.target_hosts.append(target_host)
        edges.sources.extend(array("q", [fp]) * (len(edges.targets) - len(edges.sources)))
        if len(edges.sources) > most:
            return None
    return edges


def host_edges(db: Database, most: int, stopped: Callable[[], bool] = bool, watched: Collection[int] = ()) -> Edges:
    """Each pair once: the first `most`, and as many again that lead to `watched` hosts."""
    edges, seen = Edges(), set[int]()
    for host, _, _, outer in _linking(db, "''", stopped):
        for target, _ in unpack_links(host, None, outer):
            if (pair := 3 * host ^ target) not in seen and len(seen) < most * (1 + (target in watched)):
                seen.add(pair)
                edges.sources.append(host)
                edges.targets.append(target)
        if len(seen) >= most * (2 if watched else 1):
            break
    return edges


def fetched_pages(db: Database) -> Iterator[int]:
    """Their fingerprints."""
    for after, end in steps(last_capture(db), 4096):
        rows = db.all(
            f"""SELECT fp FROM capture CROSS JOIN url WHERE capture.id > ? AND capture.id <= ?
            AND url.id = capture.page AND +url.capture = capture.id AND url.kind < {Kind.SITEMAP}""",
            after,
            end,
        )
        yield from (fp for (fp,) in rows)


def links_by_page(db: Database) -> Iterator[tuple[int, bytes, bytes]]:
    """Each page's fingerprint, with its packed links on its own host and on others."""
    return ((fp, inner, outer) for _, fp, inner, outer in _linking(db, "hex(inner_links)", bool))


def _linking(db: Database, inner: str, stopped: Callable[[], bool]) -> Iterator[tuple[int, int, bytes, bytes]]:
    """The capture that stands for each URL, unless it is noise."""
    for after, end in steps(last_capture(db)):
        if stopped():
            return
        for host, fp, own, other in db.all(
            f"""SELECT url.host, url.fp, {inner}, hex(outer_links) FROM capture CROSS JOIN url
            WHERE capture.id > ? AND capture.id <= ? AND url.id = capture.page AND noise IS NULL
            AND {last_good.stands("capture", "url.capture")}""",
            after,
            end,
        ):
            yield host, fp, bytes.fromhex(own), bytes.fromhex(other)
