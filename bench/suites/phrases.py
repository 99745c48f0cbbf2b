"""Does search find phrases from Apache's manual, in each of its languages?

lxml takes the phrases from the paragraphs of the files, so they owe nothing to softstep's own reading of a page. A hit
on any page that holds the phrase counts, since an untranslated page is a copy of the English one.
"""

import random
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import lxml.html

from bench import machine, nginx
from bench.suites import Options
from bench.suites.manuals import SOFTSTEP
from bench.verdicts import Verdicts
from softstep.results.search import Index

MANUAL = Path("/usr/share/doc/apache2-doc/manual")
MIN_FOUND = 0.98
PER_LANGUAGE = 200
WORDS = 4
UNSPACED = re.compile("[\u3041-\u30ff\u4e00-\u9fff]{6}")
# The list of translations is on every page, and is a menu.
PARAGRAPHS = "//p[not(ancestor::div[@class='toplang' or @class='bottomlang' or @id='page-header' or @id='footer'])]"


class Tally(NamedTuple):
    sampled: int
    missed: list[str]


def read(file: Path) -> lxml.html.HtmlElement:
    page = lxml.html.parse(file).getroot()
    for line_break in page.iter("br"):
        line_break.tail = f" {line_break.tail or ''}"
    return page


def phrases_of(paragraph: str) -> list[str]:
    """Four words in a row, or six characters of Chinese or Japanese."""
    words = re.sub('["“”„]', " ", paragraph).split()  # a quotation mark would end the phrase in a query
    rows = (words[at : at + WORDS] for at in range(0, len(words) - WORDS + 1, WORDS))
    return UNSPACED.findall(paragraph) or [" ".join(row) for row in rows if all(re.search(r"\w", w) for w in row)]


def find_phrases(per_language: int = PER_LANGUAGE) -> dict[str, Tally]:
    """By language. Call it in a network namespace: the manual links to the internet."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        with nginx.serve(MANUAL) as site:
            options = ["-o", "site.crawl", "--scope", "prefix", "--delay", "0", "--per-host", "8"]
            command = [SOFTSTEP, "crawl", *options, site.url + "index.html"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=600)
        texts, phrases = {}, defaultdict(set)
        for file in MANUAL.glob("*/**/*.html"):
            if not file.is_symlink():
                page = read(file)
                texts[file] = " ".join(re.sub('["“”„]', " ", page.text_content()).split())
                for paragraph in page.xpath(PARAGRAPHS):
                    phrases[file.relative_to(MANUAL).parts[0]].update(phrases_of(paragraph.text_content()))
        index = Index(Path(folder, "site.crawl"))
        index.catch_up()

        def is_found(phrase: str) -> bool:
            files = (MANUAL / urlsplit(hit.url).path[1:] for hit in index.search(f'"{phrase}"').hits)
            return any(
                phrase in texts.get((file / "index.html" if file.is_dir() else file).resolve(), "") for file in files
            )

        tallies = {}
        for language, found in sorted(item for item in phrases.items() if item[1]):
            sample = random.Random(language).sample(sorted(found), min(per_language, len(found)))
            tallies[language] = Tally(len(sample), [phrase for phrase in sample if not is_found(phrase)])
        return tallies


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx", "apache2-doc": MANUAL / "index.html"})
    tallies = find_phrases()
    total = Tally(sum(t.sampled for t in tallies.values()), [p for t in tallies.values() for p in t.missed])
    print(f"## Phrases from Apache's manual\n\n- Version: apache2-doc {machine.debian_version('apache2-doc')}\n")
    print("| Language | Phrases | Found in the first ten hits | Some that were missed |\n|---|--:|--:|---|")
    for language, (sampled, missed) in (tallies | {"All": total}).items():
        examples = "" if language == "All" else "; ".join(missed[:3]).replace("|", r"\|")
        print(f"| {language} | {sampled:,} | {1 - len(missed) / sampled:.1%} | {examples} |")
    print()
    found, verdicts = 1 - len(total.missed) / total.sampled, Verdicts()
    verdicts.give({f"at least {MIN_FOUND:.0%} of the phrases are found ({found:.1%})": found >= MIN_FOUND})
    return verdicts.held
