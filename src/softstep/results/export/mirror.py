"""How does a crawl become a folder that opens from disk?

The pages are planned first, and each other file when something refers to it. A body is checked before it is planned,
so that a relative link always leads to a file.
"""

import posixpath
import shlex
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from softstep.model import media
from softstep.model.errors import StorageError, UsageError
from softstep.model.log import warn
from softstep.model.states import State
from softstep.model.units import show_count, show_time
from softstep.model.url import Url, stored_url
from softstep.parse.css import decode_sheet
from softstep.parse.rewriting import Mode, Use, rewrite_drawing, rewrite_page, rewrite_sheet
from softstep.results import snapshot
from softstep.results.bodies import Bodies, Body
from softstep.results.export.choosing import Progress
from softstep.results.export.mirror_names import name_for
from softstep.results.export.output import check_place
from softstep.results.export.part_files import clear_stale, overwriting
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import history, lookup
from softstep.store.queries.lookup import CaptureRow
from softstep.store.queries.mirror_plan import File, Plan, open_plan

_TARGETS_KEPT, _FOLDERS_KEPT = 20_000, 2000
_MOST_STARTS = 1000
_REWRITTEN = (*media.HTML, "text/css", "image/svg+xml")
_HEAD = Markup('<!doctype html>\n<meta charset="utf-8">\n<title>{}</title>\n')


class _Link(NamedTuple):
    href: str
    url: str


def write_mirror(folder: Folder, root: Path, at: float, progress: Progress | None) -> int:
    """Gives the number of stored files that it wrote."""
    with closing(folder.open_to_read()) as db, open_plan() as plan:
        mirror = _Mirror(folder, db, plan, root, at)
        starts = mirror.plan_pages(progress)
        count = mirror.write_files(progress)
        mirror.write("index.html", [_signpost(starts)])
        mirror.tell()
        return count


