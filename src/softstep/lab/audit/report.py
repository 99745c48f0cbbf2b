"""How does an audit become one HTML file? All of the log's text is escaped, and the file may load and run nothing."""

from typing import NamedTuple

from markupsafe import Markup

from softstep.lab.audit import plots, verdict, wording
from softstep.lab.audit.auditing import Audited
from softstep.lab.audit.figures import Verdict, Visitor
from softstep.lab.audit.series import Parts
from softstep.model.units import show_duration
from softstep.results import charts
from softstep.results.templating import standalone, templates_of, visible

_RUDE_BEYOND = 10
_PLOT_BYTES = 300_000
"""Shared by the crawlers. Each one's largest series is drawn in any case."""
_TONES = {Verdict.POLITE: "good", Verdict.CARELESS: "warn", Verdict.RUDE: "bad"}


class _Plots(NamedTuple):
    rate: Markup
    nodes: tuple[Markup, Markup] | None


class _Section(NamedTuple):
    visitor: Visitor
    series: list[wording.Named]
    plots: dict[str, _Plots]
    """By the series' name."""
    addresses: Markup


def report_html(audited: Audited, top: int) -> str:
    audit = audited.audit
    shown = wording.described(audit, top)[: top + _RUDE_BEYOND]
    templates = templates_of("softstep.lab.audit")
    templates.filters.update(duration=show_duration, tone=lambda kind: _TONES.get(kind, "quiet"))
    return standalone(
        templates,
        "audit",
        audit=audit,
        sections=[_section(audit.crawlers[n], audited.parts[n], _PLOT_BYTES // len(shown)) for n in shown],
        others=list(wording.others(audit, shown)),
        counts=wording.verdict_counts(audit),
        browsers=[each.requests for each in audit.crawlers if not each.is_crawler],
        limits=verdict,
        words=wording,
    )


def _section(visitor: Visitor, parts: Parts, room: int) -> _Section:
    series, every, drawn = wording.largest_series(visitor), [*parts.series, *parts.probes], {}
    for name, figures, position in sorted(series, key=lambda each: -each.figures.requests):
        if room <= 0:
            break
        requests = every[position]
        nodes = plots.nodes_against_time(requests.at, requests.place, figures.tree.nodes) if figures.tree else None
        rate = plots.requests_a_second(requests.at) if figures.duration_s > 1 else Markup()  # else it is one bar
        drawn[name] = _Plots(rate, nodes)
        room -= len(drawn[name].rate) + sum(map(len, nodes or ()))
    return _Section(visitor, series, drawn, _addresses(visitor))


def _addresses(visitor: Visitor) -> Markup:
    if visitor.addresses > len(visitor.busiest_addresses):
        return plots.requests_for_each_address(visitor.per_address)
    busiest = visitor.busiest_addresses.items()
    return charts.bar_chart([charts.Bar(str(visible(wording.short(name))), count) for name, count in busiest])
