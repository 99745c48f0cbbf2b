"""Has the site asked for a login in place of this page?"""

import re

from softstep.crawl.steps.exchange import Exchange
from softstep.crawl.steps.session.login import Login
from softstep.model import media
from softstep.model.shapes import parts_of
from softstep.model.url import Url, parse_url
from softstep.parse import headers, shell
from softstep.parse.controls import login_form
from softstep.parse.html import Markup

_PASSWORD = re.compile(rb"password", re.IGNORECASE)
_LOGOUT = re.compile(rb"""(?:href|action)=["']?[^\s"'>]{0,300}(?:log|sign)[-_]?(?:out|off)\b""", re.IGNORECASE)
_LOGIN = re.compile(rb"""href=["']?[^\s"'>]{0,300}(?:log|sign)[-_]?[io]n\b""", re.IGNORECASE)
_USUAL_AFTER = 2
"""So many pages with a way to log out show that the site offers it on all."""


class WallSpotter:
    def __init__(self, login: Login | None) -> None:
        self._login = login
        self._with_logout = 0

    def is_wall(self, exchange: Exchange) -> bool:
        url, head, body = exchange.selection.url, exchange.reply.head, exchange.body
        if not (head and body) or self.is_login_page(url):
            return False
        if location := headers.location(head):
            target = parse_url(location, url.href)
            return target is not None and self.is_login_page(target) and not _is_same_place(url, target)
        if head.status == 401:
            return True
        if body.media_type not in media.HTML or head.status not in (200, 403):
            return False
        if _LOGOUT.search(body.data):
            self._with_logout += 1
            return False
        # A site that anyone may read goes on serving pages, but offers a login where it offered a logout.
        is_anonymous = self._with_logout >= _USUAL_AFTER and _LOGIN.search(body.data) is not None
        return is_anonymous or self.shows_form(exchange)

    def shows_form(self, exchange: Exchange) -> bool:
        body = exchange.body
        if not (body and body.media_type in media.HTML and _PASSWORD.search(body.data)):
            return False
        form = login_form(markup := Markup(body.data, body.charset))
        if self._login and self._login.form:
            return self._login.is_our_form(form)
        return bool(form and form.user_field) and shell.is_login_form(markup, body.data, body.charset)

    def is_login_page(self, url: Url) -> bool:
        """It is the form's own URL, or else one of its parts is named as a login is."""
        segments, parameters = parts_of(url.path)
        for known in map(parts_of, self._login.paths if self._login else ()):
            if known.segments == segments and set(known.parameters) <= set(parameters):
                return True
        parts = [*segments, *(value for _, value in parameters if "/" not in value)]
        return any(len(re.findall(r"[-_ ]", part)) < 2 and shell.is_login_path(part) for part in parts)


def _is_same_place(url: Url, target: Url) -> bool:
    return url.path.rstrip("/") == target.path.rstrip("/")
