"""What became of this URL, and why?"""

from dataclasses import replace

from softstep.model.noise import NOISES, Noise
from softstep.model.results import Why
from softstep.model.states import PRUNED, SKIPS, Flag, State, Wait
from softstep.model.units import show_time
from softstep.model.url import Url
from softstep.parse.robots import Robots
from softstep.results.losses import advice
from softstep.results.status import is_at_page_limit, pace_of
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.frontier import traps
from softstep.store.inbox import table as inbox
from softstep.store.queries import last_good, lookup

_ROBOTS_HOPS = 5
_CATCH_UP_S = 3


def why(db: Database, url: Url, folder: Folder | None = None, *, running: bool = True) -> Why:
    """With the crawl's folder, a page is also compared with the others."""
    found = _standing(db, url, running=running)
    row = lookup.url_row(db, url)
    if found.state == "unknown" or (
        url.path == "/robots.txt" and found.state == "skipped" and lookup.robots_file(db, url.href)
    ):
        from softstep.results.unlisted import why_unlisted

        return why_unlisted(db, url, folder) or found
    capture = lookup.capture_row(db, last_good.as_of(db, row.capture)) if row and row.capture else None
    if (row and capture and capture.id != row.capture) or (
        capture and capture.status and row and row.flags & Flag.STORED and found.state != "fetched"
    ):
        found = replace(found, last_good_at=show_time(capture.at))
    elif capture is None or found.state != "fetched":
        return found
    from softstep.results.derived import at_a_glance, is_judged, open_derived

    marks, complete, unread, problem = at_a_glance(capture), True, False, None
    if folder and is_judged(capture):
        with open_derived(folder, db) as derived:
            complete = derived.catch_up(_CATCH_UP_S)
            marks, unread = derived.marks(capture), derived.is_unread(capture)
            problem = derived.contents.problem(capture)
    if marks.duplicate_of != capture.duplicate_of and not found.last_good_at:
        reason, detail = _of_capture(capture._replace(duplicate_of=marks.duplicate_of))
        found = replace(found, reason=reason, detail=detail)
    details = (
        found.detail,
        found.last_good_at and f"its last good capture, of {found.last_good_at}, stays the page",
        marks.noise and NOISES[Noise(marks.noise)],
        marks.near_duplicate_of and f"a near copy of {marks.near_duplicate_of}",
        problem and f"set aside by readers, since it {problem}",
        None if complete else "the search for near copies is unfinished (softstep export finishes it)",
        f"its stored body cannot be read. {advice(folder.path)}" if folder and unread else None,
    )
    detail = "; ".join(filter(None, details))
    return replace(found, detail=detail, noise=marks.noise, near_duplicate_of=marks.near_duplicate_of)


def _standing(db: Database, url: Url, *, running: bool) -> Why:
    with db.snapshot():
        row, host = lookup.url_row(db, url), lookup.host_row(db, url.host_id)
        if row is None and (link := inbox.link_to(db, url.host_id, url.fp)):
            state, found_on = State(link.state), lookup.url_of(db, link.source)
            if state is not State.QUEUED:
                return _skipped(link.url, state, link.detail, found_on)
            return Why(
                link.url, "queued", None, "its link waits in the inbox, to be merged into the frontier", found_on
            )
        if row is None or host is None:
            detail = "no fetched page links to it"
            if host and host.over_cap:
                detail += f", or it is among the {host.over_cap:,} links that its host had no room for"
            return Why(url.href, "unknown", None, detail, None)
        state = State(row.state)
        if state in (State.FETCHED, State.FAILED):
            capture = lookup.capture_row(db, row.capture or 0)
            assert capture is not None
            return Why(row.url, state.label, *_of_capture(capture), row.found_on)
        if state is State.QUEUED:
            if "#" in row.url or (row.flags & Flag.RENDER and row.capture):
                return Why(row.url, "queued", Wait.BROWSER.value, "it waits to be rendered", row.found_on)
            pace = pace_of(db, host, running=running, is_counted=(is_counted := bool(row.flags & Flag.COUNTED)))
            if not row.capture and (row.detail or "").startswith(PRUNED):
                pace = f"{row.detail}; {pace}"
            if row.tries:
                return Why(
                    row.url,
                    "queued",
                    "retry",
                    pace if str(row.detail) in pace else f"{row.detail}; {pace}",
                    row.found_on,
                )
            reason = "max_pages" if not is_counted and is_at_page_limit(db) else host.waiting
            return Why(row.url, "queued", reason, pace, row.found_on)
        if state is State.DEFERRED:
            return Why(row.url, "queued", state.label, f"{row.detail}; the next run tries again", row.found_on)
        if state is State.PARKED and (family := traps.holding(db, url.host_id, url.fp)):
            detail = f"{family.evidence}; softstep traps --allow {family.id} fetches it"
            return Why(row.url, "parked", family.reason, detail, row.found_on)
        return _skipped(
            row.url, state, _robots_line(db, row.url) if state is State.ROBOTS else row.detail, row.found_on
        )


def _skipped(href: str, state: State, detail: str | None, found_on: str | None) -> Why:
    return Why(href, "skipped", state.label, ": ".join(filter(None, (SKIPS[state], detail))), found_on)


def _of_capture(capture: lookup.CaptureRow) -> tuple[str | None, str]:
    if capture.status is None:
        return "error", capture.error or ""
    parts = [f"answered {capture.status} at {show_time(capture.at)}", "rendered" * bool(capture.served)]
    if capture.redirect_to:
        parts.append(f"redirects to {capture.redirect_to}")
    if capture.duplicate_of:
        parts.append(f"a copy of {capture.duplicate_of}")
    reasons = {
        "error": capture.error and not capture.truncated,
        "truncated": capture.truncated,
        "redirect": capture.redirect_to,
        "duplicate": capture.duplicate_of,
    }
    reason = next((name for name, holds in reasons.items() if holds), None)
    return reason, "; ".join(filter(None, [*parts, capture.error, capture.note]))


def _robots_line(db: Database, href: str) -> str | None:
    slash = href.index("/", 8)
    file = lookup.robots_file(db, f"{href[:slash]}/robots.txt")
    for _ in range(_ROBOTS_HOPS):
        if file and file.redirect_to:
            file = lookup.robots_file(db, file.redirect_to)
    if file and (rule := Robots(file.text, meta.recall(db, "token")).deciding_rule(href[slash:].partition("#")[0])):
        return f"line {rule.line} of {file.url} says Disallow: {rule.value}"
    return None
