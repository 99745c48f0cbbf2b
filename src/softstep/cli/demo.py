"""`demo`."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing

from softstep import Crawl, open_crawl
from softstep.cli.audit import audit_logs
from softstep.cli.audit_summary import audit_lines
from softstep.cli.display import Display
from softstep.cli.html_file import write_html
from softstep.cli.search import hit_lines
from softstep.cli.summary import status_lines
from softstep.cli.terminal import quoted, say, show
from softstep.lab.demo import Demo, run_demo
from softstep.model.units import show_count

_QUERY = "rye"


def demo_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It takes about 15 seconds and sends nothing beyond 127.0.0.1. An earlier demo is replaced."
    parser.add_argument("-o", "--output", metavar="CRAWL", default="demo.crawl", help="default: %(default)s")


def demo(arguments: Namespace) -> int:
    with closing(Display()) as display:
        done = run_demo(arguments.output, display)
    crawl = open_crawl(done.folder)
    say(*status_lines(crawl.status()))
    show("What the crawl met:", *(f"  {label:<8} {text}" for label, text in _findings(crawl, done)), "")
    show(f"The audit of the server's own log, {quoted(done.log)}:", *audit_lines(audit_logs([str(done.log)]).audit, 1))
    show(
        "",
        "The promises, checked against that log:",
        *(f"  {'ok' if check.ok else 'BROKEN':<6}  {check.name:<18} {check.found}" for check in done.checks),
    )
    found = (line for hit in crawl.search(_QUERY, 2).hits for line in hit_lines(hit, styled=False))
    show("", f"A search for {_QUERY}:", *(f"  {line}" for line in found), "")
    sys.stdout.flush()
    write_html(report := done.folder / "report.html", crawl.report().html())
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
        f"  {program} traps {folder}",
        f"  {program} audit {quoted(done.log)}",
        f"  {program} serve {folder}",
    )
    return 0


def _findings(crawl: Crawl, done: Demo) -> Iterator[tuple[str, str]]:
    """From what the crawl stored, not from what the village is known to hold."""
    for page in crawl.pages():
        if page["duplicate_of"] and page["url"] == done.copy_url:
            yield "copy", f"{page['url']} is the same as {page['duplicate_of']}"
        elif page["status"] == 404:
            yield "broken", f"{page['url']} answers 404"
    if rewritten := crawl.status().skipped.get("alias"):
        yield "alias", f"a host only redirects to another, so {show_count(rewritten, 'URL')} needed no request"
    for trap in crawl.traps():
        yield trap.reason, f"{trap.host}, {show_count(trap.parked, 'URL')} parked: {trap.evidence}"
    if crawl.why(done.trap_end_url).reason == "url_limit":
        yield "trap", f"an endless path, cut by the limit on a URL's depth after {show_count(done.trap_pages, 'page')}"


def _program() -> str:
    """How to call us again. After `make demo`, the virtual environment is not on the PATH."""
    called, found = sys.argv[0], shutil.which("softstep")
    if os.path.basename(called) != "softstep":
        return f"{quoted(sys.executable)} -m softstep"
    return "softstep" if found and os.path.realpath(found) == os.path.realpath(called) else quoted(called)
