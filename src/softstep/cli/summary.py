"""A crawl's status in words."""

from softstep.model.results import CrawlWarning, Status
from softstep.model.units import show_count, show_duration, show_size


def status_lines(status: Status) -> list[str]:
    fetches = f"; {status.fetches:,} fetches in all" * (status.fetches > status.fetched)
    lines = {
        "fetched": f"{show_count(status.fetched, 'page')} from {show_count(status.hosts, 'host')}{fetches}, "
        f"{show_size(status.bytes)} in {show_duration(status.elapsed_s)} ({status.pages_per_s:,.1f} pages/s)",
        "copies": status.duplicates and f"{status.duplicates:,}",
        "failed": status.failed and f"{status.failed:,}",
        "queued": status.queued and show_queue(status.queued, status.revisits).replace(" queued", ""),
        "parked": status.parked
        and f"{show_count(status.parked, 'URL')} in traps, views or mirrors; softstep traps shows why",
        "skipped": _counts(status.skipped),
        "types": status.skipped_types and f"links left alone: {_counts(status.skipped_types)}",
        "inbox": status.inbox and f"{show_count(status.inbox, 'link')} yet to be merged into the frontier",
        "over cap": status.over_cap
        and f"{show_count(status.over_cap, 'link')} left out, because a host held as many URLs as it may",
    }
    troubles = [
        f"  kept      {note.host}, {show_count(note.urls, 'URL')} for a later run: {note.reason}"
        for note in status.troubled
    ]
    notes = [f"  note      {notice}" for notice in status.notices[:5]]
    if len(status.notices) > 5:
        notes.append("  note      softstep status --json lists more")
    figures = [f"  {name:<9} {text}" for name, text in lines.items() if text]
    return figures + troubles + notes + warning_lines(status.warnings)


def show_queue(queued: int, revisits: int) -> str:
    return f"{queued:,} queued" + f" ({revisits:,} to revisit)" * bool(revisits)


def warning_lines(warnings: list[CrawlWarning]) -> list[str]:
    lines = []
    for warning in warnings:
        lines.append(f"  warning   {warning.message}.")
        if warning.example:
            lines.append(f"            Example: {warning.example}")
    return lines


def _counts(counts: dict[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    rest = sum(n for _, n in ranked[8:])
    return ", ".join(f"{n:,} {name}" for name, n in [*ranked[:8], *[("other", rest)] * bool(rest)])
