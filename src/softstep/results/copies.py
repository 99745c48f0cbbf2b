"""Of which page is this one a near copy? Of the best with the same heading and nearly the same text of its own.

`rel=canonical` is a hint: it names the original and lowers the bar, but the texts must still be alike.
"""

from softstep.parse.minhash import likeness, template_of
from softstep.store.db.protocol import Database
from softstep.store.derived import near_duplicates
from softstep.store.derived.near_duplicates import Page

ALIKE = 0.75
ALIKE_IF_CANONICAL = 0.5


def place(db: Database, number: int) -> None:
    """Make a stored page an original or a copy."""
    page = near_duplicates.page(db, number)
    if page is None or not page.shingles or page.original or near_duplicates.best_with(db, page.digest) != page:
        return
    named = near_duplicates.page_at(db, page.canonical) if page.canonical else None
    named = named and near_duplicates.best_with(db, named.digest)
    if named and named.id != page.id and named.original != page.id and _are_alike(db, page, named, ALIKE_IF_CANONICAL):
        near_duplicates.make_copy(db, page, named.original or named.id)
        return
    is_named = False
    for other in near_duplicates.naming_as_canonical(db, page.fp):
        if (copy := near_duplicates.page(db, other)) and _are_alike(db, page, copy, ALIKE_IF_CANONICAL):
            near_duplicates.make_copy(db, copy, page.id)
            is_named = True
    for candidate in () if is_named else near_duplicates.candidates(db, page):
        if _are_alike(db, page, candidate, ALIKE):
            if candidate.rank < page.rank or near_duplicates.naming_as_canonical(db, candidate.fp):
                near_duplicates.make_copy(db, page, candidate.id)
                return
            near_duplicates.make_copy(db, candidate, page.id)
    near_duplicates.make_original(db, page)


def _are_alike(db: Database, page: Page, other: Page, bar: float) -> bool:
    if likeness(page.shingles, other.shingles) < bar:
        return False
    if page.shingles == other.shingles:
        return True
    template = template_of(page.heading, near_duplicates.neighbours(db, page))
    return likeness(page.shingles, other.shingles, template) >= bar
