"""Do the archive and the database agree?

Every committed record is read and checked against its digests, and every capture must point at its own record.
Bytes past a file's committed length are a run's unfinished work, not damage, if store/survey.py says so. What a repair
has written off is passed over. No transaction stays open while files are read.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from softstep.model.errors import StorageError
from softstep.model.results import Verification
from softstep.store.archive import warc
from softstep.store.archive.storage import Storage
from softstep.store.archive.writer import WarcFile
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup
from softstep.store.survey import survey

MAX_PROBLEMS = 100


def verify(db: Database, storage: Storage, folder: Path) -> Verification:
    check, rewrites = _Check(), meta.tally(db, "rewrites")
    if meta.recall(db, "repairing"):
        check.report("a repair did not end")
    for problem in chain(db.problems(), lookup.inconsistencies(db)):
        check.report(problem)
    if unknown := survey(db, storage, folder).unknown:
        # A crawl that is running may have cut or committed it since the files were listed.
        for surplus in set(unknown).intersection(survey(db, storage, folder).unknown):
            check.report(f"{surplus}: the database does not know these records, and may be an older copy")
    for file in lookup.warc_files(db):
        check.file(storage, file, lookup.stored_in(db, file), dict(lookup.gaps(db, file.id)))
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

    def file(self, storage: Storage, listed: WarcFile, captures: Iterator[lookup.Stored], gaps: dict[int, int]) -> None:
        expected, (_, name, length) = next(captures, None), listed
        try:
            with storage.open(name) as file:
                while (offset := file.tell()) < length:
                    if offset in gaps:
                        file.seek(gaps[offset])
                        continue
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
    fields, kind = record.fields, record.fields.first("warc-type")
    warc.check_digest(record)
    if own is None:
        if kind in ("response", "revisit", "conversion"):
            raise warc.DamagedRecordError("the database has no capture for it")
    elif (kind, fields.first("warc-target-uri"), fields.first("warc-payload-digest")) != (
        "conversion" if own.served else "response" if own.original is None else "revisit",
        own.url,
        f"sha256:{own.payload_digest}",
    ):
        raise warc.DamagedRecordError("it is not the record that the database expects")
