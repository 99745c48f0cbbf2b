"""How does each page become a Markdown file? Its name depends on its URL alone, so a later export updates it."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from softstep.model.log import warn
from softstep.model.units import show_count
from softstep.results.export.fields import Row
from softstep.results.export.formats import as_json, inert
from softstep.results.export.part_files import clear_stale, overwriting

FRONT_MATTER = ("url", "title", "fetched_at")
_SLUG_CHARS = 100
_NAME = re.compile(r"[a-z0-9-]*-[0-9a-f]{20}\.md")
_OF_THE_FETCH = re.compile(rb"(\n(?:fetched_at|last_good_at|elapsed_ms|bytes|digest|server|ip):).*")


def file_name(url: str) -> str:
    """Lower-case letters, digits and hyphens. The digest tells apart the URLs that those do not."""
    slug = "-".join(re.findall("[a-z0-9]+", url.partition("://")[2].lower()))[:_SLUG_CHARS].rstrip("-")
    return f"{slug}-{sha256(url.encode()).hexdigest()[:20]}.md"


class MarkdownFolder:
    """With `sync`, a file stays untouched while its content does, and goes with its page."""

    def __init__(self, path: Path, front_matter: Sequence[str], *, sync: bool) -> None:
        self._path, self._front_matter, self._sync = path, front_matter, sync
        self._removed = 0

    def write(self, rows: Iterable[Row]) -> int:
        """Gives the number of files that it wrote."""
        self._path.mkdir(parents=True, exist_ok=True)
        clear_stale(self._path)
        written = untouched = 0
        for row in rows:
            if row["markdown"] is None:
                continue
            # JSON values are YAML too. A viewer that knows no front matter must find no tag in it.
            head = "".join(f"{name}: {as_json(row[name])}\n" for name in self._front_matter).replace("<", "\\u003c")
            path, data = self._path / file_name(row["url"]), f"---\n{head}---\n\n{inert(row['markdown'])}\n".encode()
            if self._sync and path.is_file() and _lasting(path.read_bytes()) == _lasting(data):
                untouched += 1
                continue
            with overwriting(path) as file:
                file.write(data)
            written += 1
        if self._sync:
            self._tell(written + untouched)
        return written

    def remove(self, url: str) -> None:
        """No file but the one written for this page has the digest of its URL in its name."""
        with suppress(FileNotFoundError):
            (self._path / file_name(url)).unlink()
            self._removed += 1

    def _tell(self, current: int) -> None:
        if self._removed:
            warn(f"Removed {show_count(self._removed, 'file')} of pages that are gone or are now left out")
        if others := sum(1 for path in self._path.iterdir() if _NAME.fullmatch(path.name)) - current:
            warn(f"Kept {show_count(others, 'file')} of pages that this crawl does not have or cannot read")


def _lasting(data: bytes) -> bytes:
    """Without what differs from one fetch to the next, or is changed by a checkout on Windows."""
    head, _, body = data.replace(b"\r\n", b"\n").removeprefix(BOM_UTF8).partition(b"\n---\n")
    return _OF_THE_FETCH.sub(rb"\1", head) + body
