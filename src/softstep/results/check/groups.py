"""How are findings shown to people? Each fault once, with the pages that have it."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from softstep.model.faults import HEADINGS, Finding, SiteFault


class Fault(NamedTuple):
    url: str
    detail: str
    sources: list[str]
    """Empty where the fault is in `url` itself."""


class Group(NamedTuple):
    kind: SiteFault
    heading: str
    advice: str
    findings: int
    faults: list[Fault]
    """Those on the most pages first."""
    relation: str
    """What stands before a source."""


def groups_of(findings: Iterable[Finding]) -> list[Group]:
    """They come in a check's order."""
    groups = []
    for name, each_kind in groupby(findings, lambda each: each.kind):
        kind, found = SiteFault(name), list(each_kind)
        faults = [
            Fault(url, detail, [each.source for each in same if kind is not SiteFault.MISSING_TITLE])
            for (url, detail), same in groupby(found, lambda each: (each.url, each.detail))
        ]
        faults.sort(key=lambda fault: -len(fault.sources))
        relation = {SiteFault.DUPLICATE_TITLE: "and", SiteFault.ORPHAN: "in"}.get(kind, "on")
        groups.append(Group(kind, *HEADINGS[kind], len(found), faults, relation))
    return groups
