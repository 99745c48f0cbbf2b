"""Which links, pictures and scripts end in an error, and on which page is each?"""

from collections.abc import Iterator
from typing import NamedTuple

from softstep.model.faults import SiteFault
from softstep.model.states import Kind
from softstep.results.bodies import Bodies
from softstep.results.check.fates import Fate, Fates
from softstep.results.check.references import References, references_of
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import targets
from softstep.store.queries.targets import Source


class Broken(NamedTuple):
    source: str
    target: str
    status: int | None
    """At the end of the target's redirects."""
    error: str | None
    kind: str


class Ends(NamedTuple):
    """Where one page's references lead. Each target is there once."""

    links: list[Fate]
    assets: list[Fate]

    def broken(self, source: str) -> Iterator[Broken]:
        for kind, fates in ((SiteFault.BROKEN_LINK, self.links), (SiteFault.BROKEN_ASSET, self.assets)):
            for each in fates:
                if each.verdict.is_broken:
                    yield Broken(source, each.target, each.verdict.status, each.verdict.error, kind.value)


def ends_of(source: Source, references: References | None, fates: Fates) -> Ends:
    assets = [fates.of_url(url) for url in references.assets] if references else []
    if source.links is not None:
        links = [fate for link in source.links if (fate := fates.of(*link))]
    else:
        links = [fates.of_url(url) for url in references.links()] if references else []
    embedded = {each.target for each in assets}
    return Ends([each for each in links if each.target not in embedded], assets)


def broken(folder: Folder, db: Database, since: float = 0.0) -> Iterator[Broken]:
    """A body is read only if it may name a dead asset, or if the crawl took no links from it."""
    fates, bodies, reads_all = Fates(db), Bodies(db, folder), targets.may_have_dead_assets(db)
    for source in targets.sources(db, since):
        is_read = reads_all or (source.links is None and source.kind == Kind.PAGE)
        references = references_of(source.capture, bodies) if is_read else None
        yield from ends_of(source, references, fates).broken(source.capture.url)
    bodies.losses.warn("dead pictures and scripts are not listed for {}")
