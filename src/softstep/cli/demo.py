"""`demo`."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from softstep import open_crawl
from softstep.cli.display import Display
from softstep.cli.report import write_report
from softstep.cli.summary import status_lines
from softstep.cli.terminal import quoted, say, show
from softstep.lab.demo import run_demo


def demo_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It takes about seven seconds and sends nothing beyond 127.0.0.1. An earlier demo is replaced."
    parser.add_argument("-o", "--output", metavar="CRAWL", default="demo.crawl", help="default: %(default)s")


def demo(arguments: Namespace) -> int:
    with closing(Display()) as display:
        done = run_demo(arguments.output, display)
    crawl = open_crawl(done.folder)
    say(*status_lines(crawl.status()))
    show(
        "What the server's own log shows:",
        *(f"  {'ok' if check.ok else 'BROKEN':<6}  {check.name:<18} {check.found}" for check in done.checks),
    )
    sys.stdout.flush()
    write_report(report := done.folder / "report.html", crawl.report().html())
    say(f"Wrote {quoted(report)}; open it in a browser.")
    if broken := [check.name for check in done.checks if not check.ok]:
        say(f"softstep: the demo's crawl failed these checks: {', '.join(broken)}")
        return 1
    program, folder = _program(), quoted(done.folder)
    say(
        "Next:",
        f"  {program} why {folder} {done.forbidden_url}",
        f"  {program} why {folder} {done.copy_url}",
        f"  {program} cat {folder} {done.home_url}",
        f"  {program} export {folder}",
        f"  {program} verify {folder}",
        f"  {program} search {folder} village",
        f"  {program} serve {folder}",
    )
    return 0


def _program() -> str:
    """How to call us again. After `make demo`, the virtual environment is not on the PATH."""
    called, found = sys.argv[0], shutil.which("softstep")
    if os.path.basename(called) != "softstep":
        return f"{quoted(sys.executable)} -m softstep"
    return "softstep" if found and os.path.realpath(found) == os.path.realpath(called) else quoted(called)
