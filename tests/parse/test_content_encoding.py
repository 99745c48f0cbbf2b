import gzip
import sys
import zlib

import brotli
import pytest

from softstep.parse.content_encoding import Decoding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PAGE = b"<p>" + b" ".join(b"%d" % (number**3) for number in range(900))
GZIP = gzip.compress(PAGE)


def zstd_without_size(data):
    packer = zstd.ZstdCompressor()
    return packer.compress(data) + packer.flush()


BODIES = {
    "gzip": ("gzip", GZIP),
    "x-gzip": ("X-Gzip", GZIP),
    "gzip with trailing bytes": ("gzip", GZIP + b"\n<!-- cached -->"),
    "gzip in two members": ("gzip", gzip.compress(PAGE[:9]) + gzip.compress(PAGE[9:])),
    "gzip claimed on plain text": ("gzip", PAGE),
    "deflate": ("deflate", zlib.compress(PAGE)),
    "deflate without its wrapper": ("deflate", zlib.compress(PAGE, wbits=-15)),
    "gzip called deflate": ("deflate", GZIP),
    "brotli": ("br", brotli.compress(PAGE)),
    "zstd without a size": ("zstd", zstd_without_size(PAGE)),
    "zstd in two frames": ("zstd", zstd.compress(PAGE[:9]) + zstd.compress(PAGE[9:])),
    "two codings": ("gzip, br", brotli.compress(GZIP)),
    "a name that is no coding": ("utf-8", PAGE),
}


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
@pytest.mark.parametrize(("coding", "body"), BODIES.values(), ids=list(BODIES))
def test_decodes(coding, body, size):
    decoding = Decoding((body[at : at + size] for at in range(0, len(body), size)), coding, len(PAGE))
    assert (b"".join(decoding), decoding.cut, decoding.error) == (PAGE, False, None)


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd", "gzip," * 5])
def test_undecoded_bytes_never_pass(coding):
    decoding = Decoding(iter([b"\xff\xff\x00\x01" * 50]), coding, 1000)
    assert b"".join(decoding) == b""
    assert decoding.error.startswith("cannot decode")


BOMBS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=2),
    "zstd": zstd_without_size,
    "gzip, gzip": lambda data: gzip.compress(gzip.compress(data)),
}


@pytest.mark.parametrize("coding", BOMBS)
def test_a_bomb_is_cut_a_slice_at_a_time(coding):
    decoding = Decoding(iter([BOMBS[coding](bytes(20 << 20))]), coding, 10 << 20)
    sizes = [len(chunk) for chunk in decoding]
    assert (sum(sizes), decoding.cut, decoding.error) == (10 << 20, True, None)
    assert max(sizes) <= 4 << 20
