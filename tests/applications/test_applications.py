"""Real applications give their content, and few of their views, with default settings. Judged from their own logs."""

import re
import sqlite3
from urllib.parse import unquote

import pytest
from real_sites import PASSWORD, serving

pytestmark = [pytest.mark.slow, pytest.mark.isolated]
LONG = {"timeout": 800}


def test_mediawiki_gives_every_article_and_few_views(softstep):
    with serving("mediawiki") as wiki:
        softstep.crawl(wiki.url(), **LONG)
        articles = {f"/index.php/{name}" for name in (wiki.folder / "articles.txt").read_text().split()}
        assert len(articles) == 120
        assert len(wiki.log()) <= 700
    assert {wiki.url(each) for each in articles} <= set(softstep.pages("--clean"))
    softstep("export", softstep.folder, "--format", "markdown", "-o", "corpus", **LONG)
    assert 120 <= len(list((softstep.cwd / "corpus").rglob("*.md"))) <= 200
    views = [trap["pattern"] for trap in softstep.json("traps")["traps"] if trap["reason"] == "view"]
    assert any("action=edit" in each for each in views)
    assert any("action=history" in each for each in views)
    assert not [hit for hit in softstep.json("search", "difflib")["hits"] if "action=" in hit["url"]]


def test_cgit_gives_every_current_file_and_ends(softstep):
    with serving("apache") as apache:
        softstep.crawl(apache.url("/cgit/repo/"), "--max-pages", 3001, **LONG)
        files = (apache.folder / "files.txt").read_text().splitlines()
        targets = set(map(unquote, apache.targets()))
        assert len(apache.log()) <= 3000
    assert len(files) > 400
    assert {f"/cgit/repo/tree/{name}" for name in files} <= targets


def test_a_folder_listing_is_not_fetched_in_every_order(softstep):
    with serving("apache") as apache:
        softstep.crawl(apache.url("/files/"))
        root, targets = apache.folder / "www", apache.targets()
        files = {f"/{path.relative_to(root)}" for path in (root / "files").rglob("*") if path.is_file()}
    assert sum("?C=" in each for each in targets) <= 8
    assert {each for each in files if each.endswith((".md", ".py", ".txt"))} <= set(targets)


@pytest.mark.parametrize("manual", ["python", "pg", "manual"])
def test_a_manual_is_fetched_as_it_is_with_no_judgement(softstep, manual):
    with serving("apache") as apache:
        softstep.crawl(apache.url(f"/{manual}/"), **LONG)
        judged = apache.targets()
        softstep("crawl", apache.url(f"/{manual}/"), "-o", "all", "--delay", 0, "--traps", "off", **LONG)
        assert sorted(apache.targets()[len(judged) :]) == sorted(judged)
    assert len(judged) > 500
    assert softstep.json("traps") == {"traps": []}
    assert not [row for row in softstep.export("--fields", "url,noise") if row["noise"] == "view"]


def test_dokuwiki_gives_every_note_to_a_login_and_is_not_changed(softstep, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with serving("dokuwiki") as wiki:
        pages = wiki.folder / "data" / "pages"
        before = {path: path.read_text() for path in pages.iterdir()}
        login = ["--login", wiki.url("/doku.php?do=login"), "--login-user", "alice", "--login-password", "env:PASSWORD"]
        softstep.crawl(wiki.url("/doku.php"), *login, **LONG)
        assert {path: path.read_text() for path in pages.iterdir()} == before
        log = wiki.log()
    assert {wiki.url(f"/doku.php?id=note{n}") for n in range(40)} <= set(softstep.pages("--clean"))
    assert [method for method, _ in log].count("POST") == 1
    assert not [target for _, target in log if "logout" in target]


@pytest.mark.parametrize("order", ["priority", "bfs"])  # breadth-first, the feed's diffs come before their articles
def test_a_public_dokuwiki_gives_its_articles_alone_and_a_recrawl_reports_the_one_edit(softstep, order):
    with serving("dokuwiki", fresh=True) as wiki:
        (wiki.folder / "conf" / "acl.auth.php").write_text("*\t@ALL\t1\n")
        softstep.crawl(wiki.url(), "--order", order, "--assets", "--exclude", r"re:^(?!http://127\.0\.0\.1)", **LONG)
        note = wiki.folder / "data" / "pages" / "note5.txt"
        note.write_text(note.read_text() + "\nHerons nest here.\n")
        softstep("recrawl", softstep.folder, "--all", **LONG)
    articles = {wiki.url(f"/doku.php?id=note{n}") for n in range(40)}
    clean = set(softstep.pages("--clean"))
    assert articles <= clean
    assert not [url for url in clean if "do=" in url]
    assert wiki.url("/doku.php?id=note5") in (changed := {row["url"] for row in softstep.export("changes")})
    assert not [url for url in changed if "note5" not in url and "do=" not in url and "feed" not in url]


def test_djangos_admin_gives_every_user_to_a_login_and_is_not_changed(softstep, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with serving("django") as admin:
        login = ["--login", admin.url("/admin/login/"), "--login-user", "admin", "--login-password", "env:PASSWORD"]
        softstep.crawl(admin.url("/admin/"), *login, "--ignore-nofollow", **LONG)
        log, db = admin.log(), sqlite3.connect(admin.folder / "db.sqlite3")
        assert db.execute("SELECT count(*) FROM django_admin_log").fetchone() == (0,)
        db.close()
    users = {found[1] for _, target in log if (found := re.match(r"/admin/auth/user/(\d+)/change/", target))}
    assert len(users) == 251
    assert [method for method, _ in log].count("POST") == 1
    assert not [target for _, target in log if re.search("logout|/delete/", target)]


def test_trac_gives_every_ticket_and_wiki_page(softstep):
    with serving("trac") as trac:
        softstep.crawl(trac.url(), "--ignore-nofollow", "--max-pages", 1001, **LONG)
        names = (trac.folder / "wiki.txt").read_text().split()
        assert len(trac.log()) <= 1000
    clean = set(softstep.pages("--clean"))
    assert {trac.url(f"/ticket/{n}") for n in range(1, 151)} <= clean
    assert {trac.url(f"/wiki/{name}") for name in names if name != "WikiStart"} <= clean


def test_a_forum_gives_every_post(softstep):
    with serving("machina") as forum:
        softstep.crawl(forum.url(), "--max-pages", 501, **LONG)
        assert len(forum.log()) <= 500
    clean = " ".join(softstep.read("cat", softstep.folder, url) for url in softstep.pages("--clean"))
    assert set(re.findall(r"mark(\d+)", clean)) == set(map(str, range(480)))
