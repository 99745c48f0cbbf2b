"""Does a page offer to log out, or to log in? That shows whether the site knew us when it made the page."""

import re
from collections.abc import Iterator
from html import unescape

from softstep.model.url import Url, parse_url
from softstep.policy import actions

_ADDRESS = re.compile(r"""(?:href|action)\s*=\s*["']?([^\s"'<>]{1,2000})""", re.IGNORECASE)
_LABEL = re.compile(r">([^<>]{2,80})</(?:a|button)>", re.IGNORECASE)


def offers_logout(html: bytes, page: Url) -> bool:
    text = html.decode(errors="replace")
    return any(map(actions.logs_out, _paths(text, page, actions.LEAVING))) or any(
        actions.says_log_out(unescape(label)) for label in _LABEL.findall(text) if actions.LEAVING.search(label)
    )


def offers_login(html: bytes, page: Url) -> bool:
    return any(map(actions.logs_in, _paths(html.decode(errors="replace"), page, actions.ENTERING)))


def _paths(text: str, page: Url, holding: re.Pattern[str]) -> Iterator[str]:
    for href in _ADDRESS.findall(text):
        if holding.search(href) and (url := parse_url(unescape(href), page.href)):
            yield url.path
