"""How does Apache write the fields of a log line?"""

import re
import time
from functools import lru_cache

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_ESCAPED = re.compile(rb'[^\x20-\x7e]|["\\]')


@lru_cache(maxsize=4)
def log_time(second: int) -> str:
    """In English, whatever the locale."""
    moment = time.gmtime(second)
    return time.strftime(f"%d/{_MONTHS[moment.tm_mon - 1]}/%Y:%H:%M:%S +0000", moment)


def quoted(text: str, encoding: str = "utf-8") -> str:
    """Nothing in it can end the field or the line."""
    return '"' + _ESCAPED.sub(_escape, text.encode(encoding, "replace")).decode() + '"'


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\" + match[0] if match[0] in b'"\\' else b"\\x%02x" % match[0][0]
