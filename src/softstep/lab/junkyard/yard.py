"""What does the junkyard answer? Every link is relative, so that it works under a proxy's path prefix."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from softstep.lab import tree
from softstep.lab.junkyard import faults, mazes
from softstep.lab.junkyard.faults import Fault
from softstep.lab.server import Request, Response

TREE = "tree"
OTHER_SITES: dict[str, Callable[[], mazes.Site]] = {
    "calendar": mazes.calendar,
    "quotes": lambda: mazes.calendar(lambda day: mazes.prose(day, 20)),
    "months": lambda: mazes.month_calendar,
    "facets": lambda: mazes.facets,
    "path-filters": lambda: mazes.path_filters,
    "endless-path": lambda: mazes.endless_path,
    "tarpit": lambda: mazes.tarpit,
    "shop": mazes.shop,
    "comic": mazes.comic,
    "wiki": mazes.wiki,
    "taxonomy": mazes.taxonomy,
    "editions": mazes.editions,
    "catalogue": mazes.catalogue,
}

MAX_TARGET_CHARS = 8190
"""Apache's limit. Some sites repeat the target in every link."""

_NOT_FOUND = Response(404, b"<!doctype html><title>Not found</title>\n")
_FROM_ROOT = re.compile(r"""(?<=href=["'])/|(?<=src=")/""")
_ENTRANCES = ("/", tree.path_of(0))


@dataclass(frozen=True)
class Plan:
    site: str = TREE
    nodes: int = tree.NODES
    prose: bool = False
    delay_s: float = 0
    robots: bytes | None = None
    faults: Sequence[Fault] = ()


class Yard:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._is_tree = plan, plan.site == TREE
        self._site = (
            mazes.binary_tree(plan.prose, last=plan.nodes - 1, frame=_plain)
            if self._is_tree
            else OTHER_SITES[plan.site]()
        )

    def answer(self, request: Request) -> Response:
        response = self._response(request.target)
        if request.method == "HEAD" and response.status == 200:  # these faults are in the body, which it does not get
            response = response._replace(raw=None, body=response.body or self._page(request.target) or b"")
        return response._replace(wait_s=self._plan.delay_s) if self._plan.delay_s else response

    def _response(self, target: str) -> Response:
        if len(target) > MAX_TARGET_CHARS:
            return Response(414)
        path, robots = target.partition("?")[0], self._plan.robots
        if path == "/robots.txt":
            return _NOT_FOUND if robots is None else Response(body=robots, content_type="text/plain; charset=utf-8")
        if self._is_tree and path == "/":
            return Response(302, headers=(("Location", "." + tree.path_of(0)),))
        page = faults.without_loop(target)
        if (body := self._page(page)) is None:
            return _NOT_FOUND
        kind = None if path in _ENTRANCES else faults.chosen(self._plan.faults, page)
        return faults.KINDS[kind](target, body) if kind else Response(body=body)

    def _page(self, target: str) -> bytes | None:
        path = target.partition("?")[0]
        try:
            page = self._site(path if self._is_tree else target)
        except (ValueError, LookupError, OverflowError):  # such as the 30th of February
            return None
        return None if page is None else _FROM_ROOT.sub("../" * (path.count("/") - 1) or "./", page).encode()


def _plain(body: str, *links: mazes.Link, title: str) -> str:
    items = "".join(f'<li><a href="{href}">{text}</a>\n' for href, text in links)
    return f"<!doctype html>\n<title>{title}</title>\n{body}\n<ul>\n{items}</ul>\n"
