"""Has the site asked for a login in place of this page?"""

import re
from enum import Enum, auto
from html import unescape
from urllib.parse import unquote

from softstep.crawl.steps.exchange import Body, Exchange
from softstep.crawl.steps.session.login import Login
from softstep.crawl.steps.session.offers import offers_login, offers_logout
from softstep.model import media
from softstep.model.capture import GONE
from softstep.model.shapes import parts_of
from softstep.model.states import Flag
from softstep.model.url import Url, parse_url
from softstep.parse import headers, shell
from softstep.parse.controls import login_form
from softstep.parse.html import Markup
from softstep.policy import actions

_PASSWORD = re.compile(rb"password", re.IGNORECASE)
_HEADING = re.compile(rb"<(?:title|h1)\b[^<>]{0,200}>\s*(?:<[^<>]{0,200}>\s*){0,3}([^<]{1,100})", re.IGNORECASE)
_DEMAND = re.compile(
    r"(?:(?:log|sign)[- ]?in|authentication) required|please (?:log|sign) ?in|not (?:logged|signed) in|"
    r"session (?:has )?(?:expired|timed out)|anmeldung erforderlich|connexion (?:nécessaire|requise)",
    re.IGNORECASE,
)


class Sign(Enum):
    DEMAND = auto()
    """A login form, a 401, or a redirect to a login. It is never the page."""
    HINT = auto()
    """It looks as it might to a stranger. If the session turns out to be good, it is the page after all."""
    NO_LOGOUT = auto()
    """It offers neither a logout nor a login. That is a hint only where one was to be expected."""


class WallSpotter:
    def __init__(self, login: Login | None) -> None:
        self._login = login
        self._offering_logout: set[int] = set()
        """The hosts that have offered one, in this run or an earlier one."""

    def sign_in(self, exchange: Exchange) -> Sign | None:
        """Also sets the exchange's `offers_logout`."""
        url, head, body, task = exchange.selection.url, exchange.reply.head, exchange.body, exchange.task
        if task and task.flags & Flag.LOGGED_IN:
            self._offering_logout.add(url.host_id)
        if not (head and body):
            return None
        if location := headers.location(head):
            target = parse_url(location, url.href)
            return self._of_redirect(url, target) if target else None
        if head.status == 401:
            return Sign.DEMAND
        if head.status in GONE:  # some sites hide from a stranger that a page exists
            return None if offers_logout(body.data, url) else Sign.NO_LOGOUT
        if body.media_type in media.HTML and head.status in (200, 403):
            is_known = offers_logout(body.data, url)
            if self._shows_form(body, url, is_known=is_known):
                return Sign.DEMAND
            if is_known:
                exchange.offers_logout = True
                self._offering_logout.add(url.host_id)
                return None
            if offers_login(body.data, url):
                titles = (unescape(each.decode(errors="replace")) for each in _HEADING.findall(body.data))
                if any(map(_DEMAND.match, titles)):
                    return Sign.DEMAND
                if url.host_id in self._offering_logout:  # a site that anyone may read goes on serving its pages
                    return Sign.HINT
            return Sign.HINT if head.status == 403 else Sign.NO_LOGOUT
        return Sign.HINT if head.status == 403 else None

    def _of_redirect(self, url: Url, target: Url) -> Sign | None:
        if url.host == target.host and url.path.rstrip("/") == target.path.rstrip("/"):
            return None
        if actions.logs_in(target.path):
            return Sign.DEMAND
        may_be_login = self._has_shown_form(target) or shell.is_login_path(target.path.partition("?")[0])
        here = unquote(url.path)
        leads_back = any(unquote(value) in (here, url.origin + here) for _, value in parts_of(target.path).parameters)
        if may_be_login and leads_back:
            return Sign.DEMAND
        return Sign.HINT if may_be_login or leads_back else None

    def _shows_form(self, body: Body, url: Url, *, is_known: bool) -> bool:
        if not _PASSWORD.search(body.data) or not (form := login_form(markup := Markup(body.data, body.charset))):
            return False
        if is_known:  # a form that edits an account may have the same fields
            action = parse_url(form.action, url.href)
            if not (action and actions.logs_in(action.path)):
                return False
        elif self._login and self._login.is_our_form(form):
            return True
        return bool(form.user_field) and shell.is_login_form(markup, body.data, body.charset)

    def _has_shown_form(self, url: Url) -> bool:
        segments, parameters = parts_of(url.path)
        pages = (parts_of(page.path) for page in (self._login.pages if self._login else ()) if page.host == url.host)
        return any(page.segments == segments and set(page.parameters) <= set(parameters) for page in pages)
