"""The public face of repairing. It sends no request and deletes nothing. After a kill, it is simply run again.

It reads the whole archive, compares the database with it, and only then changes anything: it forgets the captures whose
bytes are lost, takes in the records that the database lacks, and queues the pages that must be fetched again.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import islice

from softstep.crawl.context import Run
from softstep.crawl.rebuild import Rebuilder
from softstep.crawl.steps.headers import Identity
from softstep.hooks.registry import Hooks
from softstep.model.errors import UsageError, storage_failure
from softstep.model.progress import Start
from softstep.model.units import show_count
from softstep.model.url import stored_url
from softstep.settings.table import Settings, read_settings
from softstep.startup import join
from softstep.startup.restore import latest_manifest, restore
from softstep.store import survey
from softstep.store.archive import receipt
from softstep.store.archive.finisher import finish_for
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.sqlite import Sqlite
from softstep.store.folder import Folder, connect, note_login
from softstep.store.inbox.delivery import Delivery
from softstep.store.inbox.merging import merge_all
from softstep.store.repair import captures, files, frontier, old_database, place
from softstep.store.repair.files import FoundFile
from softstep.store.repair.old_database import Condition
from softstep.store.repair.records import Records

_FORGOTTEN_AT_ONCE = 500
_NOT_IN_THE_ARCHIVE = "cookies, your rulings on traps, and the rows of hooks, which softstep reprocess makes again"

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, slots=True)
class Repaired:
    """What a repair did, or would do."""

    database: str
    """How it was found: `sound`, `outdated`, `damaged`, `empty` or `missing`."""
    files: int
    records: int
    """The archive's usable answers."""
    restored: int
    """Those of them that the database lacked."""
    lost: int
    """Captures of the database whose bytes are gone."""
    queued: int
    """URLs that are known to need fetching again."""
    needed: bool
    """Whether anything was amiss."""
    notes: list[str] = field(default_factory=list)
    """What cannot come back, and what else you should know."""
    set_aside: str | None = None
    """Where the old database is now."""
    done: bool = False


