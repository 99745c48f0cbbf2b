"""What does a request's query ask for? A value that makes no sense is a UsageError that names it."""

from collections.abc import Sequence

from starlette.requests import Request

from softstep.model.errors import UsageError

LARGEST_ID = 2**62


def number(request: Request, name: str, default: int, most: int = 10**9) -> int:
    if (text := request.query_params.get(name)) is None:
        return default
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
        raise UsageError(f"{name}={text}: expected a number from 1 to {most:,}")
    return int(text)


def choice(request: Request, name: str, known: Sequence[str]) -> str:
    """Empty if none is given."""
    if (text := request.query_params.get(name, "")) and text not in known:
        raise UsageError(f"{name}={text}: expected one of {', '.join(known)}")
    return text
