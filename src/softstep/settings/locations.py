"""How are a database and an archive named? A reader raises ValueError, and its message never holds a password."""

import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from softstep.settings import values

_DATABASE = re.compile(r"(postgres(?:ql)?://)(?:([^:@/?]*)(:[^@/]*)?@)?([^@?]*)(?:\?([^@]*))?")
_SERVERS = re.compile(r"((\[[^\]]*\]|[^:,/\[\]]*)(:\d*)?(,|$))+")
_SECRET_PARAMETER = re.compile(r"pass(?!file)|pwd|secret|scram_", re.IGNORECASE)
_SECRETS = re.compile(r"(:/+[^\s:/@]*:)\S*(?=@)|((?:password|pwd)=)[^\s'\"]*", re.IGNORECASE)
BUCKET_PARAMETERS = ("endpoint", "region")


def database(value: object) -> str:
    if not (written := values.text(value)).startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL such as postgresql://user@db.example/crawl")
    match = _DATABASE.fullmatch(written)
    if not match or re.search(r"%(?![0-9A-Fa-f]{2})|%00| ", written):
        raise ValueError("in a user name or password, write @ as %40, / as %2F, % as %25 and a space as %20")
    # What fails these two may well be a piece of a password, which later messages would show.
    if not _SERVERS.fullmatch(match[4].partition("/")[0]):
        raise ValueError("expected postgresql://USER:PASSWORD@HOST:PORT/NAME, with a number for the port")
    if not all(re.fullmatch(r"[\w%]+=[^=]*", pair) for pair in (match[5] or "").split("&") if pair):
        raise ValueError("after the ?, expected name=value&name=value; in a value, write & as %26 and = as %3D")
    return written


def without_password(url: str) -> str:
    match = _DATABASE.fullmatch(url)
    assert match is not None
    scheme, user, _, place, query = match.groups()
    pairs = (query or "").split("&")
    kept = "&".join(pair for pair in pairs if not _SECRET_PARAMETER.search(unquote(pair.partition("=")[0])))
    return f"{scheme}{f'{user}@' if user else ''}{place}{f'?{kept}' if kept else ''}"


def masked(message: str) -> str:
    """For a message that quotes what was typed, which may be a URL in the wrong place."""
    return _SECRETS.sub(lambda found: f"{found[1] or found[2]}***", message)


def is_bucket(place: str) -> bool:
    return place.startswith("s3://")


def archive(value: object) -> str:
    if not isinstance(value, str) or "://" not in value:
        return values.path(value)
    if value.startswith("file:///"):
        return os.path.abspath(values.text(value).removeprefix("file://"))
    if not is_bucket(written := values.text(value)):
        raise ValueError("expected s3://BUCKET/PREFIX or the path of a folder")
    if "@" in written:
        raise ValueError("give the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL")
    parts = urlsplit(written)
    if not re.fullmatch(r"[\w.-]+", parts.netloc, re.ASCII) or parts.fragment:
        raise ValueError("expected s3://BUCKET/PREFIX; a server of your own goes in AWS_ENDPOINT_URL")
    if any(name not in BUCKET_PARAMETERS for name, _ in parse_qsl(parts.query, keep_blank_values=True)):
        raise ValueError("only endpoint= and region= may follow the prefix")
    prefix = [part for part in parts.path.split("/") if part]
    if {".", ".."} & set(prefix):
        raise ValueError("a prefix cannot hold . or ..")
    return "/".join([f"s3://{parts.netloc}", *prefix]) + (f"?{parts.query}" if parts.query else "")
