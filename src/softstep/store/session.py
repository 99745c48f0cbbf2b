"""One worker's dealings with the store: hand over results and get more work, in one transaction.

The archive is written and made durable first. So whatever the database says is stored, is stored. Each step can be
tried again after an outage, and a commit whose answer was lost is not made twice.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from softstep.model.commit import Ask, Commit, Grant
from softstep.model.errors import OutageError, StorageError, UsageError, storage_failure
from softstep.settings.table import Settings
from softstep.store import manifest, recording
from softstep.store.archive import receipt
from softstep.store.archive.finisher import CLAIM_S, Finisher, finish_for, sign_off
from softstep.store.archive.storage import Directory, Storage
from softstep.store.archive.writer import ArchiveWriter, lengths_of
from softstep.store.captures import changes
from softstep.store.captures.lost import LostBytes
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.retry import Retry
from softstep.store.frontier import traps
from softstep.store.grant import Granter, Revisiting
from softstep.store.leases import pause_notes, workers
from softstep.store.leases.hosts import Leases, revive_deferred
from softstep.store.retention.prune import Pruner

_REVIVE_EVERY_S = 300.0
_TOLERATED_OFFSET_S = 0.25


@dataclass(frozen=True)
class Membership:
    """How a worker stands to the others."""

    shared: bool = False
    """There may be others."""
    home: str | None = None
    """The locked folder whose run it belongs to."""
    stamp: str | None = None
    """Of the settings and seeds that all workers must agree on."""
    began: float | None = None
    """When the run did."""
    moves_known: int = 0
    """How many moved roots its scope has taken in."""
    dead: tuple[int, ...] = ()
    """Workers that are known to have died."""
    retry: Retry = field(default_factory=Retry)


@dataclass(slots=True)
class _Attempt:
    """A transaction that got as far as its commit."""

    grant: Grant
    news: int
    moves: int


class Session:
    """For one thread at a time."""

    def __init__(
        self,
        db: Database,
        archive: Path | Storage,
        settings: Settings,
        revisiting: Revisiting | None = None,
        membership: Membership | None = None,
        folder: Path | None = None,
    ) -> None:
        """`folder` is where this machine's workers keep their pause notes and their receipt."""
        self._folder = folder
        self._db, self._settings, self._revisiting = db, settings, revisiting
        self._membership = membership = membership or Membership()
        self._storage = Directory(archive) if isinstance(archive, Path) else archive
        db.stall_s = settings.lease / 3
        self._recrawl = revisiting and revisiting.recrawl
        self._leases, now, self._news = membership.retry.call(self._enlist)
        self.worker = self._leases.worker
        self._moves, self._commits = membership.moves_known, 0
        self._attempt: _Attempt | None = None
        self._tried, self._offset_s, self._expired_pages = False, 0.0, 0
        self._revive_at, self._evict_from = now + _REVIVE_EVERY_S, 0.0
        self._writer = ArchiveWriter(
            self._storage, self.worker, settings.warc_size, lambda: time.time() + self._offset_s
        )
        self._lost = membership.retry.call(partial(LostBytes.recall, db))
        self._finisher = Finisher(self._storage)
        self._granter = Granter(
            db, self._leases, settings, revisiting, membership.began or now, membership.shared, self._lost
        )
        keep_s = self._recrawl.keep_s if self._recrawl else None
        self._pruner = None if keep_s is None else Pruner(db, self._writer, self._leases, keep_s)

    def _enlist(self) -> tuple[Leases, float, int]:
        db, membership = self._db, self._membership
        with db.transaction():
            if not db.is_open_to_us():
                raise OutageError("another softstep is opening, pruning or moving the crawl. Try again later")
            if membership.stamp and (meta.recall(db, "run") or {}).get("stamp") != membership.stamp:
                raise UsageError("the crawl was changed while this worker was away; run the command again to join it")
            now = db.now()
            for worker in membership.dead:
                workers.evict(db, worker, self._settings, silent_since=now, lost=True)
            notes = pause_notes.apply(db, self._folder, now) if self._folder else []
            enlisted = Leases(db, self._settings.lease, membership.home), now, meta.tally(db, "news")
        pause_notes.remove(notes)
        return enlisted

    def sync(self, commit: Commit, ask: Ask) -> Grant:
        db, capture_writer, retrying = self._db, CaptureWriter(commit.captures, self._lost), self._membership.retry.call
        # Never between archiving and recording, when a revisit names an original and the database does not know it yet.
        still_pruning = self._pruner is not None and self._pruner.step()
        if self._revisiting:
            read_gist, recrawling = self._revisiting.read_gist, bool(self._recrawl)
            retrying(partial(changes.compare, db, self._storage, commit.captures, read_gist, recrawling=recrawling))
        if commit.captures and not self._writer.about:  # by now the seeds' addresses are known
            self._writer.about = retrying(partial(manifest.fields, db, self._settings, recrawl=bool(self._recrawl)))
        try:
            retrying(partial(capture_writer.archive, db, self._writer))
            retrying(self._writer.make_durable)
        except OSError as error:
            raise storage_failure(self._storage, error) from error
        self._attempt, self._tried, go_back = None, False, self._leases.remember()
        done = retrying(partial(self._transact, commit, capture_writer, ask, go_back))
        self._commits, self._news, self._moves = self._commits + 1, done.news, done.moves
        if self._folder and capture_writer.last_id:
            receipt.write(self._folder, capture_writer.last_id)
        pause_notes.remove(commit.pause_notes)
        self._finisher.carry_on(self._writer.committed())
        return done.grant._replace(more_to_do=done.grant.more_to_do or still_pruning, clock_offset_s=self._offset_s)

    def _transact(
        self, commit: Commit, capture_writer: CaptureWriter, ask: Ask, go_back: Callable[[], None]
    ) -> _Attempt:
        db, settings = self._db, self._settings
        with db.transaction():
            standing, now = self._leases.standing(), self._now()
            if self._attempt and standing.commits > self._commits:
                return self._attempt  # the last try was committed, and only its answer was lost
            if standing.commits < self._commits:
                raise StorageError(
                    "the database has gone back to an earlier state. The archive is whole: stop the crawl on every "
                    "machine, and run softstep repair"
                )
            if self._tried:
                go_back()
            self._tried = True
            if standing.expires_at < now and self._membership.shared:
                # If we were kept away, so perhaps were the others. They get a moment to renew.
                self._evict_from = now + settings.lease / 6
            open_file = self._finisher.first_unfinished(self._writer.first_open)
            self._leases.renew(now, self._commits + 1, open_file)
            self._record(commit, capture_writer, now)
            present, expired = workers.company(db, now)
            for worker, expired_at in expired if now >= self._evict_from else ():
                workers.evict(db, worker, settings, silent_since=expired_at, lost=True)
                if self._folder:
                    pause_notes.apply(db, self._folder, now)
            self._finisher.consult(db, now)
            expired_pages = meta.tally(db, "expired_pages") if self._pruner else 0  # which were deferred
            if now >= self._revive_at or expired_pages > self._expired_pages:
                self._revive_at, self._expired_pages = now + _REVIVE_EVERY_S, expired_pages
                revive_deferred(db, rested_by=now, ready_by=now)
            grant = self._granter.grant(ask, commit, now, present)
            family_news, news = traps.news(db, self._news)
            moved, moves = self._others_moves()
            self._attempt = _Attempt(grant._replace(family_news=family_news, moved_roots=moved), news, moves)
        return self._attempt

    def _now(self) -> float:
        """The store's time. On the way, it notes how wrong this machine's clock is."""
        before = time.time()
        now = self._db.now()
        after = time.time()
        if self._db.shared and not before - _TOLERATED_OFFSET_S <= now - self._offset_s <= after + _TOLERATED_OFFSET_S:
            self._offset_s = now - (before + after) / 2
        return now

    def _record(self, commit: Commit, capture_writer: CaptureWriter, now: float) -> None:
        db = self._db
        self._writer.commit_lengths(db)
        if self._membership.shared:
            capture_writer.reconcile(db)
        recording.record(db, commit, capture_writer, self._settings, self.worker, now)
        meta.add(db, {"elapsed_ms": self._elapsed_ms(commit, now)})
        # Last, since when a released host is next due depends on its saved pace and on the URLs that it has left.
        self._leases.release(commit.releases, now)

    def _elapsed_ms(self, commit: Commit, now: float) -> int:
        """Time that several workers spend side by side counts once."""
        elapsed_ms = round(commit.elapsed_s * 1000)
        if not (self._membership.shared and elapsed_ms):
            return elapsed_ms
        uncounted_ms = round(now * 1000) - meta.tally(self._db, "counted_until_ms")
        meta.add(self._db, {"counted_until_ms": uncounted_ms})
        return max(min(elapsed_ms, uncounted_ms), 0)

    def _others_moves(self) -> tuple[tuple[tuple[int, int], ...], int]:
        if not self._membership.shared:
            return (), self._moves
        found = sorted(self._db.all("SELECT id, worker, old, new FROM root_move WHERE id > ?", self._moves))
        moves = tuple((old, new) for _, worker, old, new in found if worker != self.worker)
        return moves, max((number for number, *_ in found), default=self._moves)

    def close(self) -> None:
        """Give back whatever is still held, and finish the archive's files at what was committed."""
        with suppress(OSError):
            self._writer.close()
        # If the storage is broken, the next run does the same.
        with suppress(StorageError):
            if self._pruner:
                self._pruner.close()
        try:
            self._membership.retry.call(self._resign)
        except OutageError:  # it is not known what was committed
            self._finisher.close()
            return
        except StorageError:  # a full disk, on which cutting the files makes room
            with suppress(StorageError):
                self._writer.finish_all(lengths_of(self._db, self.worker))
        with suppress(StorageError):
            self._membership.retry.call(partial(self._finish_files, self._finisher.close()))

    def _finish_files(self, claimed: list[int]) -> None:
        db = self._db
        self._writer.finish_all(lengths_of(db, self.worker))
        with db.transaction():
            sign_off(db, self.worker)
        finish_for(db, self._storage, claimed)

    def _resign(self) -> None:
        db = self._db
        with db.transaction():
            now = db.now()
            workers.evict(db, self.worker, self._settings, silent_since=now)
            db.run("UPDATE gone SET claimed_until = ? WHERE worker = ?", now + CLAIM_S, self.worker)
