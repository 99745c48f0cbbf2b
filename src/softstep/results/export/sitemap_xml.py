"""Which pages should a search engine be told of, and how (sitemaps.org, protocol 0.9)?

The list is gathered on disk first, since only its length tells whether it takes one file or an index and parts.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO
from urllib.parse import quote
from xml.sax.saxutils import escape

from softstep.model import media
from softstep.model.errors import UsageError
from softstep.model.log import warn
from softstep.model.units import show_count, show_time
from softstep.model.url import stored_url
from softstep.parse.headers import http_date
from softstep.results.export.choosing import Choosing, Progress
from softstep.results.export.fields import Selection
from softstep.results.export.output import check_place, writing_to
from softstep.store.captures import changes
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import history, lookup
from softstep.store.queries.lookup import CaptureRow

MAX_URLS, MAX_BYTES = 50_000, 50_000_000
_MAX_URL_CHARS = 2047
_FRAME_BYTES = 200
_FRESH_S = 60
"""A program that writes a page for each request gives the present as its Last-Modified."""


def write_sitemap(folder: Folder, chosen: Selection, place: Path | IO[bytes], progress: Progress | None) -> int:
    """Gives the number of URLs."""
    if isinstance(place, Path):
        place = place / "sitemap.xml" if place.is_dir() else place
        check_place(folder, place, (".xml",), is_folder=False)
    with closing(folder.open_to_read()) as db, tempfile.TemporaryFile() as entries:
        with Choosing(folder, db, replace(chosen, fields=(), clean=True, content_only=True)) as choosing:
            origin, parts = _gather(db, (page.capture for page in choosing.pages(progress)), entries)
        entries.seek(0)
        if len(parts) == 1:
            _write(place, "urlset", entries)
        elif not isinstance(place, Path) or (place.exists() and not place.is_file()):
            raise UsageError(f"{sum(parts):,} URLs take an index and {len(parts)} parts; name it with -o sitemap.xml")
        else:
            names = [f"{place.stem}-{number}.xml" for number in range(1, len(parts) + 1)]
            for name, count in zip(names, parts, strict=True):
                check_place(folder, place.with_name(name), (".xml",), is_folder=False)
                _write(place.with_name(name), "urlset", islice(entries, count))
            _write(place, "sitemapindex", (_entry("sitemap", f"{origin}/{quote(name)}") for name in names))
            warn(f"{place} is an index of {len(parts)} parts beside it, which it expects at {origin}/")
    return sum(parts)


def _gather(db: Database, captures: Iterator[CaptureRow], entries: IO[bytes]) -> tuple[str, list[int]]:
    """Writes a line for each page. Gives the first one's origin, and how many lines go into each part."""
    origin, other, parts, size, too_long = "", "", [0], _FRAME_BYTES, 0
    for capture in captures:
        url, listing = stored_url(capture.url), history.listing(db, capture.id)
        is_own = capture.canonical is None or stored_url(capture.canonical).fp == url.fp
        if not (listing and listing.is_indexable and is_own and capture.content_type in media.HTML) or url.route:
            continue
        # A canonical link may spell the same page without its tracking parameters.
        if len(address := quote(capture.canonical or url.href, safe="%/:?=&;,+@!$'()*[]")) > _MAX_URL_CHARS:
            too_long += 1
            continue
        origin = origin or url.origin
        other = other or (url.origin if url.origin != origin else "")
        line = _entry("url", _without_brackets(address), _modified_at(db, capture, listing.last_modified))
        if parts[-1] == MAX_URLS or size + len(line) > MAX_BYTES:
            parts, size = [*parts, 0], _FRAME_BYTES
        parts[-1] += 1
        size += entries.write(line)
    if too_long:
        warn(f"Left out {show_count(too_long, 'URL')} of more than {_MAX_URL_CHARS:,} characters")
    if other:
        warn(f"The sitemap lists more than one site, such as {origin} and {other}. Search engines expect one for each")
    if not origin:
        warn("The sitemap is empty: the crawl has no clean page that may be indexed and is its own canonical URL")
    return origin, parts


def _without_brackets(address: str) -> str:
    """RFC 3986 allows them only around an IPv6 address."""
    slash = address.index("/", len("https://"))
    return address[:slash] + address[slash:].replace("[", "%5B").replace("]", "%5D")


def _modified_at(db: Database, capture: CaptureRow, header: str | None) -> float | None:
    """The server's word, unless it is just the time of the request, or the page has been seen to change since."""
    said = http_date(header) if header else None
    if said is None or not 0 < said < capture.at - _FRESH_S:
        return None
    changed = changes.latest_change(db, capture.id)
    earlier = changed and changes.version_before(db, changed)
    old = lookup.capture_row(db, earlier) if earlier else None
    return None if old and said < old.at - _FRESH_S else said


def _entry(tag: str, address: str, modified_at: float | None = None) -> bytes:
    modified = f"<lastmod>{show_time(modified_at)[:19]}Z</lastmod>" if modified_at else ""
    escaped = escape(address, {"'": "&apos;"})
    return f"<{tag}><loc>{escaped}</loc>{modified}</{tag}>\n".encode()


def _write(place: Path | IO[bytes], tag: str, lines: Iterable[bytes]) -> None:
    if isinstance(place, Path):
        with writing_to(place) as file:
            _write(file, tag, lines)
        return
    place.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
    place.write(f'<{tag} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'.encode())
    place.writelines(lines)
    place.write(f"</{tag}>\n".encode())
