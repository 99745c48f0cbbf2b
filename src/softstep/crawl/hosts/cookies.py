"""Which cookies might a host be sent?

libcurl applies the cookie rules (RFC 6265, with the public suffix list). This only keeps the cookies between
requests, in a jar for each domain that they name, for as long as a leased host can see that jar.
"""

from collections.abc import Iterable, MutableMapping
from weakref import WeakValueDictionary

from softstep.model.http import Cookie, cookie_domains

MAX_COOKIES_PER_DOMAIN = 50


class Jar(dict[str, str]):
    """Lines by key, oldest first."""

    is_private = False
    """It is a session's, and is never stored."""


class Cookies:
    def __init__(self, *, private: bool = False) -> None:
        self._private = private
        self._jars: MutableMapping[str, Jar] = {} if private else WeakValueDictionary()

    def _new_jar(self) -> Jar:
        jar = Jar()
        jar.is_private = self._private
        return jar

    def values(self) -> list[str]:
        return [line for jar in self._jars.values() for line in jar.values()]

    def restore(self, stored: Iterable[Cookie]) -> list[Jar]:
        """Fill the jars that nobody holds; the others are newer than the store. Keep the result to keep them."""
        new: dict[str, Jar] = {}
        for domain, key, line in stored:
            if line and (domain in new or domain not in self._jars):
                new.setdefault(domain, self._new_jar())[key] = line
        self._jars.update(new)
        return list(new.values())

    def jars_of(self, host: str) -> dict[str, Jar]:
        return {domain: self._jars.setdefault(domain, self._new_jar()) for domain in cookie_domains(host)}


def lines_in(jars: dict[str, Jar]) -> list[str]:
    return [line for jar in jars.values() for line in jar.values()]


def update(jars: dict[str, Jar], before: list[str], after: list[str]) -> list[Cookie]:
    """Apply what one answer changed, and return the changes that are to be stored."""
    now = {cookie.identity: cookie for cookie in map(Cookie.from_line, after)}
    changes = [cookie for cookie in now.values() if cookie.line not in before]
    changes += [cookie._replace(line=None) for cookie in map(Cookie.from_line, before) if cookie.identity not in now]
    changes = [change for change in changes if change.domain in jars]
    for domain, key, line in list(changes):
        jar = jars[domain]
        jar.pop(key, None)
        if line:
            jar[key] = line
        if len(jar) > MAX_COOKIES_PER_DOMAIN:
            changes.append(Cookie(domain, oldest := next(iter(jar)), None))
            del jar[oldest]
    return [change for change in changes if not jars[change.domain].is_private]
