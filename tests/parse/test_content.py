"""A page's content, as Markdown and as text. The Markdown is judged by what a CommonMark parser makes of it."""

import lxml.html
import pytest
from fidelity import RENDER
from mazes import prose

from softstep.parse.content.chunks import chunks_of
from softstep.parse.content.extract import extract, learn_template
from softstep.parse.html import parse_tree

URL = "http://a.test/docs/page?x=1/2"


def tree(html):
    return parse_tree(html.encode(), "utf-8")


def content(html, template=None, select=None):
    return extract(tree(html), URL, template, select)


MARKDOWN = {
    "a permalink mark": ("<h2>Use<a href=#use class=headerlink>¶</a></h2>", "## Use"),
    "a heading that links to itself": ("<h2><a href=#use>Use</a></h2>", "## Use"),
    "an edit link": ("<h2>Use <a href='?action=edit&section=1'>edit</a></h2>", "## Use"),
    "MediaWiki's edit link": ("<h2>Use<span class=mw-editsection>[<a href=/e>edit</a>]</span></h2>", "## Use"),
    "a heading that folds": ("<h2><button>Use</button></h2><button>Copy</button>", "## Use"),
    "a language on the wrapper": ("<div class=highlight-python3><div><pre>x</pre></div></div>", "```python3\nx\n```"),
    "a language on the code": ("<pre><code class=language-sql>a > b</code></pre>", "```sql\na > b\n```"),
    "empty lines in code": ("<pre>a\n\n\n\n  b</pre>", "```\na\n\n\n\n  b\n```"),
    "a fence in code": ("<pre>```\n\n\n\nx</pre>", "````\n```\n\n\n\nx\n````"),
    "line numbers": ("<pre><span class=linenos>1</span>a\n<span class=linenos>2</span>b</pre>", "```\na\nb\n```"),
    "a column of line numbers": ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
    "an element for each line": ("<pre><div>a</div><div>b</div></pre>", "```\na\nb\n```"),
    "code whose lines end with br": ("<p><code>\n  a  b<br>\n  &nbsp;&nbsp;c\n</code></p>", "```\na b\n  c\n```"),
    "code in a cell": (
        "<table><tr><th>A<th>B<tr><td>x<td><pre>a\n  b|c</pre></table>",
        "| A | B |\n| --- | --- |\n| x | `a`<br>\xa0\xa0`b\\|c` |",
    ),
    "cells that span": (
        "<table><tr><th>A<th>B<tr><td rowspan=2>1<td>2<tr><td>3</table>",
        "| A | B |\n| --- | --- |\n| 1 | 2 |\n|  | 3 |",
    ),
    "a table for layout": ("<table><tr><td><h1>T</h1><p>x<td>y</table>", "# T\n\nx\n\ny"),
    "a definition": ("<dl><dt>term<dd>its meaning</dl>", "**term**\n\nits meaning"),
    "a power": ("10<sup>3</sup> litres", "10<sup>3</sup> litres"),
    "MathJax": ("<span class=math>\\(a_1 * b_2\\)</span>", "$a_1 * b_2$"),
    "MathML": ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "$\\frac{1}{x^{2}}$"),
    "a lazy picture": ("<img src='data:,' data-src=a.png alt='A cat'>", "![A cat](http://a.test/docs/a.png)"),
    "a link beside the page": ("<a href=b#c title=t>b</a>", "[b](http://a.test/docs/b#c)"),
    "a link with only a query": ("<a href=?y>b</a>", "[b](http://a.test/docs/page?y)"),
    "a script for a link": ("<a href=' javascript:go()'>b</a>", "b"),
    "an icon for a link": ("a <a href=/b><i class=fa></i></a><a href=/c><svg></svg></a>", "a"),
    "emphasis in any script": ("<em>π</em>, <b>слово</b> <i>x</i>", "*π*, **слово** *x*"),
    "emphasis that marks cannot give": ("語<em>(π)</em>語", "語<em>(π)</em>語"),
    "its tags in code": ("<code>&lt;em>a&lt;/em></code>", "`<em>a</em>`"),
    "a line's end in inline code": ("use <code>-h\n   <var>host</var></code>", "use `-h host`"),
    "a tooltip in code": ("<div class=fragment><div class=line>a</div><div class=ttc>b</div></div>", "```\na\n```"),
    "a diagram's labels": ("<svg><title>x</title><text>ATTACH</text><text>expr</text></svg>", "ATTACH expr"),
    "TeX that a script typesets": (
        "<script src=MathJax.js></script>\\( a^* \\) <code>\\(b\\)</code>",
        "$a^*$ `\\(b\\)`",
    ),
    "a button beside a heading": ("<h1>A<button><img src=c.svg alt=Copy></button></h1>", "# A"),
    "a pager": ("<p>Next: <a href=b accesskey=n rel=next>B</a></p><p>a", "a"),
    "a heading and a rule in a table": (
        "<table><tr><td colspan=2><h2>F</h2><tr><td>int<td>f<tr><td colspan=2>&nbsp;<tr><td>void<td>g</table>",
        "## F\n\n| int | f |\n| --- | --- |\n| void | g |",
    ),
    "Javadoc's grid": (
        "<div class=two-column-summary><div class=table-header>A</div><div class=table-header>B</div><div>1</div>"
        "<div>2</div></div>",
        "| A | B |\n| --- | --- |\n| 1 | 2 |",
    ),
    "an arrow to the top": ("<p>a</p><p><a href=#top><img src=up.gif alt=Top></a></p><p>b", "a\n\nb"),
    "a hard space": ("<h2>1.&nbsp;Use</h2>", "## 1.\xa0Use"),
    "its entity in code": ("<code>&amp;#160;</code>", "`&#160;`"),
    "space between blocks": ("<h2>a</h2><span> </span><p>b", "## a\n\nb"),
    "tabs": (
        "<div role=tab>Mac</div><div role=tab>Linux</div><div role=tabpanel>brew</div><div role=tabpanel>apt</div>",
        "**Mac**\n\nbrew\n\n**Linux**\n\napt",
    ),
    "a footnote in an aside": ("<p>a</p><aside>the note</aside>", "a\n\nthe note"),
    "a shadow root": ("<div><template shadowrootmode=open><p>in</p></template></div><template>x</template>", "in"),
    "control characters": ("a\x1b[2Jb\x9bc", "a\\[2Jbc"),
}


