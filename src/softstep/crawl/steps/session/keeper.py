"""Keeps a worker logged in to the seeds' sites. Each worker has a session of its own, in its memory.

A page that asks for a login is never stored. Either the session has ended, and we log in again or stop, or the session
works for other pages, and this one is closed to the account.
"""

import time
from enum import Enum, auto
from typing import NamedTuple

from softstep.crawl.hosts.cookies import Cookies, Jar
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.exchange import Exchange, LoginStep
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.session import redaction
from softstep.crawl.steps.session.login import Login
from softstep.crawl.steps.session.walls import WallSpotter
from softstep.model.credentials import LOGIN_WALL
from softstep.model.frontier import Task
from softstep.model.http import Cookie
from softstep.model.noise import Noise
from softstep.model.states import REST_S, Kind
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

_IDLE_LOGINS = 3
"""After so many logins that did not open the page that prompted them, one wall is no cause for another."""
_WALLS_IN_A_ROW = 10
"""So many show that the session has ended. A page that we have seen before counts as `_KNOWN_PAGE`."""
_KNOWN_PAGE = 4
_REMEMBERED_WALLS = 100_000


class Wall(Enum):
    WAIT = auto()
    """Ask again, after a login."""
    RETRY = auto()
    """Ask again, after other pages have shown whether the session works."""
    CLOSED = auto()


class _FirstMet(NamedTuple):
    logins: int
    served: int


class SessionKeeper:
    def __init__(self, settings: Settings, identity: Identity, scope: Scope) -> None:
        self._identity, self._scope = identity, scope
        self._cookies = Cookies(private=True)
        self._cookies.restore(map(Cookie.from_line, identity.credentials.cookies))
        self._login = Login(settings, identity.credentials, self._cookies) if settings.login else None
        self._spotter = WallSpotter(self._login)
        self._walls: dict[int, _FirstMet] = {}
        self._served = self._served_at_login = self._in_a_row = self._idle_logins = self._fruitless_logins = 0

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

    # What comes back

    def redact(self, exchange: Exchange) -> None:
        reply = exchange.reply
        if self.covers(exchange.host.name):
            values = [line.rpartition("\t")[2] for line in (*reply.request.cookies, *(reply.cookies or ()))]
            values += [pair.partition("=")[2] for pair in self._identity.own_cookies]
            redaction.redact(reply, redaction.spellings(self._identity.credentials.password, values))

    def advance(self, exchange: Exchange) -> None:
        """Take in the reply to a step of the login."""
        assert self._login is not None
        self._login.advance(exchange)
        if self._login.refusal:
            self.refuse(exchange.host)

    def judge(self, exchange: Exchange, task: Task, now: float) -> Wall | None:
        """None if the reply is the page's."""
        if task.kind not in (Kind.PAGE, Kind.ASSET) or not self.covers(exchange.host.name):
            return None
        login = self._login
        if not self._spotter.is_wall(exchange):
            if self._spotter.is_login_page(exchange.selection.url):
                exchange.capture.noise = Noise.VIEW.value if self._spotter.shows_form(exchange) else None
            elif task.kind == Kind.PAGE and exchange.reply.status in (200, 304):
                self._served, self._in_a_row = self._served + 1, 0
            return None
        if login and (login.step or now - exchange.reply.elapsed_s < login.ended_at):
            return Wall.WAIT
        if len(self._walls) > _REMEMBERED_WALLS:
            self._walls.clear()
        first, met = self._walls.get(task.id), _FirstMet(login.count if login else 0, self._served)
        self._walls.setdefault(task.id, met)
        if first and first != met:  # a login or another page has gone well since
            self._idle_logins += first.logins != met.logins
            del self._walls[task.id]
            return Wall.CLOSED
        self._in_a_row += _KNOWN_PAGE if task.earlier and task.earlier.status < 400 else 1
        if not (first or self._in_a_row >= _WALLS_IN_A_ROW or (login and self._idle_logins < _IDLE_LOGINS)):
            return Wall.RETRY
        self._in_a_row = 0
        if login:
            self._log_in_again(login, exchange.host)
        else:
            exchange.host.rest(REST_S, f"{LOGIN_WALL}: its session has ended", now)
        return Wall.WAIT

    def _log_in_again(self, login: Login, host: LeasedHost) -> None:
        self._fruitless_logins = self._fruitless_logins + 1 if self._served == self._served_at_login else 0
        self._served_at_login = self._served
        if not self._served or self._fruitless_logins >= _IDLE_LOGINS:
            self.refuse(host, "the site took the form, and still asks for a login. Check --login-user and the password")
        login.begin()
