"""Where do a run's password and cookies come from? A variable, a terminal or a file, and never the crawl."""

import sys

from softstep.crawl.steps.headers import from_environment
from softstep.inputs.cookies import read_session
from softstep.model.credentials import Credentials
from softstep.model.domains import registered_domain
from softstep.model.errors import UsageError
from softstep.model.http import Cookie
from softstep.model.url import Url
from softstep.settings.table import Settings


def read_credentials(settings: Settings) -> Credentials:
    saved = read_session(settings.cookies, with_storage=settings.render != "off") if settings.cookies else ([], [])
    cookies, storage = tuple(saved[0]), tuple(saved[1])
    if not settings.login:
        return Credentials(cookies=cookies, storage=storage)
    pairs = [field.partition("=") for field in settings.login_field]
    fields = tuple((name, _value(value, f"--login-field {name}")) for name, _, value in pairs)
    return Credentials(_password(settings), fields, cookies, storage)


def check_given(given: dict[str, object], settings: Settings) -> None:
    if not settings.login and (lone := [name for name in given if name.startswith("login_") and given[name]]):
        raise UsageError(f"--{lone[0].replace('_', '-')} needs --login, with the URL of the login form")


def unused_cookies(credentials: Credentials, seed: Url) -> str | None:
    """In words, if none of them is for the seed's site."""
    domains = {Cookie.from_line(line).domain for line in credentials.cookies}
    if domains and registered_domain(seed.host) not in map(registered_domain, domains):
        return f"--cookies holds no cookie for {seed.host}, but some for {min(domains)}"
    return None


def _value(written: str, flag: str) -> str:
    return from_environment(written[4:], flag) if written.startswith("env:") else written


def _password(settings: Settings) -> str:
    if settings.login_password:
        return _value(settings.login_password, "--login-password")
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(
            "--login needs a password, which is never stored. Give --login-password env:VARIABLE, or --login none"
        )
    from getpass import getpass

    try:
        return getpass(f"Password for {settings.login_user or 'the login'} at {settings.login}: ")
    except EOFError:
        raise UsageError("no password was given") from None
