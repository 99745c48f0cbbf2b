import re
from pathlib import Path

from softstep.cli.main import COMMANDS
from softstep.settings.table import OPTIONS, flag_of

MANUAL = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


def test_the_manual_has_a_row_for_each_setting_and_no_other():
    flags = {flag_of(name) for name, option in OPTIONS.items() if option.group}  # the others are for the config
    assert set(re.findall(r"^\| `(--[a-z-]+)", MANUAL, re.MULTILINE)) == flags


def test_the_manual_has_a_row_for_each_command():
    assert set(re.findall(r"^\| `softstep (\w+)", MANUAL, re.MULTILINE)) == set(COMMANDS)
