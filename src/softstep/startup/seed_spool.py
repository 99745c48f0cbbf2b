"""How do a million seeds reach the store quickly? In the order of its keys, so that it writes each page once.

They wait in a temporary file, so memory stays bounded and a list is known to be readable before the crawl changes.
"""

import marshal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from softstep.model.errors import storage_failure
from softstep.model.seed import Seed
from softstep.model.url import Url

_BUCKETS = 256
_HELD_SEEDS = 10_000


@contextmanager
def by_host(seeds: Iterable[Seed]) -> Iterator[Iterator[Seed]]:
    """Reads all the seeds on entry. Those of one host keep their order."""
    with tempfile.SpooledTemporaryFile(1 << 20) as file:
        held: list[list[Any]] = [[] for _ in range(_BUCKETS)]
        written: list[list[tuple[int, int]]] = [[] for _ in range(_BUCKETS)]
        for count, seed in enumerate(seeds, 1):
            held[(seed.url.host_id >> 56) + _BUCKETS // 2].append((seed.url[:], seed[1:]))
            if count % _HELD_SEEDS == 0:
                try:
                    for bucket, places in zip(held, written, strict=True):
                        places.append((file.tell(), file.write(marshal.dumps(bucket))))
                        bucket.clear()
                    file.flush()
                except OSError as error:
                    raise storage_failure(tempfile.gettempdir(), error) from None
        yield _read_back(file, written, held)


def _read_back(file: IO[bytes], written: list[list[tuple[int, int]]], held: list[list[Any]]) -> Iterator[Seed]:
    for places, bucket in zip(written, held, strict=True):
        for offset, size in places:
            file.seek(offset)
            yield from (Seed(Url(*url), *rest) for url, rest in marshal.loads(file.read(size)))
        yield from (Seed(Url(*url), *rest) for url, rest in bucket)
        bucket.clear()
