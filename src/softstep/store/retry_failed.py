"""What does `--retry-failed` queue again? What failed, ended in a 5xx, a block or a challenge, or was cut short.

Call it only while no worker runs. It leaves each host's next time alone, which may be a pause that the site asked for.
"""

from softstep.model.http import REFUSALS, Cut
from softstep.model.states import Flag, Kind, State
from softstep.store.db.protocol import Database, batch_of, value
from softstep.store.db.schema import STAYS_STORED
from softstep.store.frontier import robots
from softstep.store.leases.hosts import schedule

_STEP_ROWS = 20_000
_MAY_PASS = f"""(c.status >= 500 OR c.status IN {(*REFUSALS, 408, 429)}
    OR c.truncated IN ('{Cut.TIME}', '{Cut.DISCONNECT}'))"""


def retry_failed(db: Database) -> None:
    for start in range(0, value(db, "SELECT coalesce(max(id), 0) FROM url"), _STEP_ROWS):
        rows = db.all(
            f"""SELECT url.id, url.host FROM url LEFT JOIN capture AS c ON c.id = url.capture
            WHERE url.id > ? AND url.id <= ? AND url.kind <> {Kind.ROBOTS}
            AND (state = {State.FAILED} OR state = {State.FETCHED} AND {_MAY_PASS})""",
            *(start, start + _STEP_ROWS),
        )
        if not rows:
            continue
        with db.transaction():
            db.run(
                f"""UPDATE url SET state = {State.QUEUED}, tries = 0, detail = NULL,
                    flags = flags | {Flag.COUNTED} | {STAYS_STORED} WHERE id IN (SELECT id FROM batch)""",
                batch=batch_of("id", [url for url, _ in rows]),
            )
            _start_afresh(db, {host for _, host in rows})


def _start_afresh(db: Database, hosts: set[int]) -> None:
    ids, now = batch_of("id", hosts), db.now()
    db.run(
        """UPDATE host SET failures = 0, failing = '', careful = 0, suspect = NULL, strikes = 0,
            resolved_until = CASE WHEN dns_error IS NULL THEN resolved_until ELSE 0 END
        WHERE id IN (SELECT id FROM batch)""",
        batch=ids,
    )
    robots.expire_refused(db, ids)
    schedule(db, sorted(hosts), now)