@pytest.mark.parametrize(("html", "markdown"), MARKDOWN.values(), ids=list(MARKDOWN))
def test_markdown(html, markdown):
    assert content(f"<main>{html}</main>").markdown == markdown


TEXT = {
    "a power": ("10<sup>3</sup> litres", "10^3 litres"),
    "a sum in a power": ("2<sup>n+1</sup>", "2^(n+1)"),
    "an index": ("H<sub>2</sub>O", "H₂O"),
    "an ordinal": ("the 3<sup>rd</sup>", "the 3rd"),
    "a footnote's mark": ("in 1990<sup><a href=#n>2</a></sup>", "in 1990[2]"),
    "code": ("<pre>if a:\n\n    b &gt; c</pre>", "if a:\n\n    b > c"),
    "cells": ("<table><tr><td>1<td>2<tr><td>3<td>4</table>", "1 | 2\n3 | 4"),
    "a paragraph in a list": ("<ul><li><p>a</p><li><div><p>b</p></div></ul>", "* a\n* b"),
    "a picture": ("<figure><img src=a.png alt='A cat'><figcaption>A cat</figure>", "A cat"),
    "a reading": ("<ruby>東<rp>(<rt>とう<rp>)</rp>京<rt>きょう</ruby>", "東京"),
}


@pytest.mark.parametrize(("html", "text"), TEXT.values(), ids=list(TEXT))
def test_text(html, text):
    assert content(f"<main>{html}</main>").text == text


