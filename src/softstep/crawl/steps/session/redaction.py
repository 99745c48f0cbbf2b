"""Takes a session's secrets out of a reply, before anything else reads it."""

import re
from collections.abc import Iterable
from html import escape
from urllib.parse import quote, quote_plus, unquote

from softstep.model import media
from softstep.model.http import MAX_PARSED_BYTES, Head, Payload, Reply, read_head
from softstep.parse.content_encoding import Decoding

REDACTED = b"REDACTED"
_LEAST_CHARS = 8
"""A shorter secret could be an ordinary word of a page, as could a password of letters alone."""
_SECRET_COOKIE = re.compile(
    r"[^=]*(?:sess|sid|token|auth|secret|key|[cx]srf|jwt|remember)[^=]*=(?!/|%2F|http).*[^a-z]|[^=]*=.*[a-z\d]{16}|"
    r"[^=]*=[\da-f-]{36}$",
    re.IGNORECASE,
)
"""By its name, or as it looks random. Others hold a name, a language or a path, which pages and links need."""
_JSON_FIELD = re.compile(r'([\w.-]{1,100})\\*"\s*:\s*[\\"]+([^\\"\s]+)\\*"')
_COOKIE_VALUE = re.compile(rb"(?is)\A(set-cookie2?\s*:[^=;]*=)[^;]*")


def spellings(password: str, cookies: Iterable[str]) -> list[bytes]:
    """The ways in which a page may repeat them, the longest first. A cookie is `name=value`."""
    values = {pair.partition("=")[2].strip('"') for pair in cookies if _SECRET_COOKIE.match(pair)}
    found = {
        each.encode("latin-1", "replace")
        for value in values
        for each in (value, unquote(value, "latin-1"), quote(value), quote_plus(value))
        if len(each) >= _LEAST_CHARS
    }
    if len(password) >= _LEAST_CHARS and not password.isalpha():
        found |= {
            each.encode(errors="replace")
            for each in (password, escape(password), quote(password), quote_plus(password))
        }
    return sorted(found, key=len, reverse=True)


def pairs_in(name: str, value: str) -> list[str]:
    """An item of local storage as cookies would spell it. It is often JSON, with a token among its fields."""
    return [f"{key}={text}" for key, text in _JSON_FIELD.findall(value)] or [f"{name}={value}"]


def redact(reply: Reply, secrets: list[bytes]) -> None:
    """A body that repeats a secret is stored without it, and so without its Content-Encoding."""
    if (head := reply.head) is None:
        return
    lines = [without(_COOKIE_VALUE.sub(rb"\1" + REDACTED, line), secrets) for line in head.lines]
    if secrets and _is_text(head) and reply.payload.size <= MAX_PARSED_BYTES:
        body = b"".join(Decoding(reply.payload.chunks(), head.joined("content-encoding"), reply.request.max_bytes))
        if (clean := without(body, secrets)) != body:
            reply.payload.close()
            reply.payload = Payload(clean)
            lines = [b"X-Archive-Orig-" * line.lower().startswith(b"content-encoding") + line for line in lines]
    reply.head = read_head(b"\r\n".join(lines))


def _is_text(head: Head) -> bool:
    kind = media.declared_type(head.joined("content-type"))[0]
    return not kind or kind.startswith("text/") or kind.endswith(("xml", "json", "javascript"))


def without(data: bytes, secrets: list[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, REDACTED)
    return data
