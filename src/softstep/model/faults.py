"""What can a check find wrong with a site? Field names are the keys that `--json` prints."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from softstep.model.errors import UsageError, suggestion
from softstep.model.results import CrawlWarning
from softstep.model.states import Problem


class SiteFault(StrEnum):
    """The gravest first."""

    BROKEN_LINK = "broken_link"
    BROKEN_ASSET = "broken_asset"
    BROKEN_ANCHOR = "broken_anchor"
    MIXED_CONTENT = "mixed_content"
    REDIRECT_CHAIN = "redirect_chain"
    MISSING_TITLE = "missing_title"
    DUPLICATE_TITLE = "duplicate_title"
    ORPHAN = "orphan"

    @property
    def is_broken(self) -> bool:
        return self.startswith("broken_")


_BARRIERS = (Problem.NOFOLLOW, Problem.NEEDS_BROWSER, Problem.NEEDS_LOGIN)
HEADINGS = {
    SiteFault.BROKEN_LINK: ("Dead links", "Correct each link, or remove it."),
    SiteFault.BROKEN_ASSET: ("Dead pictures, scripts and styles", "Restore each file, or correct its address."),
    SiteFault.BROKEN_ANCHOR: ("Dead anchors", "The page is there, but nothing on it has the name after the #."),
    SiteFault.MIXED_CONTENT: ("Mixed content", "A page over HTTPS loads these over HTTP, which browsers may block."),
    SiteFault.REDIRECT_CHAIN: ("Redirect chains", "Each takes several redirects. Link to where it ends."),
    SiteFault.MISSING_TITLE: ("Missing titles", "Tabs, bookmarks and search results show a page's title."),
    SiteFault.DUPLICATE_TITLE: ("Duplicate titles", "Give each page a title of its own."),
    SiteFault.ORPHAN: (
        "Orphans",
        "A sitemap lists each, but no links lead there. Link to it, or take it off the list.",
    ),
}
"""Each kind's name for people, and what to do."""


def read_kinds(names: str | Iterable[str], flag: str) -> set[SiteFault]:
    """Each name may be several, with commas. Raises UsageError."""
    given = [part.strip() for name in ([names] if isinstance(names, str) else names) for part in name.split(",")]
    known = [kind.value for kind in SiteFault]
    for name in given:
        if name not in known:
            hint = suggestion(name, known) or f"; choose from {', '.join(known)}"
            raise UsageError(f"{flag}: unknown kind {name!r}{hint}")
    return set(map(SiteFault, given))


@dataclass(frozen=True)
class Finding:
    kind: str
    url: str
    """What is wrong: a link's target, or the page itself."""
    source: str
    """The page to mend."""
    detail: str


@dataclass(frozen=True)
class Unchecked:
    """Targets that the check cannot speak for, all for one reason."""

    reason: str
    count: int
    message: str
    example: str


@dataclass(frozen=True)
class Check:
    name: str
    checked_at: str | None
    """When the last of its pages was fetched."""
    pages: int
    targets: int
    """The different URLs that its pages refer to, without the unchecked."""
    findings: list[Finding]
    """By kind, the gravest first."""
    unchecked: list[Unchecked]
    notes: list[str]
    """What it left out, and why."""
    warnings: list[CrawlWarning]

    @property
    def is_void(self) -> bool:
        """It read no page, or could not get past the first."""
        return not self.pages or (self.pages == 1 and any(each.kind in _BARRIERS for each in self.warnings))

    def fails(self, on: str | Iterable[str] = ()) -> bool:
        """Whether anything is broken or is of the kinds named, or the site could not be read."""
        also = read_kinds(on, "--fail-on")
        return self.is_void or any(SiteFault(each.kind).is_broken or each.kind in also for each in self.findings)
