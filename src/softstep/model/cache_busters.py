"""Which parts of an address change by themselves? Cache-busters, nonces, signatures and the like.

They stay in the URL that is requested. But a page that only names another of them has not changed.
"""

import re

_PARAMETER = re.compile(
    r"(?<=[?&])(?:(?:_|_?(?:wp)?nonce|\w{0,20}(?:[cx]srf|token)\w{0,20}|cb|(?:no)?cache[_-]?(?:bust(?:er)?)?|bust"
    r"|r(?:a?nd|andom)|_?ts|timestamp|req(?:uest)?[_-]?id|sess(?:ion)?(?:[_-]?id|key)?|sig(?:nature)?|expires"
    r"|x-amz-[\w-]{1,20}|(?:t|v|time)(?==1\d{9})|s(?:id)?(?==[\da-f]{16}))=[^&]*"
    r"|(?:1\d{9}(?:\d{3})?|0\.\d{8,})(?=&|$))",  # with no name: a Unix time, or a random fraction
    re.IGNORECASE,
)
_FILE_VERSION = re.compile(r"(\.(?:jpe?g|png|gif|webp|svg|css|js))\?(?:(?:v|ver|t)=)?[\w.]*$", re.IGNORECASE)


def has_cache_buster(address: str) -> bool:
    return _PARAMETER.search(address) is not None


def without_cache_busters(address: str) -> str:
    """And without a file's version."""
    return _FILE_VERSION.sub(r"\1", _PARAMETER.sub("", address))
