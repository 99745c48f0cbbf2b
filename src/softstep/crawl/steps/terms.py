"""Notes in a capture what its site says, at this moment, about the uses of the page."""

from softstep.crawl.hosts.robots import RobotsCache
from softstep.crawl.steps.exchange import Fetched
from softstep.model.states import Kind
from softstep.parse import usage


def note_terms(page: Fetched, robots: RobotsCache, token: str) -> None:
    """Call it after the page is parsed, which notes its meta tags."""
    task, url, head, body, capture = page
    if capture.kind is Kind.CHECK:  # nothing of it is kept
        return
    media_type = task.earlier.media_type if task.earlier and capture.revalidated else body.media_type
    said = (capture.usage or 0) | usage.in_head(head, token, media_type)
    if (rules := robots.last_rules(url.origin)) is None:  # in a repair, if the file is on another host
        said |= usage.Source.ROBOTS_TXT.saying(usage.UNREAD)
    elif rules.terms:
        said |= rules.terms.usage(url.document.target)
    if task.earlier and (capture.same or capture.revalidated):
        said = usage.revisited(said, task.earlier.usage, not_modified=capture.revalidated)
    capture.usage = said
