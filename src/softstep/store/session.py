"""One worker's dealings with the store: hand over results and get more work, in one transaction.

The archive is written and made durable first. So whatever the database says is stored, is stored. Each step can be
tried again after an outage, and a commit whose answer was lost is not made twice. Workers' commits run side by side
until each comes to its captures. What touches other workers' hosts, such as an eviction, runs alone before it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from softstep.model.commit import Ask, Commit, Grant
from softstep.model.errors import OutageError, StorageError, UsageError, storage_failure
from softstep.model.frontier import Ranking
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
from softstep.store.db.protocol import Database, Rows
from softstep.store.db.retry import Retry
from softstep.store.frontier import priority, traps
from softstep.store.frontier.holding import Holding
from softstep.store.grant import Claim, Granter, Revisiting
from softstep.store.inbox.delivery import Delivery
from softstep.store.inbox.merging import Merger
from softstep.store.leases import pause_notes, workers
from softstep.store.leases.hosts import Leases, revive_deferred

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

    claim: Claim
    present: list[int]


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
        self._merger = Merger(db)
        self._tried, self._offset_s, self._expired_pages = False, 0.0, 0
        self._revive_at, self._evict_from = now + _REVIVE_EVERY_S, 0.0
        self._writer = ArchiveWriter(
            self._storage, self.worker, settings.warc_size, lambda: time.time() + self._offset_s
        )
        self._lost = membership.retry.call(partial(LostBytes.recall, db))
        self._finisher = Finisher(self._storage)
        self._granter = Granter(db, self._leases, settings, revisiting, membership.began or now, self._lost)
        self._pruner = None
        if self._recrawl and self._recrawl.keep_s is not None:
            from softstep.store.retention.prune import Pruner

            self._pruner = Pruner(db, self._writer, self._leases, self._recrawl.keep_s)

    def _enlist(self) -> tuple[Leases, float, int]:
        db, membership, folder = self._db, self._membership, self._folder
        has_notes = folder and pause_notes.left_in(folder)
        with db.transaction() if membership.dead or has_notes else db.concurrent_transaction():
            db.serialize()
            if not db.is_open_to_us():
                raise OutageError("another softstep is opening, pruning or moving the crawl. Try again later")
            if membership.stamp and (meta.recall(db, "run") or {}).get("stamp") != membership.stamp:
                raise UsageError("the crawl was changed while this worker was away; run the command again to join it")
            now = db.now()
            for worker in membership.dead:
                workers.evict(db, worker, self._settings, silent_since=now, lost=True)
            notes = pause_notes.apply(db, folder, now) if folder and has_notes else []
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
        self._commits += 1
        if self._folder and capture_writer.last_id:
            receipt.write(self._folder, capture_writer.last_id)
        pause_notes.remove(commit.pause_notes)
        self._finisher.carry_on(self._writer.committed())
        grant = retrying(partial(self._grant, done, ask, commit))
        return grant._replace(more_to_do=grant.more_to_do or still_pruning, clock_offset_s=self._offset_s)

    def _transact(
        self, commit: Commit, capture_writer: CaptureWriter, ask: Ask, go_back: Callable[[], None]
    ) -> _Attempt:
        db, settings, shared = self._db, self._settings, self._membership.shared
        self._act_alone(commit.ranking)
        if db.shared:  # a new host's row is there for others at once, so that two need not wait for each other
            recording.add_hosts(db, commit)
        with db.concurrent_transaction():
            commits, now = self._leases.standing(), self._now()
            if self._attempt and commits > self._commits:
                return self._attempt  # the last try was committed, and only its answer was lost
            if commits < self._commits:
                raise StorageError(
                    "the database has gone back to an earlier state. The archive is whole: stop the crawl on every "
                    "machine, and run softstep repair"
                )
            if self._tried:
                go_back()
            self._tried = True
            open_file = self._finisher.first_unfinished(self._writer.first_open)
            self._leases.renew(now, self._commits + 1, open_file)
            present = workers.company(db, now).present
            delivery = Delivery(db, settings, Holding(db, self.worker, self._leases.holds))
            more_to_do = self._record_own(commit, capture_writer, ask, delivery, now)
            prospects = self._leases.survey(ask, delivery.holding, now, present * shared)
            self._finisher.consult(db, now)
            recording.record_captures(db, commit, delivery, capture_writer, self.worker, reconciling=shared)
            claim = self._granter.claim(ask, commit, delivery, now, len(present), prospects)
            claim = claim._replace(more_to_do=claim.more_to_do or more_to_do)
            self._attempt = _Attempt(claim, present)
        return self._attempt

    def _record_own(
        self, commit: Commit, capture_writer: CaptureWriter, ask: Ask, delivery: Delivery, now: float
    ) -> bool:
        """Returns whether it did some housekeeping of which more may be left."""
        db, shared = self._db, self._membership.shared
        self._writer.commit_lengths(db)
        if not db.shared:
            recording.add_hosts(db, commit)
        if shared:
            capture_writer.check_originals(db)
        told = self._granter.depths_are_due and delivery.pass_on_shorter_paths()
        wanted = ask.refills | {release.host: 1 for release in commit.releases}
        recording.record_frontier(
            db, commit, delivery, partial(self._merger.merge, delivery, commit.found, wanted), now
        )
        # When a released host is next due depends on its saved pace and on the URLs that it has left.
        self._leases.release(commit.releases, now)
        expired_pages = meta.tally(db, "expired_pages") if self._pruner else 0  # which were deferred
        if now >= self._revive_at or expired_pages > self._expired_pages:
            self._revive_at, self._expired_pages = now + _REVIVE_EVERY_S, expired_pages
            revive_deferred(db, delivery.holding, rested_by=now, ready_by=now)
        self._count_time(round(commit.elapsed_s * 1000), now)
        return told or self._merger.is_behind

    def _act_alone(self, ranking: Ranking | None) -> None:
        db = self._db
        if not ((ranking and (ranking.lifts or ranking.overgrown)) or self._overdue()):
            return
        with db.transaction():
            self._leases.standing()
            if ranking:
                priority.apply(db, ranking)
            for worker, expired_at in self._overdue():
                workers.evict(db, worker, self._settings, silent_since=expired_at, lost=True)
                if self._folder:
                    pause_notes.apply(db, self._folder, db.now())

    def _overdue(self) -> list[tuple[int, float]]:
        """The workers to evict, each with the end of its lease."""
        now = self._db.now()
        expired = dict(workers.company(self._db, now).expired)
        if expired.pop(self.worker, None) and self._membership.shared:
            # If we were kept away, so perhaps were the others. They get a moment to renew.
            self._evict_from = now + self._settings.lease / 6
        return list(expired.items()) if now >= self._evict_from else []

    def _grant(self, done: _Attempt, ask: Ask, commit: Commit) -> Grant:
        with self._db.snapshot():
            grant = self._granter.grant(done.claim, ask, commit, done.present)
            family_news, news = traps.news(self._db, self._news)
            moved, self._moves = self._others_moves()
            self._news = news
        return grant._replace(family_news=family_news, moved_roots=moved)

    def _now(self) -> float:
        """The store's time. On the way, it notes how wrong this machine's clock is."""
        before = time.time()
        now = self._db.now()
        after = time.time()
        if self._db.shared and not before - _TOLERATED_OFFSET_S <= now - self._offset_s <= after + _TOLERATED_OFFSET_S:
            self._offset_s = now - (before + after) / 2
        return now

    def _count_time(self, elapsed_ms: int, now: float) -> None:
        """Time that several workers spend side by side counts once."""
        if not (self._membership.shared and elapsed_ms):
            meta.add(self._db, {"elapsed_ms": elapsed_ms})
            return
        self._db.defer(
            """INSERT INTO tally SELECT name, least(most, greatest(? - coalesce(
                (SELECT n FROM tally WHERE name = 'counted_until_ms'), 0), 0)) FROM batch
            WHERE true ON CONFLICT (name) DO UPDATE SET n = tally.n + excluded.n""",
            round(now * 1000),
            batch=Rows("name, most", [("elapsed_ms", elapsed_ms), ("counted_until_ms", 1 << 62)]),
        )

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
        with db.concurrent_transaction():
            db.serialize()
            sign_off(db, self.worker)
        finish_for(db, self._storage, claimed)

    def _resign(self) -> None:
        db = self._db
        with db.concurrent_transaction():
            db.one("SELECT 1 FROM worker WHERE id = ? FOR UPDATE", self.worker)  # as a commit begins
            db.serialize()
            now = db.now()
            workers.evict(db, self.worker, self._settings, silent_since=now)
            db.run("UPDATE gone SET claimed_until = ? WHERE worker = ?", now + CLAIM_S, self.worker)