@pytest.mark.parametrize(
    "words", ["<script>alert(1)</script>", "# no heading", "[a](javascript:b)", "1. *a* _b_", "\xa0# a", "`a` &amp;"]
)
@pytest.mark.parametrize("place", ["<p>{}", "<table><tr><td>{}<td></table>", "<dl><dt>{}</dl>"])
def test_a_pages_words_never_become_markup(words, place):
    markdown = content(place.format(words.replace("&", "&amp;").replace("<", "&lt;"))).markdown
    assert lxml.html.fromstring(RENDER(markdown)).text_content().strip() == words.strip()


def test_a_lone_article_is_told_from_what_surrounds_it_and_keeps_its_picture():
    story = "".join(f"<p>{prose(n, 60)}.</p>" for n in range(6))
    comments = "".join(f"<div class=comment><p>{prose(-n, 30)}</p></div>" for n in range(1, 5))
    html = (
        "<html><meta property=og:type content=article><div class=article-body><h1>News</h1>"
        f"<p><img src=/a.jpg alt=Cat></p>{story}</div><div id=comments>{comments}</div>"
    )
    found = content(html)
    assert all(prose(n, 60) in found.text for n in range(6)) and prose(-1, 30) not in found.text
    assert "![Cat](http://a.test/a.jpg)" in found.markdown


def test_select_names_the_content():
    html = "<nav>menu</nav><main><p class=a>one<p>two</main><footer><p class=a>three</footer>"
    assert content(html, select=".a").markdown == "one\n\nthree"


def shop(n, own=None):
    menu = "".join(f"<a href=/{each}>Aisle {each}</a> " for each in range(8))
    own = own or f"<h1>Item {n}</h1><p>{prose(n, 60)}</p><p>{prose(-n, 30)}</p><span class=p>{n}9 €</span>"
    return f"<div class=a>{menu}</div><div class=b>{own}</div><div class=c>{prose('small print', 40)}</div>"


@pytest.fixture(scope="module")
def template():
    return learn_template(tree(shop(n)) for n in range(1, 11))


def test_what_a_sites_pages_share_is_cut_without_any_landmark(template):
    assert content(shop(77), template).text == f"Item 77\n\n{prose(77, 60)}\n\n{prose(-77, 30)}\n\n779 €"


def test_pages_that_all_show_one_list_do_not_make_it_a_template():
    def listing(n):
        return "<div id=list>" + "".join(f"<div><a href=/p{at}>Post {at}</a></div>" for at in range(50 + n)) + "</div>"

    assert "Post 49" in content(listing(0), learn_template(tree(listing(n)) for n in range(4))).text


def test_an_index_of_links_is_content(template):
    links = "".join(f"<li><a href=/i{n}>Item {n}</a>" for n in range(30))
    assert content(shop(0, f"<ul>{links}</ul>"), template).markdown.count("](") == 30


def test_a_block_of_the_template_stays_where_it_holds_much_more(template):
    assert prose("essay", 400) in content(shop(5).replace(prose("small print", 40), prose("essay", 400)), template).text


def man_page(n, last="<p>Part of the <a href=git>git(1)</a> suite</p>", day="2025-10-07"):
    sections = "".join(f"<div class=s><h2>Part {n}{at}</h2><p>{prose((n, at), 50)}</p></div>" for at in range(4))
    logos = "<p id=t><a href=/><img src=l.png></a><a href=/d><img src=r.png></a></p>"
    return f"{logos}<div id=c><h1>git-{n}</h1>{sections}<div class=s>{last}</div></div><div id=f>Updated {day}</div>"


@pytest.mark.parametrize(
    "own",
    [
        "<h2>Tips</h2><p>Merge often.</p>",
        "<h2>See also</h2><a href=x>Another document</a>",
        "<p>The end.</p>",
        f"<p>Part of the <a href=git>git(1)</a> suite</p><p>{prose(1, 20)}</p>",
    ],
)
def test_what_a_page_has_of_its_own_in_a_templates_place_stays(own):
    template = learn_template(tree(man_page(n)) for n in range(10))
    usual = content(man_page(77, day="2026-11-02"), template).markdown
    assert usual.startswith("# git-77") and usual.endswith(prose((77, 3), 50))
    assert content(man_page(77, own), template).markdown == f"{usual}\n\n{content(own).markdown}"


