import pytest

from softstep.inputs.config import Config, read_config
from softstep.model.errors import UsageError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_values_and_paths(tmp_path, encoding):
    lines = [
        "# café",
        'seeds = "a.test"',
        "max-pages = 5",
        'input = "l.csv"',
        "column = 2",
        'output = "o"',
        'log = "l"',
    ]
    (tmp_path / "c.toml").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_config(str(tmp_path / "c.toml")) == Config(
        ["a.test"],
        str(tmp_path / "l.csv"),
        "2",
        str(tmp_path / "o"),
        False,
        {"max_pages": 5, "log": str(tmp_path / "l")},
    )


ERRORS = {
    "max_pagse = 5": "did you mean max_pages",
    "max_pages = -1": "max_pages -1: expected a whole number",
    "max_time = 10m": "text in quotes",
    "delay = 2": "each name once",
    "--delay = 2": "set twice",
    "[crawl]": "under no",
    'log = "C:\\Users"': "single quotes",
    "scope = “host”": "straight quotes",
    'seeds = ["a.test", "ftp://me:hunter2@b.test"]': "number 2",
    'header = "hunter2"': "Name: value",
    "output = 3": "output: expected",
}


@pytest.mark.parametrize(("line", "message"), ERRORS.items())
def test_errors_name_the_file_and_line(tmp_path, line, message):
    (tmp_path / "c.toml").write_text(f"delay = 1\n\n{line}\n")
    with pytest.raises(UsageError, match=rf"c\.toml, line 3: .*{message}") as caught:
        read_config(str(tmp_path / "c.toml"))
    assert "hunter2" not in str(caught.value)


def test_a_plugins_files_are_beside_the_config(tmp_path):
    (tmp_path / "poem.txt").write_text("verse")
    (tmp_path / "c.toml").write_text('[plugins.monitor]\nterms = ["poem.txt"]\ntexts = ["poem.txt", "plain words"]\n')
    options = read_config(str(tmp_path / "c.toml")).settings["plugins"]["monitor"]
    assert options == {"terms": ["poem.txt"], "texts": [str(tmp_path / "poem.txt"), "plain words"]}
