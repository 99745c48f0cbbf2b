"""What can be told only once all of a site's pages are read? A check gathers it here, on disk."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from softstep.store.db.protocol import Database, Rows
from softstep.store.db.scratch import open_scratch


class Node(NamedTuple):
    """A page, by its URL's fingerprint."""

    fp: int
    url: str
    digest: str | None
    is_start: bool
    is_own: bool
    """It names no other URL as canonical."""
    is_whole: bool
    """Otherwise it is cut, or a script may yet give it another title."""
    title: str | None = None
    """With its site in front, if no other page should have it."""
    anchors: str | None = None
    """As JSON. None if they are not known."""


class Wish(NamedTuple):
    """The fragments by which one page links to another."""

    source: str
    url: str
    fragments: list[str]


_TABLES = (
    f"node ({', '.join(Node._fields).replace('fp', 'fp INTEGER UNIQUE')})",
    "edge (source, target, PRIMARY KEY (source, target)) WITHOUT ROWID",
    "listed (fp INTEGER PRIMARY KEY, sitemap)",
    "wish (target, source, url, fragments)",
    "target (url TEXT PRIMARY KEY, reason) WITHOUT ROWID",
)


@contextmanager
def open_site_graph() -> Iterator["SiteGraph"]:
    with open_scratch(_TABLES) as db:
        yield SiteGraph(db)


class SiteGraph:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _add(self, table: str, columns: str, rows: list[tuple[object, ...]]) -> None:
        if rows:
            self._db.run(f"INSERT OR IGNORE INTO {table} SELECT * FROM batch", batch=Rows(columns, rows))

    def add_page(self, node: Node, leads_to: Iterable[int], anchors: Collection[str] | None) -> None:
        node = node._replace(anchors=None if anchors is None else json.dumps(list(anchors)))
        self._add("node", ", ".join(Node._fields), [node])
        self._add("edge", "source, target", [(node.fp, each) for each in leads_to])

    def add_listed(self, sitemap: str, pages: Iterable[int]) -> None:
        self._add("listed", "fp, sitemap", [(fp, sitemap) for fp in pages])

    def add_wishes(self, wishes: Iterable[tuple[int, Wish]]) -> None:
        rows: list[tuple[object, ...]] = [
            (fp, each.source, each.url, json.dumps(each.fragments)) for fp, each in wishes
        ]
        self._add("wish", "target, source, url, fragments", rows)

    def add_targets(self, reasons: Mapping[str, str | None]) -> None:
        """Each with the reason why it went unchecked, if it did."""
        self._add("target", "url, reason", list(reasons.items()))

    def targets(self) -> list[tuple[str | None, int, str]]:
        """Each reason, with its number of targets and one of them."""
        return list(self._db.stream("SELECT reason, count(*), min(url) FROM target GROUP BY 1 ORDER BY 2 DESC, 1"))

    def wishes(self) -> Iterator[tuple[Wish, set[str] | None]]:
        """Each with the anchors of its target, if those are known."""
        rows = self._db.stream("SELECT target, source, url, fragments FROM wish ORDER BY target")
        for fp, group in groupby(rows, lambda row: row[0]):
            (stored,) = self._db.one("SELECT anchors FROM node WHERE fp = ?", fp) or (None,)
            anchors = None if stored is None else set(json.loads(stored))
            for _, source, url, fragments in group:
                yield Wish(source, url, json.loads(fragments)), anchors

    def namesakes(self) -> Iterator[list[Node]]:
        """Pages that share a title, in the order of fetching."""
        rows = self._db.stream(
            f"""SELECT {", ".join(Node._fields[:-1])} FROM node
            WHERE title IN (SELECT title FROM node GROUP BY 1 HAVING count(*) > 1) ORDER BY title, rowid"""
        )
        return (list(group) for _, group in groupby((Node(*row) for row in rows), lambda node: node.title))

    def orphans(self) -> Iterator[tuple[str, str]]:
        """Listed pages that no links lead to from a start, nor to a copy of them. Each with its sitemap."""
        return self._db.stream(
            """WITH RECURSIVE reached(fp) AS (
                SELECT fp FROM node WHERE is_start UNION SELECT target FROM reached JOIN edge ON source = reached.fp)
            SELECT url, sitemap FROM node JOIN listed USING (fp) WHERE is_own AND EXISTS (SELECT 1 FROM reached)
            AND digest NOT IN (SELECT digest FROM node WHERE fp IN reached AND digest IS NOT NULL)"""
        )
