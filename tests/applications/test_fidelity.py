"""The Markdown of real sites keeps their content, and little else. tests/fidelity.py has the measure."""

import pytest
from fidelity import SITES, Score
from real_sites import serving

from softstep import open_crawl

pytestmark = [pytest.mark.slow, pytest.mark.isolated]


@pytest.mark.parametrize("truth", SITES.values(), ids=list(SITES))
def test_markdown_is_faithful(softstep, truth):
    with serving(truth.application) as site:
        softstep.crawl(site.url(truth.start), "--scope", "prefix", timeout=800)
    crawl, score = open_crawl(softstep.folder), Score()
    for page in crawl.pages(fields="url,markdown", clean=True):
        if page["markdown"] is not None and (content := truth.of(crawl.body(page["url"]))):
            score.add(content, page["markdown"])
    assert score.pages >= 40
    assert score.misses() == {}
