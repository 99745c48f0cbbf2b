"""What did a site say about the uses of a page, when the page was fetched?"""

from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries.lookup import CaptureRow

USES = ("search", "ai-input", "ai-train")


class Terms:
    """For one pass of one reader."""

    def __init__(self, db: Database, folder: Folder) -> None:
        self._db, self._folder = db, folder

    def of(self, capture: CaptureRow) -> dict[str, str | None]:
        """For each of `USES`: "yes", "no", or None if the site did not say."""
        return dict.fromkeys(USES)
