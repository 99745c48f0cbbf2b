"""What does the database know of the URL and the host of a record that a repair takes in?"""

import math

from softstep.model.commit import Grant
from softstep.model.frontier import Found, Need, Task
from softstep.model.lease import RobotsFile
from softstep.model.traps import Survey
from softstep.model.url import Url
from softstep.settings.table import Settings
from softstep.store.captures import changes, needs
from softstep.store.db.protocol import Database, batch_of
from softstep.store.frontier import aliases, traps, urls
from softstep.store.leases.hosts import load_hosts


def task_of(db: Database, url: Url) -> Task | None:
    """Whatever its state."""
    row = db.one(
        f"""SELECT {urls.TASK_COLUMNS} FROM url LEFT JOIN url AS parent ON parent.id = url.source
        WHERE url.host = ? AND url.fp = ?""",
        *(url.host_id, url.fp),
    )
    task = Task(*row) if row else None
    return changes.with_earlier(db, [task])[0] if task and task.previous else task


def add(db: Database, found: Found) -> None:
    with db.transaction():
        urls.offer(db, [found])


def add_need(db: Database, need: Need) -> None:
    with db.transaction():
        urls.add_hosts(db, {need.host: need.host_name})
        needs.queue(db, [need])


def is_robots_target(db: Database, href: str) -> bool:
    return db.one("SELECT 1 FROM robots WHERE redirect_to = ?", href) is not None


def host_of(db: Database, url: Url, surveys: list[Survey]) -> Grant:
    """As a worker would be granted it, but with no lease, and with every robots.txt taken for fresh."""
    if not db.one("SELECT 1 FROM host WHERE id = ?", url.host_id):
        with db.transaction():
            db.run("INSERT INTO host (id, name) VALUES (?, ?)", url.host_id, url.host)
    hosts = [url.host_id]
    files = db.all("SELECT url, host, text, redirect_to, error, tries FROM robots WHERE host = ?", url.host_id)
    return Grant(
        hosts=load_hosts(db, hosts, db.now()),
        robots=[RobotsFile._make((*file, math.inf)) for file in files],
        aliases=aliases.load(db, hosts),
        families=traps.load(db, hosts),
        surveys=surveys,
    )


def trust(db: Database, addresses: set[str]) -> None:
    sql = "INSERT INTO trusted SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING"
    db.run(sql, batch=batch_of("address", addresses))


def rest_all(db: Database, settings: Settings) -> None:
    """The archive's last request may have been a moment ago."""
    now = db.now()
    db.run(
        "UPDATE host SET ready_at = ?1 + greatest(gap_s, ?2) WHERE ready_at < ?1 + ?2 AND answered > 0",
        now,
        max(settings.delays_s),
    )
    db.run("UPDATE server SET ready_at = greatest(ready_at, ?)", now + settings.ip_gap_for(max(settings.delays_s)))
