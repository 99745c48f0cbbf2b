"""Where may an export go? Never over the crawl's own files, and over another file only once it is complete."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from softstep.model.errors import UsageError
from softstep.results.export.part_files import clear_stale, overwriting
from softstep.store.folder import Folder


def check_place(folder: Folder, path: Path, endings: Container[str], *, is_folder: bool) -> None:
    """A file with one of `endings` is none of the crawl's own, and may lie beside them."""
    real, home = Path(os.path.realpath(path)), folder.path.resolve()
    # By identity, not by spelling: the file system may ignore case.
    owned = [each for each in (home, folder.archive, folder.database, folder.pointer) if each.exists()]
    inside = any(each.exists() and any(map(each.samefile, owned)) for each in (real, *real.parents))
    beside = real.parent.exists() and real.parent.samefile(home) and real.suffix.lower() in endings
    if inside and (is_folder or not beside):
        raise UsageError(f"{path} is among the crawl's own files; give -o a place outside {folder.path}")
    if path.exists() and path.is_dir() != is_folder:
        kind, wanted = ("file", "folder") if is_folder else ("folder", "file")
        raise UsageError(f"{path} is a {kind}; give -o the name of a {wanted}")
    if not is_folder and not path.exists() and not real.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {real.parent}")


@contextmanager
def writing_to(path: Path) -> Iterator[IO[bytes]]:
    """A pipe or a device is written as it is, and a symbolic link is followed."""
    if path.exists() and not path.is_file():
        with open(path, "wb") as file:
            yield file
        return
    real = Path(os.path.realpath(path))
    clear_stale(real.parent)
    with overwriting(real) as whole:
        yield whole
        whole.flush()
        os.fsync(whole.fileno())
