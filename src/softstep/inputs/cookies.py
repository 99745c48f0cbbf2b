"""Which cookies does a file hold? It is a Netscape cookies.txt, or the JSON of Playwright or of a browser's add-on."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from softstep.inputs.text_file import as_text
from softstep.model.errors import UsageError

_HTTP_ONLY = "#HttpOnly_"
_FIELDS = r"(\S+)\s+(TRUE|FALSE)\s+({0}+)\s+(TRUE|FALSE)\s+(-?[0-9]{{0,20}})(?:\.[0-9]*)?{1}({0}+)\s*(.*)"
_TABBED, _SPACED = (re.compile(_FIELDS.format(*each), re.IGNORECASE) for each in [(r"[^\t]", r"\t"), (r"\S", r"\s+")])


class SavedSession(NamedTuple):
    cookies: list[str]
    """Those that have not expired, as libcurl takes them."""
    storage: list[tuple[str, str, str]]
    """The origin, name and value of each item of local storage."""


def read_session(path: str, *, with_storage: bool = False) -> SavedSession:
    """Only a script can use the storage."""
    try:
        with open(path, "rb") as file:
            text = as_text(file, path).read().lstrip("\ufeff").strip("\x1a")
    except (OSError, EOFError) as error:
        raise UsageError(f"--cookies {path}: {getattr(error, 'strerror', None) or error}") from None
    found = list(_from_json(text, path) if text.lstrip().startswith(("{", "[")) else _from_lines(text, path))
    fresh = [each for each in found if not 0 < int(each[4]) < time.time()]
    storage = _storage_in(text, path) if with_storage and text.lstrip().startswith("{") else []
    if not (fresh or storage):
        cause = "all its cookies have expired" if found else "it holds no cookie"
        raise UsageError(f"--cookies {path}: {cause}. Log in with a browser, and save the file again")
    return SavedSession(["\t".join(each).encode(errors="surrogateescape").decode("latin-1") for each in fresh], storage)


def _storage_in(text: str, path: str) -> list[tuple[str, str, str]]:
    try:
        return [
            (origin["origin"].rstrip("/"), str(item["name"]), str(item["value"]))
            for origin in json.loads(text).get("origins", ())
            for item in origin.get("localStorage", ())
        ]
    except (KeyError, TypeError, AttributeError):
        raise UsageError(f"--cookies {path}: expected origins, each with a localStorage of names and values") from None


def _from_lines(text: str, path: str) -> Iterator[list[str]]:
    """An editor may have made spaces of the tabs."""
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip().removeprefix(_HTTP_ONLY)) and not line.startswith("#"):
            if not (match := (_TABBED if line.count("\t") >= 5 else _SPACED).fullmatch(line)):
                raise UsageError(
                    f"--cookies {path}, line {number}: expected the seven fields of a cookies.txt. For a Cookie "
                    "header, use --header 'Cookie: env:VARIABLE'"
                )
            domain, subdomains, under, secure, expires, name, value = match.groups()
            yield _fields(
                domain, subdomains.upper() == "TRUE", under, secure.upper() == "TRUE", expires or 0, name, value
            )


def _from_json(text: str, path: str) -> Iterator[list[str]]:
    try:
        state = json.loads(text)
        for each in state["cookies"] if isinstance(state, dict) else state:
            domain, expires = each["domain"], each.get("expires", each.get("expirationDate")) or 0
            under, secure = each.get("path", "/"), each.get("secure", False)
            yield _fields(domain, domain.startswith("."), under, secure, expires, each["name"], each["value"])
    except json.JSONDecodeError as error:
        raise UsageError(f"--cookies {path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise UsageError(
            f"--cookies {path}: expected a list of cookies, each with a name, a value, a domain and a valid expiry"
        ) from None


def _fields(domain: str, subdomains: bool, under: str, secure: bool, expires: Any, name: str, value: str) -> list[str]:
    """A cookie that lasts as long as the browser runs expires at 0."""
    fields = [domain, str(bool(subdomains)).upper(), under, str(bool(secure)).upper(), str(max(int(float(expires)), 0))]
    return [re.sub(r"[\t\r\n\0]", "", each) for each in (*fields, name, value)]
