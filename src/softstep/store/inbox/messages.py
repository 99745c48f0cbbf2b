"""What can a page of one host change among the URLs of another? Each kind of message, and how it is applied.

The numbers of the kinds and the order of their fields are part of the stored format. A message may be applied a while
after it was sent, so each checks that it still holds.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from softstep.model.frontier import Found, Label, Need, PageKey, Raise
from softstep.settings.table import Settings
from softstep.store.captures import hook_rows, problems, revisits
from softstep.store.db.protocol import Database
from softstep.store.frontier import depths, priority, redirect_loops, robots, traps, urls

Message = Any
"""A named tuple whose first field is the host."""


class Kind(IntEnum):
    """In the order in which they are applied."""

    LINK = 0
    RAISE = 1
    LABEL = 2
    SHORTCUT = 3
    PAGES_FOLDER = 4
    ROBOTS_HOP = 5
    LET_THROUGH = 6
    SECOND_TRY = 7
    LOOP = 8
    REVISIT = 9
    NEED = 10


NEED_LINKS = (Kind.LABEL, Kind.SHORTCUT, Kind.PAGES_FOLDER)
"""These may be about URLs whose links are still in the inbox, so they do not overtake those."""


class Handling(NamedTuple):
    form: type[Message]
    apply: Callable[[Database, Sequence[Message], Settings], None]


def _merge_links(db: Database, links: Sequence[Found], settings: Settings) -> None:
    urls.insert(db, urls.within_caps(db, links, settings.max_queue_per_host or 1 << 62))


def _queue_needs(db: Database, wanted: Sequence[Need], _: Settings) -> None:
    from softstep.store.captures import needs

    needs.queue(db, wanted)


HANDLING = {
    Kind.LINK: Handling(Found, _merge_links),
    Kind.RAISE: Handling(Raise, lambda db, raises, _: priority.move_up(db, raises)),
    Kind.LABEL: Handling(Label, lambda db, labels, _: hook_rows.attach(db, labels)),
    Kind.SHORTCUT: Handling(depths.Shortcut, lambda db, paths, settings: depths.shorten(db, paths, settings.max_depth)),
    Kind.PAGES_FOLDER: Handling(traps.PagesFolder, lambda db, folders, _: traps.queue_named_as_files(db, folders)),
    Kind.ROBOTS_HOP: Handling(robots.Hop, lambda db, hops, _: robots.queue_hops(db, hops)),
    Kind.LET_THROUGH: Handling(PageKey, lambda db, pages, _: traps.let_through(db, [page.id for page in pages])),
    Kind.SECOND_TRY: Handling(redirect_loops.SecondTry, lambda db, tries, _: redirect_loops.try_again(db, tries)),
    Kind.LOOP: Handling(redirect_loops.Looping, lambda db, pages, _: problems.record_loops(db, pages)),
    # Under a page limit, revisits go ahead of the new URLs that it may never let through.
    Kind.REVISIT: Handling(
        PageKey, lambda db, pages, settings: revisits.queue(db, pages, urgent=settings.max_pages is not None)
    ),
    Kind.NEED: Handling(Need, _queue_needs),
}
