"""How far has a crawl come? From counts that are kept as it goes, so the answer is quick at any size."""

from softstep.model.results import HostNote, Status
from softstep.model.states import FIRST_SKIP, State, Wait, explain_wait
from softstep.model.units import show_count, show_time
from softstep.results.warnings import warnings
from softstep.store.archive.storage import Directory
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.db.schema import ERRAND
from softstep.store.folder import Folder
from softstep.store.inbox import table as inbox
from softstep.store.queries import lookup, problems
from softstep.store.survey import survey

_HOSTS_SHOWN = 5


def status(db: Database, folder: Folder) -> Status:
    running, storage = folder.in_use(), folder.storage
    # A bucket is not listed for this, since the dashboard asks every second.
    is_at_hand = not running and isinstance(storage, Directory) and storage.path.is_dir()
    found = survey(db, storage, folder.path) if is_at_hand else None
    with db.snapshot():
        totals = meta.totals(db)
        fetched, deferred = meta.fetched(totals), totals.get(State.DEFERRED, 0)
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
            waiting=_notes(db, State.QUEUED, running=running) if queued else [],
            troubled=_notes(db, State.DEFERRED, running=running) if deferred else [],
            notices=meta.notices(db),
            warnings=warnings(db, None if found is None or folder.in_use() else found),
            inbox=unmerged,
            revisits=meta.revisits(totals),
            fetches=fetches,
        )


def is_at_page_limit(db: Database) -> bool:
    limit = (meta.recall(db, "settings") or {}).get("max_pages")
    return limit is not None and meta.tally(db, "pages") >= limit


def pace_of(db: Database, host: lookup.HostRow, *, running: bool, is_counted: bool | None = None) -> str:
    """What the host's queue waits for. A URL that `is_counted`, such as a revisit, is free of the page limit."""
    if is_counted is None:
        is_counted = bool((revisits := lookup.revisits_by_host(db, [host.id]).get(host.id)) and revisits.waiting)
    if not is_counted and is_at_page_limit(db):
        return "the crawl has reached --max-pages; a higher limit lets it go on"
    wait = Wait(host.waiting)
    if wait is Wait.SILENCE:
        return f"{host.name} has not answered its request of {show_time(host.ready_at)}"
    pace = explain_wait(wait, host.name, host.gap_s) if host.gap_s else "waiting for its turn"
    if host.failures and (error := problems.waiting_example(db, host.id).detail):
        failing = f"{show_count(host.failures, 'request')} to {host.name} failed in a row ({error})"
        return f"{failing}; {pace}" if host.gap_s else failing
    return pace if running else "the crawl is stopped" + f"; when it runs, {pace}" * bool(host.gap_s)


def _notes(db: Database, state: State, *, running: bool) -> list[HostNote]:
    notes = []
    for number, urls in lookup.largest_hosts(db, state, _HOSTS_SHOWN):
        host = lookup.host_row(db, number)
        assert host is not None
        reason = pace_of(db, host, running=running) if state is State.QUEUED else lookup.a_detail(db, number, state)
        notes.append(HostNote(host.name, urls, reason))
    return notes
