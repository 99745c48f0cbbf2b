"""`check`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import softstep
from softstep.cli.display import Display
from softstep.cli.flags import add_json, add_settings, given_settings
from softstep.cli.html_file import checked_html_path, write_html
from softstep.cli.progress import progress_bar
from softstep.cli.summary import warning_lines
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.cluster.tuning import tune_process
from softstep.inputs.config import read_config
from softstep.model.errors import UsageError
from softstep.model.faults import SiteFault, read_kinds
from softstep.model.units import show_count
from softstep.results.check.groups import groups_of
from softstep.results.check.site import Check

_FAULTS_SHOWN, _SOURCES_SHOWN = 50, 10


def check_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s URL ... [-o CRAWL] [FLAG ...]\n       %(prog)s CRAWL"
    parser.epilog = (
        "It exits with 1 if anything is broken. Here --delay holds for the site alone: others keep the default."
    )
    add = parser.add_argument
    add("targets", nargs="*", metavar="URL|CRAWL", help="a site to crawl afresh, or a crawl's folder to read")
    add("-o", "--output", metavar="CRAWL", help="keep the crawl in this folder")
    add("--html", metavar="FILE.html", type=Path, help="also write the findings to this file")
    add("--fail-on", metavar="KIND,...", action="append", help=f"also exit with 1 on these: {', '.join(SiteFault)}")
    add("--ignore", metavar="KIND,...", action="append", help="leave these kinds out")
    add("--config", metavar="FILE", help="settings in TOML; flags win over it")
    add_json(parser)
    add_settings(parser)


def check(arguments: Namespace) -> int:
    tune_process()
    fail_on = read_kinds(arguments.fail_on or (), "--fail-on")
    path = arguments.html and checked_html_path(arguments.html, "--html")
    found = _checked(arguments)
    if path:
        write_html(path, found.html())
    if arguments.json:
        show_json(found)
    else:
        show(*_lines(found))
    if path:
        say(f"Wrote {quoted(path)}")
    if found.is_void:
        cause = "it could not get past the first page" if found.pages else "no HTML page could be read"
        say(f"softstep: the site was not checked, since {cause}")
    return int(found.fails(fail_on))


def _checked(arguments: Namespace) -> Check:
    config = read_config(arguments.config) if arguments.config else None
    settings = {**(config.settings if config else {}), **given_settings(arguments)}
    targets, ignore = arguments.targets or (config and config.seeds), arguments.ignore or ()
    if not targets:
        raise UsageError("give the URL of a site, or a crawl's folder; see softstep check --help")
    with progress_bar("Checking") as progress:
        if not (os.path.isdir(first := targets[0]) or ("://" not in first and first.rstrip("/").endswith(".crawl"))):
            crawler = softstep.Crawler(arguments.output or (config and config.output) or None, **settings)
            with closing(Display()) as display:
                return crawler.check(targets, ignore=ignore, watcher=display, progress=progress)
        if len(targets) > 1 or settings or arguments.output:
            raise UsageError(
                f"{quoted(first)} is a folder, which is checked as it is; to crawl with these flags, give a URL"
            )
        return softstep.open_crawl(first).check(ignore=ignore, progress=progress)


def _lines(found: Check) -> Iterator[str]:
    groups, is_cut = groups_of(found.findings), False
    for group in groups:
        yield f"{group.heading}: {group.findings:,} ({group.kind})"
        for fault in group.faults[:_FAULTS_SHOWN]:
            yield f"  {fault.url}  {fault.detail}"
            yield from (f"      {group.relation} {source}" for source in fault.sources[:_SOURCES_SHOWN])
            if more := fault.sources[_SOURCES_SHOWN:]:
                is_cut = True
                yield f"      and on {show_count(len(more), 'more page')}"
        if others := group.faults[_FAULTS_SHOWN:]:
            is_cut = True
            yield f"  and {len(others):,} more"
        yield ""
    if found.unchecked:
        yield f"Unchecked: {sum(each.count for each in found.unchecked):,}"
        for each in found.unchecked:
            yield from (f"  {each.count:,} {each.reason}: {each.message}", f"      such as {each.example}")
        yield ""
    broken = sum(group.findings for group in groups if group.kind.is_broken)
    yield (
        f"Checked {show_count(found.pages, 'page')} and {show_count(found.targets, 'target')}: "
        f"{broken:,} broken, {show_count(len(found.findings) - broken, 'other finding')}."
    )
    yield from warning_lines(found.warnings)
    yield from (f"  note      {note}." for note in [*found.notes, *["--json and --html list them all"] * is_cut])
