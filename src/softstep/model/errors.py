"""What can go wrong on our side? What the web does to us is a value, never one of these."""

import errno
from collections.abc import Iterable


class SoftstepError(Exception):
    """Its message names the cause and the next step, and is fit to show as it is."""


class UsageError(SoftstepError, ValueError):
    """Wrong usage or unreadable input. Nothing was harmed."""


class NoCrawlError(UsageError):
    """The database is there, and holds nothing."""


class NewerFormatError(UsageError):
    pass


class StorageError(SoftstepError):
    """The database or the archive cannot be read or written. What was committed is safe."""


class DamagedDatabaseError(StorageError):
    """What the database holds is broken. The archive may be whole."""


class OutageError(StorageError):
    """The database or the object store is out of reach, and may come back."""


class LoginError(SoftstepError):
    """The login was refused, or could not be tried. No page was lost."""


class LeaseLostError(SoftstepError):
    """Another worker took over this worker's servers, so its uncommitted work must be dropped."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(name, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def missing_extra(extra: str, purpose: str) -> UsageError:
    return UsageError(f"{purpose} needs the {extra} extra. In softstep's source folder, run: pip install '.[{extra}]'")


def storage_failure(place: object, cause: object) -> StorageError:
    reason = getattr(cause, "strerror", None) or str(cause)
    if any(sign in reason.lower() for sign in ("no space", "disk is full", "quota")):
        return StorageError(f"the disk is full ({place}). Nothing is lost: make room and run the same command again")
    number = getattr(cause, "errno", errno.EIO)
    if number in (errno.EACCES, errno.EPERM, errno.EROFS):
        return StorageError(f"cannot use {place}: {reason}. Check its permissions, then try again")
    if number not in (errno.EIO, errno.EFBIG):
        return StorageError(f"cannot use {place}: {reason}")
    return StorageError(f"cannot use {place}: {reason}. Check the disk's free space and permissions, then try again")
