"""Do the archive and the database agree?

Every committed record is read and checked against its digests, and every capture must point at its own record.
Bytes past a file's committed length are a run's unfinished work, not damage.
"""

import hashlib
from collections.abc import Iterator
from itertools import groupby

from softstep.model.errors import StorageError
from softstep.model.results import Verification
from softstep.store.archive import warc
from softstep.store.archive.storage import Storage
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup

MAX_PROBLEMS = 100


def verify(db: Database, storage: Storage) -> Verification:
    check = _Check()
    with db.snapshot():
        rewrites = meta.tally(db, "rewrites")
        for problem in (*db.problems(), *lookup.inconsistencies(db)):
            check.report(problem)
        by_file = groupby(lookup.all_stored(db), key=lambda stored: stored.file)
        name, captures = next(by_file, (None, iter(())))
        for file in lookup.warc_files(db):
            check.file(storage, file.name, file.length, captures if name == file.name else iter(()))
            if name == file.name:
                name, captures = next(by_file, (None, iter(())))
    if check.problems and meta.tally(db, "rewrites") != rewrites:
        raise StorageError(f"a prune changed {storage} while it was being checked; verify it again")
    if check.unlisted:
        check.problems.append(f"and {check.unlisted:,} more")
    return Verification(not check.problems, check.records, check.problems)


class _Check:
    def __init__(self) -> None:
        self.records = self.unlisted = 0
        self.problems: list[str] = []

    def report(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
        else:
            self.unlisted += 1

    def file(self, storage: Storage, name: str, length: int, captures: Iterator[lookup.Stored]) -> None:
        expected = next(captures, None)
        try:
            with storage.open(name) as file:
                while (offset := file.tell()) < length:
                    while expected and expected.offset < offset:
                        self.report(f"{name}: no record starts where {expected.url} should be")
                        expected = next(captures, None)
                    own = expected if expected and expected.offset == offset else None
                    if own:
                        expected = next(captures, None)
                    try:
                        _check_record(warc.read_record(file), own)
                        self.records += 1
                    except warc.DamagedRecordError as error:
                        self.report(f"{name}: the record at {offset}{f' ({own.url})' if own else ''}: {error}")
                        file.seek(expected.offset if expected else length)
        except OSError as error:
            self.report(f"{name}: {error.strerror}")
        else:
            if expected:
                self.report(f"{name}: it ends before the record of {expected.url}")


def _check_record(record: warc.Record, own: lookup.Stored | None) -> None:
    fields, digest = record.fields, hashlib.sha256()
    kind = fields.first("warc-type")
    for chunk in warc.read_http(record)[1] if kind == "response" else record.block:
        digest.update(chunk)
    if (
        fields.first("warc-payload-digest" if kind == "response" else "warc-block-digest")
        != f"sha256:{digest.hexdigest()}"
    ):
        raise warc.DamagedRecordError("its digest does not match")
    if own is None:
        if kind in ("response", "revisit"):
            raise warc.DamagedRecordError("the database has no capture for it")
    elif (kind, fields.first("warc-target-uri"), fields.first("warc-payload-digest")) != (
        "response" if own.original is None else "revisit",
        own.url,
        f"sha256:{own.payload_digest}",
    ):
        raise warc.DamagedRecordError("it is not the record that the database expects")
