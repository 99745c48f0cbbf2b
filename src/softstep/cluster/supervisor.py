"""Adds up many workers' heartbeats to one progress, one tally and one ending, and decides when they all stop."""

import time
from dataclasses import replace

from softstep.cluster.job import Heartbeat
from softstep.cluster.local import Tally
from softstep.crawl.context import Run
from softstep.model.errors import SoftstepError
from softstep.model.progress import Ending, Progress, Watcher
from softstep.store.db.meta import MAX_NOTICES

EVERY_S = 0.25
_FRESH_S = 2.5
DEATHS_WITHOUT_PROGRESS = 8
"""For each worker. Setting aside a page that kills takes four."""


class Supervisor:
    def __init__(self, run: Run, watcher: Watcher) -> None:
        self._run, self._watcher = run, watcher
        self._began = self._shown_at = time.monotonic()
        self._heartbeats: dict[object, Heartbeat] = {}
        self._earlier, self._earlier_errors = Tally(), 0
        self._told: dict[str, float] = {}
        self._latest: Progress | None = None
        self._deaths = 0
        self._stopped: Ending | None = None
        self._failure: SoftstepError | None = None
        self.reached: Ending | None = None
        """What the last worker to run out of work found."""

    @property
    def stopping(self) -> bool:
        # A watch pauses only so that hooks see late labels, and then all workers do.
        pausing = self.reached and self._run.recrawl and self._run.recrawl.watch
        return bool(self._stopped or self._failure or pausing)

    @property
    def tally(self) -> Tally:
        return sum((heartbeat.tally for heartbeat in self._heartbeats.values()), self._earlier)

    def stop(self, ending: Ending) -> None:
        self._stopped = self._stopped or ending

    def take(self, worker: object, heartbeat: Heartbeat) -> None:
        self._heartbeats[worker] = heartbeat
        for message in heartbeat.notices:
            self.tell(message)
        for line in heartbeat.log if self._run.log else ():
            assert self._run.log is not None
            self._run.log.append(line)
        if heartbeat.progress and heartbeat.stuck_s < _FRESH_S:
            if self._latest and _done(heartbeat.progress) != _done(self._latest):
                self._deaths = 0
            self._latest = heartbeat.progress
        if heartbeat.wants_stop:
            self.stop(Ending.STOPPED)
        if isinstance(heartbeat.outcome, SoftstepError):
            self._failure = self._failure or heartbeat.outcome
        elif heartbeat.outcome and heartbeat.outcome is not Ending.STOPPED:
            self.reached = heartbeat.outcome

    def tell(self, message: str) -> None:
        """What several workers say at about the same time is said once."""
        now = time.monotonic()
        self._told = {told: at for told, at in self._told.items() if at > now - 60}
        if message not in self._told and len(self._told) < MAX_NOTICES:
            self._told[message] = now
            self._watcher.noticed(message)

    def lost(self, worker: object, how: str) -> None:
        """It is being replaced."""
        if heartbeat := self._heartbeats.pop(worker, None):
            self._earlier += heartbeat.tally
            self._earlier_errors += heartbeat.progress.errors if heartbeat.progress else 0
        self._deaths += 1
        if self._deaths > DEATHS_WITHOUT_PROGRESS * self._run.settings.workers:
            self._failure = self._failure or SoftstepError(
                f"workers keep dying, and no page gets done; the last {how}. Nothing is lost: "
                "run the crawl with --workers 1 to see why"
            )
        elif not self.stopping:
            self.tell(f"a worker {how}, and is being replaced")

    def is_stuck(self, worker: object) -> bool:
        """It has lost its lease, and the run is not going to wait for it."""
        heartbeat = self._heartbeats.get(worker)
        return bool(heartbeat and (self.stopping or self.reached) and heartbeat.stuck_s > self._run.settings.lease)

    def show(self) -> None:
        now = time.monotonic()
        if not self._latest or now < self._shown_at + EVERY_S:
            return
        self._shown_at = now
        working = [heartbeat for heartbeat in self._heartbeats.values() if heartbeat.progress and not heartbeat.outcome]
        # Totals are the whole crawl's in every heartbeat. The busiest worker knows best what is being waited for.
        busiest = max(working, key=lambda heartbeat: heartbeat.tally.requests).progress if working else None
        errors = sum(heartbeat.progress.errors for heartbeat in self._heartbeats.values() if heartbeat.progress)
        self._watcher.progressed(
            replace(
                self._latest,
                errors=self._earlier_errors + errors,
                elapsed_s=now - self._began,
                waiting_for=(busiest or self._latest).waiting_for,
            )
        )

    def ending(self) -> Ending:
        if self._failure:
            raise self._failure
        return self._stopped or self.reached or Ending.STOPPED


def _done(progress: Progress) -> int:
    return progress.fetched + progress.failed
