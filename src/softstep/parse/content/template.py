"""What does a site put around its pages' content? Learned from a few pages of one layout, and cut from any.

The pages are walked together, from the top down. A block that most of them have in the same place is template if its
text is what they share, or is links. The walk follows the blocks that hold each page's own text. Where that text
spreads out into paragraphs and sections, it has reached the content, and only the edges are still trimmed.

When in doubt a block stays: a menu too many is a blemish, and a price too few is a loss.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median_high
from typing import NamedTuple, TypedDict

from turbohtml import Element, Node, Text

from softstep.parse.content.landmarks import size_of, unlinked_size

STAGES = (4, 10, 24)
"""A template is learned from a layout's first pages, when there are so many. After the last time it never changes."""
_LEAST_SAMPLES = STAGES[0]

_USUAL = 0.6
"""A block is a fixture of the content if this share of the pages have it."""
_SHARED = 0.5
"""A run of text is shared if more than this share of the pages that have its block have it too."""
_FRAMED = 0.85
"""If one child has this share of a block's own text, the others are its frame."""
_LARGE = 0.35
"""The walk goes on into a child with this share, even inside the content."""
_KNOWN = 0.3
"""A block is the one that was learned if it has this share of what that had on most pages."""
_LINK_WEIGHT = 0.1
_SHORT_CHARS = 400
_LINE_CHARS = 80
_STRAY_CHARS = 60
"""So much unlinked text of the page's own, such as a date, does not make a block of many links content."""
_MAX_DEPTH, _MAX_CHILDREN = 16, 60
_CONTAINERS = frozenset(
    "div main article section header footer aside form center span font table tbody tr td".split()  # noqa: SIM905
)
_LANDMARKS = frozenset({"nav", "header", "footer", "aside"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_DIGITS = re.compile("[0-9]+")
_LETTER = re.compile(r"[^\W\d_]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?|\d\d?[./]\d\d?[./]\d{4}|(?:\w+ \d\d?,|\d\d? \w+) \d{4}")
_BODY = re.compile(rb"<body[\s>]", re.IGNORECASE)
_FIRST_BLOCK = re.compile(rb"<(div|header|nav|main|table|section|article|center|form|h[1-6]|p)\b([^<>]{0,500})", re.I)
_NAME = re.compile(rb"""\b(class|id)\s*=\s*["']?([a-z_-]+)""", re.IGNORECASE)


class Fixture(TypedDict):
    """A block of the template. Another page may have something of its own in the same place."""

    most_chars: int
    """Of unlinked text."""
    most_own_chars: int
    """Of unlinked text that is not in `runs`."""
    runs: list[str]
    """The text and pictures that its pages shared."""


class Template(TypedDict):
    """Of one block's children. It is stored as JSON."""

    blocks: dict[str, Fixture]
    """Those to cut, by signature."""
    lines: list[str]
    """Short blocks that are cut only while they read just so, dates apart. "In stock" may be on most pages, not all."""
    inner: dict[str, "Template"]
    is_frame: bool
    """Otherwise only the first and last children are cut."""


NOTHING = Template(blocks={}, lines=[], inner={}, is_frame=False)
"""For a layout whose landmarks leave nothing more to cut."""


class Sample(NamedTuple):
    root: Element
    names: frozenset[str]
    """What it calls itself and its neighbours. A menu repeats these, with or without a link."""


def layout_of(body: bytes) -> str:
    """What tells a site's themes apart without parsing: the first block of the page."""
    start = _BODY.search(body)
    if not (block := _FIRST_BLOCK.search(body, start.end() if start else 0)):
        return ""
    names = {kind.lower(): name for kind, name in _NAME.findall(block[2])}
    return b" ".join([block[1], names.get(b"class") or names.get(b"id", b"")]).decode().lower()


# Cutting


def cut(parent: Element, template: Template) -> None:
    children = list(_signed(parent, {*template["blocks"], *template["inner"]}))
    for signature, child in children:
        if isinstance(child, Element) and (inner := template["inner"].get(signature)):
            cut(child, inner)
    if template["is_frame"]:
        doomed = [child for signature, child in children if _is_template(template, signature, child)]
    else:
        doomed = [*_edge(template, children), *_edge(template, children[::-1])]
    for child in doomed:
        child.extract()


def _edge(template: Template, children: list[tuple[str, Node]]) -> Iterator[Node]:
    for signature, child in children:
        if _is_template(template, signature, child):
            yield child
        elif not _is_title(child):
            return


def _is_title(node: Node) -> bool:
    return isinstance(node, Element) and node.tag in ("h1", "header")


def _is_template(template: Template, signature: str, node: Node) -> bool:
    if isinstance(node, Element) and signature in template["blocks"]:
        return _is_fixture(node, template["blocks"][signature], is_framing=template["is_frame"])
    return bool(template["lines"]) and _DATE.sub("", _line(node)).strip() in template["lines"]


def _is_fixture(element: Element, fixture: Fixture, *, is_framing: bool) -> bool:
    """Inside the content it must read as it did. A frame may be reworded or translated, but not become a section."""
    if (unlinked := unlinked_size(element)) > fixture["most_chars"]:
        return False
    has_heading = element.select_one("h1, h2, h3") is not None
    if element.tag in _LANDMARKS or (is_framing and not (has_heading and unlinked > _STRAY_CHARS)):
        return True
    runs = set(fixture["runs"])
    if not runs or sum(map(len, runs & _runs(element))) >= _KNOWN * sum(map(len, runs)):
        return is_framing or _own_size(_parts(element)[0], runs) <= fixture["most_own_chars"]
    return not has_heading and unlinked < _LINK_WEIGHT * size_of(element)


def _run(text: str) -> str:
    return " ".join(_DIGITS.sub("", text[:_LINE_CHARS]).split())


def _runs(element: Element) -> set[str]:
    pictures = [(each.attr("src") or "").rpartition("/")[2][:_LINE_CHARS] for each in element.select("img")]
    return {*(run for run in map(_run, element.stripped_strings) if _LETTER.search(run)), *filter(None, pictures)}


def _own_size(texts: list[str], runs: set[str]) -> int:
    return sum(len(text) for text in texts if _run(text) not in runs)


def _line(node: Node) -> str:
    if len(text := node.text) > 10 * _SHORT_CHARS:
        return ""
    is_plain = not (isinstance(node, Element) and (node.tag in (*_HEADINGS, "pre") or node.select_one("h2")))
    return " ".join(text.split()) if is_plain else ""


def _children(parent: Element) -> list[Node]:
    """Those that show something. Of very many, only the first and the last."""
    nodes = parent.children
    nodes = nodes if len(nodes) <= 4 * _MAX_CHILDREN else [*nodes[: 2 * _MAX_CHILDREN], *nodes[-2 * _MAX_CHILDREN :]]
    return [node for node in nodes if isinstance(node, Element | Text) and _shows(node)]


def _shows(node: Element | Text) -> bool:
    if next(node.stripped_strings, None):
        return True
    return isinstance(node, Element) and (node.tag == "img" or node.select_one("img") is not None)


def _names_of(element: Element) -> list[str]:
    """The most particular first."""
    tag, name, classes = element.tag, element.attr("id"), _DIGITS.sub("", element.attr("class") or "").split()
    by_class = [f"{tag}.{'.'.join(classes)}", f"{tag}.{classes[0]}"] if classes else [tag]
    return [f"{tag}#{name}", *by_class] if name else by_class


def _signed(parent: Element, known: set[str]) -> Iterator[tuple[str, Node]]:
    """A child's *signature* is its most particular name that is known. Of several alike, it also says which it is."""
    known, children = {each.partition(" ")[0] for each in known}, _children(parent)
    names = [
        next((name for name in _names_of(child) if name in known), "") if isinstance(child, Element) else ""
        for child in children
    ]
    totals, seen = Counter(names), Counter[str]()
    for name, child in zip(names, children, strict=True):
        seen[name] += 1
        place = "" if totals[name] == 1 else " last" if seen[name] == totals[name] else f" {seen[name]}"
        yield name and name + place, child


# Learning


class _Block(NamedTuple):
    element: Element
    sample: Sample
    texts: list[str]
    """Its runs of text outside links."""
    labels: list[str]
    """And those inside."""


class _Weight(NamedTuple):
    """A block's characters, by kind."""

    shared: int
    linked: int
    named: int
    own: int

    @property
    def worth(self) -> float:
        return self.own + _LINK_WEIGHT * (self.linked + self.named)


def learn(samples: Sequence[Sample]) -> Template | None:
    """None if they share nothing."""
    if len(samples) < _LEAST_SAMPLES:
        return None
    return _learn([_block(sample.root, sample) for sample in samples], 0, is_aside=False)


def _block(element: Element, sample: Sample) -> _Block:
    return _Block(element, sample, *_parts(element))


def _parts(element: Element) -> tuple[list[str], list[str]]:
    labels = [text for link in element.select("a[href], button, label") for text in link.stripped_strings]
    if element.tag in ("a", "button", "label"):
        labels = list(element.stripped_strings)
    return list((Counter(element.stripped_strings) - Counter(labels)).elements()), labels


def _shared_runs(blocks: list[_Block]) -> set[str]:
    pages = Counter(run for block in blocks for run in _runs(block.element))
    return {run for run, count in pages.items() if count > _SHARED * len(blocks)}


def _fixture(blocks: list[_Block]) -> Fixture:
    runs = _shared_runs(blocks)
    return Fixture(
        most_chars=2 * max(sum(map(len, block.texts)) for block in blocks) + _SHORT_CHARS,
        most_own_chars=2 * median_high(_own_size(block.texts, runs) for block in blocks) + _STRAY_CHARS,
        runs=sorted(runs),
    )


def _weights(blocks: list[_Block]) -> list[_Weight]:
    pages = Counter(text for block in blocks for text in {*block.texts, *block.labels})
    shared = {text for text, count in pages.items() if count > _SHARED * len(blocks)}
    weights = []
    for _, sample, texts, labels in blocks:
        own = [text for text in texts if text not in shared]
        named = sum(len(text) for text in own if " ".join(text.split()) in sample.names)
        linked = sum(len(text) for text in labels if text not in shared)
        own_size = sum(map(len, own))
        weights.append(_Weight(sum(map(len, texts + labels)) - own_size - linked, linked, named, own_size - named))
    return weights


def _learn(parents: list[_Block], depth: int, *, is_aside: bool) -> Template | None:
    """`is_aside` is for a block beside the content that has some text of its own, such as a date or a price."""
    groups, lines = _grouped(parents)
    whole = dict(zip((id(each.sample) for each in parents), _weights(parents), strict=True))
    weights = {signature: _weights(blocks) for signature, blocks in groups.items()}
    shares = {
        signature: fmean(
            min(weight.worth / (whole[id(block.sample)].worth or 1), 1)
            for block, weight in zip(blocks, weights[signature], strict=True)
        )
        for signature, blocks in groups.items()
    }
    holders = [each for each, blocks in groups.items() if shares[each] >= _FRAMED and _is_container(blocks)]
    framed = {id(block.sample) for each in holders for block in groups[each]}
    has_title = any(
        _has_heading(blocks, weights[each]) for each, blocks in groups.items() if each not in holders
    ) and not any(block.element.select_one("h1") for each in holders for block in groups[each])
    is_frame = is_aside or (len(framed) >= _USUAL * len(parents) and not has_title)
    template = Template(blocks={}, lines=[] if is_aside else lines, inner={}, is_frame=is_frame)
    for signature, blocks in groups.items():
        is_usual = len(blocks) >= _USUAL * len(parents)
        is_large = signature in holders or (shares[signature] >= _LARGE and is_usual and " " not in signature)
        if not is_large and (is_frame or is_usual) and _is_furniture(blocks, weights[signature], is_frame=is_frame):
            template["blocks"][signature] = _fixture(blocks)
            continue
        goes_on = (is_large or is_frame) and depth < _MAX_DEPTH and _is_container(blocks)
        if goes_on and (inner := _learn(blocks, depth + 1, is_aside=is_aside or not is_large)):
            template["inner"][signature] = inner
    return template if template["blocks"] or template["lines"] or template["inner"] else None


def _grouped(parents: list[_Block]) -> tuple[dict[str, list[_Block]], list[str]]:
    """The children that enough of the pages have, by signature, and the lines that most have."""
    children = [_children(parent.element) for parent in parents]
    pages = Counter(
        name
        for nodes in children
        for name in {name for node in nodes if isinstance(node, Element) for name in _names_of(node)}
    )
    # An id is shared if it is as common as the rest of the name. Otherwise it is a page's own, or a state.
    known = {name for name, count in pages.items() if count >= _LEAST_SAMPLES}
    groups = defaultdict[str, list[_Block]](list)
    for parent in parents:
        for signature, child in _signed(parent.element, known):
            if signature and isinstance(child, Element) and signature.partition(" ")[2] in ("", "1", "2", "3", "last"):
                groups[signature].append(_block(child, parent.sample))
    lines = Counter(line for nodes in children for line in set(map(_line, nodes[:8] + nodes[-8:])))
    usual = [line for line, count in lines.items() if line and count >= max(_USUAL * len(parents), _LEAST_SAMPLES)]
    common = {each: blocks for each, blocks in groups.items() if len(blocks) >= _LEAST_SAMPLES}
    return common, sorted(filter(None, {_DATE.sub("", line).strip() for line in usual}))


def _is_container(blocks: list[_Block]) -> bool:
    """A row of several cells may be one of data. It counts only if a cell has blocks of its own."""
    first = blocks[0].element
    is_data = first.tag == "table" and not any(each.element.select_one("td :is(h1, h2, table)") for each in blocks)
    return first.tag in _CONTAINERS and not is_data


def _has_heading(blocks: list[_Block], weights: list[_Weight]) -> bool:
    """One that differs from page to page, and so is no name of the site or of a menu."""
    headings = [each.element if each.element.tag in _HEADINGS else each.element.select_one("h1, h2") for each in blocks]
    texts = [heading.text for heading in headings if heading is not None and not heading.closest("nav")]
    return len(set(texts)) > _SHARED * len(blocks)


def _is_furniture(blocks: list[_Block], weights: list[_Weight], *, is_frame: bool) -> bool:
    if _has_heading(blocks, weights) or blocks[0].element.tag in (*_HEADINGS, "pre"):
        return False
    if not any(map(sum, weights)) and all(each.element.select_one("a img") for each in blocks) and _shared_runs(blocks):
        return True  # a banner of logos
    verdicts = [_is_menu(*each, is_frame=is_frame) for each in zip(blocks, weights, strict=True)]
    return fmean(verdicts) >= _USUAL


def _is_menu(block: _Block, weight: _Weight, *, is_frame: bool) -> bool:
    """Or a notice. Inside the content, links alone are not enough: they may be an index, or a list of references."""
    element, size = block.element, sum(weight)
    if not size:
        return is_frame and element.select_one("a img") is not None and len(element.select("img")) == 1
    if weight.own > (_STRAY_CHARS if len(block.labels) > 4 or element.tag in _LANDMARKS else 0):
        return False
    if not block.labels and size <= _LINE_CHARS:
        return False
    if is_frame:
        return weight.own <= (1 - _USUAL) * size
    if element.tag in _LANDMARKS:
        return not all((link.attr("href") or "").startswith("#") for link in element.select("a[href]"))
    if element.select_one("h2, h3, h4, pre"):
        return weight.shared >= _FRAMED * size and sum(map(len, block.labels)) > size / 2
    return weight.shared >= (_USUAL if size > _SHORT_CHARS else 0.1) * size and size_of(element) > 0
