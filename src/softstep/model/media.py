"""What type is a resource, by its name or by its first bytes?"""

import re

HTML = frozenset({"text/html", "application/xhtml+xml"})
GENERIC = frozenset(
    {"", "application/octet-stream", "binary/octet-stream", "application/unknown", "unknown/unknown", "*/*"}
)
LISTINGS = (
    *("application/xml", "text/xml", "application/rss+xml", "application/atom+xml", "application/rdf+xml"),
    *("application/gzip", "application/x-gzip", "text/plain"),
)
"""What a sitemap or a feed may be sent as."""

_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."
# Only endings that plainly name a file. Those of server scripts, plain text and source code are often pages.
_ENDINGS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.ms-powerpoint": "ppt pps",
    _OFFICE + "wordprocessingml.document": "docx",
    _OFFICE + "spreadsheetml.sheet": "xlsx",
    _OFFICE + "presentationml.presentation": "pptx",
    _OPEN_DOCUMENT + "text": "odt",
    _OPEN_DOCUMENT + "spreadsheet": "ods",
    _OPEN_DOCUMENT + "presentation": "odp",
    "application/rtf": "rtf",
    "application/epub+zip": "epub",
    "application/postscript": "ps eps",
    "application/zip": "zip jar whl apk",
    "application/gzip": "gz tgz",
    "application/json": "json",
    "application/xml": "xml",
    "application/rss+xml": "rss",
    "application/atom+xml": "atom",
    "application/wasm": "wasm",
    "application/octet-stream": "tar bz2 xz zst 7z rar exe msi dmg iso deb rpm bin",
    "text/csv": "csv",
    "text/calendar": "ics",
    "text/css": "css",
    "text/javascript": "js mjs",
    "image/jpeg": "jpg jpeg",
    "image/svg+xml": "svg svgz",
    "image/tiff": "tif tiff",
    "image/x-icon": "ico",
    "audio/mpeg": "mp3",
    "audio/mp4": "m4a",
    "video/quicktime": "mov",
    "video/x-msvideo": "avi",
    "video/x-matroska": "mkv",
    "video/x-ms-wmv": "wmv",
    "video/mpeg": "mpg mpeg",
    "video/mp4": "mp4 m4v",
    "video/ogg": "ogv",
    "video/webm": "webm",
    **{f"image/{name}": name for name in ("png", "gif", "webp", "avif", "bmp", "heic")},
    **{f"audio/{name}": name for name in ("wav", "ogg", "flac", "aac", "opus")},
    **{f"font/{name}": name for name in ("woff", "woff2", "ttf", "otf")},
}
_BY_ENDING = {ending: media for media, endings in _ENDINGS.items() for ending in endings.split()}
_FILE_NAME = re.compile(
    r"^[^?]*/[^/?:]+\.(?![sxp]?html?\b|php|asp|jsp|cgi|fcgi|cfm|do\b|action|pl\b)[a-z]{1,5}$(?<!html\...)",
    re.IGNORECASE,
)

GROUPS = {
    "html": tuple(HTML),
    "pdf": ("application/pdf",),
    "image": ("image/",),
    "video": ("video/",),
    "audio": ("audio/",),
    "document": (
        *(_BY_ENDING[ending] for ending in ("pdf", "doc", "xls", "ppt", "rtf", "epub", "ps", "csv")),
        "text/plain",
        _OFFICE,
        _OPEN_DOCUMENT,
    ),
    "all": ("",),
}
"""The names that `--types` takes, each with the starts of its media types."""

_MAGIC = {
    b"%PDF-": "application/pdf",
    b"%!PS-Adobe-": "application/postscript",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b\x08": "application/gzip",
    b"ID3": "audio/mpeg",
    b"OggS\x00": "audio/ogg",
    b"\x1a\x45\xdf\xa3": "video/webm",
}


def type_by_name(path: str) -> str | None:
    name = path.partition("?")[0].rpartition("/")[2]
    _, dot, ending = name.rpartition(".")
    # A wiki's `File:Map.png` is a page about the file.
    return _BY_ENDING.get(ending.lower()) if dot and ":" not in name else None


def is_named_as_file(path: str) -> bool:
    """Whether the name has an ending that no page of an ordinary site would have."""
    return _FILE_NAME.search(path) is not None


def declared_type(content_type: str) -> tuple[str, str | None]:
    """The media type and charset of a Content-Type header. Of several types the last counts (Fetch, 3.5)."""
    if content_type == "text/html":
        return content_type, None
    types = re.findall(r"(?:^|,)\s*([\w.+*-]+/[\w.+*-]+)", content_type, re.ASCII)
    charset = re.search(r"""charset\s*=\s*["']?([\w:.-]+)""", content_type, re.IGNORECASE | re.ASCII)
    return types[-1].lower()[:100] if types else "", charset[1] if charset else None


def sniff(declared: str, start: bytes) -> str:
    """The declared type, unless it is missing or generic: then what the first bytes show (MIME Sniffing, 7.1)."""
    if declared not in GENERIC or not start:
        return declared
    for magic, media in _MAGIC.items():
        if start.startswith(magic):
            return media
    if start[:4] == b"RIFF" and start[8:12] == b"WEBP":
        return "image/webp"
    if start[4:8] == b"ftyp":
        return "image/avif" if start[8:11] == b"avi" else "video/mp4"
    if start[:2] in (b"\xff\xfe", b"\xfe\xff"):
        start = start[:1024].decode("utf-16", "replace").encode()
    text = start[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if re.match(rb"<(?:\?xml|urlset|sitemapindex|rss|feed|rdf:)", text):
        return "application/xhtml+xml" if b"<html" in text else "application/xml"
    if text.startswith(b"<svg"):
        return "image/svg+xml"
    if re.match(rb"<(?:!doctype html|!--|[a-z][a-z0-9]*[\s/>])", text):
        return "text/html"
    if re.search(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", text):
        return "application/octet-stream"
    return "text/html" if re.search(rb"<(?:html|body|a\s+href)", text) else "text/plain"


def wanted_types(names: tuple[str, ...]) -> tuple[str, ...]:
    """The starts of the media types that `--types` asks for. HTML is always among them: it holds the links."""
    return tuple(start for name in ("html", *names) for start in starts_of(name))


def starts_of(name: str) -> tuple[str, ...]:
    return GROUPS.get(name, (name.removesuffix("*").removesuffix("*/"),))
