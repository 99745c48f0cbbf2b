"""Cookies that sites have set, kept across runs. Those that the user gave never come here."""

from collections.abc import Iterable

from softstep.model.http import Cookie, cookie_domains
from softstep.store.db.protocol import Database, Rows, batch_of


def save(db: Database, changes: list[Cookie]) -> None:
    latest = sorted({change.identity: change for change in changes}.values(), key=lambda change: change.identity)
    db.defer(
        "DELETE FROM cookie WHERE (domain, key) IN (SELECT * FROM batch)",
        batch=Rows.of("domain, key", latest),
    )
    db.defer(
        "INSERT INTO cookie SELECT * FROM batch",
        batch=Rows("domain, key, line", [change for change in latest if change.line]),
    )


def load(db: Database, hosts: Iterable[str]) -> list[Cookie]:
    domains = batch_of("domain", {domain for host in hosts for domain in cookie_domains(host)})
    rows = db.all("SELECT cookie.* FROM batch CROSS JOIN cookie WHERE cookie.domain = batch.domain", batch=domains)
    return [Cookie(*row) for row in rows]
