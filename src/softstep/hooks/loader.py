"""Which code does a plug-in's name stand for? A built-in one, an installed entry point, a module or a file."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from softstep.hooks.registry import users_line
from softstep.model.errors import UsageError, suggestion

BUILT_IN = ("images", "monitor")
ENTRY_POINTS = "softstep.plugins"


def short_name(plugin: str) -> str:
    """What its options and its rows go by."""
    return os.path.basename(plugin).removesuffix(".py")


def set_up(plugin: str, crawler: object, options: Mapping[str, Any]) -> None:
    """Raises UsageError, with the user's own line if their code is at fault."""
    name = short_name(plugin)
    try:
        setup = _find_setup(plugin)
        if inspect.iscoroutinefunction(setup) or inspect.isgeneratorfunction(setup):
            raise UsageError("setup must be a plain function; only hooks may be async or yield")
        signature = inspect.signature(setup)
        try:
            signature.bind(crawler, **options)
        except TypeError as error:
            known = list(signature.parameters)[1:]
            hint = next((suggestion(option, known) for option in options if option not in known), "")
            raise UsageError(f"{error}{hint or f'; its options go under [plugins.{name}] in --config'}") from None
        setup(crawler, **options)
    except UsageError as error:
        raise UsageError(f"plug-in {name}: {error}") from None
    except (Exception, SystemExit) as error:
        raise UsageError(f"plug-in {name} raised {type(error).__name__}: {error} {users_line(error) or ''}") from error


def _find_setup(plugin: str) -> Callable[..., object]:
    found = _load(plugin)
    setup: object = getattr(found, "setup", found)
    if not callable(setup):
        raise UsageError("it has no function setup(crawler, **options)")
    return setup


def _load(plugin: str) -> object:
    if plugin in BUILT_IN:
        return import_module(f"softstep.plugins.{plugin}")
    if plugin.endswith(".py"):
        spec = spec_from_file_location(f"softstep_plugin_{short_name(plugin)}", plugin)
        if not (spec and os.path.isfile(plugin)):
            raise UsageError(f"there is no file {plugin}; give --plugin again, or --plugin none")
        sys.modules[spec.name] = module = module_from_spec(spec)
        with open(plugin, "rb") as file:  # not through cached bytecode, which can miss a quick edit
            exec(compile(file.read(), plugin, "exec"), module.__dict__)
        return module
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if plugin in installed.names:
        return installed[plugin].load()
    try:
        return import_module(plugin)
    except ModuleNotFoundError as error:
        if not f"{plugin}.".startswith(f"{error.name}."):
            raise
        hint = f"; did you mean {plugin}.py?" if os.path.isfile(f"{plugin}.py") else ""
        hint = hint or suggestion(plugin, [*BUILT_IN, *installed.names])
        raise UsageError(f"it is not built in, installed or importable{hint}") from None
