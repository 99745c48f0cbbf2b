"""Which images did the crawl meet? Each is saved as a file, with a row for each of its URLs.

A file is named by the SHA-256 of its bytes, so no site has a say in a path, and saving it again changes nothing.
It is whole and on disk before its row commits.
"""

import asyncio
import hashlib
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import softstep
from softstep.plugins.options import strings
from softstep.plugins.shown import shown_images


class Format(NamedTuple):
    ending: str
    media_types: tuple[str, ...]
    start: bytes
    """A pattern for the first bytes."""
    end: bytes = b""
    """What a whole file holds. An answer without a length can be cut short unnoticed."""


FORMATS = {
    "png": Format("png", ("image/png", "image/apng", "image/x-png"), rb"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"),
    "jpeg": Format("jpg", ("image/jpeg", "image/jpg", "image/pjpeg"), rb"\xff\xd8\xff", b"\xff\xd9"),
    "gif": Format("gif", ("image/gif",), rb"GIF8[79]a"),
    "webp": Format("webp", ("image/webp",), rb"RIFF....WEBP"),
    "avif": Format("avif", ("image/avif",), rb"....ftypavi[fs]"),
    "bmp": Format("bmp", ("image/bmp", "image/x-ms-bmp"), rb"BM....\x00{4}"),
    "tiff": Format("tif", ("image/tiff",), rb"II\*\x00|MM\x00\*"),
    "ico": Format("ico", ("image/x-icon", "image/vnd.microsoft.icon"), rb"\x00\x00\x01\x00"),
    "svg": Format("svg", ("image/svg+xml",), rb"(?!.*<html).*<svg[\s>]"),
}


def setup(
    crawler: softstep.Crawler, types: str | Sequence[str] = "png", folder: str | os.PathLike[str] | None = None
) -> None:
    wanted = [each for name in strings("types", types) for each in _formats(name)]
    if not wanted:
        raise softstep.UsageError('types is empty; try types = ["png", "jpeg"]')
    home = _home(crawler, folder)

    @crawler.on_page
    def follow_images(page: softstep.Page) -> Iterator[object]:
        return map(page.follow, shown_images(page))

    @crawler.on_page(type=[media_type for each in wanted for media_type in each.media_types])
    async def save_image(page: softstep.Page) -> dict[str, object] | None:
        found = next((each for each in FORMATS.values() if re.match(each.start, page.body[:4096], re.DOTALL)), None)
        if found is None or found not in wanted or found.end not in page.body or page.truncated or page.status == 206:
            return None
        if page.digest != f"sha256:{(digest := hashlib.sha256(page.body).hexdigest())}":
            return None  # the hook was given only the start of a very large body
        name = f"{digest}.{found.ending}"
        await asyncio.to_thread(_save, home / name, page.body)
        return {
            "url": page.url,
            "file": name,
            "content_type": found.media_types[0],
            "bytes": len(page.body),
            "found_on": page.found_on,
            "fetched_at": page.fetched_at,
            "digest": page.digest,
            "record_id": page.record_id,
        }


def _formats(name: str) -> list[Format]:
    key = name.lower().lstrip(".")
    found = [each for known, each in FORMATS.items() if key in ("all", known, each.ending, *each.media_types)]
    if not found:
        raise softstep.UsageError(f"types: {name!r} is unknown; choose from {', '.join(FORMATS)} or all")
    return found


def _home(crawler: softstep.Crawler, folder: object) -> Path:
    if folder is None:
        assert crawler.folder is not None
        folder = crawler.folder / "images"
    if not isinstance(folder, str | os.PathLike) or not str(folder):
        raise softstep.UsageError(f"folder takes a path, not {folder!r}")
    home = Path(folder).expanduser().absolute()
    nearest = next(each for each in (home, *home.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise softstep.UsageError(f"folder: {nearest} is not a folder that you can write to")
    return home


def _save(path: Path, body: bytes) -> None:
    with suppress(FileNotFoundError):
        if path.read_bytes() == body:
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with part.open("xb") as file:
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
