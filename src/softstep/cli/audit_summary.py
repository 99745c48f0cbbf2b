"""What does `audit` print? The lines hold a log's own text, so they go out through `terminal.show`."""

from collections.abc import Iterator

from softstep.lab.audit import wording
from softstep.lab.audit.figures import Audit, Verdict, Visitor
from softstep.model.units import show_count

_MARKS = {Verdict.POLITE: "+", Verdict.CARELESS: "!", Verdict.RUDE: "!!", Verdict.UNCLEAR: "?"}


def audit_lines(audit: Audit, top: int) -> list[str]:
    lines = [wording.totals(audit), wording.period(audit), *audit.caveats]
    if audit.unparsed:
        first = f"; the first {len(audit.bad_lines)}" * (audit.unparsed > len(audit.bad_lines))
        lines.append(f"{show_count(audit.unparsed, 'line')} could not be read{first}:")
        lines += [f"  {each.file}{f':{each.line}' * bool(each.line)}: {each.text}" for each in audit.bad_lines]
    shown = wording.described(audit, top)
    for position in shown:
        lines += ["", *_visitor(audit.crawlers[position])]
    others = list(wording.others(audit, shown))
    return [*lines, "", *others] if others else lines


def _visitor(visitor: Visitor) -> Iterator[str]:
    qualifier = wording.qualifier(visitor)
    yield f"{visitor.verdict.capitalize()}{f' ({qualifier})' * bool(qualifier)}: {wording.name_of(visitor)}"
    yield from (f"  {_MARKS.get(each.weight, '-'):<2} {wording.short(each.text)}" for each in visitor.evidence)
    yield from (f"  {label:<14} {text}" for label, text in wording.visitor_rows(visitor))
    for name, series, _ in wording.largest_series(visitor):
        yield f"  {name:<14} {wording.headline(series)}"
        yield from (f"    {label:<12} {text}" for label, text in wording.series_rows(series))
