"""Which address shows what, and how is the dashboard run?"""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from softstep.model.errors import SoftstepError
from softstep.results.crawl import Crawl
from softstep.results.dashboard.checking import Checking
from softstep.results.dashboard.guard import STORED, VIEW, Guard
from softstep.results.dashboard.replay import Replay
from softstep.results.dashboard.searching import Searching
from softstep.results.dashboard.views import Views


def application(crawl: Crawl) -> Starlette:
    searching, checking, secret = Searching(crawl), Checking(crawl), secrets.token_urlsafe()
    views, replay = Views(crawl, searching, checking), Replay(crawl, f"{STORED}{secret}")

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        searching.close()
        checking.close()

    routes = [
        Route("/", views.overview),
        Route("/hosts", views.hosts),
        Route("/search", views.search),
        Route("/page", views.page),
        Route("/changes", views.changes),
        Route("/diff", views.diff),
        Route("/check", views.check),
        Route(VIEW, replay.view),
        Route(f"{STORED}{secret}/frame", replay.view),
        Route(f"{STORED}{secret}/file", replay.file),
        Route("/traps", views.traps),
        Route("/traps/{trap}/{ruling}", views.rule, methods=["POST"]),
        Route("/api/status", views.api_status),
        Route("/api/search", views.api_search),
        Route("/metrics", views.metrics),
        Route("/style.css", views.style),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    handlers = dict.fromkeys((SoftstepError, HTTPException, OSError), views.problem)
    guard = Middleware(Guard, secret)
    return Starlette(routes=routes, middleware=[guard], exception_handlers=handlers, lifespan=lifespan)


def server(crawl: Crawl) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(application(crawl), log_level="error", ws="none", proxy_headers=False, server_header=False)
    )


def run(crawl: Crawl, listener: socket.socket) -> None:
    """Until a signal, which then takes its usual course."""
    server(crawl).run([listener])
