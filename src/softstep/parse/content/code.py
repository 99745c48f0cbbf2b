"""Makes each block of code one plain `pre` that names its language, without line numbers and tooltips."""

import re
from itertools import islice
from typing import cast

from turbohtml import Element, Text

_NO_CODE = (
    "span:is(.linenos, .lineno, .line-number, .linenumber, .ln, .lnt, [class$=-line-number]), "
    ".line-numbers-rows, .gutter, a.ln, button, .ttc, [role=tooltip], [hidden]"
)
_LANGUAGE = re.compile(
    r"(?:^| )(?:(?:mw-highlight-)?lang(?:uage)?-|highlight-(?:source-)?|brush: ?|(?:sourceCode|code|file|hljs) |src-)"
    r"([A-Za-z][\w+#.-]{0,30})"
)
_NO_LANGUAGE = frozenset({"default", "none", "text", "plain", "plaintext", "notranslate", "block", "highlight"})
_WRAPPERS = 4
_SPACES = re.compile(r"[ \t\r\n]+")
_ONLY_NUMBERS = re.compile(r"\s*[0-9]+(?:\s+[0-9]+)*\s*")


def tidy(root: Element) -> None:
    for table in root.select("table:has(pre):not(:has(table))"):
        _leave_numbered_table(table)
    for listing in root.select("div.fragment:has(> div.line), xmp, listing"):
        listing.tag = "pre"
    for span in {end.closest("code") for end in root.select("code br")}:
        if span and _stands_alone(span):
            _make_block(span)
    for span in cast(list[Element], root.xpath(".//code[contains(., '\n')][not(ancestor::pre)]")):
        for part in [each for each in span.descendants if isinstance(each, Text)]:
            part.replace_with(Text(_SPACES.sub(" ", part.text)))
    for block in root.select("pre"):
        language = _language(block)
        block.remove(_NO_CODE)
        _keep_line_ends(block)
        text = block.text
        block.attrs.clear()
        block.set_text(text)
        if language:
            block.attrs["class"] = f"language-{language}"


def _stands_alone(span: Element) -> bool:
    is_alone = isinstance(span.parent, Element) and span.parent.tag in ("p", "div", "blockquote", "dd")
    beside = [*span.previous_siblings, *span.next_siblings] if is_alone else []
    return is_alone and not span.closest("pre") and not any(each.text.strip() for each in beside)


def _make_block(span: Element) -> None:
    """Older manuals set a listing as one `code`, whose lines end with `br`. Its other white space means nothing."""
    for end in span.select("br"):
        end.replace_with(Text("\0"))
    lines = (_SPACES.sub(" ", line).strip(" ").replace("\xa0", " ") for line in span.text.split("\0"))
    span.tag = "pre"
    span.set_text("\n".join(lines).strip("\n"))


def _leave_numbered_table(table: Element) -> None:
    cells = table.select("td")
    if len(cells) == 2 and _ONLY_NUMBERS.fullmatch(cells[0].text) and not table.select_one("th"):
        cells[0].extract()
        for part in (table, *table.select("tbody, tr, td")):
            part.tag = "div"


def _keep_line_ends(block: Element) -> None:
    """Highlighters end a line with `br`, or give it an element of its own."""
    for end in block.select("br"):
        end.replace_with(Text("\n"))
    for line in block.select("div, p, li"):
        after = line.next_sibling
        is_ended = line.text.endswith("\n") or (isinstance(after, Text) and after.text.startswith("\n"))
        if not is_ended:
            if isinstance(after, Text) and not after.text.strip():
                after.extract()
            line.append(Text("\n"))


def _language(block: Element) -> str | None:
    """The nearest name holds: on the code, on its block, or on a wrapper."""
    above = [each for each in islice(block.ancestors, _WRAPPERS) if isinstance(each, Element) and each.tag == "div"]
    for element in (*block.select("code")[:1], block, *above):
        named = element.attr("data-language") or element.attr("data-lang") or element.attr("data-code-language")
        found = _LANGUAGE.findall(f"language-{named}" if named else element.attr("class") or "")
        if names := [name.lower() for name in found if name.lower() not in _NO_LANGUAGE]:
            return str(names[0])
    return None
