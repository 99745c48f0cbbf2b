"""What does a page's own markup say about where its content is? It needs no other page of the site."""

import re
from functools import cache, partial

from turbohtml import Element

from softstep.parse.blocks import ADVERTS

_UNSEEN = (
    "script:not([type^='math/tex' i]), style, template, iframe, noembed, noframes, dialog, select, textarea, datalist"
)
_AROUND = "nav, aside, header, footer, [role=navigation], [role=banner], [role=contentinfo], [role=complementary]"
_NEVER_CONTENT = (
    ":is(div, ins, aside, section, form, figure, table, ul, li, p)"
    f":is({ADVERTS}, [role=search], [role=dialog], #comments.comments-area, .comment-respond, #disqus_thread)"
)
_NAMED = re.compile(
    r"(?:^|[ _-])(?:(?:top|side|main|site|sub)?(?:nav|menu)(?:bar|igation|header|footer)?|breadcrumbs?|sidebar|footer|"
    r"masthead|related|share|social|cookies?)(?:$|[ _-])",
    re.IGNORECASE,
)
_MAY_BE_NAMED = "nav, [role=navigation], :is(div, ul, table, aside, footer, header):is([id], [class])"
_MAX_SHADOWS = 1000
_LEAST_MAIN_SHARE = 0.02
"""A `main` with less of its page's text than this is a shell, or is misplaced."""


def size_of(element: Element) -> int:
    return sum(map(len, element.stripped_strings))


def unlinked_size(element: Element) -> int:
    return size_of(element) - sum(map(size_of, element.select("a[href]")))


def clear(body: Element) -> None:
    """Remove what no reader sees. Elements that nest in their own kind are flattened, so that no text is read often."""
    for shadow in body.select("template[shadowrootmode]")[:_MAX_SHADOWS]:
        shadow.replace_with(Element("div", children=[each.extract() for each in shadow.children[0].children]))
    body.remove(_UNSEEN)
    body.strip_tags("a a, pre pre, sup :is(sup, sub) :is(sup, sub), sub :is(sup, sub) :is(sup, sub)")


def main_part(body: Element) -> Element:
    """Its `main`, or else the body without its header, footer, menus and sidebars."""
    mains = [each for each in body.select("main, [role=main]")[:20] if each.attr("hidden") is None]
    outermost = [each for each in mains if not any(above in mains for above in each.ancestors)]
    if len(outermost) == 1 and len(outermost[0].text.strip()) > _LEAST_MAIN_SHARE * len(body.text.strip()):
        root = mains[-1] if len(mains) == 2 and mains[-1].select_one("h1") else outermost[0]
        _bring_title(body, root)
    else:
        root = body
        for part in body.select(_AROUND):
            is_own = isinstance(part.parent, Element) and part.parent.closest("article, section")
            if not (is_own or _holds_content(part) or _is_note(part)):
                part.extract()
    for part in root.select(_NEVER_CONTENT):
        if not _holds_content(part) and not _is_section(part):
            part.extract()
    return root


def _bring_title(body: Element, main: Element) -> None:
    """Some sites put the page's heading above `main`, with a lead. One that links is the site's name."""
    if main.select_one("h1") is None:
        above = [each for each in body.select("h1")[:5] if not (each.closest("a, nav, aside") or each.select_one("a"))]
        if len(above) == 1 and not above[0].closest("header, [role=banner], footer"):
            around = set(main.ancestors)
            banner = [each for each in (above[0], *above[0].ancestors) if each not in around][-1]
            parts = banner.select("h1, p:not(nav p, form p, aside p)") if isinstance(banner, Element) else []
            lead = parts[parts.index(above[0]) + 1 :] if above[0] in parts else []
            for at, part in enumerate([above[0], *lead]):
                main.insert(at, part.extract())


def _holds_content(part: Element) -> bool:
    heading = part.select_one("h1")
    is_titled = heading is not None and not (heading.closest("a") or heading.select_one("a:not([href^='#'])"))
    return is_titled or part.select_one("main, article h1") is not None


def _is_note(part: Element) -> bool:
    return part.tag == "aside" and "note" in f"{part.attr('role')} {part.attr('class')}"


def _is_section(part: Element) -> bool:
    """A manual names a section's id after its heading, which may be about adverts."""
    return part.tag == "section" and bool(part.attr("id"))


def drop_menus(root: Element, *, outermost_only: bool = False) -> None:
    """Go by the usual names, where a block is mostly links."""
    whole = cache(partial(size_of, root))
    outermost = (each for each in root.children if isinstance(each, Element) and each.tag in ("div", "ul"))
    for part in list(outermost) if outermost_only else root.select(_MAY_BE_NAMED):
        is_menu = part.tag == "nav" or part.attr("role") == "navigation"
        if (is_menu or _NAMED.search(f"{part.attr('id')} {part.attr('class')}")) and not _holds_content(part):
            size, links = size_of(part), part.select("a[href]")
            is_own_contents = links and all((link.attr("href") or "").startswith("#") for link in links)
            is_light = size < whole() / 2 and (is_menu or (links and unlinked_size(part) < max(size / 2, 200)))
            if is_light and not (is_own_contents and part.closest("article, section")):
                part.extract()
