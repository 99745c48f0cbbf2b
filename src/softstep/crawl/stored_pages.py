"""What do the stored pages hold that was not looked for when they were fetched? Answered with no request."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from softstep.crawl.steps.actions import ActionGuard
from softstep.crawl.steps.exchange import Body, Fetched
from softstep.crawl.steps.extract import NOFOLLOW_NOTE, Extractor
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.links import Lineage, LinkFilter
from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.errors import StorageError
from softstep.model.http import MAX_PARSED_BYTES, Head
from softstep.model.states import Kind, Problem
from softstep.model.url import stored_url
from softstep.parse.content_encoding import Decoding
from softstep.policy.scope import Scope
from softstep.settings.table import Settings
from softstep.store.archive.storage import Storage
from softstep.store.captures import problems, replay
from softstep.store.db.protocol import Database
from softstep.store.frontier import urls

_LINKING_BYTES = 10_000_000


class StoredPage(NamedTuple):
    fetched: Fetched
    record_id: str


def stored_pages(
    db: Database, archive: Storage, wanted: Callable[[str, str], bool], only: list[int] | None = None
) -> Iterator[StoredPage]:
    """Each page's latest 2xx answer, if it is `wanted` by URL and media type."""
    for task, number, at, media_type, size, digest, truncated, served in replay.answered_pages(db, only):
        if wanted(task.url, media_type):
            head, data = read_body(db, archive, number, size)
            body = Body(data, media_type, media.declared_type(head.joined("content-type"))[1])
            capture = Capture(task.id, task.host, task.url, Kind(task.kind), at, digest=digest, truncated=truncated)
            capture.served = served
            yield StoredPage(
                Fetched(task, stored_url(task.url), head, body, capture), replay.record_id(db, archive, number)
            )


def read_body(db: Database, archive: Storage, capture: int, size: int) -> tuple[Head, bytes]:
    with replay.exchange(db, archive, capture) as (head, payload):
        return head, b"".join(Decoding(payload, head.joined("content-encoding"), min(size, MAX_PARSED_BYTES)))


def linking_pages(db: Database, archive: Storage, urls: list[int]) -> list[Fetched]:
    """The pages that these URLs were found on, as far as they can be read just now and are not too many bytes."""
    pages, room = [], _LINKING_BYTES
    with suppress(StorageError):
        for page, _ in stored_pages(db, archive, lambda _, kind: kind in media.HTML, replay.sources_of(db, urls)):
            if (room := room - len(page.body.data)) < 0:
                break
            pages.append(page)
    return pages


def find_assets(db: Database, archive: Storage, settings: Settings, scope: Scope) -> None:
    """`--assets` or `--check-links` has been turned on for a crawl that already has pages."""
    extractor, link_filter = Extractor(settings, scope), LinkFilter(settings, scope)
    for page, _ in stored_pages(db, archive, lambda _, kind: kind in (*media.HTML, "text/css")):
        if assets := link_filter.assets(page.task, extractor.extract(page, Commit()).assets):
            with db.transaction():
                urls.offer(db, assets, settings.max_queue_per_host)


def find_links_behind_nofollow(
    db: Database, archive: Storage, settings: Settings, scope: Scope, identity: Identity
) -> None:
    """`--ignore-nofollow` has been turned on for a crawl that already has pages."""
    extractor, link_filter = Extractor(settings, scope), LinkFilter(settings, scope)
    guard = ActionGuard(settings, identity, scope, link_filter)
    for pages in replay.pages_noted(db, NOFOLLOW_NOTE):
        for page, _ in stored_pages(db, archive, lambda href, _: scope.is_own_site(stored_url(href).host), pages):
            extracted = extractor.extract(page, draft := Commit())
            guard.examine(page, extracted, draft)
            link_filter.offer_all(page, extracted, Lineage(), draft)
            with db.transaction():
                urls.offer(db, draft.found, settings.max_queue_per_host)
                replay.save_links(db, page.capture)
                problems.forget(db, [page.task.id], [Problem.NOFOLLOW])
