"""Committed bytes on their way from the database to a part, and from the parts to a whole file."""

import os
from contextlib import closing

import pytest
from evidence import wait_until
from relay import Relay

from softstep.model.errors import OutageError
from softstep.store.archive.finisher import finish_for
from softstep.store.archive.pending import ROW_BYTES, Pending
from softstep.store.archive.writer import ArchiveWriter, lengths_of
from softstep.store.folder import storage_at

s3_upload = pytest.importorskip("softstep.store.archive.s3_upload")
WORKER = 7


class Worker:
    """Writes as a session does. Its parts are due only when a test says so."""

    def __init__(self, connect, s3, folder):
        self.db, self._s3, self._folder = connect(), s3, folder
        self.place, self.pending = s3.new_place(), Pending(lambda: connect(writable=False))
        self.relay = Relay(s3.port)
        storage = storage_at(f"{self.place}?endpoint=http://127.0.0.1:{self.relay.port}", folder, self.pending)
        self.writer, self.records, self.now = ArchiveWriter(storage, WORKER, 10**9), b"", 0.0

    def monotonic(self):
        return self.now

    def elsewhere(self):
        """The archive as another machine sees it."""
        return storage_at(self.place, self._folder, self.pending)

    def write(self, size=1000):
        self.writer.append([record := os.urandom(size)], b"")
        return record

    def commit(self, size=1000):
        self.records += self.write(size) if size else b""
        self.writer.make_durable()
        with self.db.transaction():
            self.writer.commit_lengths(self.db)
        self.writer.committed()
        ((self.name, self.length),) = lengths_of(self.db, WORKER).items()

    def upload(self):
        self.now += s3_upload.PART_EVERY_S
        wait_until(lambda: self.commit(0) or not self.pending.rows())

    def evict(self):
        with self.db.transaction():
            self.db.run("INSERT INTO gone VALUES (?, 0)", WORKER)
        finish_for(self.db, self.elsewhere())

    def objects(self):
        return self._s3.names(self.place)

    def assert_readable(self, storage=None):
        storage = storage or self.elsewhere()
        with storage.open(self.name) as file:
            data = file.read()
        assert len(data) == self.length == storage.sizes()[self.name].length and data.endswith(self.records)

    def assert_finished(self):
        assert (self.objects(), self.pending.rows()) == ([self.name], [])
        self.assert_readable(storage_at(self.place, self._folder))

    def close(self):
        self.writer.close()
        self.relay.close()


@pytest.fixture
def worker(connect, s3, tmp_path, monkeypatch):
    with closing(Worker(connect, s3, tmp_path)) as worker:
        monkeypatch.setattr(s3_upload, "time", worker)
        yield worker


def test_many_commits_make_one_part_and_are_readable_all_along(worker):
    reader = worker.elsewhere()
    for parts in range(2):
        for size in (10, 2 * ROW_BYTES + 1, 1000):
            worker.commit(size)
            worker.assert_readable(reader)
        assert len(worker.objects()) == parts
        worker.upload()
        worker.assert_readable(reader)
    assert len(worker.objects()) == 2


def test_a_large_commit_goes_past_the_database(worker, monkeypatch):
    monkeypatch.setattr(s3_upload, "LARGE_COMMIT_BYTES", 5000)
    worker.commit()
    worker.commit(5000)
    assert (len(worker.objects()), worker.pending.rows()) == (1, [])
    worker.commit()
    worker.assert_readable()


def test_a_file_that_ends_leaves_no_rows(worker):
    worker.commit()
    worker.writer.end_file()
    worker.commit(0)
    assert worker.pending.rows() == []
    worker.assert_readable()


def test_a_transaction_that_is_tried_again_stores_its_bytes_once(worker):
    worker.commit()
    worker.records += worker.write()
    worker.writer.make_durable()
    with pytest.raises(OutageError), worker.db.transaction():
        worker.writer.commit_lengths(worker.db)
        raise OutageError
    worker.commit(0)
    worker.assert_readable()


@pytest.mark.parametrize("step", ["rows", "read"])
@pytest.mark.parametrize("move", [Worker.upload, Worker.evict], ids=["to a part", "to the whole"])
def test_a_reader_follows_bytes_that_move_just_before_it_looks(worker, monkeypatch, step, move):
    worker.commit()
    worker.upload()
    worker.commit()
    reader, look = worker.elsewhere(), getattr(worker.pending, step)

    def move_and_look(*arguments):
        monkeypatch.setattr(worker.pending, step, look)
        move(worker)
        return look(*arguments)

    monkeypatch.setattr(worker.pending, step, move_and_look)
    worker.assert_readable(reader)


@pytest.mark.parametrize("parts", [0, 2])
def test_a_dead_workers_file_is_finished_at_what_it_committed(worker, parts):
    for _ in range(parts):
        worker.commit()
        worker.upload()
    worker.commit()
    worker.write()
    worker.evict()
    worker.assert_finished()


@pytest.mark.slow
def test_a_dead_workers_file_of_several_chunks_is_finished(worker):
    worker.commit(70 << 20)
    worker.commit()
    worker.evict()
    worker.assert_finished()


def test_an_evicted_worker_that_uploads_late_changes_nothing(worker, monkeypatch):
    monkeypatch.setattr(s3_upload, "LARGE_COMMIT_BYTES", 5000)
    worker.commit()
    worker.evict()
    worker.write(5000)
    worker.writer.make_durable()
    assert len(worker.objects()) == 2
    worker.assert_readable()
    worker.writer.close()
    worker.writer.finish_all(lengths_of(worker.db, WORKER))
    worker.assert_finished()


def test_the_database_takes_no_more_while_parts_cannot_be_uploaded(worker):
    worker.commit()
    with worker.relay.refusing():
        worker.now += s3_upload.PART_EVERY_S
        worker.commit()
        worker.now += s3_upload.PART_EVERY_S
        with pytest.raises(OutageError):
            worker.commit()
    worker.commit(0)
    worker.assert_readable()
    worker.upload()
    worker.assert_readable()


def test_rows_do_not_hide_that_the_bucket_has_lost_a_file(worker, s3):
    worker.commit()
    worker.upload()
    worker.commit()
    s3.store(worker.place).delete(worker.objects())
    assert worker.elsewhere().sizes() == {}
    worker.evict()
    assert (worker.objects(), worker.pending.rows()) == ([], [])
