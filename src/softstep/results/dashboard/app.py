"""Which address shows what, and how is the dashboard run?"""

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
from softstep.results.dashboard.guard import Guard
from softstep.results.dashboard.searching import Searching
from softstep.results.dashboard.views import Views


def application(crawl: Crawl) -> Starlette:
    searching = Searching(crawl)
    views = Views(crawl, searching)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        searching.close()

    routes = [
        Route("/", views.overview),
        Route("/hosts", views.hosts),
        Route("/search", views.search),
        Route("/page", views.page),
        Route("/traps", views.traps),
        Route("/traps/{trap}/{ruling}", views.rule, methods=["POST"]),
        Route("/api/status", views.api_status),
        Route("/api/search", views.api_search),
        Route("/metrics", views.metrics),
        Route("/style.css", views.style),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    handlers = dict.fromkeys((SoftstepError, HTTPException, OSError), views.problem)
    return Starlette(routes=routes, middleware=[Middleware(Guard)], exception_handlers=handlers, lifespan=lifespan)


def server(crawl: Crawl) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(application(crawl), log_level="error", ws="none", proxy_headers=False, server_header=False)
    )


def run(crawl: Crawl, listener: socket.socket) -> None:
    """Until a signal, which then takes its usual course."""
    server(crawl).run([listener])
