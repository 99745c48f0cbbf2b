"""Keeps a worker logged in to the seeds' sites. Each worker has a session of its own, in its memory.

A page that asks for a login is never stored. Either the session has ended, or the page is closed to the account. To
tell which, we send a control: a request for a page that the session has opened before.

    a wall --> it is met again, or a few come in a row --> control --> a wall too: log in again, or stop
                                                                  `--> as before: those pages are closed
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from softstep.crawl.hosts.cookies import Cookies, Jar, lines_in
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.exchange import Exchange, LoginStep
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.session import redaction
from softstep.crawl.steps.session.login import Login
from softstep.crawl.steps.session.walls import Sign, WallSpotter
from softstep.model.credentials import LOGIN_WALL, Wall
from softstep.model.frontier import Task
from softstep.model.http import Cookie
from softstep.model.noise import Noise
from softstep.model.states import REST_S, Flag, Kind
from softstep.model.url import Url
from softstep.policy import actions
from softstep.policy.health import FEW
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

_CHANCES = 2
"""So many logins in a row may open no page of a host that has served some."""
_REMEMBERED_WALLS = 100_000
_USUAL_LOGOUTS = 8
"""After so many pages in a row with a logout link, it is expected on the next. Each false alarm asks for more."""
_MENU_LINKS = 5
"""A page with fewer, such as a server's own error page, has no menu to hold one."""


@dataclass(slots=True)
class _Standing:
    """What one host has shown of the session."""

    witness: str | None = None
    """A page that differs for a stranger. Any other may be open to all, and so proves little as a control."""
    witness_offers_logout: bool = False
    doubted: dict[int, float] = field(default_factory=dict)
    """The pages that met a wall since the last control or login, and when."""
    lost: set[int] = field(default_factory=set)
    """Those of them that an earlier visit could open."""
    closed: set[int] = field(default_factory=set)
    before_login: set[int] = field(default_factory=set)
    """The pages that were doubted when the last login began."""
    awaits_control: bool = False
    in_a_row: int = 0
    chances: int = 0
    logouts: int = 0
    """How many of the latest pages with a menu offered one."""
    false_alarms: int = 0

    def expects_logout(self, exchange: Exchange) -> bool:
        task, body = exchange.task, exchange.body
        if task is None:
            return self.witness_offers_logout and exchange.selection.url.href == self.witness
        if task.flags & Flag.LOGGED_IN and task.earlier and task.earlier.status == 200:
            return True
        if task.kind != Kind.PAGE or not body or body.data.count(b"<a ") < _MENU_LINKS:
            return False
        if self.logouts and task.id in self.closed:
            self.logouts, self.false_alarms = 0, self.false_alarms + 1
        elif self.logouts < _USUAL_LOGOUTS * 4**self.false_alarms:
            self.logouts = 0
        return bool(self.logouts)


