"""Which files does a stylesheet or a `srcset` ask for, and how is it made to ask for others?

One pass over the text, by the tokens of CSS Syntax, 4: what is inside a comment or a plain string is no reference.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

MAX_LINKS = 100_000
MAX_REFERENCE_CHARS = 65_536

_SPACE = " \t\r\n\f"
_ESCAPE = r"(?s)\\(?:([0-9a-fA-F]{1,6})(?:\r\n|[ \t\r\n\f])?|\r\n|[\r\n\f]|(.))"


def css_references(body: bytes, charset: str | None) -> list[str]:
    """As the sheet wrote them, repeats included, without `data:` URLs and bare fragments."""
    return list(islice(style_references(decode_sheet(body, charset)), MAX_LINKS))


def decode_sheet(body: bytes, charset: str | None) -> str:
    import webencodings

    # BOM, then header, then @charset, then UTF-8 (CSS Syntax, 3.2).
    encoding = webencodings.lookup(charset) if charset and charset.isascii() else None
    if encoding is None and (declared := re.match(rb'@charset "([\w.:-]{1,40})";', body)):
        label = declared[1].decode()
        encoding = None if label.lower().startswith("utf-16") else webencodings.lookup(label)
    text: str = webencodings.decode(body, encoding or "utf-8")[0]
    return text


def is_file(reference: str) -> bool:
    return 0 < len(reference) <= MAX_REFERENCE_CHARS and not reference[:5].lower().startswith(("data:", "#"))


@cache
def _tokens() -> re.Pattern[str]:
    # Every branch that begins also ends, at the end of the text if need be, so nothing is scanned twice.
    return re.compile(
        r"""(?=[/"'@(){};\\ui])(?:/\*.*?(?:\*/|\Z)"""
        r"""|"(?P<double>(?:[^"\\\n]++|\\\r\n|\\.)*+)"?|'(?P<single>(?:[^'\\\n]++|\\\r\n|\\.)*+)'?"""
        r"""|(?<![\w-])url\(\s*+(?:(?P<url>(?=["']))|(?P<bare>(?:[^)\\]++|\\.)*+)\)?)"""
        r"""|(?P<set>image-set\()|(?P<rule>@import|@namespace)|(?P<mark>[(){};])|\\.)""",
        re.IGNORECASE | re.DOTALL,
    )


def style_references(text: str) -> Iterator[str]:
    return (reference for _, reference in _references(text))


def rewrite_style(text: str, replace: Callable[[str], str]) -> str:
    """With each reference replaced. No replacement can end its string, or the `style` element around it."""
    parts, done = [], 0
    for token, reference in _references(text):
        escaped = re.sub(r'[\x00-\x1f"\\<]', lambda match: f"\\{ord(match[0]):x} ", replace(reference))
        parts += [text[done : token.start()], f'url("{escaped}")' if token.lastgroup == "bare" else f'"{escaped}"']
        done = token.end()
    return "".join(parts) + text[done:]


def _references(text: str) -> Iterator[tuple[re.Match[str], str]]:
    expected = False  # is the next string a URL?
    in_namespace = False  # its URL is a name, not a file
    depth = 0  # of parentheses, counted from an image-set's own
    for token in _tokens().finditer(text):
        kind = token.lastgroup
        if kind == "mark":
            expected = False
            if token[0] not in "()":
                in_namespace, depth = False, 0
            elif depth:
                depth += 1 if token[0] == "(" else -1
        elif kind == "rule":
            expected = token[0].lower() == "@import"
            in_namespace = not expected
        elif kind == "set":
            depth = 1
        elif kind == "url":
            expected, depth = True, depth and depth + 1
        elif kind:
            wanted = (expected or kind == "bare" or depth == 1) and not in_namespace
            if wanted and token.end() - token.start() <= MAX_REFERENCE_CHARS:
                reference = re.sub(_ESCAPE, _unescape, token[kind]).strip(_SPACE)
                if is_file(reference):
                    yield token, reference
            expected = False


def _unescape(match: re.Match[str]) -> str:
    if not match[1]:
        return match[2] or ""
    code = int(match[1], 16)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def srcset_references(value: str) -> Iterator[str]:
    return (reference for reference, _ in _candidates(value))


def rewrite_srcset(value: str, replace: Callable[[str], str]) -> str:
    """A picture whose replacement is empty is left out."""
    replaced = ((replace(reference), size) for reference, size in _candidates(value))
    return ", ".join(f"{reference} {size}".rstrip() for reference, size in replaced if reference)


def _candidates(value: str) -> Iterator[tuple[str, str]]:
    """A URL may hold commas; only those at its end separate (HTML, "parse a srcset attribute")."""
    for match in re.finditer(r"([^\s,]\S*+)(?:(?<=,)|((?:[^,(]++|\([^)]*+\)?)*+))", value, re.ASCII):
        yield match[1].rstrip(","), (match[2] or "").strip()
