import gzip
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softstep.inputs.seeds import MAX_WARNINGS, read_list
from softstep.model.errors import UsageError

A, B, C = THREE = ["http://a.test/", "http://b.test/docs/", "http://c.test/?q=1,2"]
HOMES = ["https://a.test/", "https://b.test/", "https://c.test/"]
PLAIN = "\n".join(THREE)
SHARED = Path(__file__).parents[3] / "shared" / "inputs"


def read(data, column=None):
    warnings = []
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    return list(read_list(file, "list", column, warnings.append)), warnings


def hrefs(data, column=None):
    seeds, warnings = read(data, column)
    return [seed.url.href for seed in seeds], warnings


LISTS = {
    "plain": (PLAIN, THREE),
    **{name: (PLAIN.encode(name), THREE) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "CR alone": (PLAIN.replace("\n", "\r"), THREE),
    "gzip of UTF-16": (gzip.compress(PLAIN.encode("utf-16")), THREE),
    "comments and wrapping": (f'# mine\r\n\r\n  {A}  # first\r\n- "{B}",\r\n<{C}>\r\n', THREE),
    "a header alone": (f"URL\n{PLAIN}", THREE),
    "a comma in every query": (f"{C}\n{C}3", [C, C + "3"]),
    "a URL in a query": (f"{A}?u={B},{A}", [f"{A}?u={B},{A}"]),
    "a space in a name": (f"{A}my file.html", [f"{A}my%20file.html"]),
    "Windows-1252": ("http://a.test/café".encode("cp1252"), [f"{A}caf%C3%A9"]),
    "hosts of all kinds": (
        "bücher.test\n192.0.2.1:81\n[::1]",
        ["https://xn--bcher-kva.test/", "https://192.0.2.1:81/", "https://[::1]/"],
    ),
    "title rows": (f"My sites;;\n;;\nName;Website;Note\nA;{A};\nB;{B};x\nC;{C};", THREE),
    "an unknown header": (f"wer\two\nA\t{A}\nB\t{B}\nC\t{C}", THREE),
    "no header": (f'{A},5\n{B},3\n"{C}",4', THREE),
    "a declared separator": (f"sep=;\nA;{A}\nB;{B}\nC;{C}", THREE),
    "a cell of several lines": (f'url,note\n{A},"see\n# {A}x\nmore"\n{B},\n"{C}",', THREE),
    "emails and prices": (f"mail,price,where\nx@y.test,1.5,{A}", [A]),
    "a domain beside its URL": (f"domain,url\na.test,{A}\nb.test,{B}", [A, B]),
    "a ranking": ("1,a.test\n2,b.test\n3,c.test", HOMES),
    "a ranking with spaces": ("1 a.test\n2 b.test\n3 c.test", HOMES),
    "a spreadsheet's error": ("#REF!,a.test\n# note,x.test\n2,b.test\n3,c.test", HOMES),
    "a Markdown fence": (f"```text\n{PLAIN}\n```", THREE),
    "a column named #": ("#,Site\n1,a.test\n2,b.test\n3,c.test", HOMES),
}


@pytest.mark.parametrize(("data", "expected"), LISTS.values(), ids=list(LISTS))
def test_lists_as_people_save_them(data, expected):
    assert hrefs(data) == (expected, [])


@pytest.mark.parametrize(
    "bad", ["http://[no", "ftp://me:hunter2@x.test/", "http://me:hun/ter2@x.test", "word", "me@x.test", f"{A} {B}"]
)
def test_a_bad_line_is_named_and_never_quoted(bad):
    found, (warning,) = hrefs(f"{A}\n\n{bad}\n{B}\n{C}")
    assert found == THREE
    assert "line 3 " in warning and "ter2" not in warning


def test_a_stray_quote_spoils_only_its_own_row():
    found, (warning,) = hrefs(f'name,url\n"A,{A}\nB,{B}\nC,"{C}"')
    assert found == [B, C] and "line 2 " in warning


def test_a_url_cut_by_a_comma_is_not_crawled():
    found, (warning,) = hrefs(f"name,url\nA,{A}\nC,{C}")
    assert found == [A] and "quotes" in warning


def test_warnings_are_capped():
    _, warnings = read(A + "\nno" * 500)
    assert len(warnings) == MAX_WARNINGS + 1 and "500 lines" in warnings[-1]


@pytest.mark.parametrize("column", ["target", " Target", "2"])
def test_a_column_by_name_or_number(column):
    assert hrefs(f"source,target\n{A},{B}", column) == ([B], [])


REFUSED = {
    "two columns": (f"source,target\n{A},{B}", None, "'source', 'target'.*--column"),
    "two without names": (f"{A},{B}", None, "1, 2.*--column"),
    "an unknown column": (f"source,target\n{A},{B}", "targte", "did you mean target"),
    "empty": ("", None, "no URL"),
    "a header alone": ("id,url\n", None, "no URL"),
    "a workbook": (b"PK\x03\x04\0\0", None, "CSV"),
    "half a gzip file": (gzip.compress(PLAIN.encode())[:-9], None, "incomplete"),
    "an endless line": ("x" * 200_000, None, "line 1"),
}


@pytest.mark.parametrize(("data", "column", "message"), REFUSED.values(), ids=list(REFUSED))
def test_refusals(data, column, message):
    with pytest.raises(UsageError, match=message):
        read(data, column)


WEIGHTS = {
    "a ranking": ("1,a.test\n10000,b.test\n1000000000,c.test", [1, 0.5, 0]),
    "a rank column": ('Domain,Global Rank\na.test,"10,000"\nb.test,1\nc.test,n/a', [0.5, 1, None]),
    "traffic": ("site;Monthly visits\na.test;999.999\nb.test;0\nc.test;1000B", [0.5, 0, 1]),
    "ranks with a point": ("1.0,a.test\n1E+04,b.test", [1, 0.5]),
    "an id is no rank": ("id,url\n1,a.test\n2,b.test", [None, None]),
    "nor is PageRank": ("url,PageRank\na.test,1", [None]),
}


@pytest.mark.parametrize(("data", "weights"), WEIGHTS.values(), ids=list(WEIGHTS))
def test_weights(data, weights):
    seeds, _ = read(data)
    assert [seed.weight for seed in seeds] == pytest.approx(weights)
    assert not any(seed.typed for seed in seeds)


def test_a_list_is_streamed():
    file = io.BytesIO(b"a.test\n" * 1_000_000)
    next(read_list(file, "list", None, print))
    assert file.tell() < 100_000


PIECES = [*(text.encode() for text in (A, C, "a.test", "url", "rank", "1", "sep=", *'\n\r,;\t"#@ ')), b"\xff", b"\0"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join) | st.binary())
def test_any_bytes_give_seeds_or_a_message(data):
    try:
        assert read(data)[0]
    except UsageError as error:
        assert str(error).startswith("list")


@pytest.mark.skipif(not SHARED.is_dir(), reason="the sample lists are not beside the repository")
@pytest.mark.parametrize(
    "name", ["plain.txt", "notepad.txt", "powershell.txt", "excel.csv", "export.csv", "one-bad-line.txt", "ranking.csv"]
)
def test_sample_lists(name):
    found, warnings = hrefs((SHARED / name).read_bytes())
    assert sorted(set(found)) == (HOMES if name == "ranking.csv" else THREE)
    assert ["line 2 " in warning for warning in warnings] == [True] * (name == "one-bad-line.txt")
