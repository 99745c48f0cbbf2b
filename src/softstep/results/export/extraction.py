"""What do a stored body's tags say: its description, its directives and its links? And what does plain text say?"""

from typing import NamedTuple

from turbohtml import TokenType

from softstep.model import media
from softstep.model.url import base_of, parse_link, parse_url
from softstep.parse.html import Markup, decode, token_slices
from softstep.parse.text import anchors_with_rel
from softstep.results.export.fields import OF_CONTENT, Row

FROM_TAGS = frozenset({"description", "h1", "robots"})
_MAX_CHARS = 2000


class Job(NamedTuple):
    url: str
    media_type: str
    body: bytes
    charset: str | None
    content_language: str | None
    directives: set[str]
    """From X-Robots-Tag."""
    token: str
    fields: frozenset[str]


def extract(job: Job) -> Row:
    is_html = job.media_type in media.HTML
    row: Row = {}
    if "robots" in job.fields:
        directives = job.directives | (Markup(job.body, job.charset, job.token).directives if is_html else set())
        row["robots"] = ", ".join(sorted(filter(None, directives))) or None
    if is_html and job.fields & {"description", "h1"}:
        row["description"], row["h1"] = _description_and_h1(decode(job.body, job.charset)[0])
    if not is_html and job.fields & OF_CONTENT:
        from softstep.results.language import declared_language, language_of

        row["text"] = decode(job.body, job.charset)[0]
        row["language"] = language_of(row["text"], declared_language("", job.content_language))
    return row


def links(job: Job, *, routes: bool = False) -> list[Row]:
    html, start = decode(job.body, job.charset)
    base = base_of(Markup(job.body, job.charset).base, job.url, start.encoding)
    return [
        {"source": job.url, "target": target.href, "text": text, "rel": " ".join(rel.lower().split()) or None}
        for href, text, rel in anchors_with_rel(html)
        if (target := (parse_link if routes else parse_url)(href, base, start.encoding))
        and (target.route or not href.startswith("#"))
    ]


def _description_and_h1(html: str) -> tuple[str | None, str | None]:
    description, heading, inside, done = "", "", False, False
    for tokens in token_slices(html):
        for token in tokens:
            if token.tag == "meta" and (token.attr("name") or "").strip().lower() == "description":
                description = description or token.attr("content") or ""
            elif token.tag == "h1" or (inside and token.tag in ("script", "style")):
                inside = token.tag == "h1" and token.type is TokenType.START_TAG and not done
                done = done or bool(heading.strip())
            elif inside and len(heading) < _MAX_CHARS:
                heading += (token.data or "") if token.type is TokenType.TEXT else " " * (token.tag == "br")
        if description and done:
            break
    first, second = (" ".join(text[:_MAX_CHARS].split()) or None for text in (description, heading))
    return first, second
