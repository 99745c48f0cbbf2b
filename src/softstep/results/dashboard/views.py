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
from softstep.model.faults import SiteFault
from softstep.model.recrawl import Change
from softstep.model.results import Hit, Status
from softstep.model.units import show_count, show_duration, show_size, show_time
from softstep.results import charts
from softstep.results.crawl import Crawl
from softstep.results.dashboard import readings, stored_page
from softstep.results.dashboard.checking import Checking
from softstep.results.dashboard.guard import STORED, VIEW
from softstep.results.dashboard.metrics import Metrics
from softstep.results.dashboard.parameters import LARGEST_ID, choice, number
from softstep.results.dashboard.readings import Kept, page_within
from softstep.results.dashboard.searching import Searching
from softstep.store.folder import Folder

_HOSTS_IN_OVERVIEW = 5
_TRAPS_PER_PAGE = 20
_FAULTS_PER_KIND, _FAULTS_PER_PAGE = 10, 100
_HITS_PER_PAGE = 10
_MAX_HITS = 1000
_TONES = {
    **dict.fromkeys(("finished", "queued", "changed"), ""),
    **dict.fromkeys(("running", "active", "fetched", "new"), "good"),
    **dict.fromkeys(("stopped", "parked", "paused"), "warn"),
    **dict.fromkeys(("trouble", "failed", "failing", "silent", "gone"), "bad"),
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

    def __init__(self, crawl: Crawl, searching: Searching, checking: Checking) -> None:
        self._checking = checking
        self._crawl, self._searching, self._folder = crawl, searching, Folder(crawl.folder)
        self._status, self._traps = Kept(crawl.status), Kept(crawl.traps)
        self._overview = Kept(self._read_overview)

    def overview(self, request: Request) -> Response:
        return self._render(request, "overview", "Overview", **self._overview())

    def _read_overview(self) -> dict[str, Any]:
        status = self._status()
        count, _, lines = readings.hosts(self._folder, "", 1)
        return {
            "status": status,
            **readings.recent(self._folder, status, lines)._asdict(),
            "host_count": count,
            "lines": lines[:_HOSTS_IN_OVERVIEW],
            "outcomes": _outcomes(status),
        }

    def hosts(self, request: Request) -> Response:
        naming, page = request.query_params.get("name", "").strip().lower(), number(request, "page", 1)
        total, page, lines = readings.hosts(self._folder, naming, page)
        paging = {"page": page, "total": total, "per_page": readings.HOSTS_PER_PAGE}
        return self._render(request, "hosts", "Hosts", lines=lines, naming=naming, **paging)

    def search(self, request: Request) -> Response:
        query, page = request.query_params.get("q", ""), number(request, "page", 1, _MAX_HITS // _HITS_PER_PAGE)
        found, progress = self._searching.search(query, page * _HITS_PER_PAGE)
        page = page_within(page, min(found.total, _MAX_HITS), _HITS_PER_PAGE)
        hits = found.hits[(page - 1) * _HITS_PER_PAGE :]
        paging = {"page": page, "reachable": min(found.total, _MAX_HITS), "per_page": _HITS_PER_PAGE}
        return self._render(
            request, "search", query or "Search", query=query, total=found.total, hits=hits, progress=progress, **paging
        )

    def page(self, request: Request) -> Response:
        url, show = request.query_params.get("url", "").strip(), choice(request, "show", ("content", "look"))
        version, beside = (number(request, name, 0, LARGEST_ID) for name in ("version", "beside"))
        why = self._crawl.why(url, compare=False) if url else None
        known = why if why and why.state != "unknown" else None
        stored = known and stored_page.stored(self._folder, known.url, version, beside)
        if stored and beside and known and stored.capture.url != known.url:  # a link that redirects
            why = self._crawl.why(stored.capture.url, compare=False)
        text = stored_page.text(self._folder, stored.capture) if stored and show != "look" else None
        shown = {"url": url, "why": why, "stored": stored, "text": text, "part": request.query_params.get("part")}
        return self._render(request, "page", url or "Look up a URL", show=show or "content", **shown)

    def changes(self, request: Request) -> Response:
        kind = choice(request, "kind", list(Change))
        found = readings.changes(self._folder, kind, number(request, "page", 1))._asdict()
        return self._render(request, "changes", "Changes", kind=kind, per_page=readings.CHANGES_PER_PAGE, **found)

    def diff(self, request: Request) -> Response:
        url = self._crawl.why(request.query_params.get("url", "").strip(), compare=False).url
        old, new = (number(request, name, 0, LARGEST_ID) for name in ("from", "to"))
        compared = stored_page.compare(self._folder, url, old, new)
        return self._render(request, "diff", f"Changes to {url}", url=url, show="diff", **compared._asdict())

    def check(self, request: Request) -> Response:
        kind, page, state = choice(request, "kind", list(SiteFault)), number(request, "page", 1), self._checking.state()
        groups = [group for group in state.groups if kind in ("", group.kind)]
        per_page = _FAULTS_PER_PAGE if kind else _FAULTS_PER_KIND
        page = page_within(page, len(groups[0].faults) if kind and groups else 0, per_page)
        return self._render(
            request, "check", "Check", state=state, groups=groups, kind=kind, page=page, per_page=per_page
        )

    def traps(self, request: Request) -> Response:
        # Not by size, as the command lists them: a button must stay where it is while the counts change.
        traps, page = sorted(self._traps(), key=lambda trap: (trap.host, trap.id)), number(request, "page", 1)
        page = page_within(page, len(traps), _TRAPS_PER_PAGE)
        shown = traps[(page - 1) * _TRAPS_PER_PAGE : page * _TRAPS_PER_PAGE]
        paging = {"page": page, "total": len(traps), "per_page": _TRAPS_PER_PAGE}
        return self._render(request, "traps", "Traps", traps=shown, **paging)

    def rule(self, request: Request) -> Response:
        page = number(request, "page", 1)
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
        limit = number(request, "n", _HITS_PER_PAGE, _MAX_HITS)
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
        if request.url.path in ("/metrics", VIEW) or request.url.path.startswith(STORED):
            return PlainTextResponse(message.encode(errors="replace"), code, headers)
        typed = {name: request.query_params.get(key, "") for name, key in (("url", "url"), ("query", "q"))}
        shown = self._html(request, "problem", "Error", status=None, message=message, **typed)
        return HTMLResponse(shown, code, headers)

    def _render(self, request: Request, template: str, heading: str, **values: Any) -> Response:
        status = values.pop("status", None) or self._status()
        return HTMLResponse(self._html(request, template, heading, status=status, **values))

    def _html(self, request: Request, template: str, heading: str, **values: Any) -> bytes:
        values.update(name=self._crawl.folder.resolve().name, path=request.url.path, heading=heading)
        return _TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace")


def _outcomes(status: Status) -> list[charts.Bar]:
    counts = {state: getattr(status, state) for state in ("fetched", "queued", "parked", "failed")}
    counts["queued"] -= status.revisits  # which are among the fetched
    labels = {"queued": "Queued, without revisits"} if status.revisits else {}
    bars = [charts.Bar(labels.get(state, state.capitalize()), n, tone=_TONES[state]) for state, n in counts.items()]
    skips = sorted(status.skipped.items(), key=lambda skip: -skip[1])
    return bars + [charts.Bar(f"Skipped: {reason.replace('_', ' ')}", n, tone="quiet") for reason, n in skips]
