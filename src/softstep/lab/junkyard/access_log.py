"""How is a hit written down? In Apache's combined format, where nothing that a client sends can forge a field."""

import re
from ipaddress import ip_address

from softstep.lab.log_format import log_time, quoted
from softstep.lab.server import Hit, Request

_MAX_FIELD_CHARS = 2048


def combined_line(hit: Hit, at: float, *, behind_proxy: bool = False) -> str:
    return _line(_forwarded(hit.request) if behind_proxy else hit.request.client, log_time(int(at)), hit)


def virtual_host_line(hit: Hit, at: float) -> str:
    """With the host in front, and the time to a microsecond."""
    host = re.sub(r"[^a-z0-9.-]", "_", hit.request.host[:255]) or "_"
    stamp = log_time(int(at)).replace(" ", f".{int(at % 1 * 1e6):06} ")
    return _line(f"{host} {hit.request.client}", stamp, hit)


def _line(who: str, stamp: str, hit: Hit) -> str:
    line, referrer, agent = (
        quoted(text[:_MAX_FIELD_CHARS] if text else "-", "latin-1")
        for text in (hit.request.line, hit.request.headers.get("referer"), hit.request.headers.get("user-agent"))
    )
    return f"{who} - - [{stamp}] {line} {hit.status} {hit.body_bytes or '-'} {referrer} {agent}\n"


def _forwarded(request: Request) -> str:
    """Only the last entry is the proxy's own word. The client may have written the others."""
    last = request.headers.get("x-forwarded-for", "").rpartition(",")[2].strip()
    try:
        return str(ip_address(last.partition("%")[0]))
    except ValueError:
        return request.client
