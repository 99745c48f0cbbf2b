"""`crawl`."""

import gc
from argparse import ArgumentParser, Namespace
from contextlib import closing

import softstep
from softstep.cli.display import Display
from softstep.cli.flags import add_json, add_settings, given_settings
from softstep.cli.summary import status_lines
from softstep.cli.terminal import quoted, say, show_json
from softstep.cli.tuning import tune_process
from softstep.model.progress import Ending, Summary
from softstep.model.status import Status

_ENDINGS = {
    Ending.FINISHED: "Finished.",
    Ending.DEFERRED: "Finished, but for hosts in trouble. Their URLs are kept: the same command tries them again.",
    Ending.MAX_PAGES: "Reached --max-pages. To go on: softstep crawl -o {folder} --max-pages none",
    Ending.MAX_TIME: "Reached --max-time. To go on: softstep crawl -o {folder}",
    Ending.STOPPED: "Stopped. Nothing is lost. To go on: softstep crawl -o {folder}",
}
_ADVICE = {
    "unknown host": "Check its spelling, or give --dns or --resolve",
    "bad certificate": "If you trust its issuer, give that certificate with --ca-file",
    "robots.txt disallows": "softstep always obeys it",
    "non-public": "",
    "": "The same command tries again",
}


def crawl_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [URL ...] [-o CRAWL] [FLAG ...]"
    parser.epilog = "A crawl remembers its settings, and flags given later replace them. The value none clears one."
    parser.add_argument("seeds", nargs="*", metavar="URL", help="where to start")
    parser.add_argument("-o", "--output", metavar="CRAWL", help="the crawl's folder (default: HOST.crawl)")
    add_json(parser)
    add_settings(parser)


def crawl(arguments: Namespace) -> int:
    tune_process()
    crawler = softstep.Crawler(arguments.output, **given_settings(arguments))
    gc.freeze()  # what was imported is never garbage
    with closing(Display()) as display:
        try:
            summary = crawler.run(arguments.seeds, watcher=display)
        except KeyboardInterrupt:
            if display.folder is None:
                raise
            summary = Summary(display.folder, Ending.STOPPED, 0, None)
    status = softstep.open_crawl(summary.folder).status()
    if arguments.json:
        show_json(status)
    if summary.failure:
        advice = next(text for sign, text in _ADVICE.items() if sign in summary.failure)
        say(f"softstep: no seed could be fetched. {summary.failure}. {advice}".rstrip(". "))
        return 1
    _close(summary, status)
    return 130 if summary.ending is Ending.STOPPED else 0


def _close(summary: Summary, status: Status) -> None:
    folder = quoted(summary.folder)
    ending = _ENDINGS[summary.ending].format(folder=folder)
    if summary.ending is Ending.FINISHED and not summary.requests:
        ending = "This crawl is already finished. To fetch its pages afresh, start another with -o."
    say(
        ending,
        *status_lines(status),
        "Next:",
        f"  softstep export {folder} > pages.jsonl",
        f"  softstep why {folder} URL",
        f"  softstep cat {folder} URL",
        f"  softstep verify {folder}",
    )