def test_a_section_that_closes_every_page_is_still_a_section():
    last = "<h2>GIT</h2><p>Part of the suite</p>"
    template = learn_template(tree(man_page(n, last)) for n in range(10))
    assert content(man_page(77, last), template).markdown.endswith("## GIT\n\nPart of the suite")


def test_a_menu_that_the_first_pages_lacked_goes_by_its_name(template):
    path = "<div id=nav-path><a href=/>Shop</a> <a href=/1>Aisle</a></div>"
    assert content(shop(77) + path, template) == content(shop(77), template)


def test_a_chunk_from_inside_a_list_is_no_indented_code():
    markdown = f"- a\n\n  - b\n\n    {prose(1, 12)}\n\n    ```\n    x\n      y\n    ```\n- c"
    assert list(chunks_of(markdown, len(prose(1, 12)) + 20))[-1].markdown == "```\nx\n  y\n```\n- c"


def test_pages_with_nothing_in_common_have_no_template():
    assert learn_template(tree(f"<h1>{n}</h1><p>{prose(n)}") for n in range(10)) is None


def test_chunks_are_cut_at_headings_and_know_their_path():
    chunks = list(chunks_of("# A\n\none\n\n## *B* [b](u)\n\ntwo\n\n### C\n\nthree\n\n## D\n\nfour", 2000))
    assert [chunk.headings for chunk in chunks] == [["A"], ["A", "B b"], ["A", "B b", "C"], ["A", "D"]]
    assert chunks[-1].markdown == "## D\n\nfour"


@pytest.mark.parametrize("size", [50, 120, 700])
def test_chunks_lose_nothing_and_never_cut_code_or_a_row(size):
    code, rows = "```\n# no heading\n\n" + "x = 1\n" * 30 + "```", [f"| {n} | {prose(n, 3)} |" for n in range(20)]
    words = f"{prose(1, 200)}. {prose(2, 20)}"
    markdown = "\n\n".join(["# A", words, code, "\n".join(["| n | w |", "| --- | --- |", *rows])])
    chunks = [chunk.markdown for chunk in chunks_of(markdown, size)]
    assert sum(code in chunk for chunk in chunks) == 1
    assert all(len(chunk) <= size for chunk in chunks if code not in chunk and rows[0] not in chunk)
    assert words in " ".join(" ".join(chunks).split())
    for row in rows:
        (holder,) = [chunk for chunk in chunks if row in chunk.split("\n")]
        assert size < 100 or "| n | w |" in holder


def test_the_entries_of_a_list_that_folds_are_content():
    entry = "<button aria-expanded=false><span>GET</span><div>/pets</div><div>List the pets</div></button>"
    html = f"<main><h1>Zoo</h1>{entry}<button aria-expanded=false>Menu</button><button>Try it out now</button></main>"
    assert content(html).text.split() == ["Zoo", "GET", "/pets", "List", "the", "pets"]


def test_a_link_on_a_route_replaces_the_route():
    written = extract(tree("<main><p>See <a href='#/b'>this</a></main>"), "http://a.test/docs/#/a").markdown
    assert written == "See [this](http://a.test/docs/#/b)"


def test_a_manual_on_one_page_keeps_its_headings():
    part = "<div><div><h2><a href=#{0}></a>Operation {0}</h2><div><p>{1}</p></div></div><div>{2}</div></div>"
    fields = "<div><span>limit</span> <span>integer</span> <a href=#x>more</a></div>" * 8
    html = "".join(part.format(n, prose(n, 40), fields) for n in range(6))
    assert content(f"<div class=menu-content>{html}</div>").markdown.count("## Operation") == 6


def test_a_heading_above_main_brings_its_lead():
    banner = "<div><p>Skip to content</p><div><h1>Zoo</h1></div><p>For keepers.</p><nav><p>Home</p></nav></div>"
    assert content(f"{banner}<main><p>Pets</p></main>").markdown == "# Zoo\n\nFor keepers.\n\nPets"
