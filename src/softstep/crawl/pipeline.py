"""The life of a page, from its reply to the batch that will be committed.

Before this, the scheduler has selected the URL (steps/select.py), had a ticket from the gate, built the request
(steps/request.py) and sent it. After it, the worker commits the batch (store/session.py).

To do something more for each page, write a module in steps/ and call it in `Pipeline._read`.
"""

import time
from collections.abc import Coroutine

from softstep.crawl.batch import Batch
from softstep.crawl.context import Run
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.capture import BodyReader, is_large
from softstep.crawl.steps.diagnose import Diagnoser
from softstep.crawl.steps.exchange import Exchange, Extracted, Fetched, Sought
from softstep.crawl.steps.extract import Extractor
from softstep.crawl.steps.outcome import OutcomeRecorder
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.pauses import PauseKeeper
from softstep.crawl.steps.terms import note_terms
from softstep.crawl.steps.triage import Triage
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.frontier import Task
from softstep.model.states import State
from softstep.policy.pace import Gap


class Pipeline:
    def __init__(self, run: Run, batch: Batch, parts: Parts) -> None:
        self._outcomes = OutcomeRecorder(run.settings, run.scope, batch)
        self._pauses, self._triage = PauseKeeper(run.folder.path, batch), Triage(batch, parts.session)
        self._diagnoser = Diagnoser(run.settings, run.scope)
        self._bodies = BodyReader(str(run.folder.path), keep_all=bool(run.hooks.page))
        self._extractor = Extractor(run.settings, run.scope, recrawling=run.recrawl is not None)
        self._links, self._traps, self._aliases, self._actions, self._session = parts
        self._token, self._render = run.settings.token, run.settings.render
        self._hooks = None
        if run.hooks.page or run.hooks.link:
            from softstep.crawl.steps.run_hooks import HookRunner

            self._hooks = HookRunner(run.hooks, parts.links)

    async def process(self, exchange: Exchange) -> Gap:
        """Take a reply through every step. Gives the rest that its host is to have.

        The page's links and rows are gathered in a draft, which joins the batch with its capture in the last step. So
        a commit that is made while a hook waits never holds the one without the other.
        """
        self._pauses.note(exchange)  # If the site asks for a pause, make that durable first.
        if self._session and not exchange.selection.login:
            self._session.redact(exchange)  # Take the session's secrets out.
        await self._bodies.read(exchange)  # Decode, digest, make WARC records, compare with the last visit.
        if self._session and exchange.selection.login:
            self._session.advance(exchange)  # If this is a step of the login, work out the next.
        self._triage.judge(exchange, time.monotonic())  # Is this the URL's answer, or its host's trouble, or ours?
        draft, host = Commit(), exchange.host
        page = exchange.fetched  # None for a robots.txt, a retry, or no answer.
        if page:
            records = page.capture.records
            await self._read(host, page, records and records.record_id, draft, may_put_off=True)
        elif exchange.task and not exchange.capture.retried:
            self._traps.steer(exchange.task, [])
        self._outcomes.record(exchange, draft, time.monotonic())  # Done, failed or queued again.
        return self._outcomes.host_gap(exchange)

    async def read_stored(
        self, host: LeasedHost, page: Fetched, record_id: str | None, draft: Commit, sought: Sought
    ) -> None:
        """For a page that was put off, or its rendering. `conclude` must follow."""
        await self._read(host, page, record_id, draft, sought=sought)

    def conclude(
        self, host: LeasedHost, task: Task, draft: Commit, state: State, capture: Capture | None = None
    ) -> None:
        self._outcomes.record_stored(host, task, draft, state, capture, time.monotonic())

    async def _read(
        self,
        host: LeasedHost,
        page: Fetched,
        record_id: str | None,
        draft: Commit,
        *,
        may_put_off: bool = False,
        sought: Sought | None = None,
    ) -> None:
        capture = page.capture
        extracted = None if capture.same else self._extractor.extract(page, draft, sought)  # Title, noise, links.
        if may_put_off and self._waits_for_browser(host, page, extracted):  # Then crawl/rendering/ brings it back.
            draft.notices.clear()
        elif extracted:
            self._actions.examine(page, extracted, draft)  # If we are logged in, flag links such as "Log out".
            lineage = self._traps.examine(page, extracted)  # Weigh the page as evidence of a trap.
            self._links.offer_all(page, extracted, lineage, draft)  # Check its links against the scope.
            self._diagnoser.diagnose(page, extracted)  # Note what the user would want to be warned of.
            del extracted  # Its HTML tree is large, and a hook may be slow.
            self._traps.steer(page.task, draft.found)  # If this is a dive into a suspected trap, go on with it.
            if self._hooks and record_id:
                await self._hooks.run(page, record_id, draft)  # The user's hooks edit the draft.
        note_terms(page, host.robots, self._token)  # What does the site say of search and AI use?
        if not capture.awaits_rendering:
            self._aliases.observe(host, page)  # Is its origin another name of a known site?

    def _waits_for_browser(self, host: LeasedHost, page: Fetched, extracted: Extracted | None) -> bool:
        capture, last_rendering = page.capture, page.task.earlier and page.task.earlier.rendering
        if not (last_rendering or self._render != "off"):
            return False
        from softstep.crawl.steps.sampling import Call, call_for

        call = call_for(host, page, extracted.markup, self._render)[0] if extracted else Call.NONE
        # A repair knows of a sample only by its rendering, if that was kept.
        if call >= Call.ORDERED or (call and not capture.stored) or (last_rendering and capture.same):
            capture.awaits_rendering, capture.last_rendering = True, last_rendering
        return capture.awaits_rendering

    def recall(self, page: Fetched) -> None:
        """Show a stored page to the trap detector again."""
        self._traps.recall(page, self._extractor.extract(page, Commit()))

    def may_wait(self, exchange: Exchange) -> bool:
        """Whether `process` needs a task of its own. If not, it runs to its end without giving way."""
        return self._hooks is not None or is_large(exchange.reply)


def at_once(work: Coroutine[None, None, object]) -> None:
    """Run a coroutine that never waits. Most pages go this way, which saves a task and a round of the event loop."""
    try:
        work.send(None)
    except StopIteration:
        return
    raise AssertionError("a step waited, and Pipeline.may_wait did not say that it might")
