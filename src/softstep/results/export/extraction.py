"""What does a stored body say? Run as a program, this module answers that for one job after another."""

import pickle
import signal
import sys
import warnings
from typing import NamedTuple

from turbohtml import TokenType

from softstep.model import media
from softstep.model.url import parse_url
from softstep.parse.html import Markup, decode, token_slices
from softstep.parse.text import anchors_with_rel
from softstep.results import content
from softstep.results.export.fields import Row

FROM_BODY = frozenset({"text", "markdown", "content_stemmed", "language", "description", "h1", "robots"})
SLOW = frozenset({"text", "markdown", "content_stemmed"})
PAGE_CPU_S = 20.0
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


def extract(job: Job, *, plainly: bool = False) -> Row:
    """`plainly` takes all visible text for the main content, which is quick on any page."""
    is_html = job.media_type in media.HTML
    html = decode(job.body, job.charset)[0]
    row: Row = {}
    base, directives = job.url, job.directives
    if is_html and job.fields & {"markdown", "robots"}:
        markup = Markup(job.body, job.charset, job.token)
        base, directives = _base(job, markup), directives | markup.directives
    row["robots"] = ", ".join(sorted(filter(None, directives))) or None
    if is_html and job.fields & {"description", "h1"}:
        row["description"], row["h1"] = _description_and_h1(html)
    if job.fields & {"text", "content_stemmed"}:
        row["text"] = html if not is_html else content.plain_text(html) if plainly else content.main_text(html)
    if is_html and "markdown" in job.fields:
        row["markdown"] = content.plain_text(html, markdown=True) if plainly else content.main_markdown(html, base)
    if job.fields & {"language", "content_stemmed"}:
        from softstep.results import words

        declared = words.declared_language(html, job.content_language)
        row["language"] = words.language_of(content.plain_text(html) if is_html else html, declared)
        if "content_stemmed" in job.fields:
            row["content_stemmed"] = words.keywords(row["text"], row["language"])
    return {name: row.get(name) for name in job.fields}


def links(job: Job) -> list[Row]:
    html, start = decode(job.body, job.charset)
    base = _base(job, Markup(job.body, job.charset))
    return [
        {"source": job.url, "target": target.href, "text": text, "rel": " ".join(rel.lower().split()) or None}
        for href, text, rel in anchors_with_rel(html)
        if not href.startswith("#") and (target := parse_url(href, base, start.encoding))
    ]


def _base(job: Job, markup: Markup) -> str:
    named = markup.base and len(markup.base) <= _MAX_CHARS and parse_url(markup.base, job.url, markup.encoding)
    return named.href if named else job.url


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


def answer_jobs(page_cpu_s: float) -> None:
    """A page that takes too long ends the process, even inside the parser's C code."""
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    warnings.simplefilter("ignore")
    content.main_text("<p>The first call loads the libraries.</p>")
    pickle.dump("ready", answers)
    answers.flush()
    while jobs.peek(1):  # type: ignore[union-attr]
        job = pickle.load(jobs)
        signal.setitimer(signal.ITIMER_PROF, page_cpu_s)
        row = extract(job)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(row, answers)
        answers.flush()


if __name__ == "__main__":
    answer_jobs(float(sys.argv[1]))
