"""Arguments that several commands share."""

import argparse

from softstep.model.units import show_size
from softstep.settings.table import DEFAULTS, OPTIONS, flag_of


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="CRAWL", help="a crawl's folder")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_settings(parser: argparse.ArgumentParser) -> None:
    titles = dict.fromkeys(option.group for option in OPTIONS.values() if option.group)
    groups = {title: parser.add_argument_group(title) for title in titles}
    for name, option in OPTIONS.items():
        if not option.group:
            continue
        add, default = groups[option.group].add_argument, DEFAULTS[name]
        if option.metavar is None:
            switch = "store_true" if name.startswith("no_") else argparse.BooleanOptionalAction
            add(flag_of(name), action=switch, default=argparse.SUPPRESS, help=option.help)
            continue
        shown = show_size(default) if option.metavar == "SIZE" and isinstance(default, int) else default
        note = (
            "; repeatable"
            if default == ()
            else ""
            if default is None or name == "max_pages_per_host"
            else f" (default: {spell(shown)})"
        )
        action = "append" if default == () else "store"
        add(flag_of(name), action=action, metavar=option.metavar, default=argparse.SUPPRESS, help=option.help + note)


def given_settings(arguments: argparse.Namespace) -> dict[str, object]:
    return {name: value for name, value in vars(arguments).items() if name in OPTIONS}


def spell(value: object) -> str:
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
