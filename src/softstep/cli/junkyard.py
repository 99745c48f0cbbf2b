"""`junkyard`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from ipaddress import ip_address
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO, cast

from softstep.cli.audit import read_flag
from softstep.cli.terminal import say
from softstep.lab.junkyard.access_log import combined_line
from softstep.lab.junkyard.faults import KINDS, ONE_IN, Fault
from softstep.lab.junkyard.yard import OTHER_SITES, TREE, Plan, Yard
from softstep.lab.server import ADDRESS, Hit, Server
from softstep.lab.tree import MAX_NODES, NODES
from softstep.model.errors import UsageError, storage_failure
from softstep.settings import values

PORT = 8000


def junkyard_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It serves until Ctrl-C. To read its log: softstep audit FILE"
    add = parser.add_argument
    add("--port", metavar="N", default=PORT, help=f"0 takes any free one (default: {PORT})")
    add("--host", metavar="ADDRESS", default=ADDRESS, help=f"the address to listen on (default: {ADDRESS})")
    add("--nodes", metavar="N", help=f"how many pages the tree has (default: {NODES})")
    add("--log", metavar="FILE", help="append the log here, in Apache's combined format (default: stdout)")
    add("--prose", action="store_true", help="give each node its own filler text")
    add("--site", metavar="NAME", default=TREE, help=f"in place of the tree: {', '.join(OTHER_SITES)}")
    add("--delay", metavar="TIME", default=0, help="wait before each answer")
    add("--robots", metavar="FILE", help="serve this as /robots.txt (default: 404)")
    add(
        "--fault",
        metavar="KIND[:N]",
        action="append",
        default=[],
        help=f"spoil one page in N (default: {ONE_IN}); repeatable: {', '.join(KINDS)}",
    )
    add("--behind-proxy", action="store_true", help="log the last address in X-Forwarded-For as the client's")


def junkyard(arguments: Namespace) -> int:
    yard = Yard(_plan(arguments))
    port, address = read_flag(arguments, "port", _port), read_flag(arguments, "host", _address)
    failures = SimpleQueue[OSError]()
    with _open_log(arguments.log) as log:

        def record(hit: Hit) -> None:
            line = combined_line(hit, time.time(), behind_proxy=arguments.behind_proxy).encode()
            try:
                while line:
                    line = line[log.write(line) :]
            except OSError as error:
                failures.put(error)

        with Server(yard.answer, address=address, port=port, record=record) as server:
            say(f"Serving http://{f'[{address}]' if ':' in address else address}:{server.port}/ until Ctrl-C")
            failure = failures.get()
    if isinstance(failure, BrokenPipeError):
        return 0
    raise storage_failure(arguments.log or "the output", failure)


def _open_log(name: str | None) -> BinaryIO:
    """Unbuffered, so that no way of ending the process loses a line."""
    if name in (None, "-"):
        return open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)
    try:
        return open(str(name), "ab", buffering=0)
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror}") from None


def _plan(arguments: Namespace) -> Plan:
    site = read_flag(arguments, "site", values.choice(TREE, *OTHER_SITES))
    nodes = read_flag(arguments, "nodes", values.count(1))
    if site != TREE and (nodes or arguments.prose):
        raise UsageError(f"--nodes and --prose are for the tree, not for --site {site}")
    if nodes and nodes > MAX_NODES:
        raise UsageError(f"--nodes {nodes}: expected at most {MAX_NODES}")
    try:
        robots = None if arguments.robots is None else Path(arguments.robots).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {arguments.robots}: {error.strerror}") from None
    faults = [read_flag(Namespace(fault=each), "fault", _fault) for each in arguments.fault]
    return Plan(site, nodes or NODES, arguments.prose, read_flag(arguments, "delay", values.duration), robots, faults)


def _fault(value: object) -> Fault:
    kind, colon, one_in = str(value).partition(":")
    return Fault(str(values.choice(*KINDS)(kind)), cast(int, values.count(1)(one_in)) if colon else ONE_IN)


def _port(value: object) -> int:
    if (port := cast(int, values.count(0)(value))) > 65535:
        raise ValueError("expected a port, from 0 to 65535")
    return port


def _address(value: object) -> str:
    try:
        return ADDRESS if value == "localhost" else str(ip_address(str(value).strip("[]")))
    except ValueError:
        raise ValueError("expected an IP address of this machine, such as 127.0.0.1") from None
