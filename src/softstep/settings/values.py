"""How is one setting's value read? Each reader takes text or a native value, and raises ValueError on a bad one."""

import json
import os
import re
from collections.abc import Callable

from softstep.model.domains import plain_address
from softstep.model.errors import suggestion
from softstep.model.media import GROUPS
from softstep.model.units import parse_duration, parse_size
from softstep.model.url import parse_url

DIRECT = "direct"

Reader = Callable[[object], object]


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError("expected one line of text")
    return value.strip()


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("expected true or false")
    return value


def count(least: int) -> Reader:
    def read(value: object) -> int:
        if not re.fullmatch(r"[0-9][0-9_]{0,17}", str(value).strip()) or int(str(value)) < least:
            raise ValueError(f"expected a whole number, {least} or more")
        return int(str(value))

    return read


def duration(value: object) -> float:
    seconds = parse_duration(value)
    if seconds > 1e10:
        raise ValueError("that is longer than any crawl")
    return seconds


def positive_duration(value: object) -> float:
    if (seconds := duration(value)) < 0.001:
        raise ValueError("expected a duration above 0")
    return seconds


def size(value: object) -> int:
    if (amount := parse_size(value)) < 1:
        raise ValueError("expected a size above 0")
    return amount


def rate(value: object) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?", str(value).strip()) or float(str(value)) < 1e-6:
        raise ValueError("expected a number of requests a second, above 0")
    return float(str(value))


def choice(*names: str) -> Reader:
    def read(value: object) -> str:
        if (name := str(value).strip().lower()) not in names:
            raise ValueError(f"expected one of {', '.join(names)}{suggestion(name, names)}")
        return name

    return read


def path(value: object) -> str:
    """Absolute, because a crawl may be resumed from another folder."""
    return os.path.abspath(os.path.expanduser(text(os.fspath(value) if isinstance(value, os.PathLike) else value)))


def program(value: object) -> str:
    """A name alone is looked for in PATH."""
    return value.strip() if isinstance(value, str) and value.strip() and os.sep not in value else path(value)


def pattern(value: object) -> str:
    if (written := text(value)).startswith("re:"):
        try:
            re.compile(written[3:])
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
    return written


def header(value: object) -> str:
    match = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*(\S.*)", text(value), re.ASCII)
    if not match:
        raise ValueError("expected 'Name: value'")
    if match[1].lower() in ("host", "content-length", "transfer-encoding", "connection"):
        raise ValueError(f"{match[1]} is set by the connection itself")
    if match[1].lower() in ("user-agent", "referer"):
        raise ValueError(f"use --{match[1].lower()} for that header")
    return f"{match[1]}: {match[2]}"


def token(value: object) -> str:
    if not re.fullmatch(r"[\w.-]+", name := text(value), re.ASCII):
        raise ValueError("expected a product name such as mybot, without version or spaces")
    return name


def url(value: object) -> str:
    if (parsed := parse_url(text(value))) is None:
        raise ValueError("expected a URL that starts with http:// or https://")
    return parsed.href


def password(value: object) -> str:
    """Its spaces are a part of it."""
    if not isinstance(value, str) or not value:
        raise ValueError("expected env:VARIABLE")
    return value


def form_field(value: object) -> str:
    if not re.match(r"[^=]+=", written := text(value)):
        raise ValueError("expected NAME=VALUE")
    return written


def referer(value: object) -> str:
    if (written := text("none" if value is None else value)) in ("parent", "none"):
        return written
    if (url := parse_url(written)) is None:
        raise ValueError("expected parent, none or a URL")
    return url.href


def name_server(value: object) -> str:
    written = text(value)
    match = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", written)
    try:
        address, port = plain_address(match[1] if match else written), int(match[2]) if match else 53
    except ValueError:
        raise ValueError("expected ADDR or ADDR:PORT, such as 127.0.0.1:5353") from None
    if not 0 < port < 65536:
        raise ValueError("expected a port from 1 to 65535")
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def host(value: object) -> str:
    """Spelled as in a parsed URL."""
    written = text(value)
    if written.count(":") > 1 and not written.startswith("["):
        written = f"[{written}]"
    url = parse_url(f"http://{written}/") if re.fullmatch(r"\[[\w:.]+\]|[^:/\\?#@*,]+", written) else None
    if url is None:
        raise ValueError("expected one host, such as example.org, without a scheme, a port or a wildcard")
    return url.host


def fixed_address(value: object) -> str:
    host, _, addresses = text(value).partition("=")
    wildcard = "*." if host.startswith("*.") else ""
    url = parse_url(f"http://{host.removeprefix(wildcard)}/")
    try:
        plain = ",".join(plain_address(address.strip()) for address in addresses.split(","))
    except ValueError:
        url = None
    if url is None or ":" in host:
        raise ValueError("expected HOST=ADDR, such as example.org=192.0.2.1")
    return f"{wildcard}{url.host}={plain}"


def media_type(value: object) -> str:
    name = text(value).lower()
    if name not in GROUPS and not re.fullmatch(r"[\w.+-]+/(\*|[\w.+-]+)", name):
        raise ValueError(f"expected a media type or one of {', '.join(GROUPS)}{suggestion(name, GROUPS)}")
    return name


def proxy(value: object) -> str:
    if (written := text(value)) == DIRECT:
        return written
    scheme, _, rest = written.rpartition("://")
    if scheme not in ("", "http", "https", "socks4", "socks4a", "socks5", "socks5h") or not parse_url(f"http://{rest}"):
        raise ValueError("expected a URL such as http://proxy.example:3128 or socks5h://127.0.0.1:1080, or direct")
    return f"{scheme or 'http'}://{rest}"


def plugin(value: object) -> str:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if (name := text(name)).endswith(".py"):
        return path(name)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("expected the name of a plug-in or a module, or a .py file")
    return name


def plugin_options(value: object) -> dict[str, object]:
    if not isinstance(value, dict) or not all(isinstance(each, dict) for each in value.values()):
        raise ValueError("expected a table of options for each plug-in, such as [plugins.images]")
    stored: dict[str, object] = json.loads(json.dumps(value, default=str))  # as a resumed run will get them
    return stored
