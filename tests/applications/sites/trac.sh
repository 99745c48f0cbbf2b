#!/bin/bash
# Trac, a tracker: its own guide as a wiki, and 150 tickets with comments. Truth: DIR/wiki.txt, and /ticket/1 to 150.
# pip: Trac
# usage: PY=python trac.sh build|serve DIR PORT
set -e
D=$(realpath -m "$2")
PORT=$3
case $1 in
build)
  mkdir -p "$D"
  $PY -m trac.admin.console "$D/env" initenv Tracker sqlite:db/trac.db >/dev/null 2>&1
  PYTHONPATH=$(dirname "$0") $PY - "$D" <<'P'
import sys
from pathlib import Path
from prose import paragraphs
from trac.env import Environment
from trac.ticket.model import Ticket
from trac.wiki.api import WikiSystem
env, texts = Environment(sys.argv[1] + "/env"), iter(paragraphs(300))
for n in range(150):
    ticket, text = Ticket(env), next(texts)
    ticket.populate({"summary": " ".join(text.split()[:7]), "description": text, "reporter": f"user{n % 9}", "status": "new",
                     "owner": f"user{n % 4}", "milestone": f"milestone{n % 4 + 1}", "component": f"component{n % 2 + 1}"})
    ticket.insert()
    if n % 3 == 0:
        ticket["status"], ticket["resolution"] = "closed", "fixed"
    ticket.save_changes(f"user{n % 5}", next(texts))
Path(sys.argv[1], "wiki.txt").write_text("\n".join(sorted(WikiSystem(env).get_pages())))
P
  ;;
serve) exec $PY -m trac.web.standalone -s -b 127.0.0.1 -p "$PORT" "$D/env" >>"$D/access.log" 2>&1 ;;
esac
