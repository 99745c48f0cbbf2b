"""How do hooks run over stored pages? With no request, and with each page's rows replaced as one."""

import asyncio
from collections.abc import Callable, Iterable

from softstep.crawl.context import Run
from softstep.crawl.steps.links import LinkFilter
from softstep.crawl.steps.run_hooks import HookRunner
from softstep.crawl.stored_pages import StoredPage, stored_pages
from softstep.model.capture import Finding
from softstep.model.commit import Commit
from softstep.model.frontier import Label
from softstep.model.states import Problem
from softstep.model.url import stored_url
from softstep.store.captures import hook_rows, problems
from softstep.store.db import meta
from softstep.store.frontier import urls

_PAGES_AT_ONCE = 200
_MAX_RELABELS = 8
"""Pages that label each other with ever new data would otherwise never be done."""


class Reprocessing:
    def __init__(self, run: Run, stopped: Callable[[], bool], notice: Callable[[str], None]) -> None:
        self._run, self._stopped, self._notice = run, stopped, notice
        self._runner = HookRunner(run.hooks, LinkFilter(run.settings, run.scope))
        self.pages = 0
        self._labellers: dict[tuple[int, int], tuple[int, int]] | None = None
        """While stored labels are being replaced: for each URL, the page that labelled it first, and how often."""

    async def everything(self) -> bool:
        """Returns whether it got to the end."""
        db = self._run.db
        last_old_row = meta.tally(db, "rows")
        self._labellers = {}
        await self._process(self._stored(None))
        await self.late_labels()
        if self._stopped():
            return False
        with db.transaction():
            hook_rows.drop_older(db, self._run.hooks.row_owners, last_old_row)
        return True

    async def late_labels(self) -> bool:
        """Show hooks the pages that were fetched before a hook labelled them. Returns whether there were any."""
        db, before = self._run.db, self.pages
        while not self._stopped() and (late := hook_rows.labelled_late(db, _PAGES_AT_ONCE)):
            await self._process(self._stored(list(late)))
            if not self._stopped():
                moved = {page: stored_url(href) for page, href in hook_rows.redirects(db, list(late)).items()}
                passed_on = {page: Label(url.host_id, url.fp, late[page]) for page, url in moved.items()}
                self._save(Commit(labels=[label for page, label in passed_on.items() if self._may_label(page, label)]))
                with db.transaction():
                    hook_rows.mark_labelled(db, late)
        return self.pages > before

    def _stored(self, only: list[int] | None) -> Iterable[StoredPage]:
        hooks = self._run.hooks.page

        def wanted(href: str, media_type: str) -> bool:
            url = stored_url(href)
            return any(hook.takes(url, media_type, hook.tag) for hook in hooks)

        return stored_pages(self._run.db, self._run.folder.storage, wanted, only)

    async def _process(self, pages: Iterable[StoredPage]) -> None:
        commit, findings = Commit(), dict[int, tuple[Finding, ...]]()
        for page, record_id in pages:
            if self._stopped():
                break
            draft = Commit()
            async with self._run.hooks.unless_stopped():
                await self._runner.run(page, record_id, draft)
                draft.labels = [label for label in _firsts(draft.labels) if self._may_label(page.task.id, label)]
                commit.absorb(draft)
                findings[page.task.id] = page.capture.findings
                self.pages += 1
            if len(commit.rows) >= _PAGES_AT_ONCE:
                self._save(commit, findings)
                commit, findings = Commit(), {}
                await asyncio.sleep(0)
        self._save(commit, findings)

    def _may_label(self, page: int, label: Label) -> bool:
        """As in a crawl the first page wins, but it may think again when its own label has changed."""
        if self._labellers is None:
            return True
        first, times = self._labellers.get(label.target, (page, 0))
        if first != page or times == _MAX_RELABELS:
            return False
        self._labellers[label.target] = (page, times + 1)
        return True

    def _save(self, commit: Commit, findings: dict[int, tuple[Finding, ...]] | None = None) -> None:
        db = self._run.db
        with db.transaction():
            hook_rows.replace(db, commit.rows)
            if findings:
                problems.forget(db, list(findings), [Problem.HOOK_ERRORS])
                problems.add(db, {page: found for page, found in findings.items() if found})
            urls.offer(db, commit.found, self._run.settings.max_queue_per_host)
            hook_rows.attach(db, commit.labels, overwrite=self._labellers is not None)
        for message in commit.notices:
            self._notice(message)


def _firsts(labels: list[Label]) -> Iterable[Label]:
    return {label.target: label for label in reversed(labels)}.values()
