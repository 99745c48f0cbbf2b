"""How does a value enter a report's HTML? Escaped, and with its control characters spelled out."""

from base64 import b64encode
from hashlib import sha256

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from softstep.model.escape import safe
from softstep.model.units import show_count
from softstep.model.version import __version__
from softstep.results.charts import stylesheet


def templates_of(package: str) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(n="{:,}".format, counted=show_count)
    return templates


def standalone(templates: Environment, name: str, **values: object) -> str:
    """NAME.html with NAME.css inside. Its policy can allow that style alone, by `style_hash`."""
    style = stylesheet() + templates.get_template(f"{name}.css").render()
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    page = templates.get_template(f"{name}.html")
    return page.render(style=Markup(style), style_hash=style_hash, version=__version__, **values)


def visible(value: object) -> object:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value
