"""Keeps a crawl that holds credentials away from links that would log it out or change something.

A URL is judged when it is selected, however it was found. What only its link shows is kept with it as a flag.
"""

from softstep.crawl.steps.exchange import Base, Extracted, Fetched
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.links import LinkFilter
from softstep.crawl.steps.resolve import LinkResolver
from softstep.model.commit import Commit
from softstep.model.frontier import Task
from softstep.model.states import Flag, Kind
from softstep.model.url import stored_url
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

_REMEMBERED = 100_000


class ActionGuard:
    def __init__(self, settings: Settings, identity: Identity, scope: Scope, link_filter: LinkFilter) -> None:
        self.is_on = identity.has_credentials and not settings.follow_actions
        self._scope, self._link_filter, self._resolve = scope, link_filter, LinkResolver().resolve
        self._has_session = identity.has_session
        self._flagged: dict[int, str] = {}
        """By fingerprint, since a queue may hold a copy of the URL from before it had its flag."""

    def examine(self, page: Fetched, extracted: Extracted, draft: Commit) -> None:
        """Flag the links that are known as actions by their text. Call it while the page has its tree."""
        if not (self.is_on and extracted.markup and extracted.links):
            return
        from softstep.parse import controls
        from softstep.policy import actions

        markup, task, base = extracted.markup, page.task, extracted.base or Base(page.url.href)
        named: list[tuple[str, str | None]] = [*controls.labels(markup, markup.source())]
        if len(self._flagged) > _REMEMBERED:
            self._flagged.clear()
        for href, label in dict.fromkeys(named + [(href, None) for href in controls.confirmed_links(markup)]):
            # A script's button has no address of its own.
            for url, _ in self._resolve([href] if href.partition("#")[0].strip() else [], base):
                cause = "the script on its link" if label is None else actions.by_label(label, url.path)
                is_way_back = "?" not in url.path and page.url.path.startswith(url.path.removesuffix("/") + "/")
                is_new = url.fp not in self._flagged and url.fp != page.url.fp
                if cause and is_new and not is_way_back and self._scope.is_own_site(url.host):
                    self._flagged[url.fp] = cause
                    offer = self._link_filter.offer
                    draft.found.append(offer(url, Kind.PAGE, depth=task.depth + 1, source=task.id, flags=Flag.ACTION))

    def forbids(self, task: Task) -> str | None:
        """Why, if it does."""
        url = stored_url(task.url)
        if (task.flags & Flag.SEED and not task.hops) or not self._scope.is_own_site(url.host):
            return None
        from softstep.policy import actions

        if self._has_session and actions.logs_in(url.path):
            return "it is a login page"
        if cause := actions.by_url(url.path) or self._flagged.get(task.fp):
            return f"going by {cause}"
        return "going by the text of its link" if task.flags & Flag.ACTION else None
