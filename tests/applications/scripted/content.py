"""Writes the shop's data and the manual's pages into the current folder."""

import json
from pathlib import Path

PAGES = 20
MANUAL = """<!DOCTYPE html><html lang="en"><head><meta charset="UTF-8"><title>Manual</title>
<link rel="stylesheet" href="lib/vue.css"></head><body><div id="app"></div>
<script>window.$docsify={name:"Manual",loadSidebar:true,subMaxLevel:2,alias:{"/.*/_sidebar.md":"/_sidebar.md"}}</script>
<script src="lib/docsify.min.js"></script></body></html>"""


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


write("react/public/pic.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
write("react/public/api/config.json", {"shop": "Shop"})
write("react/public/api/items.json", [{"id": n, "name": f"Item {n}"} for n in range(PAGES)])
write("docsify/index.html", MANUAL)
write("docsify/README.md", "# Home\n\nmarkhome. Start at [page 0](guide/p0.md).\n")
write("docsify/_sidebar.md", "".join(f"- [Page {n}](guide/p{n}.md)\n" for n in range(PAGES)))
for n in range(PAGES):
    text = f"mark{n}x " + "Some words about the subject. " * 60
    write(f"react/public/api/items/{n}.json", {"id": n, "name": f"Item {n}", "maker": n % 4, "text": text})
    write(f"react/public/api/makers/{n % 4}.json", {"name": f"maker{n % 4}x"})
    code, onward = f"```js\nlet a = {n};\n```", f"[Next](guide/p{(n + 1) % PAGES}.md)"
    write(f"docsify/guide/p{n}.md", f"# Page {n}\n\n{text}\n\n## Details\n\n{code}\n\n{onward}\n")
