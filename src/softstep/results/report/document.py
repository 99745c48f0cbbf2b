"""How does a report become one HTML file? Everything from the web is escaped, and the file may load and run nothing."""

from http import HTTPStatus

from markupsafe import Markup

from softstep.model import units
from softstep.model.states import SKIPS
from softstep.results import charts
from softstep.results.charts import Bar
from softstep.results.report.findings import Findings
from softstep.results.report.growth import Point
from softstep.results.templating import standalone, templates_of, visible

_TONES = {"2": "good", "3": "quiet", "4": "warn", "5": "bad"}
_PHRASES = {str(each.value): each.phrase for each in HTTPStatus}


def document(report: object, growth: list[Point], findings: Findings) -> str:
    """The template reads the `Report`. Its growth and its findings are also drawn as charts."""
    templates = templates_of("softstep.results.report")
    templates.filters.update(duration=units.show_duration, size=units.show_size, gap=show_gap)
    templates.filters.update(ms=show_ms, percent=show_share, rate=show_rate, bars=_bars)
    return standalone(
        templates,
        "report",
        r=report,
        charts=charts,
        curve=lambda name: [(point.at_s, getattr(point, name)) for point in growth],
        statuses=[
            Bar(f"{code} {_PHRASES.get(code, '')}", count, tone=_TONES.get(code[0], "quiet"))
            for code, count in findings.statuses.items()
        ],
        skips={state.label: text for state, text in SKIPS.items()},
    )


def show_gap(seconds: float) -> str:
    return "overlap" if seconds < 0 else f"{seconds * 1000:.0f} ms" if seconds < 1 else units.show_duration(seconds)


def show_ms(ms: float | None) -> str:
    return "–" if ms is None else f"{ms:,.{1 if ms < 10 else 0}f} ms"


def show_share(share: float) -> str:
    return f"{share:.{1 if 0 < share < 0.01 or 0.99 < share < 1 else 0}%}"


def show_rate(per_s: float) -> str:
    return f"{per_s:,.0f}" if per_s >= 100 else f"{per_s:.3g}"


def _bars(counts: dict[str, int], tone: str, pages: int) -> Markup:
    return charts.bar_chart(
        [Bar(str(visible(name.replace("_", " "))), n, tone=tone) for name, n in counts.items()], top=pages
    )
