"""`recrawl` and `reprocess`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

import softstep
from softstep.cli.crawl import close
from softstep.cli.display import Display
from softstep.cli.flags import add_folder, add_json, add_settings, given_settings
from softstep.cli.terminal import quoted, say, show_json
from softstep.cluster.tuning import tune_process
from softstep.inputs.config import read_config
from softstep.model.progress import Ending, Summary
from softstep.model.units import show_count


def _add_config(parser: ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="settings in TOML; flags win over it")


def _from_config(arguments: Namespace) -> dict[str, object]:
    return read_config(arguments.config).settings if arguments.config else {}


def recrawl_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s CRAWL [--all] [--watch [--keep AGE]] [FLAG ...]"
    add_folder(parser)
    parser.add_argument("--all", action="store_true", help="revisit every page, due or not")
    parser.add_argument("--watch", action="store_true", help="keep going, and revisit each page when it is due")
    parser.add_argument("--keep", metavar="AGE", help="with --watch: prune what is older, such as 5y or 90d")
    _add_config(parser)
    add_json(parser)
    add_settings(parser)


def recrawl(arguments: Namespace) -> int:
    tune_process()
    crawler = softstep.Crawler(arguments.folder, **{**_from_config(arguments), **given_settings(arguments)})
    with closing(Display()) as display:
        try:
            summary = crawler.recrawl(all=arguments.all, watch=arguments.watch, keep=arguments.keep, watcher=display)
        except KeyboardInterrupt:
            if display.folder is None:
                raise
            summary = Summary(display.folder, Ending.STOPPED, 0, None)
    status, folder = softstep.open_crawl(summary.folder).status(), quoted(summary.folder)
    if arguments.json:
        show_json(status)
    ending = None
    if summary.ending is Ending.FINISHED:
        seen = ", ".join(f"{summary.all_changes.get(change, 0):,} {change}" for change in ("new", "changed", "gone"))
        ending = f"Finished after {show_count(summary.requests, 'request')}: {seen}."
        if summary.all_changes != summary.changes:
            ending = f"Finished after {show_count(summary.requests, 'more request')}. The whole recrawl found {seen}."
        elif not summary.requests:
            ending = "Nothing is due."
        if summary.next_due:
            ending += f" The next visit is due at {summary.next_due}; --all revisits everything now."
    elif summary.ending in (Ending.STOPPED, Ending.MAX_TIME):
        ending = f"Stopped. Nothing is lost. To go on: softstep recrawl {folder}"
        if arguments.watch:
            ending += f" --watch --keep {quoted(arguments.keep)}" if arguments.keep else " --watch"
    close(summary, status, ending, f"softstep export {folder} changes")
    return 130 if summary.ending is Ending.STOPPED else 0


def reprocess_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--plugin", metavar="NAME", action="append", help="whose hooks to run; repeatable")
    _add_config(parser)


def reprocess(arguments: Namespace) -> int:
    settings = {name: value for name, value in _from_config(arguments).items() if name in ("plugin", "plugins")}
    if arguments.plugin:
        settings["plugin"] = arguments.plugin
    with closing(Display()) as display:
        summary = softstep.Crawler(arguments.folder, **settings).reprocess(watcher=display)
    errors = f", with {show_count(summary.hook_errors, 'error')}" if summary.hook_errors else ""
    say(
        f"Hooks ran on {show_count(summary.pages, 'page')}{errors}.",
        f"Next: softstep export {quoted(summary.folder)} rows",
    )
    return 0
