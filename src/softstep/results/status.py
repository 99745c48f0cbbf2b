"""How far has a crawl come? From counts that are kept as it goes, so the answer is quick at any size."""

from softstep.model.results import HostNote, Status
from softstep.model.states import FIRST_SKIP, State, Wait, explain_wait
from softstep.results.warnings import warnings
from softstep.store.archive.storage import Directory
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.schema import ERRAND
from softstep.store.folder import Folder
from softstep.store.inbox import table as inbox
from softstep.store.queries import lookup
from softstep.store.survey import survey

_HOSTS_SHOWN = 5


def status(db: Database, folder: Folder) -> Status:
    running, storage = folder.in_use(), folder.storage
    # A bucket is not listed for this, since the dashboard asks every second.
    is_at_hand = not running and isinstance(storage, Directory) and storage.path.is_dir()
    found = survey(db, storage, folder.path) if is_at_hand else None
    with db.snapshot():
        totals = meta.totals(db)
        fetched, deferred = totals.get(State.FETCHED, 0), totals.get(State.DEFERRED, 0)
        queued = totals.get(State.QUEUED, 0) + deferred
        unmerged = inbox.count(db)
        elapsed_s = meta.tally(db, "elapsed_ms") / 1000
        # Like the time, this count includes revisits and outlasts a prune. An older crawl may lack it.
        fetches = max(meta.tally(db, "fetches"), fetched)
        return Status(
            state="running" if running else "stopped" if queued or unmerged or ERRAND in totals else "finished",
            fetched=fetched,
            failed=totals.get(State.FAILED, 0),
            queued=queued,
            deferred=deferred,
            parked=totals.get(State.PARKED, 0),
            duplicates=meta.tally(db, "duplicates"),
            skipped={State(state).label: n for state, n in totals.items() if FIRST_SKIP <= state < ERRAND},
            skipped_types=lookup.skipped_types(db),
            over_cap=meta.tally(db, "over_cap") + totals.get(State.QUEUE_FULL, 0),
            hosts=lookup.hosts_asked(db),
            bytes=meta.tally(db, "bytes"),
            elapsed_s=elapsed_s,
            pages_per_s=round(fetches / elapsed_s, 2) if elapsed_s else 0.0,
            waiting=_notes(db, State.QUEUED) if queued else [],
            troubled=_notes(db, State.DEFERRED) if deferred else [],
            notices=meta.notices(db),
            warnings=warnings(db, None if found is None or folder.in_use() else found),
            inbox=unmerged,
        )


def pace_of(host: lookup.HostRow) -> str:
    if not host.gap_s:
        return "waiting for its turn"
    return explain_wait(Wait(host.waiting), host.name, host.gap_s)


def _notes(db: Database, state: State) -> list[HostNote]:
    notes = []
    for number, urls in lookup.largest_hosts(db, state, _HOSTS_SHOWN):
        host = lookup.host_row(db, number)
        assert host is not None
        reason = pace_of(host) if state is State.QUEUED else lookup.a_detail(db, number, state)
        notes.append(HostNote(host.name, urls, reason))
    return notes
