"""What is the answer to each request? Text from the web reaches HTML only through templates that escape it."""

from dataclasses import asdict
from itertools import chain, pairwise
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response

from softstep.model.errors import UsageError
from softstep.model.results import Hit, Status
from softstep.model.units import show_count, show_duration, show_size, show_time
from softstep.results import charts
from softstep.results.crawl import Crawl
from softstep.results.dashboard import readings
from softstep.results.dashboard.metrics import Metrics
from softstep.results.dashboard.readings import Kept
from softstep.results.dashboard.searching import Searching
from softstep.store.folder import Folder

_HOSTS_IN_OVERVIEW = 5
_TRAPS_PER_PAGE = 20
_HITS_PER_PAGE = 10
_MAX_HITS = 1000
_TONES = {
    **dict.fromkeys(("finished", "queued"), ""),
    **dict.fromkeys(("running", "active", "fetched"), "good"),
    **dict.fromkeys(("stopped", "parked", "paused"), "warn"),
    **dict.fromkeys(("trouble", "failed"), "bad"),
    **dict.fromkeys(("done", "skipped", "unknown"), "quiet"),
}


def _stretches(hit: Hit) -> list[tuple[str, bool]]:
    """A snippet's parts, and whether each is highlighted."""
    cuts = [0, *chain.from_iterable(hit.highlights), len(hit.snippet)]
    return [(hit.snippet[start:end], n % 2 == 1) for n, (start, end) in enumerate(pairwise(cuts))]


_TEMPLATES = Environment(
    loader=PackageLoader(__name__.rpartition(".")[0]), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals.update(charts=charts, tones=_TONES)
_TEMPLATES.filters.update(
    number="{:,.0f}".format,
    count_of=show_count,
    duration=show_duration,
    size=show_size,
    stretches=_stretches,
    moment=lambda at: show_time(at)[:19].replace("T", " ") + " UTC",
)


class Views:
    """Starlette runs these in threads, so a slow read holds up no other."""

    def __init__(self, crawl: Crawl, searching: Searching) -> None:
        self._crawl, self._searching, self._folder = crawl, searching, Folder(crawl.folder)
        self._status, self._traps = Kept(crawl.status), Kept(crawl.traps)
        self._overview = Kept(self._read_overview)

    def overview(self, request: Request) -> Response:
        return self._render(request, "overview", "Overview", **self._overview())

    def _read_overview(self) -> dict[str, Any]:
        status = self._status()
        activity, fetches = readings.recent(self._folder, status.fetched, status.state == "running")
        count, lines = readings.hosts(self._folder, "", 1)
        return {
            "status": status,
            "activity": activity,
            "fetches": fetches,
            "host_count": count,
            "lines": lines[:_HOSTS_IN_OVERVIEW],
            "outcomes": _outcomes(status),
        }

    def hosts(self, request: Request) -> Response:
        naming, page = request.query_params.get("name", "").strip().lower(), _number(request, "page", 1)
        total, lines = readings.hosts(self._folder, naming, page)
        paging = {"page": page, "total": total, "per_page": readings.HOSTS_PER_PAGE}
        return self._render(request, "hosts", "Hosts", lines=lines, naming=naming, **paging)

    def search(self, request: Request) -> Response:
        query, page = request.query_params.get("q", ""), _number(request, "page", 1, _MAX_HITS // _HITS_PER_PAGE)
        found, progress = self._searching.search(query, page * _HITS_PER_PAGE)
        hits = found.hits[(page - 1) * _HITS_PER_PAGE :]
        paging = {"page": page, "reachable": min(found.total, _MAX_HITS), "per_page": _HITS_PER_PAGE}
        return self._render(
            request, "search", query or "Search", query=query, total=found.total, hits=hits, progress=progress, **paging
        )

    def page(self, request: Request) -> Response:
        url = request.query_params.get("url", "").strip()
        why = self._crawl.why(url, compare=False) if url else None
        known = why if why and why.state != "unknown" else None
        stored = known and readings.stored(self._folder, known.url, _number(request, "version", 0, 2**62))
        return self._render(
            request, "page", url or "Look up a URL", url=url, why=why, stored=stored, max_versions=readings.MAX_VERSIONS
        )

    def traps(self, request: Request) -> Response:
        # Not by size, as the command lists them: a button must stay where it is while the counts change.
        traps, page = sorted(self._traps(), key=lambda trap: (trap.host, trap.id)), _number(request, "page", 1)
        shown = traps[(page - 1) * _TRAPS_PER_PAGE : page * _TRAPS_PER_PAGE]
        paging = {"page": page, "total": len(traps), "per_page": _TRAPS_PER_PAGE}
        return self._render(request, "traps", "Traps", traps=shown, **paging)

    def rule(self, request: Request) -> Response:
        page = _number(request, "page", 1)
        rule = {"allow": self._crawl.allow, "block": self._crawl.block}.get(request.path_params["ruling"])
        if rule is None:
            raise HTTPException(404)
        rule(request.path_params["trap"])
        for kept in (self._status, self._traps, self._overview):
            kept.forget()
        return RedirectResponse(f"/traps?page={page}", 303)

    def api_status(self, request: Request) -> Response:
        return JSONResponse(asdict(self._status()))

    def api_search(self, request: Request) -> Response:
        limit = _number(request, "n", _HITS_PER_PAGE, _MAX_HITS)
        found, progress = self._searching.search(request.query_params.get("q", ""), limit)
        return JSONResponse({**asdict(found), "complete": progress.complete, "left_out": progress.left_out})

    def metrics(self, request: Request) -> Response:
        return Response(generate_latest(Metrics(self._status())), media_type=CONTENT_TYPE_LATEST)

    def style(self, request: Request) -> Response:
        return Response(charts.stylesheet(), media_type="text/css")

    def problem(self, request: Request, error: Exception) -> Response:
        code, message, headers = 400 if isinstance(error, UsageError) else 503, str(error), None
        if isinstance(error, HTTPException):
            code, message, headers = error.status_code, error.detail, error.headers
        if request.url.path.startswith("/api/"):
            return JSONResponse({"error": message}, code, headers)
        if request.url.path == "/metrics":
            return PlainTextResponse(message, code, headers)
        return HTMLResponse(self._html(request, "problem", "Error", status=None, message=message), code, headers)

    def _render(self, request: Request, template: str, heading: str, **values: Any) -> Response:
        status = values.pop("status", None) or self._status()
        return HTMLResponse(self._html(request, template, heading, status=status, **values))

    def _html(self, request: Request, template: str, heading: str, **values: Any) -> bytes:
        values.update(name=self._crawl.folder.resolve().name, path=request.url.path, heading=heading)
        return _TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace")


def _outcomes(status: Status) -> list[charts.Bar]:
    counts = {state: getattr(status, state) for state in ("fetched", "queued", "parked", "failed")}
    bars = [charts.Bar(state.capitalize(), n, tone=_TONES[state]) for state, n in counts.items()]
    skips = sorted(status.skipped.items(), key=lambda skip: -skip[1])
    return bars + [charts.Bar(f"Skipped: {reason.replace('_', ' ')}", n, tone="quiet") for reason, n in skips]


def _number(request: Request, name: str, default: int, most: int = 10**9) -> int:
    if (text := request.query_params.get(name)) is None:
        return default
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
        raise UsageError(f"{name}={text}: expected a number from 1 to {most:,}")
    return int(text)
