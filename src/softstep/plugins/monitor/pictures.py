"""Is an image a copy of one of these?

Perceptual hashes pick the candidates, and the correlation of their detail decides. Hashes alone would take any two
logos of one outline for the same, and all blank images too.
"""

import hashlib
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import imagehash
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

import softstep

MAX_PIXELS = 50_000_000
MAX_DISTANCE_BITS = 10
MIN_SIMILARITY = 0.9
_MIN_DETAIL = 1.5
"""In grey levels of 255. Below it an image is plain, and only its very bytes match."""
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff")
# pHash alone is unsteady on symmetric drawings, where most of its coefficients are near zero.
_HASHES = (imagehash.phash, imagehash.dhash, imagehash.average_hash)
_DECODING = threading.Lock()
"""One image at a time, to bound memory."""


class Copy(NamedTuple):
    source: str
    evidence: str
    similarity: float


class _Look(NamedTuple):
    hashes: list[imagehash.ImageHash]
    detail: NDArray[np.float64]
    """Of length 1, so that a dot product is a correlation."""


class Gallery:
    def __init__(self, paths: Sequence[str]) -> None:
        self._originals = []
        for path in dict.fromkeys(file for each in paths for file in _files(Path(each).expanduser())):
            try:
                data = path.read_bytes()
                self._originals.append((str(path), hashlib.sha256(data).digest(), _looks(data)))
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", error)
                raise softstep.UsageError(f"images: cannot read {path.absolute()}: {reason}") from None

    def find(self, data: bytes) -> list[Copy]:
        try:
            seen = _looks(data)
        except ValueError:
            return []
        copies, digest = [], hashlib.sha256(data).digest()
        for name, own_digest, looks in self._originals:
            if digest == own_digest:
                copies.append(Copy(name, "the same bytes", 1.0))
                continue
            similarity, bits = max(_near(looks, seen), default=(0.0, 0))
            if similarity >= MIN_SIMILARITY:
                copies.append(Copy(name, f"perceptual hashes differ in {bits} of 64 bits", round(similarity, 3)))
        return copies


def _near(ours: list[_Look], theirs: list[_Look]) -> Iterator[tuple[float, int]]:
    for one in ours:
        for other in theirs:
            bits = min(int(a - b) for a, b in zip(one.hashes, other.hashes, strict=True))
            if bits <= MAX_DISTANCE_BITS:
                yield float(one.detail @ other.detail), bits


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(each for each in path.rglob("[!.]*") if each.suffix.lower() in _ENDINGS and each.is_file())
    if not files:
        raise softstep.UsageError(f"images: {path} holds no file that ends in {', '.join(_ENDINGS)}")
    return files


def _looks(data: bytes) -> list[_Look]:
    """How it looks on white and on black, unless it is plain there. Raises ValueError."""
    small, looks = _thumbnail(data), []
    for ground in ("white", "black") if small.getchannel("A").getextrema() != (255, 255) else ("white",):
        grey = Image.alpha_composite(Image.new("RGBA", small.size, ground), small).convert("L")
        tiny = grey.resize((32, 32), Image.Resampling.LANCZOS)
        detail = np.asarray(tiny, float) - np.asarray(tiny.filter(ImageFilter.BoxBlur(2)), float)
        detail = detail[2:-2, 2:-2].ravel()  # at the border, a blur makes detail out of a gradient
        if detail.std() >= _MIN_DETAIL:
            detail -= detail.mean()
            looks.append(_Look([hash_of(grey) for hash_of in _HASHES], detail / np.linalg.norm(detail)))
    return looks


def _thumbnail(data: bytes) -> Image.Image:
    with _DECODING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        try:
            with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:  # known from the header, before any decoding
                    raise Image.DecompressionBombError
                image.draft(None, (512, 512))
                ImageOps.exif_transpose(image, in_place=True)
                return image.convert("RGBA").resize((128, 128), Image.Resampling.BOX)
        except Image.DecompressionBombError:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels") from None
        except Exception:  # decoders raise errors of many kinds on damaged files
            raise ValueError(f"it is damaged, or none of {', '.join(_FORMATS)}") from None
