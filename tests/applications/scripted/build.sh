#!/bin/bash
# Builds three applications that scripts draw. It takes Node.js 20.19 or later, and npm's registry.
#   DIR/react    a shop: a history router, lazy chunks, and fetches that follow one another, each with a 3 s timeout
#   DIR/docsify  a manual: hash routes, and Markdown that is fetched by XHR
#   DIR/next     a blog that the server renders, whose comments a client component fetches; `next start` serves it
# usage: build.sh DIR
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
rm -rf react docsify next
cp -r "$here/package.json" "$here/react" "$here/next" .
npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts
"${PYTHON:-python3}" "$here/content.py"

mkdir docsify/lib
cp node_modules/docsify/lib/docsify.min.js docsify/lib/
sed 's/@import url([^)]*);//' node_modules/docsify/lib/themes/vue.css > docsify/lib/vue.css  # a font on another host
(cd react && ../node_modules/.bin/vite build --logLevel error --outDir site)
(cd next && NEXT_TELEMETRY_DISABLED=1 ../node_modules/.bin/next build > build.log)
