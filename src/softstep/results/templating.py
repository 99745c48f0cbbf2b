"""How does a value enter a report's HTML? Escaped, and with its control characters spelled out."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from softstep.model.escape import safe


def templates_of(package: str) -> Environment:
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def visible(value: object) -> object:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value
