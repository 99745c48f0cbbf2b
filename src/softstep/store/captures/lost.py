"""Which records are known to be gone from the archive, though no repair has removed their captures yet?

A run goes on beside such a loss, and must not build on it: no revisit record may name one, and no 304 confirm one.
"""

from collections.abc import Mapping

from softstep.store.db import meta
from softstep.store.db.protocol import Database


class LostBytes:
    def __init__(self, left: Mapping[int, int] | None = None) -> None:
        """By file: how many of its bytes are left."""
        self._left = left or {}

    @classmethod
    def recall(cls, db: Database) -> "LostBytes":
        return cls(dict(meta.recall(db, "lost_files") or ()))

    def include(self, file: int, record_end: int) -> bool:
        return record_end > self._left.get(file, record_end)


NOTHING_LOST = LostBytes()
