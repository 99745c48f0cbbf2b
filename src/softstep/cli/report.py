"""`report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from softstep import open_crawl
from softstep.cli.flags import add_folder, add_json
from softstep.cli.html_file import checked_html_path, write_html
from softstep.cli.progress import progress_bars
from softstep.cli.summary import warning_lines
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.cluster.tuning import tune_reader
from softstep.model.units import show_count, show_duration, show_size
from softstep.results.report.document import show_gap, show_ms, show_rate, show_share
from softstep.results.report.figures import Report


def report_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("-o", "--output", metavar="FILE.html", type=Path, help="default: CRAWL/report.html")
    parser.add_argument("--quick", action="store_true", help="do not look for near copies, which is the slow part")
    add_json(parser)


def report(arguments: Namespace) -> int:
    tune_reader()
    crawl = open_crawl(arguments.folder)
    path = checked_html_path(arguments.output or crawl.folder / "report.html", "-o")
    with progress_bars() as progress:
        found = crawl.report(compare=not arguments.quick, progress=progress)
    write_html(path, found.html())
    if arguments.json:
        show_json(found)
    else:
        show(*_lines(found))
    say(f"Wrote {quoted(path)}")
    return 0


def _lines(found: Report) -> list[str]:
    status, pages, manners = found.status, found.findings, found.manners
    rows = [
        ("Pages", f"{found.pages:,} from {show_count(status.hosts, 'host')} in {show_duration(status.elapsed_s)}"),
        ("Keywords", f"{found.keywords:,} distinct"),
        ("URLs", f"{found.urls_extracted:,} extracted, {found.urls_crawlable:,} crawlable"),
    ]
    if found.limit:
        setter = "the machine" if found.limit.by == "machine" else "politeness"
        rows += [("Rate", f"{show_rate(found.pages_per_s)} pages/s, set by {setter}"), ("", found.limit.reason)]
    for size, seconds in found.estimate_s.items():
        if seconds is not None:
            storage = f", {show_size(amount)}" if (amount := found.estimate_bytes[size]) else ""
            rows.append((f"{size} pages", show_duration(seconds) + storage))
    totals = {
        "broken links": pages.broken_links,
        "duplicates": status.duplicates,
        "near copies": pages.near_duplicates or 0,
        "aliases": found.alias_count,
        "traps": len(found.traps),
    }
    tallies = {"Statuses": pages.statuses, "Errors": pages.errors, "Found": totals, "Skipped": status.skipped}
    for label, counts in tallies.items():
        if listed := ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count):
            rows.append((label, listed))
    if manners.requests:
        rows.append(("Manners", f"{show_count(manners.requests, 'request')}, {show_count(manners.repeats, 'repeat')}"))
    for kind, gaps in (("a host", manners.hosts), ("an address", manners.addresses)):
        rows += [("", f"shortest gap for {kind}: {show_gap(gap.shortest_s)} ({gap.name})") for gap in gaps[:1]]
    lines = [f"{found.name} ({status.state})", *(f"  {label:<10} {text}" for label, text in rows)]
    lines += [
        f"  {'Trouble':<10} {each.host}, {show_count(each.urls, 'URL')}: {each.reason}" for each in pages.troubled[:5]
    ]
    lines += warning_lines(status.warnings)
    if found.servers:
        line = f"  {{:<{max(10, *(len(each.name) for each in found.servers))}}}" + " {:>9}" * 6
        lines += ["", line.format("Server", "hosts", "share", "domains", "mean", "median", "downloads")]
        for s in found.servers:
            counts_shown = f"{s.hosts:,}", show_share(s.share), f"{s.domains:,}"
            lines.append(line.format(s.name, *counts_shown, show_ms(s.mean_ms), show_ms(s.median_ms), f"{s.samples:,}"))
    return lines
