"""Makes a drawn page a capture, as capture.py does for a reply."""

from hashlib import sha256

from softstep.crawl.steps.capture import note_gist, tidy
from softstep.crawl.steps.exchange import Body, Fetched
from softstep.model.capture import Capture
from softstep.model.frontier import Task
from softstep.model.http import Head
from softstep.model.states import Flag, Kind
from softstep.model.url import stored_url
from softstep.store.captures.needs import Served


def rendered_page(task: Task, served: Served, head: Head, dom: Body) -> Fetched:
    """Its capture has the time of the served one, and is compared with the page's last rendering."""
    capture = Capture(task.id, task.host, task.url, Kind.PAGE, served.at, status=200, size=len(dom.data))
    capture.digest = capture.payload_digest = sha256(dom.data).hexdigest()
    capture.served, capture.previous, capture.content_type = served.id, task.previous, dom.media_type
    capture.server, capture.address = tidy(head.first("server")), served.address
    capture.elapsed_s = 0.0 if "#" in task.url else served.elapsed_s
    if task.earlier and task.earlier.rendering:
        capture.basis, capture.same = task.earlier.rendering, capture.digest == task.earlier.rendering_digest
        if not capture.same:
            note_gist(capture, dom)
    return Fetched(task, stored_url(task.url), head, dom, capture)


def as_first_seen(page: Fetched, served: Served) -> Fetched:
    """A page that was put off has a capture already, and is yet no revisit to the trap detector."""
    is_first = page.task.flags & Flag.UNREAD and served.id == page.task.previous and not served.previous
    return page._replace(task=page.task._replace(previous=None, earlier=None)) if is_first else page
