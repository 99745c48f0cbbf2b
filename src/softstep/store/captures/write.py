"""How do a batch's captures reach the archive and the database?

A payload is stored once. Later ones become revisit records, and a page whose decoded body was seen before names the
first page that had it.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from softstep.model.capture import Capture
from softstep.model.errors import LeaseLostError
from softstep.store.archive import warc
from softstep.store.archive.writer import ArchiveWriter, Place
from softstep.store.captures import changes
from softstep.store.captures.lost import NOTHING_LOST, LostBytes
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of

_AS_CAPTURED = (
    "page, host, at, elapsed_s, status, size, links, crawlable, url, address, error, note, noise, content_type, "
    "server, title, digest, truncated, redirect_to, canonical, inner_links, outer_links, etag, last_modified, "
    "previous, gist, usage, served"
)
"""The columns that hold a `Capture`'s field of the same name as it is."""


class _Converted(NamedTuple):
    """The other columns of a capture's row."""

    id: int
    kind: int
    sent: int
    retried: int
    sets_cookie: int
    noindex: int
    revalidated: int
    warc: int | None
    warc_offset: int | None
    warc_length: int | None
    original: int | None
    duplicate_of: int | None
    payload_digest: str | None
    basis: int | None
    change: str | None


_COLUMNS = f"{_AS_CAPTURED}, {', '.join(_Converted._fields)}"
_as_captured = attrgetter(*_AS_CAPTURED.split(", "))


class _Keys(NamedTuple):
    """Under which the table `content` files a capture."""

    body: int
    """Of the decoded body."""
    payload: int


class _Original(NamedTuple):
    id: int
    """Negative, for a capture of the same batch, whose id is not known yet: minus one, minus its position."""
    page: int | None
    url: str
    at: float
    digest: str
    payload_digest: str | None
    """None for a rendering, which no revisit record may name."""


@dataclass(slots=True)
class _Placement:
    place: Place | tuple[None, None, None] = (None, None, None)
    original: int | None = None
    duplicate_of: int | None = None


class CaptureWriter:
    """Two steps, so that no transaction is open while the disk is busy with the archive."""

    def __init__(self, captures: list[Capture], lost: LostBytes = NOTHING_LOST) -> None:
        self._captures, self._lost = captures, lost
        self.last_id = 0
        """Of the captures that `record` has made."""
        self._placements = [_Placement() for _ in captures]
        self._new_content: list[tuple[int, int]] = []

    def archive(self, db: Database, writer: ArchiveWriter) -> None:
        """It reads before it writes, so it may be tried again if the database was away."""
        keys = [_keys(capture) for capture in self._captures]
        known = _originals(db, {key for pair in keys if pair for key in pair}, self._lost)
        confirmed = _confirmed(db, [capture for capture in self._captures if capture.revalidated])
        for index, (capture, placement, pair) in enumerate(zip(self._captures, self._placements, keys, strict=True)):
            if not (records := capture.records):
                continue
            if capture.revalidated and capture.basis in confirmed:
                placement.duplicate_of, held = confirmed[capture.basis]
                placement.original, capture.payload_digest = held.id, held.payload_digest
                record = warc.not_modified(records, held.url, held.at, held.payload_digest or "", capture.usage)
                placement.place = writer.append([record], records.request)
                continue
            if capture.revalidated:  # pruned since the request was made, so the next visit asks for it whole
                capture.digest = capture.payload_digest = None
                capture.note = "unchanged, but its body was pruned meanwhile"
                continue
            holder = self._match(index, pair, known) if pair else None
            if holder:
                placement.original = holder.id
                placement.place = writer.append([warc.revisit(records, holder.url, holder.at)], records.request)
            else:
                placement.place = writer.append(records.response.chunks(), records.request)
            records.response.close()

    def adopt(self, db: Database) -> None:
        """In place of `archive`, for captures that were read from the archive."""
        keys = [_keys(capture) for capture in self._captures]
        known = _originals(db, {key for pair in keys if pair for key in pair}, self._lost)
        for index, (capture, placement, pair) in enumerate(zip(self._captures, self._placements, keys, strict=True)):
            assert capture.stored is not None
            file, offset, length, placement.original = capture.stored
            placement.place = Place(file, offset, length)
            if pair:
                self._match(index, pair, known, holds_payload=placement.original is None)

    def check_originals(self, db: Database) -> None:
        """Inside the transaction: another worker may have pruned one since `archive` looked."""
        originals = {
            placement.original for placement in self._placements if placement.original and placement.original > 0
        }
        held = db.all(
            "SELECT 1 FROM batch CROSS JOIN capture WHERE capture.id = batch.id AND original IS NULL",
            batch=batch_of("id", originals),
        )
        if len(held) < len(originals):
            raise LeaseLostError("a page that these results refer to was pruned meanwhile")

    def reconcile(self, db: Database) -> None:
        """Take in the content that other workers have committed since `archive` looked."""
        firsts = _originals(db, {key for key, _ in self._new_content}, self._lost)
        for capture, placement in zip(self._captures, self._placements, strict=True) if firsts else ():
            first = firsts.get(keys.body) if (keys := _keys(capture)) and not capture.revalidated else None
            if first and _is_copy(capture, first):
                placement.duplicate_of = first.page

    def _match(
        self, index: int, keys: _Keys, known: dict[int, _Original], *, holds_payload: bool = True
    ) -> _Original | None:
        """Mark the capture if it is a copy, and give the capture that already holds its payload."""
        capture = self._captures[index]
        first, holder = known.get(keys.body), known.get(keys.payload)
        if first and _is_copy(capture, first):
            self._placements[index].duplicate_of = first.page
        if holder and holder.payload_digest == capture.payload_digest and not capture.served:
            return holder
        assert capture.digest and capture.payload_digest
        for key in keys if holds_payload else ():
            if key not in known:
                self._new_content.append((key, index))
                payload = None if capture.served else capture.payload_digest
                known[key] = _Original(-1 - index, capture.page, capture.url, capture.at, capture.digest, payload)
        return None

    def record(self, db: Database) -> dict[int, int]:
        """Returns each page's new latest capture."""
        if not self._captures:
            return {}
        ids = meta.next_ids(db, "captures", len(self._captures))
        rows, latest, size, copies, self.last_id = [], {}, 0, 0, ids[-1]
        for number, c, placement in zip(ids, self._captures, self._placements, strict=True):
            original = (
                ids[-1 - placement.original] if placement.original and placement.original < 0 else placement.original
            )
            rows.append(_as_captured(c) + _converted(c, number, placement, original))
            if c.page and not c.retried:
                latest[c.page] = number
                size += c.size if c.is_download else 0
                copies += placement.duplicate_of is not None
        db.run(f"INSERT INTO capture ({_COLUMNS}) SELECT * FROM batch", batch=Rows(_COLUMNS, rows))
        db.run(
            "INSERT INTO content SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING",
            batch=Rows("key, capture", sorted((key, ids[index]) for key, index in self._new_content)),
        )
        pairs = list(zip(ids, self._captures, strict=True))
        changes.inherit(db, [(number, c.basis) for number, c in pairs if c.same and c.basis])
        copies -= len(
            db.all(
                "SELECT 1 FROM batch CROSS JOIN capture WHERE capture.id = batch.id AND duplicate_of IS NOT NULL",
                batch=batch_of("id", [c.previous for c in self._captures if c.previous and not c.retried]),
            )
        )
        if own := [(number, c) for number, c in pairs if c.supersedes]:
            from softstep.store.captures.renderings import supersede

            supersede(db, own)
        fetches = sum(c.is_fetch_of_page and c.status is not None for c in self._captures)
        meta.add(db, {"bytes": size, "duplicates": copies, "fetches": fetches})
        return latest