class SessionKeeper:
    def __init__(self, settings: Settings, identity: Identity, scope: Scope) -> None:
        self._identity, self._scope = identity, scope
        self._cookies = Cookies(private=True)
        self._cookies.restore(map(Cookie.from_line, identity.credentials.cookies))
        self._login = Login(settings, identity.credentials, self._cookies) if settings.login else None
        self._tokens = [
            pair for _, name, value in identity.credentials.storage for pair in redaction.pairs_in(name, value)
        ]
        self._spotter = WallSpotter(self._login)
        self._standings = defaultdict[int, _Standing](_Standing)
        self._closed_pages = self._guesses = 0

    # What is sent

    def covers(self, host: str) -> bool:
        return self._scope.is_own_site(host)

    def jars_of(self, host: str) -> dict[str, Jar]:
        return self._cookies.jars_of(host)

    @property
    def step(self) -> LoginStep | None:
        """The login's next request, if one is under way. The seeds' sites are asked for nothing else until it ends."""
        return self._login.step if self._login else None

    @property
    def refusal(self) -> str | None:
        return self._login.refusal if self._login else None

    def log_in_first(self) -> None:
        """Call it when one of the seeds' sites is about to be asked for a page."""
        if self._login and not (self._login.count or self._login.step):
            self._login.begin()

    def refuse(self, host: LeasedHost, cause: str | None = None) -> None:
        """The host rests, so that no other worker tries the same password."""
        assert self._login is not None
        self._login.refuse(cause or "")
        host.rest(REST_S, self._login.refusal or "", time.monotonic())

    # What a browser is given

    def cookies_for(self, host: str) -> list[str]:
        return lines_in(self.jars_of(host)) if self.covers(host) else []

    def storage_for(self, url: Url) -> tuple[tuple[str, str], ...]:
        items = self._identity.credentials.storage if self.covers(url.host) else ()
        return tuple((name, value) for origin, name, value in items if origin == url.origin)

    def secrets(self) -> list[str]:
        """In each spelling that a script might pass on, the longest first."""
        return [each.decode("latin-1") for each in self._spellings(self._cookies.values())]

    def without_secrets(self, page: bytes) -> bytes:
        return redaction.without(page, self._spellings(self._cookies.values()))

    # What comes back

    def redact(self, exchange: Exchange) -> None:
        reply = exchange.reply
        if self.covers(exchange.host.name) and not exchange.capture.stored:
            redaction.redact(reply, self._spellings([*reply.request.cookies, *(reply.cookies or ())]))

    def _spellings(self, cookies: list[str]) -> list[bytes]:
        pairs = ["=".join(line.split("\t")[5:]) for line in cookies]
        return redaction.spellings(
            self._identity.credentials.password, [*pairs, *self._identity.own_cookies, *self._tokens]
        )

    def advance(self, exchange: Exchange) -> None:
        """Take in the reply to a step of the login."""
        assert self._login is not None
        self._login.advance(exchange)
        if self._login.refusal:
            self.refuse(exchange.host)

    def judge(self, exchange: Exchange, now: float) -> Wall | None:
        """None if the reply is the page's."""
        host, task, status = exchange.host, exchange.task, exchange.reply.status
        if exchange.selection.login or exchange.selection.kind not in (Kind.PAGE, Kind.ASSET, Kind.RESOURCE):
            return None
        if not (status and self._identity.has_session and self.covers(host.name)):
            return None
        standing, sign = self._standings[host.id], self._spotter.sign_in(exchange)
        if sign is Sign.NO_LOGOUT:
            sign = Sign.HINT if standing.expects_logout(exchange) else None
        login, sent_at = self._login, now - exchange.reply.elapsed_s
        if sign and login and (login.step or sent_at < login.ended_at):
            return Wall.WAIT
        if task is None:
            return self._judge_control(exchange, standing, sign, sent_at)
        if sign and actions.logs_in(exchange.selection.url.path):  # the user gave the login page as a seed
            exchange.capture.noise = Noise.VIEW.value if status == 200 else None
            return None
        if sign:
            return self._judge_wall(host, standing, task, sign, now)
        if task.kind == Kind.PAGE and status in (200, 304):
            if exchange.offers_logout or task.id in standing.before_login:
                standing.witness, standing.witness_offers_logout = task.url, exchange.offers_logout
            standing.logouts += exchange.offers_logout
            standing.in_a_row, standing.chances = 0, _CHANCES
        standing.doubted.pop(task.id, None)
        standing.closed.discard(task.id)
        return None

    def _judge_wall(self, host: LeasedHost, standing: _Standing, task: Task, sign: Sign, now: float) -> Wall | None:
        if standing.awaits_control and not host.health.session_in_doubt:  # robots.txt has closed the witness since
            standing.witness, standing.awaits_control = None, False
        control = standing.witness or host.health.control
        if sign is Sign.HINT and (task.id in standing.closed or not control):
            return None
        if task.id in standing.closed:
            standing.closed.remove(task.id)
            return Wall.CLOSED
        is_again = task.id in standing.doubted
        standing.doubted.setdefault(task.id, now)
        standing.in_a_row += 1
        if task.earlier and task.earlier.status == 200:
            standing.lost.add(task.id)
        if not is_again and standing.in_a_row < FEW:
            return Wall.RETRY
        if control:
            host.health.control, host.health.session_in_doubt, standing.awaits_control = control, True, True
        else:
            self._ended(host, standing)
        return Wall.WAIT

    def _judge_control(self, exchange: Exchange, standing: _Standing, sign: Sign | None, sent_at: float) -> Wall | None:
        host, status = exchange.host, exchange.reply.status or 0
        if not host.health.session_in_doubt or status >= 500 or status == 429:
            return None
        host.health.session_in_doubt, standing.awaits_control, standing.in_a_row = False, False, 0
        is_proof = status == 200 and (exchange.offers_logout or exchange.selection.url.href == standing.witness)
        if sign or not (is_proof or self._login or len(standing.lost) < FEW):
            self._ended(host, standing)
        elif self._login and not is_proof and self._closed_pages + 1 >= 10**self._guesses:
            self._guesses += 1  # only a login can tell, and each that opens nothing makes the next one rarer
            self._log_in_again(self._login)
        else:
            # The session was good after they were refused, so it was good then.
            closed = {page for page, at in standing.doubted.items() if at <= sent_at}
            standing.doubted = {page: at for page, at in standing.doubted.items() if page not in closed}
            standing.closed = closed if len(standing.closed) > _REMEMBERED_WALLS else standing.closed | closed
            standing.lost.clear()
            self._closed_pages += len(closed)
        return Wall.WAIT if sign else None

    def _ended(self, host: LeasedHost, standing: _Standing) -> None:
        login, standing.witness = self._login, None
        if login and standing.chances:
            standing.chances -= 1
            self._log_in_again(login)
        elif login and host.name in login.hosts:
            self.refuse(host, "the site took the form, and still asks for a login. Check --login-user and the password")
        else:
            cause = "our login does not hold there" if login else "its session has ended"
            host.rest(REST_S, f"{LOGIN_WALL}: {cause}", time.monotonic())

    def _log_in_again(self, login: Login) -> None:
        for standing in self._standings.values():
            standing.before_login, standing.doubted, standing.lost = set(standing.doubted), {}, set()
            standing.in_a_row = 0
        login.begin()
