"""`audit`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softstep.cli.flags import add_json
from softstep.cli.progress import progress_bar
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.lab.audit.verdict import MAX_RATE
from softstep.model.errors import UsageError
from softstep.settings import values

if TYPE_CHECKING:
    from softstep.lab.audit.auditing import Audited


def audit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="combined, JSON or W3C, gzipped or not; - is stdin")
    parser.add_argument("--networks", metavar="FILE", help="lines of 'CIDR name'; each name is one crawler")
    parser.add_argument("--robots", metavar="FILE", help="the site's robots.txt, without which Disallow is not checked")
    parser.add_argument("--idle", metavar="TIME", default="30m", help="a pause that ends a series (default: 30m)")
    parser.add_argument(
        "--max-rate", metavar="N", default=MAX_RATE, help=f"pages a second that a host welcomes (default: {MAX_RATE:g})"
    )
    parser.add_argument(
        "--nodes", metavar="N", help="the size of the junkyard's tree (default: up to the highest seen)"
    )
    parser.add_argument("--top", metavar="N", default=10, help="how many crawlers to describe (default: 10)")
    parser.add_argument("-o", "--output", metavar="FILE.html", help="also write a report with plots")
    add_json(parser)


def read_flag(arguments: Namespace, name: str, read: Callable[[object], Any]) -> Any:
    given = getattr(arguments, name)
    try:
        return None if given is None else read(given)
    except ValueError as error:
        raise UsageError(f"--{name.replace('_', '-')} {given!r}: {error}") from None


def audit(arguments: Namespace) -> int:
    top = read_flag(arguments, "top", values.count(1))
    check_output(arguments.output, [*arguments.logs, arguments.networks, arguments.robots])
    audited = audit_logs(
        arguments.logs,
        networks=arguments.networks,
        robots=arguments.robots,
        idle_s=read_flag(arguments, "idle", values.positive_duration),
        nodes=read_flag(arguments, "nodes", values.count(1)),
        max_rate=read_flag(arguments, "max_rate", values.rate),
    )
    if arguments.json:
        show_json(audited.audit)
    else:
        from softstep.cli.audit_summary import audit_lines

        show(*audit_lines(audited.audit, top))
    if arguments.output:
        write_plots(arguments.output, audited, top)
    return 0


def audit_logs(logs: Sequence[str], **terms: Any) -> "Audited":
    from softstep.lab.audit import auditing
    from softstep.lab.simulation.fitting import fits

    with progress_bar("Reading") as progress:
        return auditing.audit(logs, auditing.Terms(fit=fits, **terms), progress)


def check_output(output: str | None, inputs: Sequence[str | None]) -> None:
    """Before the slow part."""
    if output is None:
        return
    if os.path.isdir(output) or not os.path.isdir(os.path.dirname(output) or "."):
        raise UsageError(f"cannot write {output}: give the name of a file in a folder that exists")
    if os.path.realpath(output) in [os.path.realpath(each) for each in inputs if each]:
        raise UsageError(f"{output} would be written over; give another name")


def write_plots(output: str, audited: "Audited", top: int = 10) -> None:
    from softstep.cli.html_file import write_html
    from softstep.lab.audit.report import report_html

    write_html(Path(output), report_html(audited, top))
    say(f"Wrote {quoted(output)}; open it in a browser.")
