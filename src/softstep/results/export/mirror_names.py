"""What is each file of a mirror called? Its URL's host and path, as far as every disk can hold them.

No two names are the same on a disk that ignores case or normalises Unicode. A file's name always has an ending and a
folder's never does, so neither is ever in the other's way, whichever export made it.
"""

import re
import unicodedata
from hashlib import sha256
from itertools import count
from mimetypes import MimeTypes
from urllib.parse import unquote

from softstep.model import media
from softstep.model.url import Url
from softstep.store.queries.mirror_plan import Plan

_NAME_BYTES, _FOLDERS_BYTES = 70, 110
"""Together they leave room for the mirror's own folder in the 260 characters that Windows allows."""
_ENDING = re.compile(r"\.(?=\d*[a-z])[a-z0-9]{1,8}$", re.IGNORECASE | re.ASCII)
_RESERVED = re.compile(r"(?:con|prn|aux|nul|(?:com|lpt)[\d¹²³])(?:\.|$)", re.IGNORECASE)
_TYPES = MimeTypes()  # Python's own table, which is the same on every machine
_ENDINGS = {
    **dict.fromkeys(media.HTML, (".html", ".htm")),
    **dict.fromkeys(("text/javascript", "application/javascript", "application/x-javascript"), (".js", ".mjs")),
    **dict.fromkeys(("image/x-icon", "image/vnd.microsoft.icon"), (".ico",)),
    **dict.fromkeys(("application/xml", "text/xml"), (".xml", ".xsl")),
    "text/plain": (".txt",),
}
_RUN_BY_BROWSERS = (".html", ".htm", ".xhtml", ".xht", ".shtml", ".svg", ".xml", ".mht", ".mhtml")


def name_for(plan: Plan, url: Url, media_type: str | None) -> str:
    """Whoever asks first gets the plain name. The others, and any with a query or a route, get a digest in theirs."""
    *folders, last = url.path.partition("#")[0].partition("?")[0].split("/")
    stem, ending = _split(unquote(last) or "index", media_type or "")
    if known := plan.name_of(owner := f"{url.key} {ending}"):
        return known
    start = f"{_folder(plan, [url.authority, *map(unquote, folders[1:])])}/{_fit(stem)}"
    for tries in count("?" in url.path or "#" in url.path):
        path = start + (f"-{sha256(f'{owner} {tries}'.encode()).hexdigest()[:8]}" if tries else "") + ending
        if plan.spelling(_folded(path)) is None:
            break
    plan.give(_folded(path), path, owner)
    return path


def _split(name: str, media_type: str) -> tuple[str, str]:
    """A browser tells the type of a file on disk by its ending alone."""
    own = found[0] if (found := _ENDING.search(name)) else ""
    suitable = _ENDINGS.get(media_type) or _endings_of(media_type, own.lower())
    return (name.removesuffix(own), own) if own.lower() in suitable else (name, suitable[0])


def _endings_of(media_type: str, own: str) -> list[str]:
    named = [each for each in (f".{media_type.partition('/')[2]}", own) if media.type_by_name(each) == media_type]
    known = [] if media_type in media.GENERIC else _TYPES.guess_all_extensions(media_type, strict=False) + named
    return known or [own if own and own not in _RUN_BY_BROWSERS else ".bin"]


def _folder(plan: Plan, names: list[str]) -> str:
    path = ""
    for depth, name in enumerate(names):
        name = _fit(name)
        # Beside the hosts lies only index.html.
        name += "_" * bool(_ENDING.search(_folded(name)) if depth else _folded(name) == "index.html")
        if len((deeper := f"{path}/{name}" if path else name).encode()) > _FOLDERS_BYTES:
            break
        if (path := plan.spelling(_folded(deeper)) or "") == "":
            plan.give(_folded(deeper), path := deeper)
    return path


def _fit(name: str) -> str:
    name = "".join(
        each if each in "._-+=@" or unicodedata.category(each)[0] in "LMN" else "_"
        for each in unicodedata.normalize("NFC", name[: 4 * _NAME_BYTES])
    )
    name = name.encode()[:_NAME_BYTES].decode(errors="ignore")
    name = re.sub(r"^[.-]|\.$", "_", name) or "_"
    return f"_{name}" if _RESERVED.match(name) else name


def _folded(path: str) -> str:
    """Windows compares in upper case, and macOS by folding."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())
