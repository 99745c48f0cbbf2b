"""What does a run log in with? It lives in memory alone."""

from dataclasses import dataclass

LOGIN_WALL = "the site asked for a login"
"""Starts the error of a page that our session could not open, and the trouble of a host whose session has ended."""


@dataclass(frozen=True, repr=False)
class Credentials:
    password: str = ""
    fields: tuple[tuple[str, str], ...] = ()
    """For the login form, beside the user name and the password."""
    cookies: tuple[str, ...] = ()
    """Lines of a Netscape cookie file, read as Latin-1."""


NO_CREDENTIALS = Credentials()
