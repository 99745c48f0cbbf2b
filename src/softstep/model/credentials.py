"""What does a run log in with? It lives in memory alone."""

import re
from dataclasses import dataclass
from enum import Enum, auto

LOGIN_WALL = "the site asked for a login"
"""Starts the error of a page that our session could not open, and the trouble of a host whose session has ended."""


@dataclass(frozen=True, repr=False)
class Credentials:
    password: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    """For the login form, beside the user name and the password."""
    cookies: tuple[str, ...] = ()
    """Lines of a Netscape cookie file, read as Latin-1."""
    storage: tuple[tuple[str, str, str], ...] = ()
    """A browser's local storage: each item's origin, name and value."""


NO_CREDENTIALS = Credentials()


class Wall(Enum):
    WAIT = auto()
    """Ask again, after a control or a login."""
    RETRY = auto()
    """Ask again, after the other pages."""
    CLOSED = auto()


def bare(href: str) -> str:
    """Without its parameters, which may hold a ticket or the session's id."""
    return re.split("[?;]", href)[0]
