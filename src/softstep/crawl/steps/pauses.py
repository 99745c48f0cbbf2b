"""Does the reply ask for a pause? That is made durable before anything else is done with it."""

from pathlib import Path

from softstep.crawl.batch import Batch
from softstep.crawl.steps.exchange import Exchange
from softstep.parse import headers, rate_limit
from softstep.store.leases import pause_notes

_LEAST_NOTED_S = 0.25
"""No run starts sooner than this after a kill."""


class PauseKeeper:
    def __init__(self, folder: Path, batch: Batch) -> None:
        self._folder, self._batch = folder, batch

    def note(self, exchange: Exchange) -> None:
        if (head := exchange.reply.head) is None or exchange.capture.stored:
            return
        if "retry-after" in head.headers and head.status >= 300:  # it outranks a quota
            exchange.retry_after_s = headers.retry_after_s(head, now=self._batch.wall_time())
        elif rate_limit.has_quota(head):
            exchange.quota_gap_s = rate_limit.quota_gap_s(head, now=self._batch.wall_time())
        if (pause_s := exchange.retry_after_s or exchange.quota_gap_s) >= _LEAST_NOTED_S:
            until = self._batch.wall_time() + pause_s
            exchange.pause_note = pause_notes.write(self._folder, exchange.host.id, until)
