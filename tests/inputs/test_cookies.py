"""Does a cookie file give the same cookies however it was saved, or else a message that names the cause?"""

import json

import pytest

from softstep.inputs.cookies import read_session
from softstep.model.errors import UsageError

COOKIES = [".a.test\tTRUE\t/\tTRUE\t4102444800\tsid\tab=12", "w.a.test\tFALSE\t/w\tFALSE\t0\tempty\t"]
TEXT = f"# Netscape HTTP Cookie File\n\n#HttpOnly_{COOKIES[0]}\n{COOKIES[1]}\na.test\tFALSE\t/\tFALSE\t1\told\t1\n"
SID = {"name": "sid", "value": "ab=12", "domain": ".a.test", "path": "/", "secure": True}
EMPTY = {"name": "empty", "value": "", "domain": "w.a.test", "path": "/w", "secure": False}
STATE = json.dumps({"cookies": [SID | {"expires": 4102444800.5}, EMPTY | {"expires": -1}], "origins": []})


def read(tmp_path, content):
    (path := tmp_path / "cookies").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_session(str(path)).cookies


SAVED = {
    "cookies.txt": TEXT,
    "by Notepad": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": TEXT.encode("utf-16"),
    "with spaces for tabs": TEXT.replace("\t", "    "),
    "by Python, with no expiry": TEXT.replace("\t0\t", "\t\t"),
    "by Playwright": STATE,
    "by Playwright, through PowerShell": STATE.encode("utf-16"),
    "by a browser's add-on": json.dumps([SID | {"expirationDate": "4102444800.5"}, EMPTY]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_every_form_gives_the_same_cookies(tmp_path, content):
    assert read(tmp_path, content) == COOKIES


def test_a_field_between_tabs_keeps_its_spaces(tmp_path):
    line = 'a.test\tFALSE\t/my files\tFALSE\t0\tmy name\t"Ann B"'
    assert read(tmp_path, line) == [line]


REFUSED = {
    "": "holds no cookie",
    '{"cookies": [], "origins": []}': "holds no cookie",
    "a.test\tFALSE\t/\tFALSE\t1\tsid\tab=12": "have expired",
    "# saved\nCookie: sid=ab=12": "line 2: expected the seven fields",
    "a.test\tFALSE\t/\tFALSE\t4 102 444 800\tsid\tab=12": "line 1: expected the seven fields",
    STATE[:-9]: "not valid JSON",
    '[{"name": "sid", "value": "ab=12"}]': "each with a name",
    STATE.replace("4102444800.5", "Infinity"): "valid expiry",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_refusal_names_the_cause_and_no_value(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        read(tmp_path, content)
    assert "ab=12" not in str(raised.value)
