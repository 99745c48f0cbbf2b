"""Which sites can be generated? Some are endless and some only large. Each maps a request target to HTML, or None."""

import random
import re
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from html import escape
from urllib.parse import parse_qsl

from softstep.lab import tree

Site = Callable[[str], str | None]
Link = tuple[str, object]

_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
_WORDS = ["".join(random.Random(n).choices(_SYLLABLES, k=3)) for n in range(2000)]
_BOILERPLATE = (
    "<header><a href='/'>Home</a> Welcome to our site, where we hope that you will find all that you need.</header>"
    "<main>{}</main><footer>All rights reserved. Write to us with any question about these pages. {}</footer>"
)


def prose(seed: object, words: int = 40) -> str:
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


def html(body: str, *links: Link, title: str = "", footer: str = "") -> str:
    anchors = "".join(f'<li><a href="{href}">{text}</a>' for href, text in links)
    return f"<html><head><title>{title}</title></head><body>{_BOILERPLATE.format(f'{body}<ul>{anchors}</ul>', footer)}"


def _number(pattern: str, target: str) -> int | None:
    match = re.fullmatch(pattern, target)
    return 0 if target == "/" else int(match[1]) if match else None


def binary_tree(
    with_prose: bool = False,
    more: Callable[[int], Iterable[int]] = lambda n: (),
    last: int = tree.NODES - 1,
    frame: Callable[..., str] = html,
) -> Site:
    def site(target: str) -> str | None:
        if (n := _number(tree.NODE_PATH.pattern, target)) is None or n > last:
            return None
        others = [m for m in ((n - 1) // 2, *tree.children(n, last + 1), *more(n)) if 0 <= m <= last]
        body = f"<h1>Node {n}</h1><p>{prose(n) if with_prose else f'This is node number {n} of the tree.'}</p>"
        return frame(body, *((tree.path_of(m), f"Node {m}") for m in others), title=f"Node {n}")

    return site


def calendar(
    text: Callable[[date], str] = lambda day: "There are no events on this day.",
    first: date = date.min,
    last: date = date.max,
    start: date | None = None,
) -> Site:
    def site(target: str) -> str | None:
        match = re.fullmatch(r"/calendar/(\d{4}-\d\d-\d\d)", target)
        if not match and target != "/":
            return None
        day = date.fromisoformat(match[1]) if match else start or date.today()
        near = [other for other in (day - timedelta(1), day, day + timedelta(1)) if first <= other <= last]
        heading = day.strftime("%A, %d %B %Y")
        links = [(f"/calendar/{other}", other.strftime("%d %B")) for other in near]
        return html(f"<h1>{heading}</h1><p>{text(day)}</p>", *links, title=heading, footer=f"Visitor {random.random()}")

    return site


def month_calendar(target: str) -> str | None:
    """Months and days under different paths, and a date only in the text."""
    if (month := _number(r"/events\?month=(-?\d+)", target)) is not None:
        days = [(f"/day/{month}x{day}", day) for day in range(1, 31)]
        return html("<h1>Events</h1>", *((f"/events?month={month + step}", "More") for step in (-1, 1)), *days)
    return (
        html(f"<p>Nothing is planned for {escape(target.partition('x')[2])} May, in month {escape(target[5:])}.</p>")
        if target.startswith("/day/")
        else None
    )


def facets(target: str) -> str | None:
    names = [_WORDS[n] for n in range(16)]
    if (item := _number(r"/product/(\d)", target)) is not None and target != "/":
        return html(f"<p>{prose(('product', item))}</p>")
    if target != "/" and not target.startswith("/shop"):
        return None
    chosen = {escape(name) for name, _ in parse_qsl(target.partition("?")[2])}
    filters = [("/shop?" + "&".join(f"{each}=1" for each in sorted(chosen ^ {name})), name) for name in names]
    pick = random.Random(" ".join(sorted(chosen)))
    products = [(f"/product/{n}", prose(n, 3)) for n in range(10) if not chosen or pick.random() < 0.6]
    return html(f"<h1>Showing {', '.join(sorted(chosen))}</h1><p>{len(products)} results</p>", *filters, *products)


def endless_path(target: str) -> str:
    return html("<p>Always the same page.</p>", ("foo/", "foo"), ("bar/", "bar"), ("foo/bar/", "both"))


def tarpit(target: str) -> str:
    """Random words for paths, text and the number of links."""
    pick = random.Random(target)
    paths = ["/maze/" + "/".join(pick.choices(_WORDS, k=4)) for _ in range(pick.randint(2, 7))]
    return html(f"<p>{prose(target)}</p>", *((path, pick.choice(_WORDS)) for path in paths))


def shop(items: int = 3000, per_list: int = 20, name: Callable[[int], str] = lambda n: f"Item {n}") -> Site:
    def site(target: str) -> str | None:
        if (n := _number(r"/list/(\d+)", target)) is not None:
            listed = [(f"/item/{m}", name(m)) for m in range(n * per_list, (n + 1) * per_list)]
            return html("<h1>Our items</h1>", *listed, *[(f"/list/{n + 1}", "Next")] * ((n + 1) * per_list < items))
        n = _number(r"/item/(\d+)", target)
        return None if n is None else html(f"<h1>{name(n)}</h1><p>Order it today.</p>")

    return site


def comic(
    pages: int = 5000,
    picture: Callable[[int], str] = lambda n: f'<img src="/strips/{n}.png">',
    frame: Callable[..., str] = html,
) -> Site:
    def site(target: str) -> str | None:
        if (n := _number(r"/comic/(\d+)", target)) is None:
            return None
        return frame(picture(n), *((f"/comic/{m}", "Turn") for m in (n - 1, n + 1) if 0 < m < pages))

    return site


def bare(body: str, *links: Link) -> str:
    return body + "".join(f'<a href="{href}">{text}</a>' for href, text in links)


def wiki(pages: int = 20_000) -> Site:
    slugs = [f"{_WORDS[n % 2000].title()}_{_WORDS[n // 2000]}{n}" for n in range(pages)]
    numbers = {f"/wiki/{slug}": n for n, slug in enumerate(slugs)} | {"/": 0}

    def site(target: str) -> str | None:
        if (n := numbers.get(target)) is None:
            return None
        others = [(n + 1) % pages, *random.Random(n).sample(range(pages), 6)]
        return html(f"<p>{prose(n)}</p>", *((f"/wiki/{slugs[m]}", slugs[m]) for m in others))

    return site


def taxonomy(children: Callable[[str], int] = lambda path: 5 * (path.count("/") < 6)) -> Site:
    """A strict tree: no page is linked from anywhere but its parent and its children."""

    def site(target: str) -> str | None:
        path = "/life" if target == "/" else target
        if not path.startswith("/life"):
            return None
        names = [f"{prose((path, n), 1)}{'abcdefghijklmnop'[n]}" for n in range(children(path))]
        return html(f"<p>{prose(path)}</p>", *((f"{escape(path)}/{name}", name) for name in names))

    return site


def editions(count: int = 12, chapters: int = 12, sections: int = 12) -> Site:
    """One manual under many paths: exact copies, and versions that differ only by their number."""

    def site(target: str) -> str | None:
        if target == "/":
            return html("", *((f"/{_WORDS[n]}/", _WORDS[n]) for n in range(count)))
        _, edition, *parts, _ = target.split("/")
        below = [(f"{n}/", prose((parts, n), 2)) for n in range((chapters, sections, 0)[len(parts)])]
        return html(f"<p>{prose(parts)}</p>", *below, footer=f"Version 3.{_WORDS.index(edition) // 3}")

    return site


def path_filters(target: str) -> str:
    names, chosen = _WORDS[:16], set(escape(target).split("/")) - {""}
    filters = [("/" + "".join(f"{each}/" for each in sorted(chosen ^ {name})), name) for name in names]
    shown = [f"<p>{prose(n, 3)}</p>" for n in range(10) if not chosen or random.Random(f"{target}{n}").random() < 0.6]
    return html("".join(shown), *filters)


def catalogue(items: int = 500_000) -> Site:
    def site(target: str) -> str | None:
        if (n := _number(r"/item/(\d+)", target)) is None:
            return None
        return html(
            f"<p>{prose(n)}</p>", *((f"/item/{m}", "Related") for m in random.Random(n).sample(range(items), 5))
        )

    return site
