"""Takes a session's secrets out of a reply, before anything else reads it."""

import re
from collections.abc import Iterable
from html import escape
from urllib.parse import quote, quote_plus, unquote

from softstep.crawl.steps.capture import MAX_PARSED_BYTES
from softstep.model import media
from softstep.model.http import Head, Payload, Reply, read_head
from softstep.parse.content_encoding import Decoding

REDACTED = b"REDACTED"
_LEAST_PASSWORD_CHARS, _LEAST_COOKIE_CHARS = 8, 12
"""A shorter one could be an ordinary word of a page, as could a cookie without a digit."""
_COOKIE_VALUE = re.compile(rb"(?is)\A(set-cookie2?\s*:[^=;]*=)[^;]*")


def spellings(password: str, cookie_values: Iterable[str]) -> list[bytes]:
    """The ways in which a page may repeat them, the longest first."""
    secrets = {value.strip('"') for value in cookie_values if len(value) >= _LEAST_COOKIE_CHARS and not value.isalpha()}
    found = {each.encode("latin-1", "replace") for value in secrets for each in (value, unquote(value), quote(value))}
    if len(password) >= _LEAST_PASSWORD_CHARS and not password.isalpha():
        found |= {
            each.encode(errors="replace")
            for each in (password, escape(password), quote(password), quote_plus(password))
        }
    return sorted(found, key=len, reverse=True)


def redact(reply: Reply, secrets: list[bytes]) -> None:
    """A body that repeats a secret is stored without it, and so without its Content-Encoding."""
    if (head := reply.head) is None:
        return
    lines = [_without(_COOKIE_VALUE.sub(rb"\1" + REDACTED, line), secrets) for line in head.lines]
    if secrets and _is_text(head) and reply.payload.size <= MAX_PARSED_BYTES:
        body = b"".join(Decoding(reply.payload.chunks(), head.joined("content-encoding"), reply.request.max_bytes))
        if (clean := _without(body, secrets)) != body:
            reply.payload.close()
            reply.payload = Payload(clean)
            lines = [b"X-Archive-Orig-" * line.lower().startswith(b"content-encoding") + line for line in lines]
    reply.head = read_head(b"\r\n".join(lines))


def _is_text(head: Head) -> bool:
    kind = media.declared_type(head.joined("content-type"))[0]
    return not kind or kind.startswith("text/") or kind.endswith(("xml", "json", "javascript"))


def _without(data: bytes, secrets: list[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, REDACTED)
    return data
