"""A recrawl compares JSON by its data."""

import pytest
from evidence import edit_database
from web import Answer

from softstep.model.recrawl import same_gist
from softstep.parse.change_digest import gist_of

PAIRS = {
    "the order of keys": ('{"a":1,"b":[{"c":2.5,"d":3}]}', '{"b":[{"d":3,"c":2.5}],"a":1}', True),
    "white space": ('{"a":[1,2]}', '{\n  "a": [ 1, 2 ]\n}\n', True),
    "escapes": ('["é/😀"]', r'["\u00e9\/\ud83d\ude00"]', True),
    "a token, wherever it stands": ('{"a":1,"csrf":"abcd1"}', '{"csrf":"wxyz2","a":1}', True),
    "the order of an array": ("[1,2]", "[2,1]", False),
    "white space in a string": ('["a b"]', '["a  b"]', False),
    "a digit that a float lacks": ("[0.30000000000000000001]", "[0.30000000000000000002]", False),
    "a number that becomes a string": ("[1.5]", '["1.5"]', False),
    "half a surrogate pair": (r'["\ud800"]', r'["\ud801"]', False),
    "malformed": ('{"a":1,', '{"a":2,', False),
    "too deep to parse": ("[" * 5000 + "1" + "]" * 5000, "[" * 5000 + "2" + "]" * 5000, False),
}


@pytest.mark.parametrize("media_type", ["application/json", "application/ld+json"])
@pytest.mark.parametrize(("one", "other", "same"), PAIRS.values(), ids=list(PAIRS))
def test_what_counts(media_type, one, other, same):
    assert same_gist(*(gist_of(text.encode(), media_type, None, "http://a.test/", 0) for text in (one, other))) == same


def test_a_gist_of_the_text_that_a_release_stored_causes_no_change(serve, softstep):
    bodies = ['{"b":1,"a":2}', '{"a":2,"b":1}', '{ "b": 1, "a": 2 }', '{"a":3,"b":1}']
    site = serve({"/": [Answer(body, headers={"Content-Type": "application/json"}) for body in bodies]})
    softstep.crawl(site.url())
    as_text = gist_of(bodies[0].encode(), "application/xml", None, site.url(), 0)
    edit_database(softstep.folder, "UPDATE capture SET gist = ? WHERE url = ?", as_text, site.url())
    for expected in ([], [], ["changed"]):
        softstep("recrawl", softstep.folder, "--all")
        assert [row["change"] for row in softstep.export("changes")] == expected
