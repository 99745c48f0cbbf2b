"""What counts as new on a page. The figures are written out, so that changing a constant breaks a test."""

import random
from itertools import count, islice, product
from string import ascii_lowercase

import pytest

from softstep.policy import novelty
from softstep.policy.novelty import Memory, Novelty, PageText, Shown, words_in

NEW, EDITION, FAINT, STALE = Shown.NEW, Shown.EDITION, Shown.FAINT, Shown.STALE
KNOWN = "the quick brown fox jumps over one lazy dog near our old red barn"
HOME = [KNOWN, "Posted on 1 March", "We have 100 red dog leads"]
_digests = count()


def page(*blocks, host=1, path="/", depth=1, digest=None, pictures=(), script=False):
    return PageText(host, path, depth, digest or f"digest {next(_digests)}", list(blocks), list(pictures), script)


def reordered(words):
    """So many known words in a new order. They make `words - 3` phrases of four."""
    return " ".join(KNOWN.split()[::-1][:words])


def numbers(how_many):
    return [str(number) for number in range(501, 501 + how_many)]


def new_words(how_many):
    return ["zz" + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), how_many)]


@pytest.fixture
def memory():
    """It knows one page of host 1, which also has a bare number and a picture."""
    memory = Memory()
    memory.measure(page(*HOME, "42", digest="home", pictures=["logo.png"]))
    return memory


KINDS = {
    "the same bytes are a copy": (page(*HOME, digest="home", depth=9), Shown.COPY),
    "known text is stale": (page(KNOWN), STALE),
    "case and punctuation change nothing": (page(KNOWN.upper() + "!"), STALE),
    "one new word is new": (page("owl"), NEW),
    "unless it has only two letters": (page("ox"), FAINT),
    "seven new phrases of known words are faint": (page(reordered(10)), FAINT),
    "eight are new": (page(reordered(11)), NEW),
    "Chinese is compared character by character": (page("春眠不觉晓处处闻啼鸟夜"), NEW),
    "seven new numbers are nothing new": (page(*numbers(7)), STALE),
    "eight are": (page(*numbers(8)), NEW),
    "a number that changes in a known phrase is not": (page("We have 731 red dog leads"), STALE),
    "nor is another date": (page("Posted on 22nd Oktober"), STALE),
    "numbers that may be days are not counted": (page(*map(str, range(10, 30))), STALE),
    "nor are compact dates": (page(*map(str, range(20240501, 20240521))), STALE),
    "nor are Unix times": (page(*map(str, range(1700000000, 1700000020))), STALE),
    "a word that echoes the URL is not new": (page(KNOWN + " Zebra", path="/tag/zebra"), STALE),
    "a new picture is new": (page(KNOWN, pictures=["fox.png"]), NEW),
    "even if it is named like a known word": (page(KNOWN, pictures=["fox"]), NEW),
    "a known picture is not": (page(KNOWN, pictures=["logo.png"]), STALE),
    "19 words and a script are opaque": (page(KNOWN, *numbers(5), script=True), Shown.OPAQUE),
    "20 are stale": (page(KNOWN, *numbers(6), script=True), STALE),
}


@pytest.mark.parametrize(("sample", "kind"), KINDS.values(), ids=list(KINDS))
def test_kind(memory, sample, kind):
    assert memory.measure(sample).kind is kind


AMOUNTS = {
    "five new words and their two phrases": (page("owls hunt mice after dark"), 7),
    "a repeated block counts once": (page(*["owls hunt mice after dark"] * 3), 7),
    "a block of under four words is one phrase": (page("owls hunt"), 3),
    "two numbers are worth a word": (page(*numbers(10)), 5),
    "a picture is worth eight": (page(pictures=["a.png", "b.png"]), 16),
}


@pytest.mark.parametrize(("sample", "amount"), AMOUNTS.values(), ids=list(AMOUNTS))
def test_amount(memory, sample, amount):
    assert memory.measure(sample) == Novelty(NEW, amount, pictures=bool(sample.pictures), peers=1)


DATED = {
    "a month's name": (page("Posted in June"), True),
    "a date in figures": (page("Posted 2024-05-07"), True),
    "a plain number": (page("Posted 2024 times"), False),
    "a date that the host has shown before, as in a footer": (page("Posted on 1 March", "owl"), False),
}


@pytest.mark.parametrize(("sample", "dated"), DATED.values(), ids=list(DATED))
def test_dated(memory, sample, dated):
    assert memory.measure(sample).dated is dated


def test_ascii_text_has_the_same_words_as_any_other():
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices("ab57.,_-/ \t\x1c\x00", k=12))
        assert [*words_in(text), "é"] == words_in(f"{text} é")


def test_each_host_is_compared_with_itself_alone(memory):
    assert memory.measure(page("owl", host=2, digest="home")).kind is Shown.UNKNOWN
    assert memory.measure(page(*HOME, "42", host=2)).kind is NEW
    assert memory.measure(page("owl", host=1)).kind is NEW


@pytest.mark.parametrize(("padding", "kind"), [(34, NEW), (35, STALE)])
def test_known_decimals_are_new_in_new_rows_of_under_40_characters(memory, padding, kind):
    def table(hour):
        return page(*(f"{hour} {row}.5{'!' * padding}" for row in range(8)), depth=hour * 3)

    memory.measure(table(1))
    assert memory.measure(table(2)).kind is kind


def test_a_page_may_come_again_in_24_editions(memory):
    kinds = [memory.measure(page(f"Install version {version}")).kind for version in range(26)]
    assert kinds == [NEW, *[EDITION] * 24, STALE]


@pytest.mark.parametrize(("depth", "kind"), [(0, EDITION), (5, EDITION), (6, STALE)])
def test_an_edition_lies_at_most_two_links_deeper_than_the_original(memory, depth, kind):
    memory.measure(page("Install version 1", depth=3))
    assert memory.measure(page("Install version 2", depth=depth)).kind is kind


def test_an_exact_copy_can_be_an_edition_even_of_the_first_page(memory):
    assert memory.measure(page(*HOME, "42", digest="home")).kind is EDITION


def test_a_page_that_was_never_new_has_no_editions(memory):
    assert [memory.measure(page(KNOWN, number)).kind for number in numbers(2)] == [STALE, STALE]


BOUNDS = {
    "the middle 300 blocks are read": (page(*[KNOWN] * 50, "owl", *[KNOWN] * 349), NEW),
    "those before them are not": (page(*[KNOWN] * 49, "owl", *[KNOWN] * 350), STALE),
    "nor those after": (page(*[KNOWN] * 350, "owl", *[KNOWN] * 49), STALE),
    "a block's first 2,000 characters are read": (page("." * 1997 + "owl"), NEW),
    "the rest are not": (page("." * 2000 + "owl"), STALE),
}


@pytest.mark.parametrize(("sample", "kind"), BOUNDS.values(), ids=list(BOUNDS))
def test_how_much_is_read(memory, sample, kind):
    assert memory.measure(sample).kind is kind


def test_reading_stops_after_150_phrases(memory):
    # Each block is one new word and one new phrase, and the 151st is the last to be read.
    assert memory.measure(page(*new_words(200))).amount == 2 * 151


def test_the_memory_of_originals_is_bounded(memory, monkeypatch):
    monkeypatch.setattr(novelty, "_REMEMBERED_PAGES", 5)
    for word in ["owl", *new_words(16)]:
        memory.measure(page(word))
    assert memory.measure(page("owl")).kind is STALE
