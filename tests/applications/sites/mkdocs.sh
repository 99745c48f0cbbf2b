#!/bin/bash
# Material for MkDocs over our own docs, with tabs, notes and numbered code in widgets.md. It has nine planted faults:
# a dead link, picture, script and stylesheet, two dead anchors, a chain of redirects, a duplicate title and an orphan.
# pip: mkdocs-material
# usage: PY=python mkdocs.sh build|serve DIR PORT
set -e
D=$(realpath -m "$2")
PORT=$3
DOCS=$(realpath "$(dirname "$0")/../../../docs")
case $1 in
build)
  mkdir -p "$D"
  cd "$D"
  cp -r "$DOCS" docs
  chmod -R u+w docs
  pages=$(cd docs; ls *.md guides/*.md)
  printf '# Manual\n\nAll pages:\n\n' > docs/index.md
  for page in $pages faults.md twin.md widgets.md; do echo "- [${page%.md}]($page)"; done >> docs/index.md
  cat > docs/faults.md <<'P'
# Faults
A [dead link](/nowhere/), a ![dead picture](/nowhere.png), a [dead anchor](export.md#no-such-anchor), a [local dead anchor](#nope) and a [chain](/hop1).
<script src="/nowhere.js"></script><link rel="stylesheet" href="/nowhere.css">
P
  printf '# Faults\n\nAnother page that has the same title and other words.\n' > docs/twin.md
  printf '# Orphan\n\nNothing links to this page.\n' > docs/orphan.md
  cat > docs/widgets.md <<'P'
# Widgets

This page shows the common building blocks of a Material manual, as the theme's own reference writes them.

!!! warning "Back up first"
    The migration drops the old table, and cannot be undone.

=== "pip"
    ```sh
    pip install widget
    ```
=== "conda"
    ```sh
    conda install widget
    ```

??? note "Why it works"
    The folded explanation mentions aardvarks.

## Numbered code

```python linenums="1"
def f(x):
    if x:
        return 1
```

1. First step
    - a nested point
2. Second step, with a footnote[^1]

![The dashboard](images/dashboard.png)

[^1]: The footnote mentions zebras.
P
  cat > mkdocs.yml <<P
site_name: Manual
site_url: http://127.0.0.1:$PORT/
theme: {name: material, font: false}
not_in_nav: /orphan.md
markdown_extensions: [admonition, footnotes, tables, pymdownx.details, pymdownx.highlight, pymdownx.superfences, {pymdownx.tabbed: {alternate_style: true}}, {toc: {permalink: true}}]
P
  $PY -m mkdocs build -q ;;
serve)
  cd "$D/site"
  exec python3 - "$PORT" 2>> "$D/access.log" <<'P'
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

HOPS = {"/hop1": "/hop2", "/hop2": "/export"}

class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.path not in HOPS:
            return super().send_head()
        self.send_response(301)
        self.send_header("Location", HOPS[self.path])
        self.send_header("Content-Length", "0")
        self.end_headers()

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
P
  ;;
esac
