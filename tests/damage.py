"""What happens to a crawl's folder. Each function gives the URLs whose stored answers it destroyed."""

import random
import shutil
import sqlite3
from contextlib import closing

from evidence import records, warc_files


def database_files(folder):
    return sorted(folder.glob("crawl.db*"))


def back_up(folder, place):
    with closing(sqlite3.connect(folder / "crawl.db")) as db, closing(sqlite3.connect(place)) as copy:
        db.backup(copy)
    return place


def put_back(backup, folder):
    delete_the_database(folder)
    shutil.copy(backup, folder / "crawl.db")
    return set()


def delete_the_database(folder, chance=None):
    for path in database_files(folder):
        path.unlink()
    return set()


def empty_the_database(folder, chance=None):
    delete_the_database(folder)
    (folder / "crawl.db").touch()
    return set()


def overwrite_the_database(folder, chance):
    _checkpoint(folder)
    size = (path := folder / "crawl.db").stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 3)
        file.write(chance.randbytes(size // 3))
    return set()


def cut_the_database(folder, chance):
    _checkpoint(folder)
    with (path := folder / "crawl.db").open("r+b") as file:
        file.truncate(path.stat().st_size // 2)
    return set()


def _checkpoint(folder):
    with closing(sqlite3.connect(folder / "crawl.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _pick(folder, chance):
    """A page's response, in a file that is neither the first nor the last."""
    every = records(folder)
    inner = [path.name for path in warc_files(folder)[1:-1]]
    responses = [each for each in every if each.file in inner and each.type == "response"]
    return every, chance.choice([each for each in responses if not each.url.endswith("/robots.txt")])


def _with_their_revisits(every, lost):
    payloads = {(each.url, each.fields["WARC-Date"]) for each in lost if each.type == "response"}
    named = ("WARC-Refers-To-Target-URI", "WARC-Refers-To-Date")
    lost = [*lost, *(each for each in every if tuple(map(each.fields.get, named)) in payloads)]
    return {each.url for each in lost if each.type in ("response", "revisit")}


def delete_a_file(folder, chance):
    every, victim = _pick(folder, chance)
    (folder / "warc" / victim.file).unlink()
    return _with_their_revisits(every, [each for each in every if each.file == victim.file])


def cut_a_file(folder, chance):
    every, victim = _pick(folder, chance)
    with (folder / "warc" / victim.file).open("r+b") as file:
        file.truncate(victim.offset + victim.length // 2)
    lost = [each for each in every if each.file == victim.file and each.offset >= victim.offset]
    return _with_their_revisits(every, lost)


def flip_a_bit(folder, chance):
    every, victim = _pick(folder, chance)
    data = bytearray((path := folder / "warc" / victim.file).read_bytes())
    data[victim.offset + chance.randrange(20, victim.length - 20)] ^= 1
    path.write_bytes(data)
    return _with_their_revisits(every, [victim])


def lose_both(folder, chance):
    return delete_a_file(folder, chance) | delete_the_database(folder)


TO_THE_DATABASE = [delete_the_database, empty_the_database, overwrite_the_database, cut_the_database]
TO_THE_ARCHIVE = [delete_a_file, cut_a_file, flip_a_bit]
ALL = [*TO_THE_DATABASE, *TO_THE_ARCHIVE, lose_both]


def words(seed, count=150):
    """Text that is like no other, and does not compress away."""
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(10**8)}" for _ in range(count))
