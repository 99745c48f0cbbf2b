"""What do our requests say about us?

The user's own headers go to the seeds' hosts only. Credentials are sent but never recorded, and never travel over
http unless a seed on that host was given as http.
"""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from softstep.model.credentials import NO_CREDENTIALS, Credentials
from softstep.model.errors import UsageError
from softstep.model.states import Kind
from softstep.model.url import Url
from softstep.parse.content_encoding import ACCEPTED
from softstep.settings.table import Settings

_SECRET_NAME = re.compile(
    r"auth|cookie|token|key|secret|session|passw|credential|signature|jwt|otp|^pin$|code$", re.IGNORECASE
)
_FOR_PAGES = "text/html,application/xhtml+xml,*/*;q=0.8"


def holds_secret(header: str) -> bool:
    """Whether storing this `Name: value` would store a credential."""
    name, _, value = header.partition(": ")
    return bool(_SECRET_NAME.search(name)) and not value.startswith("env:")


class Identity:
    def __init__(
        self, settings: Settings, logins: Mapping[str, str], credentials: Credentials = NO_CREDENTIALS
    ) -> None:
        """`logins` are the `user:password` of seeds, by their host and port."""
        self._referer = settings.referer
        self.logins, self.credentials = logins, credentials
        self._open: list[str] = []
        self._secret: list[str] = []
        for header in settings.header:
            name, _, value = header.partition(": ")
            if value.startswith("env:"):
                self._secret.append(f"{name}: {from_environment(value[4:], f'--header {name}').strip()}")
            else:
                (self._secret if holds_secret(header) else self._open).append(header)
        self._own_names = {header.partition(":")[0].lower() for header in settings.header}
        self.has_session = bool(settings.login or settings.cookies) or "cookie" in self._own_names
        """We are known to the seeds' sites by cookies that the user gave, or that a login got."""
        self._always = [f"User-Agent: {settings.agent}", f"Accept-Encoding: {ACCEPTED}"]
        if settings.contact and re.fullmatch(r"[^\s/:@]+@[^\s/]+", address := settings.contact.removeprefix("mailto:")):
            self._always.append(f"From: {address}")

    @property
    def has_credentials(self) -> bool:
        return self.has_session or bool(self._secret or self.logins)

    @property
    def own_cookies(self) -> list[str]:
        """The `name=value` pairs of a Cookie header."""
        lines = [line[8:] for line in self._secret if line[:7].lower() == "cookie:"]
        return [pair.strip() for line in lines for pair in line.split(";")]

    def headers(self, url: Url, kind: Kind, parent: str | None, seed_scheme: str | None) -> tuple[list[str], list[str]]:
        """Those to record, and the secret ones."""
        headers = [*self._always, f"Accept: {_FOR_PAGES if kind is Kind.PAGE else '*/*'}"]
        secure = url.href[4] == "s"
        if self._referer == "parent":
            if parent and (secure or parent[4] != "s"):  # RFC 9110, 10.1.3
                headers.append(f"Referer: {parent.partition('#')[0]}")
        elif self._referer != "none":
            headers.append(f"Referer: {self._referer}")
        if seed_scheme is None or not (self._own_names or self.logins):
            return headers, []
        headers = [line for line in headers if line.partition(":")[0].lower() not in self._own_names] + self._open
        if not secure and seed_scheme == "https":
            return headers, []
        if (login := self.logins.get(url.authority)) and "authorization" not in self._own_names:
            return headers, [*self._secret, f"Authorization: Basic {b64encode(unquote_to_bytes(login)).decode()}"]
        return headers, self._secret


def from_environment(name: str, flag: str) -> str:
    value = os.environ.get(name, "").strip("\r\n")
    if not value.strip() or not value.strip().isprintable():
        raise UsageError(f"{flag} reads the variable {name}, which must be set to one line of text")
    return value
