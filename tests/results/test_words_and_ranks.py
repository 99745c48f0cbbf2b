import pytest
from web import page

from softstep import Crawler
from softstep.model.pagerank import pagerank
from softstep.model.url import stored_url
from softstep.results.language import _LANGUAGES, declared_language, language_of
from softstep.results.ranks import PageRanks
from softstep.results.words import keywords
from softstep.store.folder import Folder

GERMAN = "Die Katzen schlafen gern in der warmen Sonne, während die Kinder im Garten mit ihren Freunden spielen. " * 4


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("The dogs are running, 42 a", "en", ["dog", "run"]),
        ("Die Katzen", "de", ["katz"]),
        ("東京都 ＡＢ", "ja", ["東京", "京都", "ab"]),
        ("Kočky běží", "cs", ["kočky", "běží"]),
    ],
)
def test_keywords(text, language, expected):
    assert keywords(text, language) == expected


def test_every_language_has_keywords_with_or_without_stop_words():
    assert {code: keywords("XQZ 42", code) for code in _LANGUAGES} == {code: ["xqz"] for code in _LANGUAGES}


def test_a_sure_guess_outranks_only_a_declared_english():
    assert declared_language("<!doctype html><html class=a lang='nb-NO'>") == "no"
    assert [language_of(GERMAN, declared) for declared in (None, "en", "fr")] == ["de", "de", "fr"]
    assert language_of("Home", "en") == "en"


def test_streamed_ranks_equal_those_worked_out_in_memory(serve, tmp_path):
    links = {"/": ["/a", "/b"], "/a": ["/b", "/", "/a"], "/b": ["/c", "//elsewhere.test/"], "/c": []}
    site = serve({path: page(*targets, text=path) for path, targets in links.items()})
    Crawler(tmp_path / "c", delay=0).run(site.url())
    db = Folder(tmp_path / "c").open_to_read()
    ranks, fp = PageRanks(db), {path: stored_url(site.url(path)).fp for path in links}
    db.close()
    edges = [(fp[path], fp[target]) for path in links for target in links[path] if target in fp and target != path]
    expected = pagerank(*zip(*edges, strict=True))
    assert [ranks.of(node).rank for node in expected.nodes] == pytest.approx(list(4 * expected.rank), abs=1e-3)
    assert [ranks.of(fp[path]).inlinks for path in links] == [1, 1, 2, 1]
    assert ranks.best(1) == [fp["/c"]]


def test_a_translation_with_a_paragraph_left_in_english():
    russian = (
        "Система квот позволяет ограничить дисковое пространство, выделенное пользователю или группе. "
        "Чтобы её настроить, необходимо иметь ядро, которое её поддерживает, и установить нужные программы. "
    ) * 5
    english = "This is the rest of the text. " * 25
    assert language_of(russian + english + russian) == "ru"
    assert keywords("квотах", "en") == keywords("квоты", "en")
