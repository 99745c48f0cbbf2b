"""How far has a crawl come? From counts that are kept as it goes, so the answer is quick at any size."""

from softstep.model.reasons import FIRST_SKIP, State, Wait, explain_wait
from softstep.model.status import HostNote, Status
from softstep.store import facts, reading
from softstep.store.database import Database
from softstep.store.schema import ERRAND

_HOSTS_SHOWN = 5


def status(db: Database, *, running: bool) -> Status:
    with db.snapshot():
        totals = facts.totals(db)
        fetched, deferred = totals.get(State.FETCHED, 0), totals.get(State.DEFERRED, 0)
        queued = totals.get(State.QUEUED, 0) + deferred
        elapsed_s = facts.tally(db, "elapsed_ms") / 1000
        # Like the time, this count includes revisits and outlasts a prune. An older crawl may lack it.
        fetches = max(facts.tally(db, "fetches"), fetched)
        return Status(
            state="running" if running else "stopped" if queued or ERRAND in totals else "finished",
            fetched=fetched,
            failed=totals.get(State.FAILED, 0),
            queued=queued,
            deferred=deferred,
            parked=totals.get(State.PARKED, 0),
            duplicates=facts.tally(db, "duplicates"),
            skipped={State(state).label: n for state, n in totals.items() if FIRST_SKIP <= state < ERRAND},
            skipped_types=reading.skipped_types(db),
            over_cap=facts.tally(db, "over_cap") + totals.get(State.QUEUE_FULL, 0),
            hosts=reading.hosts_asked(db),
            bytes=facts.tally(db, "bytes"),
            elapsed_s=elapsed_s,
            pages_per_s=round(fetches / elapsed_s, 2) if elapsed_s else 0.0,
            waiting=_notes(db, State.QUEUED) if queued else [],
            troubled=_notes(db, State.DEFERRED) if deferred else [],
            notices=facts.notices(db),
        )


def pace_of(host: reading.HostRow) -> str:
    if not host.gap_s:
        return "waiting for its turn"
    return explain_wait(Wait(host.waiting), host.name, host.gap_s)


def _notes(db: Database, state: State) -> list[HostNote]:
    notes = []
    for number, urls in reading.largest_hosts(db, state, _HOSTS_SHOWN):
        host = reading.host_row(db, number)
        assert host is not None
        reason = pace_of(host) if state is State.QUEUED else reading.a_detail(db, number, state)
        notes.append(HostNote(host.name, urls, reason))
    return notes
