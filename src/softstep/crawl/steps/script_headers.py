"""Which of a script's headers go with its request, and how do they get to the worker that sends it?

They wait in the frontier, where no secret may be. So each secret of the session is replaced by its fingerprint, and the
sending worker puts its own copy back.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from softstep.crawl.steps.headers import holds_secret
from softstep.model.http import Cookie, Request
from softstep.model.url import fingerprint

_MOST_CHARS = 8000
_OURS = re.compile(
    r"user-agent|from|referer|host|connection|te|upgrade.*|content-length|accept-encoding|range|cache-control|pragma|"
    r"if-.*|sec-.*|proxy-.*|.*method.*"
)
"""These say who we are, would get a partial answer, or would turn a GET into something else."""
_STAND_IN = re.compile(r"\{secret -?\d+\}")


def to_store(headers: Mapping[str, str], secrets: Sequence[str], known_cookies: Collection[str]) -> str | None:
    """`known_cookies` are the names of those that the crawl sends anyway."""
    kept = {name: value for name, value in headers.items() if not _OURS.fullmatch(name) and value.isprintable()}
    pairs = [pair for pair in kept.pop("cookie", "").split("; ") if pair.partition("=")[0] not in ("", *known_cookies)]
    kept |= {"cookie": "; ".join(pairs)} if pairs else {}
    for secret in secrets:
        kept = {name: value.replace(secret, _stand_in(secret)) for name, value in kept.items()}
    return stored if kept and len(stored := json.dumps(kept)) <= _MOST_CHARS else None


def add_to(request: Request, stored: str, secrets: Sequence[str]) -> None:
    """The user's own headers win. One whose secret is not among `secrets` is left out."""
    taken = {line.partition(":")[0].lower() for line in (*request.headers, *request.secret_headers)} - {"accept"}
    by_stand_in = {_stand_in(secret): secret for secret in secrets}
    for name, masked in json.loads(stored).items():
        stand_ins = _STAND_IN.findall(masked)
        if name in taken or not all(each in by_stand_in for each in stand_ins):
            continue
        value = _STAND_IN.sub(lambda match: by_stand_in[match[0]], masked)
        if name == "cookie":
            _add_cookies(request, value)
        elif stand_ins or holds_secret(f"{name}: "):
            request.secret_headers = [*request.secret_headers, f"{name.title()}: {value}"]
        else:
            others = [line for line in request.headers if not line.lower().startswith(f"{name}:")]
            request.headers = [*others, f"{name.title()}: {value}"]


def cookie_names(lines: Sequence[str]) -> set[str]:
    return {Cookie.from_line(line).key.rpartition("\t")[2] for line in lines}


def _add_cookies(request: Request, header: str) -> None:
    known, start = cookie_names(request.cookies), f"{request.url.host.strip('[]')}\tFALSE\t/\tFALSE\t0"
    pairs = [pair.partition("=") for pair in header.encode().decode("latin-1").split("; ")]
    request.cookies = [
        *request.cookies,
        *(f"{start}\t{name}\t{value}" for name, _, value in pairs if name not in known),
    ]


def _stand_in(secret: str) -> str:
    return f"{{secret {fingerprint(secret)}}}"
