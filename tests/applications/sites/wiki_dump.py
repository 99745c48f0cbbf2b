"""Writes a MediaWiki dump into the given folder, with an article on each of 120 modules of the standard library."""

import ast
import random
import sys
import sysconfig
from pathlib import Path
from xml.sax.saxutils import escape

GROUPS = range(6)


def modules():
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")):
        tree = ast.parse(source := path.read_text())
        members = [
            node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node)
        ]
        if ast.get_docstring(tree) and members and path.stem.isalnum():
            yield path.stem.capitalize(), tree, members[:6], len(source.splitlines())


def described(node):
    return f"<nowiki>{' '.join(ast.get_docstring(node).split())[:700]}</nowiki>"


def revisions(number, name, tree, members, lines, related):
    module = name.lower()
    first = f'{{| class="wikitable infobox"\n! Module\n| {module}\n|-\n! Lines\n| {lines}\n|}}\n'
    first += f"'''{name}''': {described(tree)}\n"
    first += f"[[File:Pic{number // 20}.png|thumb|Picture of {name}]]\n" * (number % 20 == 0)
    second = first + "== Members ==\n" + "".join(f"=== {each.name} ===\n{described(each)}\n" for each in members)
    second += f"== Example ==\n<pre>\nimport {module}\nif True:\n    help({module}.{members[0].name})\n</pre>\n"
    third = second + '== Index ==\n{| class="wikitable"\n! Name !! Line\n'
    third += "".join(f"|-\n| {each.name} || {each.lineno}\n" for each in members) + "|}\n== See also ==\n"
    third += "".join(f"* [[{each}]]\n" for each in related) + f"* [[Unwritten {number}]]\n" * (number % 30 == 0)
    return [first, second, f"{third}[[Category:Group {number % len(GROUPS)}]]\n"]


def as_xml(title, texts):
    steps = "".join(
        f"<revision><timestamp>2024-0{step + 1}-10T10:00:00Z</timestamp>"
        f"<contributor><username>Admin</username></contributor><comment>step {step}</comment>"
        f"<model>wikitext</model><format>text/x-wiki</format><text>{escape(text)}</text></revision>"
        for step, text in enumerate(texts)
    )
    return f"<page><title>{title}</title>{steps}</page>"


def main(folder):
    found, chance = list(modules())[:120], random.Random(1)
    names = [name for name, *_ in found]
    pages = {each[0]: revisions(number, *each, chance.sample(names, 3)) for number, each in enumerate(found)}
    pages |= {f"Category:Group {group}": [f"The modules of group {group}."] for group in GROUPS}
    pages |= {f"{name} module": [f"#REDIRECT [[{name}]]"] for name in names[:10]}
    (folder / "dump.xml").write_text(
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">'
        f"{''.join(as_xml(*page) for page in pages.items())}</mediawiki>"
    )
    categories = "".join(f"* [[:Category:Group {group}]]\n" for group in GROUPS)
    (folder / "main.txt").write_text(f"A wiki about Python modules.\n{categories}")
    (folder / "articles.txt").write_text("\n".join(names) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
