"""How many edited copies of real pages are marked as near copies, and how many other pages by mistake?

Debian's manuals are served from disk with the edited copies among them, crawled as seeds, and exported. A mark is
right only if it joins a copy and its source.
"""

import json
import random
import re
import sys
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench import machine
from bench.measure import measure
from bench.suites import Options

MANUALS = [Path("/usr/share/doc", name, "html") for name in ("postgresql-doc-15", "python3.11-doc")]
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
EDITS = ("date", "counter", "advert", "three words")
COPIES = 200
MIN_PRECISION, MIN_RECALL = 0.98, 0.9
PITCH = "buy now save today free delivery best offer new deals hotel flights phones shoes only this week join win"


def edited(html: str, edit: str, chance: random.Random) -> str:
    """The change goes into one of the page's own paragraphs, and no class name gives it away."""
    at = chance.choice([match.end() for match in re.finditer("<p>", html)])
    if edit == "three words":
        return html[:at] + re.sub(r"(?<= )[a-z]+(?= [^<>]*<)", "changed", html[at:], count=3)
    added = {
        "date": f"Last updated on {chance.randint(1, 28)} March {chance.randint(2000, 2030)}",
        "counter": f"This page has had {chance.randint(1, 10**6)} readers",
        "advert": " ".join(chance.choices(PITCH.split(), k=15)),
    }
    return f"{html[:at]}<span>{added[edit]}</span> {html[at:]}"


def exported(pages: dict[str, str]) -> tuple[list[dict], float]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder, origin = Path(scratch), f"http://127.0.0.1:{server.server_port}"
        (folder / "seeds.txt").write_text("".join(f"{origin}{path}\n" for path in pages))
        flags = ["-i", "seeds.txt", "--scope", "seeds", "--delay", "0", "--allow-private", "--traps", "off"]
        measure([SOFTSTEP, "crawl", "-o", "crawl", *flags], cwd=folder)
        server.shutdown()
        cost = measure([SOFTSTEP, "export", "crawl", "-o", "pages.jsonl"], cwd=folder)
        lines = (folder / "pages.jsonl").read_text().replace(origin, "").splitlines()
    return [json.loads(line) for line in lines], cost.cpu_s


def run(options: Options) -> bool:
    if missing := [str(manual) for manual in MANUALS if not manual.is_dir()]:
        raise machine.CannotRun(f"{', '.join(missing)} is missing; install Debian's package of that name")
    pages = {
        f"/{manual.parent.name}/{file.relative_to(manual)}": file.read_text(errors="replace")
        for manual in MANUALS
        for file in sorted(manual.rglob("*.html"))
    }
    chance, real, copies = random.Random(1), len(pages), {}
    for number, path in enumerate(chance.sample([path for path in pages if "<p>" in pages[path]], COPIES)):
        edit = EDITS[number % len(EDITS)]
        if (html := edited(pages[path], edit, chance)) != pages[path]:
            pages[f"{path}?copy"], copies[path] = html, edit
    rows, cpu_s = exported(pages)
    marks = [(row["url"], row["near_duplicate_of"]) for row in rows if row["near_duplicate_of"]]
    wrong = [(url, other) for url, other in marks if url.removesuffix("?copy") != other.removesuffix("?copy")]
    found = Counter(copies[url.removesuffix("?copy")] for url, other in marks if (url, other) not in wrong)
    precision, recall = found.total() / max(len(marks), 1), found.total() / len(copies)
    print(f"## Near copies\n\n{machine.describe()}\n\n| Edit | Copies | Found |\n|---|---|---|")
    for edit, count in Counter(copies.values()).items():
        print(f"| {edit} | {count} | {found[edit]} |")
    print(f"\nAmong {real:,} real pages: precision {precision:.3f}, recall {recall:.3f}.")
    print(f"Marked by mistake: {', '.join(f'{url} as {other}' for url, other in wrong) or 'none'}.")
    print(f"Marked as noise: {', '.join(row['url'] for row in rows if row['noise']) or 'none'}.")
    print(f"The first export took in {len(rows) / cpu_s:.0f} pages per CPU-second.")
    held = len(rows) == len(pages) and precision >= MIN_PRECISION and recall >= MIN_RECALL
    print(f"Target, precision {MIN_PRECISION} and recall {MIN_RECALL}: {'met' if held else 'MISSED'}.")
    return held
