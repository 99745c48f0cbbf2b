"""What does a resume cost when much is queued?"""

from web import page

from softstep import Crawler, open_crawl
from softstep.startup import intake


def test_a_new_seed_has_only_skipped_urls_judged_again_and_a_new_setting_has_all(serve, tmp_path, monkeypatch):
    site = serve({"/docs/": page("/docs/a", "/docs/b", "/blog/a", "/shop/a")})
    Crawler(tmp_path, delay=0, max_pages=1).run(site.url("/docs/"))
    judged, parse = [], intake.stored_url
    monkeypatch.setattr(intake, "stored_url", lambda href: judged.append(href) or parse(href))

    Crawler(tmp_path).run(site.url("/blog/"))
    assert judged == [site.url("/blog/a"), site.url("/shop/a")]
    assert open_crawl(tmp_path).status().queued == 4

    Crawler(tmp_path, exclude=["/docs/b"]).run(site.url("/shop/"))
    assert site.url("/docs/b") in judged
    assert open_crawl(tmp_path).status().queued == 5
