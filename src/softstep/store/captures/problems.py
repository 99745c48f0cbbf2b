"""What is wrong with each page, as it was last fetched? The warnings are made from these rows and their totals.

Call whatever writes inside a transaction.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from softstep.model.capture import Capture, Finding
from softstep.model.credentials import LOGIN_WALL
from softstep.model.http import CHALLENGED, REFUSALS, Cut, Fault
from softstep.model.states import Flag, Kind, Problem
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier import redirect_loops
from softstep.store.frontier.redirect_loops import LOOP, Looping

_OF_THE_FETCH = (Problem.ERRORS, Problem.TRUNCATED, Problem.BLOCKED, Problem.RENDER_CUT, Problem.RENDER_REFUSED)
"""The others are found in a page's content, and stay while that does."""
_CAUSES = (*(fault.value for fault in Fault), "unknown host", LOOP)
_UNAUTHORIZED, _WALL = "401", "wall"


class _Row(NamedTuple):
    url: int
    kind: str
    seed: int
    cause: str
    detail: str | None


def record(db: Database, captures: Sequence[Capture]) -> None:
    latest = {c.page: c for c in captures if c.page and not c.retried and c.kind < Kind.SITEMAP}
    findings = {page: found for page, c in latest.items() if (found := (*_of_fetch(c), *c.findings))}
    keeps_content = {page for page, c in latest.items() if c.same or c.last_rendering or not c.is_telling}
    before = _rows_of(db, [page for page, c in latest.items() if c.previous])
    _remove(db, [row for row in before if row.url not in keeps_content or _is_of_the_fetch(row)])
    add(db, findings)


def record_loops(db: Database, pages: Sequence[Looping]) -> None:
    redirect_loops.mark(db, pages)
    add(db, {each.page: (Finding(Problem.ERRORS, LOOP),) for each in pages})


def add(db: Database, findings: dict[int, tuple[Finding, ...]]) -> None:
    """By page. Each takes the place of an earlier one of its kind."""
    if not findings:
        return
    seeds = db.all(
        f"SELECT url.id, flags & {Flag.SEED} FROM batch CROSS JOIN url WHERE url.id = batch.id",
        batch=batch_of("id", list(findings)),
    )
    rows = {(row.url, row.kind): row for page, seed in seeds for row in (_row(page, seed, f) for f in findings[page])}
    _remove(db, [row for row in _rows_of(db, list(findings)) if (row.url, row.kind) in rows])
    db.run("INSERT INTO problem SELECT * FROM batch", batch=Rows(", ".join(_Row._fields), list(rows.values())))
    _count(db, rows.values(), 1)


def forget(db: Database, pages: Sequence[int], kinds: Iterable[Problem] = Problem) -> None:
    kinds = set(kinds)
    _remove(db, [row for row in _rows_of(db, pages) if row.kind in kinds])


def _of_fetch(capture: Capture) -> tuple[Finding, ...]:
    status, error = capture.status, capture.error
    if status == 401:
        return (Finding(Problem.NEEDS_LOGIN, _UNAUTHORIZED),)
    if status is not None and status >= 400:
        return (Finding(Problem.ERRORS, str(status)),)
    if capture.truncated and capture.truncated != Cut.UNWANTED:
        return (Finding(Problem.TRUNCATED, capture.truncated),)
    if error and error.startswith(CHALLENGED):
        return (Finding(Problem.BLOCKED, CHALLENGED, error),)
    if error and error.startswith(LOGIN_WALL):
        return (Finding(Problem.NEEDS_LOGIN, _WALL),)
    if error:
        return (Finding(Problem.ERRORS, next(filter(error.startswith, _CAUSES), "other"), error),)
    return ()


def _row(page: int, seed: int, finding: Finding) -> _Row:
    refused_seed = seed and finding.problem is Problem.ERRORS and finding.cause in map(str, REFUSALS)
    return _Row(page, (Problem.BLOCKED if refused_seed else finding.problem).value, seed, *finding[1:])


def _is_of_the_fetch(row: _Row) -> bool:
    return row.kind in _OF_THE_FETCH or row.cause in (_UNAUTHORIZED, _WALL)


def _rows_of(db: Database, pages: Sequence[int]) -> list[_Row]:
    sql = "SELECT url, kind, seed, cause, detail FROM batch CROSS JOIN problem WHERE problem.url = batch.id"
    return list(map(_Row._make, db.all(sql, batch=batch_of("id", pages)))) if pages else []


def _remove(db: Database, rows: list[_Row]) -> None:
    if rows:
        db.run("DELETE FROM problem WHERE (url, kind) IN (SELECT * FROM batch)", batch=Rows.of("url, kind", rows))
        _count(db, rows, -1)


def _count(db: Database, rows: Iterable[_Row], step: int) -> None:
    counts = Counter((row.kind, row.cause, row.seed) for row in rows)
    db.defer(
        """INSERT INTO problem_total SELECT * FROM batch WHERE true
        ON CONFLICT (kind, cause, seed) DO UPDATE SET n = problem_total.n + excluded.n""",
        batch=Rows("kind, cause, seed, n", [(*key, n * step) for key, n in sorted(counts.items())]),
    )
