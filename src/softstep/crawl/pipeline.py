"""Where is a reply read? At once if that is quick; on a thread if it is large; in a task if hooks want to see it.

Its host keeps its ticket until that is done, so slow work slows the crawl and does not pile up pages.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from typing import TYPE_CHECKING

from softstep.crawl.batch import Batch
from softstep.crawl.steps.outcome import Exchange, OutcomeRecorder
from softstep.model.commit import Commit
from softstep.model.errors import storage_failure
from softstep.model.states import Kind

if TYPE_CHECKING:
    from softstep.crawl.steps.run_hooks import HookRunner

_SLOW_TO_READ_BYTES = 16_000_000


class Pipeline:
    def __init__(
        self,
        outcomes: OutcomeRecorder,
        batch: Batch,
        hooks: "HookRunner | None",
        spool: str,
        *,
        landed: Callable[[Exchange], None],
        freed: Callable[[], None],
        failed: Callable[[BaseException], None],
    ) -> None:
        self._outcomes, self._batch, self._hooks, self._spool = outcomes, batch, hooks, spool
        self._landed, self._freed, self._failed = landed, freed, failed
        self._tasks: set[asyncio.Task[None]] = set()

    def land(self, exchange: Exchange) -> None:
        if self._hooks or exchange.reply.payload.size > _SLOW_TO_READ_BYTES:
            self._start(self._land_later(exchange))
            return
        self._read(exchange)
        self._outcomes.visit(exchange, self._batch.commit)
        self._landed(exchange)

    def close(self) -> None:
        """Drop what is not done. Those pages are still queued."""
        for task in self._tasks:
            task.cancel()

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _land_later(self, exchange: Exchange) -> None:
        try:
            if exchange.reply.payload.size > _SLOW_TO_READ_BYTES:
                await self._read_aside(exchange)
            else:
                self._read(exchange)
            draft = Commit()
            self._outcomes.visit(exchange, draft)
            task, head, body, capture = exchange.selection.task, exchange.reply.head, exchange.body, exchange.capture
            is_news = capture.records and not capture.same and exchange.selection.kind is not Kind.ROBOTS
            if self._hooks and task and head and body and is_news:
                await self._hooks.run(task, head, body, capture, draft)
            self._batch.commit.absorb(draft)
            self._landed(exchange)
            self._freed()
        except Exception as error:
            self._failed(error)

    def _read(self, exchange: Exchange) -> None:
        try:
            with closing(exchange.reply.payload):
                self._outcomes.read(exchange)
        except OSError as error:
            raise storage_failure(self._spool, error) from error

    async def _read_aside(self, exchange: Exchange) -> None:
        """Not in an executor, whose threads a stop would have to wait for."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()

        def read() -> None:
            try:
                self._read(exchange)
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        threading.Thread(target=read, daemon=True).start()
        await asyncio.wrap_future(done)
