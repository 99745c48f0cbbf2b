"""Logs in by a form, one request at a time. The scheduler sends each through the gate, and none is archived.

    GET the login URL, and its redirects --> POST the form --> GET its redirects --> no form: we are in

The password is sent once for each login, and only to the site that the user named.
"""

import time

from softstep.crawl.hosts.cookies import Cookies
from softstep.crawl.steps.exchange import Exchange, LoginStep
from softstep.crawl.steps.session.offers import offers_login, offers_logout
from softstep.model import media
from softstep.model.credentials import Credentials, bare
from softstep.model.domains import registered_domain
from softstep.model.url import Url, base_of, parse_url, stored_url
from softstep.parse import headers
from softstep.parse.controls import LoginForm, login_form
from softstep.parse.html import Markup
from softstep.parse.robots import Robots
from softstep.policy import actions
from softstep.policy.scope import MAX_HOPS
from softstep.settings.table import Settings

_REPEATS_THE_POST = (307, 308)


class Login:
    def __init__(self, settings: Settings, credentials: Credentials, cookies: Cookies) -> None:
        self.url = stored_url(settings.login or "")
        self._user, self._credentials, self._cookies = settings.login_user, credentials, cookies
        self.step: LoginStep | None = None
        """The next request, while a login is under way."""
        self.form: LoginForm | None = None
        self.pages: list[Url] = []
        """Where the form was shown, and where we asked for it."""
        self.hosts: set[str] = set()
        """Those that a login has passed through."""
        self.count = 0
        """Of the logins that have ended well."""
        self.ended_at = 0.0
        self.refusal: str | None = None
        self._has_posted, self._sets_cookie, self._hops = False, False, 0

    def begin(self) -> None:
        if not self.step:
            self.step, self._has_posted, self._sets_cookie, self._hops = LoginStep(self.url), False, False, 0

    def refuse(self, cause: str) -> None:
        start = f"cannot log in at {bare(self.url.href)}: "  # which a cause has too, if another worker found it
        self.refusal = self.refusal or start + cause.removeprefix(start)

    def advance(self, exchange: Exchange) -> None:
        """Take in the reply to `step`. A GET that failed stays the next step, for as long as its host is tried."""
        reply, step = exchange.reply, self.step
        assert step is not None
        head, url = reply.head, step.url
        self.hosts.add(url.host)
        self._sets_cookie |= bool((step.form or self._has_posted) and reply.cookies is not None)
        if head is None or head.status >= 500 or head.status == 429:
            if step.form and reply.sent:
                self.refuse(f"the form was sent, and {reply.error or f'the site answered {reply.status}'}")
        elif (location := headers.location(head)) and (target := parse_url(location, url.href)):
            self._hops += 1
            if step.form and head.status in _REPEATS_THE_POST:
                self.refuse(f"the site wants the form sent again, to {bare(target.href)}. Give --login a URL there")
            elif self._hops > MAX_HOPS:
                self.refuse("it redirects without end")
            elif self._sets_cookie and _is_closed_landing(exchange, target):
                self._end()
            else:
                self.step = LoginStep(target, step.referer)
        else:
            body = exchange.body
            html = body.data if body and body.media_type in media.HTML else b""
            markup = Markup(html, body and body.charset)
            if self._has_posted or step.form:
                self._conclude(login_form(markup), html, url, head.status)
            else:
                self._fill_in(markup, url, head.status)
            return
        self._has_posted |= bool(step.form and reply.sent)

    def _fill_in(self, markup: Markup, page: Url, status: int) -> None:
        if (form := login_form(markup)) is None:
            if status < 300 and (self.count or self._credentials.cookies):  # the session is still good
                self._end()
            else:
                self.refuse(
                    f"it answered {status}, and shows no form with one password field. If a script draws the form, or "
                    "it asks for the name first, log in with a browser and give --cookies"
                )
            return
        base = base_of(markup.base, page.href, markup.encoding)
        action = parse_url(form.action, base, markup.encoding) if form.action else page
        typed = {form.password_field: self._credentials.password, **dict(self._credentials.fields)}
        if not (action and form.is_post):
            self.refuse("its form is sent by a script, or not by POST. Log in with a browser and give --cookies")
        elif registered_domain(action.host) != registered_domain(self.url.host):
            self.refuse(f"the password would go to {action.host}. If that is right, give --login a URL on that site")
        elif action.href.startswith("http:") and self.url.href.startswith("https:"):
            self.refuse("its form would send the password over plain http")
        elif (
            form.user_field and form.user_field not in typed and not (self._user or dict(form.fields)[form.user_field])
        ):
            self.refuse("its form asks for a name. Give --login-user")
        else:
            named = {form.user_field: self._user} if form.user_field and self._user else {}
            self.form, self.step = form, LoginStep(action, page.href, form.filled_in(named | typed))
            self.pages = [self.url, page]

    def _conclude(self, form: LoginForm | None, html: bytes, page: Url, status: int) -> None:
        is_known = offers_logout(html, page)
        has_moved_on = self._has_posted and page not in self.pages and not actions.logs_in(page.path)
        if self.is_our_form(form) and not (is_known and has_moved_on):
            self.refuse("the site showed its form again. Check --login-user and the password")
        elif status >= 400 and (status != 404 or not self._has_posted):  # it may have sent us on to a missing page
            self.refuse(f"the site answered {status} to the form. Check --login-user and the password")
        elif not (self._sets_cookie or self._cookies.values()):
            self.refuse("the site set no cookie. Check --login-user and the password")
        elif not (self._sets_cookie or is_known) and offers_login(html, page):
            self.refuse("the site took the form, and still offers a login. Check --login-user and the password")
        else:
            self._end()

    def _end(self) -> None:
        self.step, self.count, self.ended_at = None, self.count + 1, time.monotonic()

    def is_our_form(self, form: LoginForm | None) -> bool:
        ours = self.form
        return bool(form and ours and (form.user_field, form.password_field) == (ours.user_field, ours.password_field))


def _is_closed_landing(exchange: Exchange, target: Url) -> bool:
    """WordPress sends a member on to /wp-admin/, which its robots.txt disallows. The session is good without it."""
    if target.origin != exchange.selection.url.origin or actions.logs_in(target.path):
        return False
    rules = exchange.host.robots.rules(target.origin, time.monotonic())
    return isinstance(rules, Robots) and not rules.allows(target.target)
