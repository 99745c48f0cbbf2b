"""How is a rendering written to the archive? As a conversion record (WARC 1.1, 6.8), which replay tools pass over."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from softstep.model.capture import Capture, Records
from softstep.model.http import Head
from softstep.store.archive import warc

_OF_THE_BYTES = ("content-type", "content-length", "content-encoding", "content-security", "set-cookie", "x-archive-")
_USED_CHARS = 1000


class Origin(NamedTuple):
    """How a rendering came about."""

    url: str
    at: float
    served: str
    """The id of the record that it was drawn from."""
    used: Mapping[str, float]
    """The URLs that its scripts were given, each with the time of its capture."""
    served_head: Head


def record(about: Origin, dom: bytes, capture: Capture) -> Records:
    fields = [
        f"WARC-Date: {warc.warc_date(about.at)}",
        f"WARC-Target-URI: {about.url}",
        f"WARC-Refers-To: {about.served}",
        f"WARC-Block-Digest: sha256:{capture.digest}",
        f"WARC-Payload-Digest: sha256:{capture.digest}",
        f"Content-Type: {warc.HTML_IN_UTF_8}",
        *[f"WARC-Truncated: {capture.truncated}"] * bool(capture.truncated),
        f"Softstep-Remarks: {json.dumps([capture.note, capture.findings])}",
        *(f"Softstep-Header: {line}" for line in _lasting_lines(about.served_head)),
        *(f"Softstep-Used: {warc.warc_date(at)} {url[:_USED_CHARS]}" for url, at in about.used.items()),
    ]
    return warc.lone_record("conversion", "".join(f"{line}\r\n" for line in fields), dom)


def head_of(served: Head) -> Head:
    return warc.head_of_rendering(_lasting_lines(served))


def _lasting_lines(served: Head) -> list[str]:
    """The headers that hold for a page's rendering as for its served bytes."""
    lines = (f"{name}: {value}" for name, values in served.headers.items() for value in values.split("\n"))
    return [line for line in lines if line.isascii() and line.isprintable() and not line.startswith(_OF_THE_BYTES)]
