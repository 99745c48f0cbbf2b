"""How large is the crawl, and which aliases has it found? For the report."""

from softstep.store.database import Database, value


def stored_bytes(crawl: Database) -> tuple[int, int]:
    """Of the archive, and of the database beyond what an empty one takes."""
    return value(crawl, "SELECT sum(length) FROM warc") or 0, crawl.size()


def alias_count(crawl: Database) -> int:
    return int(value(crawl, "SELECT count(*) FROM alias WHERE samples > 0"))


def aliases(crawl: Database, limit: int) -> list[tuple[str, str, int]]:
    sql = "SELECT origin, target, samples FROM alias WHERE samples > 0 ORDER BY samples DESC, origin LIMIT ?"
    return list(crawl.stream(sql, limit))
