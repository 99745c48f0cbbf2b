"""Which images does a page show? Those that it only links to are the crawler's own business."""

import re

import softstep

# HTML, "parse a srcset attribute": a URL may hold commas, but those at its end close the candidate.
_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+|[^,]*)", re.ASCII)


def shown_images(page: softstep.Page) -> list[str]:
    """As the page writes them, each once."""
    try:
        elements = page.css("img, picture source")
    except ValueError:  # too large to select from
        return []
    hrefs: list[str] = []
    for element in elements:
        for lazy in ("", "data-"):
            hrefs.append(element.attr(f"{lazy}src") or "")
            hrefs += _CANDIDATE.findall(element.attr(f"{lazy}srcset") or "")
    return [href for href in dict.fromkeys(hrefs) if href.strip()]
