"""How are a page's out-links packed? As little-endian signed 64-bit numbers: (host, fingerprint) pairs for other
hosts, and fingerprints alone for its own."""

import struct
from collections.abc import Collection, Iterator


def pack(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def unpack_links(host: int, inner: bytes | None, outer: bytes | None) -> Iterator[tuple[int, int]]:
    for (fp,) in struct.iter_unpack("<q", inner or b""):
        yield host, fp
    yield from struct.iter_unpack("<qq", outer or b"")
