"""What is a row of the `pages` table?"""

from softstep.model.noise import Marks
from softstep.model.units import show_time
from softstep.store.reading import CaptureRow


def page_row(capture: CaptureRow, marks: Marks) -> dict[str, object]:
    return {
        "url": capture.url,
        "status": capture.status,
        "error": capture.error,
        "content_type": capture.content_type,
        "title": capture.title,
        "depth": capture.depth,
        "found_on": capture.found_on,
        "fetched_at": show_time(capture.at),
        "elapsed_ms": round(capture.elapsed_s * 1000, 1),
        "bytes": capture.size,
        "server": capture.server,
        "ip": capture.address,
        "digest": capture.digest and f"sha256:{capture.digest}",
        "redirect_to": capture.redirect_to,
        "truncated": bool(capture.truncated),
        "duplicate_of": capture.duplicate_of,
        "near_duplicate_of": marks.near_duplicate_of,
        "noise": marks.noise,
    }