def repair(
    folder: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    db: str | None = None,
    archive: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Repaired:
    """Make a stopped crawl's database agree with its archive, or rebuild it from the archive.

    `db` and `archive` say where those are, if the folder does not know. `progress` is told a step's name, how much of
    it is done, and how much there is.
    """
    given, home = read_settings({"db": db, "archive": archive}), Folder(folder)
    with ExitStack() as stack:
        try:
            if given["archive"] and not dry_run:
                home.path.mkdir(parents=True, exist_ok=True)
            if not home.path.is_dir():
                raise UsageError(f"{home.path} is not a folder; give the one that softstep crawl wrote")
            home.take_lock()
            stack.callback(home.unlock)
            url = note_login(given["db"]) if given["db"] else home.location().db
            job = _Repair(home, url, given["archive"], stack, progress or (lambda *_: None))
            plan = job.plan(dry_run=dry_run)
            return job.carry_out(plan) if plan.needed and not dry_run else replace(plan, done=not dry_run)
        except OSError as error:
            raise storage_failure(error.filename or home.path, error) from error


class _Repair:
    def __init__(
        self, home: Folder, url: str | None, archive: str | None, stack: ExitStack, progress: Progress
    ) -> None:
        self._home, self._url, self._stack, self._progress = home, url, stack, progress
        self._old = old_database.examine(home, url)
        if self._old.db:
            stack.callback(self._old.db.close)
        self._place = place.find(home, self._old, archive, url)
        self._records = stack.enter_context(closing(Records()))
        self._files: list[FoundFile] = []
        self._foreign: list[str] = []
        self._listed: dict[str, tuple[int, files.Gaps]] = {}
        self._wanted: dict[str, tuple[int, files.Gaps]] = {}
        self._crawl_id: str | None = None

    def plan(self, *, dry_run: bool) -> Repaired:
        db, records = self._old.db, self._records
        resumed = bool(db and meta.recall(db, "repairing"))
        self._choose_files(dry_run=dry_run, resumed=resumed)
        total, done = sum(file.length for file in self._files), 0
        for file in self._files:
            self._scan(file, done, total)
            done += file.length
        if db:
            self._listed, last = files.listed(db), meta.tally(db, "captures")
            for compared in captures.compare(db, records):
                self._progress("Comparing the database", compared, last)
        records.sort_strays()
        self._wanted = {file.name: (file.length, records.gaps(file.name)) for file in self._files}
        for name, layout in self._wanted.items():
            if not resumed and self._listed.get(name) == layout:
                records.already_known(name)
        restored, lost = records.count_strays(), records.count_lost_captures()
        blank = sum(map(len, captures.without_capture(db))) if db else 0
        ignored = (meta.recall(db, "ignored_files") or []) if db else None
        as_listed = self._wanted == self._listed and ignored == self._foreign and not self._place.needs_binding
        return Repaired(
            database=(Condition.OUTDATED if db and restored else self._old.condition).value,
            files=len(self._files),
            records=records.count(),
            restored=restored,
            lost=lost,
            queued=records.count_losses() + blank,
            needed=bool(resumed or restored or lost or blank or not as_listed),
            notes=self._notes(restored),
        )

    def _choose_files(self, *, dry_run: bool, resumed: bool) -> None:
        home, db, storage = self._home, self._old.db, self._place.storage
        sizes = survey.our_files(storage)
        if db:
            if not dry_run:
                join.exclude_workers(home, db, "repair")
            found = survey.survey(db, storage, home.path)
            lengths = {name: length for name, (length, _) in files.listed(db).items()}
            if found.unknown or found.lost or resumed:
                lengths |= {surplus.name: surplus.length for surplus in (*found.unknown, *found.tails)}
            elif not dry_run:  # what a killed worker left is dealt with as at the start of any run
                survey.protect(db, storage, home.path)
                finish_for(db, storage)
            lengths |= {name: sizes[name].length for name in meta.recall(db, "ignored_files") or () if name in sizes}
            sizes = {n: size._replace(length=min(size.length, lengths[n])) for n, size in sizes.items() if n in lengths}
        elif not sizes:
            raise UsageError(f"{storage} holds no WARC files of softstep's, so there is nothing to rebuild from")
        opened = files.read_openings(storage, {name: size for name, size in sizes.items() if size.length})
        self._crawl_id = (db and meta.recall(db, "crawl_id")) or files.main_crawl(opened)
        self._foreign = sorted(file.name for file in opened if file.manifest and file.manifest.id != self._crawl_id)
        self._files = [file for file in opened if file.name not in self._foreign]

    def _scan(self, file: FoundFile, before: int, total: int) -> None:
        def read(length: int) -> None:
            self._progress("Reading the archive", before + length, total)

        self._records.scan(self._place.storage, file.name, file.length, read)

    def _notes(self, restored: int) -> list[str]:
        notes, is_rebuilt, latest = [], self._old.db is None, latest_manifest(self._files)
        missing = files.missing(self._listed, self._wanted)
        if missing:
            notes.append(f"Missing or empty: {survey.named(missing)}.")
        if pruned := files.rewritten(self._listed, self._wanted):
            notes.append(f"Rewritten by a prune that the database did not know of: {survey.named(pruned)}.")
        if is_rebuilt and (holes := files.holes(self._wanted)):
            notes.append(
                f"Going by their numbers, files may be missing before {survey.named(holes)}. "
                "The next run fetches the pages that others link to."
            )
        changed = {name: layout for name, layout in self._wanted.items() if self._listed.get(name) != layout}
        if cut := [name for name, (length, _) in changed.items() if length < self._listed.get(name, (0,))[0]]:
            notes.append(f"Cut short: {survey.named(cut)}.")
        if damaged := [name for name in changed if self._records.is_damaged(name)]:
            notes.append(f"Damaged bytes stay where they are, and are passed over: {survey.named(damaged)}.")
        if missing or cut or damaged:
            notes.append("Lost versions of pages, and the changes between them, cannot come back.")
        if self._foreign:
            notes.append(f"Left alone, since they are of another crawl: {survey.named(self._foreign)}.")
        if is_rebuilt or restored:
            since = "" if is_rebuilt else " for the time that the database lacks"
            notes.append(f"Not in the archive, and so gone{since}: {_NOT_IN_THE_ARCHIVE}.")
        if is_rebuilt and latest is None:
            notes.append(
                "These files name no seeds or settings, so the seeds are taken from the requests. Give the crawl's "
                "seeds and flags again with its next run."
            )
        elif is_rebuilt and latest:
            if latest.had_plugin_options:
                notes.append("The plug-ins' options are not in the archive. Give --config again with the next run.")
            if (lacking := latest.seeds - sum(1 for _ in self._records.seed_lines())) > 0:
                notes.append(f"The file with {show_count(lacking, 'more seed')} is lost. Give -i again.")
        return notes

    def carry_out(self, plan: Repaired) -> Repaired:
        home, records, old = self._home, self._records, self._old
        resumed = old.db and meta.recall(old.db, "repairing")
        aside = resumed["set_aside"] if resumed else old_database.set_aside(home, self._url, old)
        db = self._database_to_write()
        with db.transaction():
            meta.remember(db, "repairing", {"set_aside": aside})
            meta.remember(db, "crawl_id", self._crawl_id)
            meta.remember(db, "ignored_files", self._foreign)
            meta.forget(db, "seeds_archived")
            meta.forget(db, "run")  # a worker that slept through this must not go on
            files.keep_names_apart(db, [*self._wanted, *self._foreign])
        place.bind(home, db, self._url, self._place)

        last_known = max(self._listed.keys() & self._wanted.keys(), default="")
        news = [file for file in self._files if file.name > last_known]
        settings, scope = restore(db, records, news, old.salvaged or {})
        merge_all(db, settings)
        self._forget_lost(db, plan.lost)
        for name in set(self._place.storage.unfinished()).intersection(self._wanted):
            self._place.storage.finish(name, self._wanted[name][0])
        with db.transaction():
            file_ids = files.relist(db, self._wanted)

        first_seed, start = stored_url(meta.recall(db, "first_seed")), Start(home.path, True, "", {})
        run = Run(home, db, settings, scope, Identity(Settings(), {}), None, first_seed, start, Hooks(), None)
        rebuilder = Rebuilder(run, file_ids, {f.name for f in self._files if f.manifest and f.manifest.recrawl})
        for done, stray in enumerate(records.strays(), 1):
            rebuilder.take_in(stray)
            self._progress("Rebuilding the database", done, plan.restored)
        rebuilder.commit()
        for loss in records.losses():
            rebuilder.queue(loss)
        self._conclude(db, settings)
        return replace(plan, set_aside=aside, done=True)

    def _database_to_write(self) -> Database:
        if self._url and self._old.db:
            return self._old.db  # which keeps other machines out
        db = connect(self._url, writable=True) if self._url else Sqlite(self._home.database, writable=True)
        self._stack.callback(db.close)
        join.exclude_workers(self._home, db, "repair")
        return db

    def _forget_lost(self, db: Database, total: int) -> None:
        lost, done = self._records.lost_captures(), 0
        while some := list(islice(lost, _FORGOTTEN_AT_ONCE)):
            with db.transaction():
                captures.forget(db, some)
            self._progress("Forgetting what is lost", done := done + len(some), total)
        for pages in captures.without_capture(db):
            with db.transaction():
                captures.start_over(db, pages)

    def _conclude(self, db: Database, settings: Settings) -> None:
        more = True
        while more:
            with db.transaction():
                more = Delivery(db, settings).pass_on_shorter_paths()
        receipt.write(self._home.path, meta.tally(db, "captures"))
        with db.transaction():
            captures.recount(db)
            frontier.rest_all(db, settings)
            meta.forget(db, "repairing")
