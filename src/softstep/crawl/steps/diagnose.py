"""Why may the crawl stop short at this page? What is found here goes into the warnings.

Errors and cut bodies need no finding: the store reads those from the capture.
"""

from collections.abc import Iterator

from softstep.crawl.steps.exchange import Extracted, Fetched
from softstep.model.capture import Finding
from softstep.model.states import Flag, Kind, Problem, State
from softstep.parse import shell
from softstep.policy.scope import Scope, same_site
from softstep.settings.table import Settings


class Diagnoser:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._renders = settings.render != "off"
        self._scope, self._follows_links = (
            scope,
            settings.scope != "seeds" and settings.max_depth != 0 and settings.follow == "links",
        )

    def diagnose(self, page: Fetched, extracted: Extracted) -> None:
        if page.capture.kind is Kind.PAGE and page.head.status < 400:
            page.capture.findings += (*self._of_content(page, extracted), *self._of_links(page, extracted))

    def _of_content(self, page: Fetched, extracted: Extracted) -> Iterator[Finding]:
        task, url, _, body, _ = page
        markup, target = extracted.markup, extracted.redirect or extracted.refresh
        if target and shell.is_login_path(target.path) and not shell.is_login_path(url.path):
            yield Finding(Problem.NEEDS_LOGIN, "redirect", target.href)
        elif markup and not self._renders and shell.needs_script(markup, body.data, body.charset):
            yield Finding(Problem.NEEDS_BROWSER, "script")
        elif markup and task.flags & Flag.SEED:
            is_told = task.hops and shell.is_login_path(url.path)  # by the redirect that led here
            if not is_told and shell.is_login_form(markup, body.data, body.charset):
                yield Finding(Problem.NEEDS_LOGIN, "form")

    def _of_links(self, page: Fetched, extracted: Extracted) -> Iterator[Finding]:
        for sheet, _ in extracted.stylesheets:
            if self._scope.check(sheet, Kind.ASSET, depth=0)[1] is State.EXCLUDED:
                yield Finding(Problem.LEFT_SCOPE, "stylesheet", sheet.href)
                break
        if not self._follows_links:
            return
        url, capture, is_seed = page.url, page.capture, page.task.flags & Flag.SEED
        inside = self._scope.contains
        # A seed's redirect is followed wherever it leads, so there it is the last page that tells.
        target = extracted.refresh or (None if is_seed else extracted.redirect)
        if target and not inside(target):
            yield Finding(Problem.LEFT_SCOPE, "redirect", target.href)
        elif is_seed and not extracted.redirect and page.task.hops and not inside(url):
            yield Finding(Problem.LEFT_SCOPE, "seed", url.href)
        elif is_seed and not capture.crawlable:
            nearby = [link for link, _ in extracted.links or () if same_site(link, url) and not inside(link)]
            if nearby:
                yield Finding(Problem.LEFT_SCOPE, "links", nearby[0].href)
        # A page that is also noindex is an edit form or the like, which nobody misses.
        if extracted.nofollow and (is_seed or not capture.noindex):
            yield Finding(Problem.NOFOLLOW, "nofollow")
