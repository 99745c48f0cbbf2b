"""How do hooks run over stored pages? With no request, and with each page's rows replaced as one."""

import asyncio
from collections.abc import Callable, Iterable

from softstep.crawl.hooking import HookRunner
from softstep.crawl.links import Linker
from softstep.crawl.opening import Run
from softstep.crawl.rereading import StoredPage, stored_pages
from softstep.model.url import stored_url
from softstep.model.work import Commit
from softstep.store import facts, frontier, rows

_PAGES_AT_ONCE = 200


class Reprocessing:
    def __init__(self, run: Run, stopped: Callable[[], bool], notice: Callable[[str], None]) -> None:
        self._run, self._stopped, self._notice = run, stopped, notice
        self._runner = HookRunner(run.hooks, Linker(run.settings, run.scope))
        self.pages = 0

    async def everything(self) -> bool:
        """Returns whether it got to the end."""
        db = self._run.db
        last_old_row = facts.tally(db, "rows")
        await self._process(self._stored(None), overwrite=True)
        await self.late_labels()
        if self._stopped():
            return False
        with db.transaction():
            rows.drop_older(db, self._run.hooks.row_owners, last_old_row)
        return True

    async def late_labels(self) -> bool:
        """Show hooks the pages that were fetched before a hook labelled them. Returns whether there were any."""
        db, before = self._run.db, self.pages
        while not self._stopped() and (late := rows.labelled_late(db, _PAGES_AT_ONCE)):
            await self._process(self._stored(late), overwrite=False)
            if not self._stopped():
                with db.transaction():
                    rows.mark_labelled(db, late)
        return self.pages > before

    def _stored(self, only: list[int] | None) -> Iterable[StoredPage]:
        hooks = self._run.hooks.page

        def wanted(href: str, media_type: str) -> bool:
            url = stored_url(href)
            return any(hook.takes(url, media_type, hook.tag) for hook in hooks)

        return stored_pages(self._run.db, self._run.folder.archive, wanted, only)

    async def _process(self, pages: Iterable[StoredPage], *, overwrite: bool) -> None:
        commit = Commit()
        for task, head, body, capture, record_id in pages:
            if self._stopped():
                break
            draft = Commit()
            await self._runner.run(task, head, body, capture, draft, record_id)
            commit.absorb(draft)
            self.pages += 1
            if len(commit.rows) >= _PAGES_AT_ONCE:
                self._save(commit, overwrite)
                commit = Commit()
                await asyncio.sleep(0)
        self._save(commit, overwrite)

    def _save(self, commit: Commit, overwrite: bool) -> None:
        db = self._run.db
        with db.transaction():
            rows.replace(db, commit.rows)
            frontier.offer(db, commit.found, self._run.settings.max_queue_per_host)
            rows.attach(db, commit.labels, overwrite=overwrite)
        for message in commit.notices:
            self._notice(message)
