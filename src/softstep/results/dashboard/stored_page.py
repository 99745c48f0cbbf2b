"""What does the dashboard show of one page: its versions, the content of one, and how two differ?"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from markupsafe import Markup

from softstep.model import media
from softstep.model.errors import UsageError
from softstep.model.url import Url, stored_url
from softstep.parse.html import decode
from softstep.results import snapshot
from softstep.results.bodies import Bodies
from softstep.results.dashboard.highlights import Line, lines_of
from softstep.results.dashboard.structure import as_html
from softstep.results.derived import open_derived
from softstep.results.reading.contents import Contents
from softstep.results.versions import Versions
from softstep.store.captures import changes
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import dashboard as dashboard_queries
from softstep.store.queries import history, last_good, lookup
from softstep.store.queries.dashboard import Fetch
from softstep.store.queries.lookup import CaptureRow

MAX_VERSIONS = 100
MAX_CHARS = 1_000_000
MAX_DIFF_LINES = 5000
_LEARNING_S = 0.5


class Stored(NamedTuple):
    capture: CaptureRow
    versions: list[Fetch]
    has_more: bool
    """Versions, beyond those."""
    has_assets: bool
    """Whether the crawl stores pictures and styles."""


class Text(NamedTuple):
    html: Markup
    remark: str | None


class Comparison(NamedTuple):
    stored: Stored
    """Of the version that is compared with `old`."""
    old: CaptureRow | None
    lines: list[Line]
    remark: str | None


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("xml", "json", "javascript"))


def version_of(db: Database, url: Url, version: int) -> CaptureRow:
    capture = lookup.capture_row(db, version)
    if capture is None or stored_url(capture.url).fp != url.fp:
        raise UsageError(f"{url.href} has no version {version}; it may have been pruned")
    return capture


def stored(folder: Folder, url: str, version: int, beside: int = 0) -> Stored | None:
    """The capture that `version` names, or that a link in the capture `beside` led to, or else the last good one."""
    with closing(folder.open_to_read()) as db:
        linked = snapshot.find(db, stored_url(url), snapshot.beside(history.visit(db, beside))) if beside else None
        return _stored(db, stored_url(linked.url), linked.id) if linked else _stored(db, stored_url(url), version)


def _stored(db: Database, url: Url, version: int) -> Stored | None:
    row = lookup.url_row(db, url)
    if row is None or row.capture is None:
        return None
    capture = version_of(db, url, version or last_good.as_of(db, row.capture))
    versions = dashboard_queries.versions(db, row.capture, MAX_VERSIONS + 1)
    return Stored(capture, versions[:MAX_VERSIONS], len(versions) > MAX_VERSIONS, meta.recall(db, "has_assets") is True)


@contextmanager
def _contents(folder: Folder, db: Database) -> Iterator[Contents]:
    """A request cannot wait for every page to be read. The first pages are enough to learn a site's template from."""
    with open_derived(folder, db) as derived:
        if not derived.taken_in():
            derived.catch_up(_LEARNING_S)
        yield derived.contents


def text(folder: Folder, capture: CaptureRow) -> Text:
    kind = capture.content_type or ""
    if not (capture.archived and capture.size):
        return Text(Markup(), "No body is stored.")
    if not is_text(kind):
        return Text(Markup(), "This is not text. softstep cat writes it to a file.")
    with closing(folder.open_to_read()) as db:
        bodies = Bodies(db, folder)
        if (body := bodies.read(capture, MAX_CHARS + 1)) is None:
            return Text(Markup(), bodies.losses.message("the text of {} is missing") or "It was pruned just now.")
        if kind in media.HTML:
            with _contents(folder, db) as contents:
                content = contents.of_all([capture]).get(capture.id)
            source = content.markdown if content else ""
            html, size = as_html(source[:MAX_CHARS]), len(source)
        else:
            html, size = Markup("<pre>{}</pre>").format(decode(body.data, body.charset)[0]), capture.size
    if size > MAX_CHARS:
        return Text(html, "This is the first megabyte. softstep cat writes it all.")
    return Text(html, None if size else "The page has no visible text.")


def compare(folder: Folder, url: str, old_id: int, new_id: int) -> Comparison:
    """Without `old_id`, with the version before. Without either, the page's latest change."""
    with closing(folder.open_to_read()) as db:
        page = stored_url(url)
        if (found := _stored(db, page, new_id)) is None:
            raise UsageError(f"{url} is not in the archive, so it has no versions to compare")
        if not (old_id or new_id) and (changed := changes.latest_change(db, found.capture.id)):
            found = found._replace(capture=version_of(db, page, changed))
        new, before = found.capture, changes.version_before(db, found.capture.id)
        old = version_of(db, page, old_id) if old_id else lookup.capture_row(db, before) if before else None
        if old is None and (change := changes.change_of(db, new.id)) != "new":
            remark = "The version before this change was pruned or lost." if change else "No earlier version is stored."
            return Comparison(found, None, [], remark)
        if failed := next((each for each in (old, new) if each and last_good.as_of(db, each.id) != each.id), None):
            cause = failed.error or f"it answered {failed.status}"
            return Comparison(found, old, [], f"One of these fetches says nothing about the page: {cause}.")
        with _contents(folder, db) as contents:
            ((_, diff),) = Versions(db, contents).between([(old, new)], with_diff=True)
    if diff is None and not (old and old.digest and old.digest == new.digest):
        return Comparison(found, old, [], "These cannot be compared: one is no text, or is too large, pruned or lost.")
    if not diff:
        is_same = old is None or old.digest == new.digest
        remark = "The two are the same." if is_same else "The content is the same. Only the markup around it differs."
        return Comparison(found, old, [], remark)
    lines = diff.removesuffix("\n").split("\n")[2:]
    shown = lines_of(lines[:MAX_DIFF_LINES])
    if all(line.kind in ("same", "gap") for line in shown):
        return Comparison(found, old, [], "They differ only in empty lines.")
    more = f"These are the first {MAX_DIFF_LINES:,} lines. softstep diff writes them all."
    return Comparison(found, old, shown, more if len(lines) > MAX_DIFF_LINES else None)
