"""Which rule of a robots.txt decides? The crawler and the audit read it with different code, and must both be right."""

import random
import re
from urllib.parse import unquote_to_bytes

import pytest

from softstep.lab.audit.rules import Rules
from softstep.parse.robots import Robots, Rule, robots_text

# The rules, the targets that they allow, and those that they refuse.
CASES = {
    "2.2.2 a question mark is one octet of an Allow": (b"Disallow: /cart\nAllow: /*?*", "/a?x", "/cart?x=1"),
    "2.2.2 and of a Disallow": (b"Disallow: /*?*\nAllow: /shop", "/shop?x", "/a?x"),
    "2.2.2 so is other punctuation": (b"Disallow: /admin\nAllow: /*&,:", "/a&,:", "/admin&,:"),
    "2.2.2 Allow wins a tie": (b"Disallow: /ab\nAllow: /a*", "/ab", ""),
    "2.2.2 the anchor counts": (b"Allow: /ab\nDisallow: /ab$", "/abc", "/ab"),
    "2.2.2 a needless escape adds no length": (b"Allow: /%61\nDisallow: /ab", "/ac", "/ab /%61b"),
    "2.2.2 two spellings tie": ("Allow: /é\nDisallow: /%C3%A9".encode(), "/%C3%A9", ""),
    "2.2.2 what a URL must escape counts as escaped": ("Disallow: /é\nAllow: /*.css".encode(), "", "/%C3%A9.css"),
    "2.2.2 escapes that are not UTF-8": (b"Disallow: /\nAllow: /caf%E9", "/caf%E9 /caf%e9", "/caf%E8 /caf%C3%A9"),
    "2.2.2 bytes that are not UTF-8": (b"Disallow: /caf\xe9", "/caf%E8 /caf%C3%A9 /caf%EF%BF%BD", "/caf%E9"),
    "2.2.2 a part of a character": (b"Disallow: /%E3%83", "/%E3%82%84", "/%E3%83%84"),
    "2.2.2 the digits of an escape are no text": (b"Disallow: /*E9\nDisallow: /*e9\nDisallow: /*%$", "/%E9", "/E9"),
    "2.2.2 an escape is read once": (b"Disallow: /%2541", "/A /%41", "/%2541"),
    "2.2.2 an escaped slash is no folder": (b"Disallow: /a/b\nDisallow: /c%2fd", "/a%2Fb /c/d", "/a/b /c%2Fd"),
    "2.2.2 figure 4": (b"Disallow: /a?u=https://b", "/a?u=http", "/a?u=https%3A%2F%2Fb /a?u=https://b"),
    "2.2.2 a star may reach into the query": (b"Disallow: /*to=%2F", "/a?to=b", "/a?to=%2Fb"),
    "2.2.2 robots.txt is always allowed": (b"Disallow: /", "/robots.txt", "/robots.txt.bak /a/robots.txt"),
    "2.2.3 an escaped star": (b"Disallow: /a%2Ab", "/axb /ab", "/a*b /a%2ab"),
    "2.2.3 an escaped dollar": (b"Disallow: /a%24", "/a", "/a$ /a$b"),
    "2.2.3 only a last dollar anchors": (b"Disallow: /a$b\nDisallow: /c$", "/a /c$ /cd", "/a$b /c"),
    "2.2.3 the last piece may come twice": (b"Disallow: /*.pdf$", "/a.pdf?x", "/a.pdf.pdf"),
    "2.2.3 pieces do not overlap": (b"Disallow: /ab*b$\nDisallow: /*cd*dc", "/ab /cdc", "/abb /cddc"),
    "a lone surrogate": (b"Disallow: /a", "/\ud800", "/a\ud800"),
    "brackets are text": (b"Disallow: /[ab]", "/a", "/[ab] /%5Bab%5D"),
    "two slashes are a path": (b"Disallow: //a", "/a", "//a"),
    "index.html stands for its folder": (b"Disallow: /\nAllow: /a/index.html", "/a/ /a/index.html", "/a/b"),
    "misspelled fields": (b"dissallow : /a\nDisallow /b\nDisallow:", "/c", "/a /b"),
    "2.2.4 Crawl-delay ends no list of names": (b"Crawl-delay: 1\nUser-agent: other\nDisallow: /a", "/b", "/a"),
    "2.2.1 our groups are merged": (
        b"Disallow: /\nUser-agent: Bot/1.0\nDisallow: /a\nUser-agent: bo\nDisallow: /b\nUser-agent: bot\nDisallow: /c",
        "/b",
        "/a /c",
    ),
    "many stars": (b"Disallow: /" + b"*a" * 60 + b"*z$", "/" + "a" * 2000, "/" + "a" * 2000 + "z"),
}


@pytest.fixture(params=["crawler", "audit"])
def reading(request, tmp_path):
    """From the lines of a group for `*`, a function that says whether they allow a target."""

    def read(lines):
        body = b"User-agent: *\n" + lines
        if request.param == "crawler":
            return Robots(robots_text(body), "bot").allows
        (tmp_path / "robots.txt").write_bytes(body)
        rules = Rules(str(tmp_path / "robots.txt"))
        return lambda target: not rules.forbids("bot", target)

    return read


@pytest.mark.parametrize(("lines", "allowed", "refused"), CASES.values(), ids=list(CASES))
def test_rules_decide(reading, lines, allowed, refused):
    assert list(filter(reading(lines), [*allowed.split(), *refused.split()])) == allowed.split()


def test_random_rules_decide_as_a_plain_reading_of_the_rfc(reading):
    chance, octets = random.Random(0), ["a", "%61", "b", "/", "?", "=", "%E9", "%e8", "%2A", "%24"]

    def text(letters):
        return "/" + "".join(chance.choices(letters, k=chance.randrange(4)))

    def rank(path, allows, target):
        pieces = [unquote_to_bytes(piece) for piece in path.removesuffix("$").split("*")]
        expression = b".*".join(map(re.escape, pieces)) + b"$" * path.endswith("$")
        length = len(unquote_to_bytes(path)) + 2 * path.upper().count("%E")
        return (length, allows) if re.match(expression, unquote_to_bytes(target)) else (0, True)

    for _ in range(200):
        rules = [(text([*octets, *"****"]) + chance.choice(["", "", "$"]), chance.random() < 0.5) for _ in range(6)]
        allows = reading("\n".join(f"{'Allow' if each else 'Disallow'}: {path}" for path, each in rules).encode())
        for target in (text(octets) for _ in range(20)):
            assert allows(target) == max(rank(*rule, target) for rule in rules)[1], (rules, target)


def test_the_rule_that_is_named_is_the_one_that_decided():
    robots = Robots("User-agent: *\nDisallow: /%61%62\nDisallow: /abc\nAllow: /abcd", "bot")
    assert [robots.deciding_rule(target) for target in ("/abx", "/abcx", "/abcd")] == [
        Rule(2, "disallow", "/%61%62"),
        Rule(3, "disallow", "/abc"),
        None,
    ]
