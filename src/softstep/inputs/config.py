"""What does a config file ask for? The same as the flags of those names would, with paths taken from its own folder."""

import os
import re
from dataclasses import dataclass, field

from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError, suggestion
from softstep.model.seed import read_seed
from softstep.settings import values
from softstep.settings.table import OPTIONS, flag_of, read_settings

_FILE_OPTIONS = (("images", "folder"), ("monitor", "texts"), ("monitor", "images"))
_ARGUMENTS = ("seeds", "input", "column", "output", "json")


@dataclass
class Config:
    seeds: list[str] = field(default_factory=list)
    input: str | None = None
    column: str | None = None
    output: str | None = None
    json: bool = False
    settings: dict[str, object] = field(default_factory=dict)


def read_config(path: str) -> Config:
    """Raises UsageError, naming the file and the line."""
    import tomllib

    try:
        with open(os.path.expanduser(path), "rb") as file:
            lines = list(saved_lines(file, path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    try:
        table = tomllib.loads("\n".join(lines) + "\n")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(_syntax_error(path, lines, str(error))) from None
    config, seen = Config(), set()
    folder = os.path.dirname(os.path.abspath(os.path.expanduser(path)))
    for key, value in table.items():
        name = key.lstrip("-").replace("-", "_").lower()
        try:
            if name in seen:
                raise UsageError(f"{name} is set twice")
            seen.add(name)
            _take(config, name, value, folder)
        except ValueError as error:
            reason = str(error).replace(flag_of(name), name, 1) if isinstance(error, UsageError) else f"{name}: {error}"
            raise UsageError(f"{path}, line {_line_of(key, lines)}: {reason}") from None
    return config


def _take(config: Config, name: str, value: object, folder: str) -> None:
    if name not in OPTIONS and name not in _ARGUMENTS:
        hint = "; settings go at the top, under no [heading]" if isinstance(value, dict) else ""
        hint = hint or ("; did you mean seeds?" if name in ("url", "urls") else "")
        raise UsageError(f"unknown setting {name!r}{hint or suggestion(name, [*OPTIONS, *_ARGUMENTS])}")
    if name == "seeds":
        config.seeds = [values.text(each) for each in (value if isinstance(value, list) else [value])]
        for number, text in enumerate(config.seeds, 1):
            try:
                read_seed(text, typed=True)
            except ValueError as error:
                raise ValueError(f"cannot crawl number {number}: {error}") from None
    elif name == "input":
        config.input = "-" if value == "-" else _beside(folder, value)
    elif name == "output":
        config.output = _beside(folder, value)
    elif name == "column":
        config.column = str(value) if type(value) is int else values.text(value)
    elif name == "json":
        config.json = values.switch(value)
    else:
        if OPTIONS[name].read is values.path and str(value).lower() != "none":
            value = _beside(folder, value)
        if name == "plugins":
            value = {plugin: _with_paths(folder, plugin, each) for plugin, each in values.plugin_options(value).items()}
        if name == "plugin":
            names = value if isinstance(value, list) else [value]
            value = [_beside(folder, each) if str(each).endswith(".py") else each for each in names]
        read_settings({name: value})
        config.settings[name] = value


def _with_paths(folder: str, plugin: str, given: object) -> object:
    """The built-in plug-ins' files, and anything written as `./name`, are beside the config."""

    def placed(option: str, value: object) -> object:
        if isinstance(value, list):
            return [placed(option, each) for each in value]
        if not isinstance(value, str):
            return value
        path = os.path.join(folder, os.path.expanduser(value))
        is_file = (plugin, option) in _FILE_OPTIONS and (option == "folder" or os.path.exists(path))
        return path if is_file or value.startswith(("./", "../")) else value

    return {option: placed(option, value) for option, value in given.items()} if isinstance(given, dict) else given


def _beside(folder: str, value: object) -> str:
    return os.path.join(folder, os.path.expanduser(values.text(value)))


def _line_of(key: str, lines: list[str]) -> int:
    """tomllib keeps no positions."""
    start = re.compile(rf"""\s*(\[+\s*["']?{re.escape(key)}["']?\s*[\].]|["']?{re.escape(key)}["']?\s*[=.])""")
    return next((number for number, line in enumerate(lines, 1) if start.match(line)), 1)


def _syntax_error(path: str, lines: list[str], message: str) -> str:
    place = re.search(r"at line (\d+)", message)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line, reason = lines[number - 1], message.rpartition(" (at ")[0] or message
    if "overwrite" in reason:
        hint = "set each name once; several values go in a list, as in exclude = ['/a', '/b']"
    elif re.search("[“”‘’„]", line):
        hint = "use straight quotes"
    elif "\\" in line:
        hint = "put text with backslashes in 'single quotes'"
    elif re.search("[\u00a0\u200b\u202f]", line):
        hint = "the line holds a no-break or invisible space"
    else:
        hint = 'write name = value, with text in quotes, as in max_time = "10m", and true or false in lower case'
    return f"{path}, line {number}: not valid TOML ({reason}); {hint}"
