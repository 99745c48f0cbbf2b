"""`serve`."""

import errno
import socket
from argparse import ArgumentParser, Namespace

from softstep import open_crawl
from softstep.cli.flags import add_folder
from softstep.cli.terminal import say
from softstep.model.errors import SoftstepError, UsageError

_ADDRESS = "127.0.0.1"
_PORT = 8765


def serve_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "--port", metavar="N", type=int, default=_PORT, help=f"on {_ADDRESS}; 0 takes any free one (default: {_PORT})"
    )


def serve(arguments: Namespace) -> int:
    crawl = open_crawl(arguments.folder)
    with _listen(arguments.port) as listener:
        from softstep.results.dashboard.app import run

        say(f"The dashboard is at http://{_ADDRESS}:{listener.getsockname()[1]}/ until you press Ctrl-C.")
        run(crawl, listener)
    return 0


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"--port {port}: expected a number from 0 to 65535")
    try:
        return socket.create_server((_ADDRESS, port))
    except OSError as error:
        problem = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise SoftstepError(
            f"port {port} {problem}; choose another with --port N, or any free one with --port 0"
        ) from None
