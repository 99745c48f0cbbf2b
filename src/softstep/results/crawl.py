"""The public face of reading a crawl. Nothing here sends a request or holds up a run."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from typing import IO, TYPE_CHECKING

from softstep.model.errors import UsageError
from softstep.model.log import warn
from softstep.model.results import Hits, Status, Trap, Verification, Why
from softstep.model.seed import read_seed, without_login
from softstep.model.traps import Ruling
from softstep.model.units import parse_time
from softstep.model.url import Url, stored_url
from softstep.results import status
from softstep.results.export.fields import Fields, Row, Selection, Since, checked_selector, choose
from softstep.store.captures import changes
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import last_good, lookup

if TYPE_CHECKING:
    from softstep.results.check.site import Check
    from softstep.results.report.figures import Report


def open_crawl(folder: str | os.PathLike[str]) -> "Crawl":
    """Raises UsageError if `folder` is no crawl, or was written by a newer softstep."""
    return Crawl(folder)


class Crawl:
    """Each call reads the crawl as it is at that moment. It holds nothing open, and threads may share it.

    A call that reads many pages goes on past damage in the archive, and logs a warning of what it left out.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Folder(folder)
        self.folder = self._folder.path
        self._folder.open_to_read().close()

    def _database(self) -> closing[Database]:
        return closing(self._folder.open_to_read())

    def status(self) -> Status:
        with self._database() as db:
            return status.status(db, self._folder)

    def why(self, url: str, *, compare: bool = True) -> Why:
        """Without `compare`, it spends no time on looking for near copies."""
        from softstep.results.why import why

        with self._database() as db:
            return why(db, _spelled(db, url), self._folder if compare else None, running=self._folder.in_use())

    def _table(self, chosen: Selection) -> Iterator[Row]:
        from softstep.results.export.tables import table_rows

        return table_rows(self._folder, chosen)

    def pages(
        self,
        *,
        fields: Fields = None,
        since: Since = None,
        clean: bool = False,
        select: str | None = None,
        use: str | None = None,
    ) -> Iterator[Row]:
        """Each page's latest fetch, or with `clean` its last good one, as the rows that `softstep export` writes."""
        return self._table(choose("pages", fields, since, clean, select=select, use=use))

    def captures(
        self,
        *,
        fields: Fields = None,
        since: Since = None,
        clean: bool = False,
        select: str | None = None,
        use: str | None = None,
    ) -> Iterator[Row]:
        """Every fetch of every page, oldest first."""
        return self._table(choose("captures", fields, since, clean, select=select, use=use))

    def chunks(
        self,
        *,
        fields: Fields = None,
        since: Since = None,
        clean: bool = True,
        select: str | None = None,
        use: str | None = None,
        chunk_size: int | None = None,
    ) -> Iterator[Row]:
        """Each page's Markdown, in pieces for retrieval."""
        return self._table(choose("chunks", fields, since, clean, select=select, use=use, chunk_size=chunk_size))

    def links(
        self, *, fields: Fields = None, since: Since = None, clean: bool = False, use: str | None = None
    ) -> Iterator[Row]:
        return self._table(choose("links", fields, since, clean, use=use))

    def broken(self, *, fields: Fields = None, since: Since = None) -> Iterator[Row]:
        """Links, pictures and scripts that end in an error. `unchecked` says how many targets it cannot speak for."""
        return self._table(choose("broken", fields, since))

    def unchecked(self) -> int:
        """How many targets of links were never requested, or turned the crawl away."""
        from softstep.results.check.fates import count_unchecked

        with self._database() as db:
            return count_unchecked(db)

    def check(self, *, ignore: str | Iterable[str] = (), progress: Callable[[int, int], None] | None = None) -> "Check":
        """What is wrong with the site as it is stored, without the kinds of finding in `ignore`."""
        from softstep.model.faults import read_kinds
        from softstep.results.check.site import check

        with self._database() as db:
            return check(self._folder, db, read_kinds(ignore, "--ignore"), progress)

    def hosts(self, *, fields: Fields = None) -> Iterator[Row]:
        return self._table(choose("hosts", fields))

    def skipped(self, *, fields: Fields = None) -> Iterator[Row]:
        return self._table(choose("skipped", fields))

    def rows(self, plugin: str | None = None, *, fields: Fields = None, since: Since = None) -> Iterator[Row]:
        """What `on_page` hooks yielded: all of it, or one plug-in's."""
        return self._table(choose("rows", fields, since, plugin=plugin))

    def changes(self, *, fields: Fields = None, since: Since = None, select: str | None = None) -> Iterator[Row]:
        """What recrawls found `new`, `changed` or `gone`, oldest first."""
        return self._table(choose("changes", fields, since, select=select))

    def diff(self, url: str, from_: Since = None, to: Since = None, *, select: str | None = None) -> str:
        """A unified diff of the page's Markdown between two times, or else of its latest change.

        It is empty if the content is the same. Raises UsageError if a version is not in the archive, or is no text.
        """
        from softstep.results.diff import diff

        start, end = None if from_ is None else _moment(from_, "--from"), _moment(to, "--to")
        with self._database() as db:
            return diff(self._folder, db, _spelled(db, url), start, end, select and checked_selector(select))

    def export(
        self,
        output: str | os.PathLike[str] | IO[bytes],
        table: str = "pages",
        *,
        format: str | None = None,
        fields: Fields = None,
        since: Since = None,
        clean: bool | None = None,
        select: str | None = None,
        use: str | None = None,
        sync: bool = False,
        chunk_size: int | None = None,
        progress: Callable[[int, int], None] | None = None,
        at: str | datetime | None = None,
    ) -> int:
        """Write what `softstep export` writes, to a path or a binary stream. Gives how many rows, records or files."""
        from softstep.results.export.writing import Order, export

        chosen = choose(table, fields, since, clean, select=select, use=use, chunk_size=chunk_size)
        return export(Order(self._folder, chosen, progress, bool(fields), clean, sync, _moment(at)), output, format)

    def search(self, query: str, limit: int = 10, *, progress: Callable[[int, int], None] | None = None) -> Hits:
        """The best pages for a query. The index catches up first, and tells `progress` the work done, and all of it."""
        from softstep.results.search import Index

        index = Index(self._folder)
        index.catch_up(progress=progress)
        found = index.search(query, limit)
        for message in filter(None, (index.left_out, index.set_aside)):
            warn(message)
        return found

    def body(self, url: str, at: str | datetime | None = None, *, rendered: bool = False) -> bytes:
        """What the server sent, without its Content-Encoding, in the last good capture: of all, or before `at`.

        With `rendered`, what the browser made of it.
        Raises UsageError if it was never stored or is pruned, and StorageError if its record is damaged.
        """
        return b"".join(self.stream(url, at, rendered=rendered))

    def stream(self, url: str, at: str | datetime | None = None, *, rendered: bool = False) -> Iterator[bytes]:
        """As `body`, a part at a time."""
        from softstep.results.bodies import Bodies

        with self._database() as db:
            wanted = _spelled(db, url)
            row = lookup.url_row(db, wanted)
            latest = (row and row.capture) or lookup.robots_capture(db, wanted)
            number = changes.version_at(db, last_good.as_of(db, latest), _moment(at)) if latest else None
            capture = lookup.capture_row(db, last_good.as_of(db, number)) if number else None
            if capture is None:
                when = f" as of {at}" if at and latest else "; softstep why tells what became of it"
                raise UsageError(f"{wanted.href} is not in the archive{when}")
            if rendered and not capture.served:
                raise UsageError(f"{wanted.href} was not rendered. Leave out --rendered, or crawl with --render always")
            if capture.served and not rendered:
                capture = lookup.capture_row(db, capture.served) or capture
            yield from Bodies(db, self._folder).stream(capture)

    def report(self, *, compare: bool = True, progress: Callable[[str, int, int], None] | None = None) -> "Report":
        """Without `compare`, it does not look for near copies. `progress` is told a step, its work done, and all."""
        from softstep.results.report.figures import report

        with self._database() as db:
            return report(self._folder, db, compare=compare, progress=progress)

    def traps(self) -> list[Trap]:
        from softstep.results.traps import traps

        with self._database() as db:
            return traps(db)

    def allow(self, trap: str) -> None:
        """Fetch a trap's URLs after all: at once if the crawl is running, and else in its next run."""
        self._rule(trap, Ruling.ALLOW)

    def block(self, trap: str) -> None:
        """Exclude a trap's URLs, and all others of its pattern, for good."""
        self._rule(trap, Ruling.BLOCK)

    def _rule(self, trap: str, ruling: Ruling) -> None:
        from softstep.results.traps import rule

        with self._database() as db:
            rule(db, trap, ruling)

    def verify(self) -> Verification:
        from softstep.results.verify import verify

        with self._database() as db:
            return verify(db, self._folder.find_storage(db, afresh=True), self._folder.path)


def _moment(at: str | datetime | None, flag: str = "--at") -> float:
    """The end of the day or the second that `at` names, since that is all it tells."""
    try:
        spread_s = 0.0005 if not isinstance(at, str) or "." in at else 0.9995 if ":" in at else 86399.9995
        return math.inf if at is None else parse_time(at) + spread_s
    except ValueError as error:
        raise UsageError(f"{flag} {at!r}: {error}") from None


def _spelled(db: Database, text: str) -> Url:
    """The URL that the user means. Without a scheme, it is whichever the crawl fetched."""
    try:
        seed = read_seed(text, typed=False)
    except ValueError as error:
        raise UsageError(f"{without_login(text)!r}: {error}") from None
    if seed.guessed_scheme:
        row, plain = lookup.url_row(db, seed.url), stored_url("http" + seed.url.href.removeprefix("https"))
        seed = seed._replace(url=plain) if not (row and row.capture) and lookup.url_row(db, plain) else seed
    is_route = seed.route and (
        meta.recall(db, "renders") not in (None, "off") or lookup.url_row(db, seed.with_route().url)
    )
    return seed.with_route().url if is_route else seed.url
