"""What do the stored pages hold that was not looked for when they were fetched? Answered with no request."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from softstep.crawl.capturing import MAX_PARSED_BYTES, Body
from softstep.crawl.links import Linker
from softstep.crawl.visit import Visitor
from softstep.model import media
from softstep.model.reasons import Kind
from softstep.model.reply import Head
from softstep.model.settings import Settings
from softstep.model.url import stored_url
from softstep.model.work import Capture, Commit, Task
from softstep.parse.codings import Decoding
from softstep.policy.scope import Scope
from softstep.store import frontier, replay
from softstep.store.database import Database


class StoredPage(NamedTuple):
    task: Task
    head: Head
    body: Body


def stored_pages(db: Database, archive: Path, wanted: Callable[[str, str], bool]) -> Iterator[StoredPage]:
    """Each page's latest 2xx answer, if it is `wanted` by URL and media type."""
    for task, capture, media_type, size in replay.answered_pages(db):
        if wanted(task.url, media_type):
            with replay.exchange(db, archive, capture) as (head, payload):
                data = b"".join(Decoding(payload, head.joined("content-encoding"), min(size, MAX_PARSED_BYTES)))
            yield StoredPage(task, head, Body(data, media_type, media.declared_type(head.joined("content-type"))[1]))


def find_assets(db: Database, archive: Path, settings: Settings, scope: Scope) -> None:
    """`--assets` has been turned on for a crawl that already has pages."""
    visitor = Visitor(settings, Linker(settings, scope), None)
    for task, head, body in stored_pages(db, archive, lambda _, kind: kind in media.HTML or kind == "text/css"):
        commit = Commit()
        visitor.visit(
            task, stored_url(task.url), head, body, Capture(task.id, task.host, task.url, Kind.PAGE, 0), commit
        )
        if assets := [found for found in commit.found if found.kind == Kind.ASSET]:
            with db.transaction():
                frontier.offer(db, assets, settings.max_queue_per_host)