def _converted(capture: Capture, number: int, placement: _Placement, original: int | None) -> _Converted:
    file, offset, length = placement.place
    return _Converted(
        id=number,
        kind=+capture.kind,
        sent=+capture.sent,
        retried=+capture.retried,
        sets_cookie=+capture.sets_cookie,
        noindex=+capture.noindex,
        revalidated=+capture.revalidated,
        warc=file,
        warc_offset=offset,
        warc_length=length,
        original=original,
        duplicate_of=placement.duplicate_of,
        payload_digest=None if capture.payload_digest == capture.digest else capture.payload_digest,
        basis=capture.last_rendering if capture.is_telling else capture.basis,
        change=capture.change and capture.change.value,
    )


def _originals(db: Database, keys: set[int], lost: LostBytes) -> dict[int, _Original]:
    rows = db.all(
        """SELECT content.key, warc, warc_offset + warc_length,
            capture.id, page, url, at, digest, CASE WHEN served IS NULL THEN coalesce(payload_digest, digest) END
        FROM batch CROSS JOIN content CROSS JOIN capture
        WHERE content.key = batch.key AND capture.id = content.capture""",
        batch=batch_of("key", keys),
    )
    return {key: _Original(*rest) for key, file, end, *rest in rows if not lost.include(file, end)}


def _confirmed(db: Database, captures: list[Capture]) -> dict[int | None, tuple[int | None, _Original]]:
    """For each basis that a 304 confirmed: the page that it is a copy of, and the capture that holds its payload."""
    rows = db.all(
        """SELECT basis.id, basis.duplicate_of, o.id, o.page, o.url, o.at, o.digest,
            coalesce(o.payload_digest, o.digest)
        FROM batch CROSS JOIN capture AS basis CROSS JOIN capture AS o
        WHERE basis.id = batch.id AND o.id = coalesce(basis.original, basis.id)""",
        batch=batch_of("id", {capture.basis for capture in captures if capture.basis}),
    )
    return {basis: (first, _Original(*rest)) for basis, first, *rest in rows}


def _is_content(capture: Capture) -> bool:
    return capture.status == 200 and capture.kind.is_page


def _is_copy(capture: Capture, first: _Original) -> bool:
    """Pages that are served alike may be drawn quite differently."""
    is_same = first.digest == capture.digest and first.page != capture.page
    return is_same and _is_content(capture) and not capture.awaits_rendering


def _keys(capture: Capture) -> _Keys | None:
    """Where its decoded body and its payload are filed. Error pages are kept apart: none is a page's original."""
    is_archived = capture.records or capture.stored
    if not (is_archived and capture.size and capture.digest and capture.payload_digest) or capture.truncated:
        return None
    sign = 1 if _is_content(capture) else -1
    return _Keys(sign * int(capture.digest[:15], 16), sign * int(capture.payload_digest[:15], 16))