class _Mirror:
    def __init__(self, folder: Folder, db: Database, plan: Plan, root: Path, at: float) -> None:
        self._folder, self._db, self._plan, self._root, self._at = folder, db, plan, root, at
        self._bodies = Bodies(db, folder)
        self._target = lru_cache(_TARGETS_KEPT)(self._find)
        self._directory = lru_cache(_FOLDERS_KEPT)(self._make_directory)
        self._sprites = snapshot.sprites(db, self._bodies, snapshot.as_of(at, or_later=True))
        self._lacks_files = False
        self._set_aside, self._example = 0, ""

    # The plan

    def plan_pages(self, progress: Progress | None) -> list[_Link]:
        """Gives the seeds, or else the first page."""
        plan = self._plan
        for answers in history.answers(self._db):
            for answer in answers:  # whatever its date, so that a URL has the same name in every export
                name_for(plan, stored_url(answer.url), answer.content_type)
                if answer.is_page:
                    plan.add_page(answer.url, bool(answer.is_seed))
        total, seeds, first = plan.count_pages(), dict[str, str](), dict[str, str]()
        for done, (url, is_seed) in enumerate(plan.pages(), 1):
            if found := self._find(stored_url(url), Use.LINK):
                first = first or {found.href: url}
                if is_seed and len(seeds) < _MOST_STARTS:
                    seeds.setdefault(found.href, url)
            if progress:
                progress(done, 4 * total)
        if not first:
            self.tell()
            when = "" if self._at == float("inf") else f" as of {show_time(self._at)}"
            raise UsageError(f"there is nothing to mirror: the archive has no page{when}")
        return list(map(_Link._make, (seeds or first).items()))

    def _find(self, url: Url, use: Use) -> _Link | None:
        """Plans the file too. Its `href` is from the top of the mirror, and is empty for a script to leave out."""
        # A page's pictures are fetched after it, perhaps past the time that was asked for.
        capture = snapshot.find(self._db, url, snapshot.as_of(self._at, or_later=use is not Use.LINK))
        if capture is None:
            return None
        if use is Use.SCRIPT and self._is_loader(capture):
            return _Link("", capture.url)
        if (path := self._plan.path_of(capture.id)) is None:
            if self._bodies.read(capture, 1) is None:
                return None
            path = name_for(self._plan, stored_url(capture.url), capture.content_type)
            self._plan.add_file(File(capture.id, path))
        return _Link(quote(path), capture.url)

    def _is_loader(self, script: CaptureRow) -> bool:
        """A program that writes scripts, and whose script names it, is asked for more. It is not there on disk."""
        path = stored_url(script.url).path.partition("?")[0]
        body = None if media.type_by_name(path) else self._bodies.read(script)
        return bool(body and f'{path}"'.encode() in body.data.replace(b"\\/", b"/").replace(b"'", b'"'))

    def _place(self, here: str, url: Url, fragment: str, use: Use) -> str:
        is_program = use is Use.FORM and not url.path.endswith((".html", ".htm"))
        found = None if is_program else self._target(url, Use.LINK if use is Use.FORM else use)
        if found is None:
            self._lacks_files |= use in (Use.FILE, Use.SCRIPT)
            return url.document.href + fragment
        return found.href and _relative(found.href, here) + ("" if "#" in found.url else fragment)

    # The files

    def write_files(self, progress: Progress | None) -> int:
        written = 0
        for done, file in enumerate(self._plan.files(), 1):
            capture = lookup.capture_row(self._db, file.capture)
            written += bool(capture and self._write_file(capture, file.path))
            if progress:
                total = self._plan.count_files()
                progress(total + 3 * done, 4 * total)
        return written

    def _write_file(self, capture: CaptureRow, path: str) -> bool:
        """False if it was pruned or lost since it was planned."""
        if capture.content_type in _REWRITTEN or path.endswith(".js"):
            if body := self._bodies.read(capture):
                self.write(path, [self._rewritten(capture, body, quote(path))])
            return body is not None
        try:
            self.write(path, self._bodies.stream(capture))
        except StorageError:
            if self._bodies.read(capture, 1) is not None:
                raise
            return False
        return True

    def _rewritten(self, capture: CaptureRow, body: Body, here: str) -> bytes:
        url, place = stored_url(capture.url), partial(self._place, here)
        if capture.content_type == "text/css":
            return rewrite_sheet(body.data, body.charset, url, place)
        if capture.content_type == "image/svg+xml":
            return rewrite_drawing(body.data, body.charset, url, place)
        if capture.content_type not in media.HTML:  # a script, whose encoding only a BOM can tell on disk
            is_plain = body.data.isascii() or not body.charset
            return body.data if is_plain else decode_sheet(body.data, body.charset).encode("utf-8-sig")
        mode = Mode.STILL if capture.served else Mode.ACTIVE
        page = rewrite_page(body.data, body.charset, url, place, mode, sprites=self._sprites)
        if page is None:
            self._set_aside, self._example = self._set_aside + 1, self._example or capture.url
        return page or _signpost([_Link(capture.url, capture.url)], leads_on=False)

    def write(self, path: str, parts: Iterable[bytes]) -> None:
        folder, _, name = path.rpartition("/")
        file = self._directory(folder) / name
        if file.is_symlink():
            file.unlink()
        if file.is_dir():
            raise UsageError(f"{file} is a folder, where the mirror needs a file; move it, or give -o another place")
        with overwriting(file) as output:
            output.writelines(parts)

    def _make_directory(self, path: str) -> Path:
        """A symbolic link is replaced, since it may lead out of the mirror."""
        parent, _, name = path.rpartition("/")
        directory = self._directory(parent) / name if path else self._root
        if path and directory.is_symlink():
            directory.unlink()
        if directory.is_file():
            raise UsageError(
                f"{directory} is a file, where the mirror needs a folder; move it, or give -o another place"
            )
        check_place(self._folder, directory, (), is_folder=True)
        directory.mkdir(parents=True, exist_ok=True)
        clear_stale(directory)
        return directory

    def tell(self) -> None:
        self._bodies.losses.warn("the export leaves out {}")
        if self._set_aside:
            pages = show_count(self._set_aside, "page")
            warn(f"The mirror has only a link for {pages} with markup nested too deeply, such as {self._example}")
        if self._lacks_files and (waiting := meta.totals(self._db).get(State.QUEUED)):
            warn(f"The crawl has {show_count(waiting, 'URL')} still queued, so some pictures and styles may be missing")
        if self._lacks_files and meta.recall(self._db, "has_assets") is not True:
            warn(
                "This crawl was made without --assets, so its pages load their pictures and styles from the live site. "
                f"To store those, run softstep crawl -o {shlex.quote(str(self._folder.path))} --assets and export again"
            )


def _relative(href: str, here: str) -> str:
    return posixpath.relpath(f"/{href}", posixpath.dirname(f"/{here}"))


def _signpost(starts: list[_Link], *, leads_on: bool = True) -> bytes:
    def lines() -> Iterator[Markup]:
        yield _HEAD.format(stored_url(starts[0].url).authority)
        if leads_on and len(starts) == 1:
            yield Markup('<meta http-equiv="refresh" content="0; url={}">\n').format(starts[0].href)
        yield from (Markup('<p><a href="{}">{}</a></p>\n').format(*start) for start in starts)

    return "".join(lines()).encode()
