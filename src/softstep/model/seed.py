"""What does a user mean by a seed?"""

import re
from typing import NamedTuple

from softstep.model.url import Url, parse_url, userinfo


class Seed(NamedTuple):
    url: Url
    guessed_scheme: bool
    """It had none, so https is tried first and then http."""
    login: str | None
    typed: bool
    """Given by name, not in a list: its address is trusted even if it is private."""


def read_seed(text: str, *, typed: bool) -> Seed:
    """Raises ValueError, with the reason."""
    text = text.strip()
    guessed = not re.match(r"https?:", text, re.IGNORECASE)
    if guessed:
        if re.match(r"[a-z][a-z0-9+.-]*://|(mailto|javascript|data|tel):", text, re.IGNORECASE):
            raise ValueError("only http and https URLs can be crawled")
        if not re.match(r"(//)?[\w\[]", text):
            raise ValueError("it is not a URL")
        text = "https://" + text.removeprefix("//")
    url = parse_url(text)
    if url is None or not re.fullmatch(r"[\w.-]+|\[.*\]", url.host):
        raise ValueError("it is not a URL")
    return Seed(url, guessed, userinfo(text), typed)


def without_login(text: str) -> str:
    """For messages about text that may be a URL with a password."""
    return re.sub(r"(^|//)[^/\s]*@", r"\1", text)
