"""The life of a page, from its reply to the batch that will be committed.

Before this, the scheduler has selected the URL (steps/select.py), had a ticket from the gate, built the request
(steps/request.py) and sent it. After it, the worker commits the batch (store/session.py).

To do something more for each page, write a module in steps/ and call it in `Pipeline.process`.
"""

import time
from collections.abc import Coroutine

from softstep.crawl.batch import Batch
from softstep.crawl.context import Run
from softstep.crawl.steps.capture import BodyReader, is_large
from softstep.crawl.steps.diagnose import Diagnoser
from softstep.crawl.steps.exchange import Exchange, Fetched
from softstep.crawl.steps.extract import Extractor
from softstep.crawl.steps.outcome import OutcomeRecorder
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.pauses import PauseKeeper
from softstep.crawl.steps.terms import note_terms
from softstep.crawl.steps.triage import Triage
from softstep.model.commit import Commit
from softstep.policy.pace import Gap


class Pipeline:
    def __init__(self, run: Run, batch: Batch, parts: Parts) -> None:
        self._outcomes = OutcomeRecorder(run.settings, batch)
        self._pauses, self._triage = PauseKeeper(run.folder.path, batch), Triage(batch, parts.session)
        self._diagnoser = Diagnoser(run.settings, run.scope)
        self._bodies = BodyReader(str(run.folder.path), keep_all=bool(run.hooks.page))
        self._extractor = Extractor(run.settings, run.scope, recrawling=run.recrawl is not None)
        self._links, self._traps, self._aliases, self._actions, self._session = parts
        self._token = run.settings.token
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
        draft, capture = Commit(), exchange.capture
        page = exchange.fetched  # None for a robots.txt, a retry, or no answer.
        if page and not capture.same:
            extracted = self._extractor.extract(page, draft)  # Parse: title, noise, links.
            self._actions.examine(page, extracted, draft)  # If we are logged in, flag links such as "Log out".
            lineage = self._traps.examine(page, extracted)  # Weigh the page as evidence of a trap.
            self._links.offer_all(page, extracted, lineage, draft)  # Check its links against the scope.
            self._diagnoser.diagnose(page, extracted)  # Note what the user would want to be warned of.
            del extracted  # Its HTML tree is large, and a hook may be slow.
        if exchange.task and not (capture.retried or capture.same):
            self._traps.steer(exchange.task, draft.found)  # If this is a dive into a suspected trap, go on with it.
        if page and self._hooks and capture.records and not capture.same:
            await self._hooks.run(page, capture.records.record_id, draft)  # The user's hooks edit the draft.
        if page:
            note_terms(page, exchange.host.robots, self._token)  # What does the site say of search and AI use?
            self._aliases.observe(exchange.host, page)  # Is its origin another name of a known site?
        self._outcomes.record(exchange, draft, time.monotonic())  # Done, failed or queued again.
        return self._outcomes.host_gap(exchange)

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
