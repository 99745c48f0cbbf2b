"""Where does a link end: at a page, at an error, or somewhere that the crawl cannot speak for?

A link is broken only if a visitor would fail too. An answer that turns a crawler away says nothing of that.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from softstep.model.http import NO_NETWORK, UNKNOWN_HOST, Fault
from softstep.model.states import FIRST_SKIP, PRUNED, SKIPS, Kind, State
from softstep.model.url import HIDDEN_EMAIL, Url, stored_url
from softstep.store.db.protocol import Database
from softstep.store.queries import targets
from softstep.store.queries.targets import Target

REFUSED, UNREACHED, NOT_REQUESTED = "refused", "unreached", "not_requested"
REASONS = {
    REFUSED: "the site turns crawlers away, or wants a login",
    UNREACHED: "its host was in trouble, or this machine could not reach it",
    NOT_REQUESTED: "its page says nofollow (see --ignore-nofollow), or the crawl had no --check-links",
    State.QUEUED.label: "it waits for the crawl's next run",
    State.PARKED.label: "held back as a trap or a view; softstep traps shows why",
    **{state.label: text for state, text in SKIPS.items()},
}
"""Why a link went unchecked."""
_FATES_KEPT = 20_000
_MOST_HOPS = 40
_LOOP = "too many redirects"
_DEAD = (UNKNOWN_HOST, Fault.CONNECT, Fault.TLS, Fault.CERTIFICATE, Fault.TIMEOUT, Fault.DROPPED, Fault.PROTOCOL)
_FOR_CRAWLERS = (401, 402, 407, 429, 999)


class Verdict(NamedTuple):
    is_broken: bool = False
    status: int | None = None
    error: str | None = None
    unchecked: str | None = None
    """One of `REASONS`."""


class Fate(NamedTuple):
    hops: tuple[str, ...]
    """The link's target, and then each URL that it redirects to."""
    end: int
    """The fingerprint of the last."""
    verdict: Verdict

    @property
    def target(self) -> str:
        return self.hops[0]


class Fates:
    """For one pass over a crawl."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.of: Callable[[int, int], Fate | None] = lru_cache(_FATES_KEPT)(self._follow)
        """By host and fingerprint. None if the crawl has no such URL, or it is no link."""

    def of_url(self, url: Url) -> Fate:
        return self.of(url.host_id, url.fp) or Fate((url.href,), url.fp, Verdict(unchecked=NOT_REQUESTED))

    def _follow(self, host: int, fp: int) -> Fate | None:
        hops: list[str] = []
        while (found := targets.target(self._db, host, fp)) and not found.url.endswith(HIDDEN_EMAIL):
            if found.state == State.FAILED and "#" in found.url:  # a route fares as the page before its #
                url = stored_url(found.url).document
            else:
                if found.url in hops or len(hops) > _MOST_HOPS:
                    return Fate(tuple(hops), fp, Verdict(True, None, _LOOP))
                hops.append(found.url)
                verdict, onward = judge(found), found.detail if found.state == State.ALIAS else found.redirect_to
                if verdict.is_broken or verdict.unchecked or not onward:
                    return Fate(tuple(hops), fp, verdict)
                url = stored_url(onward)
            host, fp = url.host_id, url.fp
        return Fate(tuple(hops), fp, Verdict(unchecked=NOT_REQUESTED)) if hops else None


def judge(target: Target) -> Verdict:
    """Of one URL, wherever it may redirect to."""
    state, status, error = State(target.state), target.status, target.error
    if state is State.ALIAS:
        return Verdict()
    if state is State.REDIRECT_LIMIT:
        return Verdict(True, None, _LOOP)
    if state is State.DEFERRED and (target.kind == Kind.CHECK or target.capture is None):
        return _of_deferred(target)
    if target.capture is None and state is not State.FAILED:
        return Verdict(unchecked=state.label if state >= FIRST_SKIP or state is State.PARKED else State.QUEUED.label)
    if status is None:
        error = error or target.detail or ""
        return Verdict(True, None, error) if _shows_dead(error) else Verdict(unchecked=_excuse(error))
    if status in _FOR_CRAWLERS or (status == 403 and target.kind == Kind.CHECK):
        return Verdict(unchecked=REFUSED)
    return Verdict(status >= 400 or (status >= 300 and bool(error)), status, error)


def _of_deferred(target: Target) -> Verdict:
    """A site that answered and then stopped has an outage. One whose robots.txt cannot even be asked for is dead."""
    detail = target.detail or ""
    if detail.startswith(PRUNED):
        return Verdict(unchecked=State.QUEUED.label)
    is_dead = _shows_dead(detail) and detail != UNKNOWN_HOST  # a name is deferred only if it used to resolve
    return Verdict(True, None, detail) if is_dead else Verdict(unchecked=_excuse(detail))


def _shows_dead(error: str) -> bool:
    return error.startswith(_DEAD) and not error.startswith(NO_NETWORK)


def _excuse(error: str) -> str:
    return REFUSED if any(sign in error for sign in ("challenged", "refusals", "login", "429")) else UNREACHED


def count_unchecked(db: Database) -> int:
    return sum(bool(judge(each).unchecked) for each in targets.doubtful(db) if not each.url.endswith(HIDDEN_EMAIL))
