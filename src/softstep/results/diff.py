"""Which two versions of a page does `diff` mean?"""

from softstep.model.errors import UsageError
from softstep.model.log import warn
from softstep.model.units import show_time
from softstep.model.url import Url
from softstep.results.versions import open_versions
from softstep.store.captures import changes
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import history, lookup


def diff(folder: Folder, db: Database, url: Url, start: float | None, end: float, select: str | None) -> str:
    row = lookup.url_row(db, url)
    if not (row and row.capture and (first := changes.version_at(db, row.capture, float("inf")))):
        raise UsageError(f"{url.href} is not in the archive; softstep why tells what became of it")
    if start is not None and start > end:
        raise UsageError("--from is later than --to")
    with open_versions(folder, db, select) as versions:
        if (new := versions.at(first, end)) is None:
            raise UsageError(f"{url.href} is not in the archive as of {show_time(end)}")
        if start is not None:
            (found,) = versions.between([(versions.at(first, start), new)], with_diff=True)
        elif changed := changes.latest_change(db, new.id):
            (found,) = versions.differences([changed], with_diff=True)
        else:
            since = show_time(min((each.at for each in history.visits(db, new.id)), default=new.at))
            warn(f"No recrawl has seen {url.href} change since its oldest stored version, of {since}")
            return ""
    if found.diff is None:
        raise UsageError(f"there is no diff for {url.href}: one of its versions is no text, or is pruned or lost")
    if not found.diff:
        same = "The content is the same in both" if start is not None else "Its latest change was to the template alone"
        warn(same if select else f"{same}; --select body compares all its text")
    return found.diff
