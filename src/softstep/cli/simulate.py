"""`simulate`."""

import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

from softstep.cli.audit import audit_logs, check_output, read_flag, write_plots
from softstep.cli.terminal import quoted, say
from softstep.lab.simulation.crawling import RATE, Design
from softstep.lab.simulation.orders import ORDERS, QUEUE_SIZE
from softstep.lab.simulation.playing import log_lines
from softstep.lab.simulation.scenario import READERS, Crawl, Scenario, read_scenario, shipped, shrunk
from softstep.lab.tree import NODES
from softstep.model.errors import UsageError


def simulate_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Without --log or -o, the log goes to stdout. Flags win over a scenario."
    add = parser.add_argument
    add("--order", metavar="ORDER", help=", ".join(ORDERS))
    add("--scenario", metavar="FILE", help=f"several crawls, in TOML; or built in: {', '.join(shipped())}")
    add("--workers", metavar="N", help="each holds one request taken ahead (default: 1)")
    add("--nodes", metavar="N", help=f"the size of the tree (default: {NODES})")
    add("--rate", metavar="N", help=f"requests a second (default: {RATE:g}; softstep keeps its delay)")
    add("--delay", metavar="TIME", help="for softstep: its rest after each answer (default: 1)")
    add("--jitter", metavar="TIME", help="each answer takes up to this much longer (default: 0)")
    add("--queue-size", metavar="N", help=f"of each queue in a stack (default: {QUEUE_SIZE}); else of the frontier")
    add("--change-every", metavar="N", help="take another address after so many requests")
    add("--seed", metavar="N", help="for all that is random (default: 0)")
    add("--log", metavar="FILE", help="write the log here, in Apache's combined format")
    add("-o", "--output", metavar="FILE.html", help="write the audit of that log, with plots")


def simulate(arguments: Namespace) -> int:
    scenario = _scenario(arguments)
    check_output(arguments.log, [arguments.scenario])
    check_output(arguments.output, [arguments.scenario, arguments.log])
    lines = log_lines(scenario)
    if not (arguments.log or arguments.output):
        sys.stdout.writelines(lines)
        return 0
    from softstep.results.export.output import writing_to

    with ExitStack() as stack:
        log = arguments.log or os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="softstep-")), "log")
        with writing_to(Path(log)) as file:
            file.writelines(map(str.encode, lines))
        if arguments.log:
            say(f"Wrote {quoted(log)}. Next: softstep audit {quoted(log)}")
        if arguments.output:
            write_plots(arguments.output, audit_logs([log], nodes=scenario.nodes))
    return 0


def _scenario(arguments: Namespace) -> Scenario:
    if not (arguments.order or arguments.scenario):
        raise UsageError(f"give --order ({', '.join(ORDERS)}) or --scenario")
    given = {
        name: read_flag(arguments, name, read)
        for name, read in READERS.items()
        if getattr(arguments, name, None) is not None
    }
    design = {each.name: given.pop(each.name) for each in fields(Design) if each.name in given}
    scenario = read_scenario(arguments.scenario) if arguments.scenario else Scenario([Crawl(Design())])
    scenario = shrunk(scenario, given.pop("nodes", scenario.nodes))
    pool = replace(scenario.addresses, change_every=given.pop("change_every", scenario.addresses.change_every))
    crawls = [replace(crawl, design=replace(crawl.design, **design)) for crawl in scenario.crawls]
    return replace(scenario, crawls=crawls, addresses=pool, **given)
