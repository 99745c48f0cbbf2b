"""`crawl`."""

import gc
import os
import re
from argparse import ArgumentParser, Namespace
from contextlib import closing

import softstep
from softstep.cli.display import Display
from softstep.cli.flags import add_json, add_settings, given_settings
from softstep.cli.summary import status_lines
from softstep.cli.terminal import quoted, say, show_json
from softstep.cluster.tuning import tune_process
from softstep.inputs.config import Config, read_config
from softstep.model.errors import UsageError
from softstep.model.progress import Ending, Summary
from softstep.model.results import Status
from softstep.model.units import show_count
from softstep.results.warnings import no_seed_message

_ENDINGS = {
    Ending.FINISHED: "Finished.",
    Ending.DEFERRED: "Incomplete: some hosts are in trouble. Their URLs are kept: the same command tries again.",
    Ending.MAX_PAGES: "Reached --max-pages. To go on: softstep crawl -o {folder} --max-pages none",
    Ending.MAX_TIME: "Reached --max-time. To go on: softstep crawl -o {folder}",
    Ending.STOPPED: "Stopped. Nothing is lost. To go on: softstep crawl -o {folder}",
}


def crawl_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [URL ...] [-i FILE] [-o CRAWL] [FLAG ...]"
    parser.epilog = "A crawl remembers its settings, and flags given later replace them. The value none clears one."
    parser.add_argument("seeds", nargs="*", metavar="URL", help="where to start")
    parser.add_argument("-o", "--output", metavar="CRAWL", help="the crawl's folder (default: HOST.crawl)")
    parser.add_argument("-i", "--input", action="append", metavar="FILE", help="a list or table of seeds; - is stdin")
    parser.add_argument("--column", metavar="NAME", help="the table's column of URLs, by name or number")
    parser.add_argument("--config", action="append", metavar="FILE", help="settings in TOML; flags win over it")
    add_json(parser)
    add_settings(parser)


def crawl(arguments: Namespace) -> int:
    tune_process()
    asked = _asked(arguments)
    crawler = softstep.Crawler(asked.output, **asked.settings)
    gc.freeze()  # what was imported is never garbage
    with closing(Display()) as display:
        try:
            summary = crawler.run(asked.seeds, input=asked.input, column=asked.column, watcher=display)
        except KeyboardInterrupt:
            if display.folder is None:
                if asked.input is not None:
                    say("Stopped while loading the seeds. The same command loads the rest.")
                raise
            summary = Summary(display.folder, Ending.STOPPED, 0, None)
    gc.freeze()  # or the exit would search all that the crawl has left
    status = softstep.open_crawl(summary.folder).status()
    if asked.json:
        show_json(status)
    if summary.failure:
        say(f"softstep: {no_seed_message(summary.failure)}")
        return 1
    close(summary, status)
    return 130 if summary.ending is Ending.STOPPED else 0


def _asked(arguments: Namespace) -> Config:
    """The config file, with the flags laid over it."""
    for name in ("input", "config"):
        if len(getattr(arguments, name) or ()) > 1:
            raise UsageError(f"give --{name} once; join the files into one")
    for seed in arguments.seeds:
        if re.search(r"\.(txt|csv|tsv|gz|toml)$", seed, re.IGNORECASE) and os.path.isfile(seed):
            flag = "--config" if seed.lower().endswith(".toml") else "-i"
            raise UsageError(f"{seed} is a file, not a URL; to read it, give {flag} {quoted(seed)}")
    file = read_config(arguments.config[0]) if arguments.config else Config()
    return Config(
        seeds=arguments.seeds or file.seeds,
        input=arguments.input[0] if arguments.input else file.input,
        column=file.column if arguments.column is None else arguments.column,
        output=file.output if arguments.output is None else arguments.output,
        json=arguments.json or file.json,
        settings={**file.settings, **given_settings(arguments)},
    )


def close(summary: Summary, status: Status, ending: str | None = None, *also: str) -> None:
    folder = quoted(summary.folder)
    if not ending and summary.ending is Ending.FINISHED and not summary.requests:
        ending = f"This crawl is already finished. To revisit its pages: softstep recrawl {folder}"
    elif not ending and summary.ending is Ending.FINISHED and status.warnings:
        ending = f"Finished, with {show_count(len(status.warnings), 'warning')}."
    say(
        ending or _ENDINGS[summary.ending].format(folder=folder),
        *status_lines(status),
        *[f"  hooks     raised {summary.hook_errors:,} times in this run"] * bool(summary.hook_errors),
        "Next:",
        *(f"  {command}" for command in also),
        *[f"  softstep traps {folder}"] * bool(status.parked),
        f"  softstep report {folder}",
        f"  softstep search {folder} WORDS",
        f"  softstep serve {folder}",
        f"  softstep export {folder} > pages.jsonl",
        f"  softstep why {folder} URL",
    )
