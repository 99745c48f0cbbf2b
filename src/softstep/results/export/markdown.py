"""How does each page become a Markdown file? Its name depends on its URL alone, so a later export updates it."""

import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from softstep.results.export.fields import Row
from softstep.results.export.formats import as_json, inert
from softstep.results.export.part_files import clear_stale, overwriting

FRONT_MATTER = ("url", "title", "fetched_at")
_SLUG_CHARS = 100


def file_name(url: str) -> str:
    """Lower-case letters, digits and hyphens. The digest tells apart the URLs that those do not."""
    slug = "-".join(re.findall("[a-z0-9]+", url.partition("://")[2].lower()))[:_SLUG_CHARS].rstrip("-")
    return f"{slug}-{sha256(url.encode()).hexdigest()[:20]}.md"


def write_markdown(rows: Iterable[Row], front_matter: Iterable[str], folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    clear_stale(folder)
    count = 0
    for row in rows:
        if row["markdown"] is not None:
            # JSON values are YAML too. A viewer that knows no front matter must find no tag in it.
            head = "".join(f"{name}: {as_json(row[name])}\n" for name in front_matter).replace("<", "\\u003c")
            with overwriting(folder / file_name(row["url"])) as file:
                file.write(f"---\n{head}---\n\n{inert(row['markdown'])}\n".encode())
            count += 1
    return count
