"""What do requests say about the crawler, and what does a crawl remember?"""

import gzip
import json
import os
import ssl

import pytest
import trustme
from web import Answer, page, plain, redirect

from softstep import Crawler, __version__, open_crawl


def crawl(folder, *seeds, **settings):
    return Crawler(folder, delay=0, resolve="*.test=127.0.0.1", **settings).run(*seeds)


def stored_bytes(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)


@pytest.fixture
def secure(serve, tmp_path):
    """An HTTPS site, with its issuer's certificate in `ca_file`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.test").configure_cert(context)
    site = serve({"/": page("/a"), "/a": page(title="Over TLS")}, tls=context)
    site.ca_file = tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(site.ca_file)
    return site


def test_every_request_names_the_crawler_and_its_contact(serve, tmp_path):
    usual, named = serve({"/": page()}), serve({"/": page()})
    crawl(tmp_path / "usual", usual.url())
    crawl(tmp_path / "named", named.url(), user_agent="mybot/2", contact="me@site.test")
    assert [hit.headers["user-agent"] for hit in usual.log] == [f"softstep/{__version__}"] * 2
    assert [hit.headers["user-agent"] for hit in named.log] == ["mybot/2 (+me@site.test)"] * 2
    assert named.log[1].headers["from"] == "me@site.test"


TOKENS = {
    "softstep": {},
    "mybot": {"user_agent": "Mozilla/5.0 (compatible; MyBot/2.1)"},
    "other": {"user_agent": "mybot/2", "robots_token": "other"},
}


@pytest.mark.parametrize(("token", "settings"), TOKENS.items(), ids=list(TOKENS))
def test_the_robots_token_picks_the_group(serve, tmp_path, token, settings):
    rules = "".join(f"User-agent: {name}\nDisallow: /{name}\n\n" for name in TOKENS)
    site = serve({"/robots.txt": plain(rules), "/": page(*TOKENS)})
    crawl(tmp_path, site.url(), **settings)
    assert site.targets() == ["/", *(f"/{name}" for name in TOKENS if name != token)]


@pytest.mark.parametrize("referer", ["parent", "none", "http://from.test/"])
def test_referer(serve, tmp_path, referer):
    site = serve({"/": page("/a")})
    crawl(tmp_path, site.url(), referer=referer)
    expected = {"parent": [None, site.url()], "none": [None, None]}.get(referer, [referer] * 2)
    assert [hit.headers.get("referer") for hit in site.log[1:]] == expected


def test_own_headers_go_to_the_seeds_hosts_only_and_secrets_are_never_kept(serve, softstep):
    site = serve({})
    site.routes |= {"site.test/": page(site.url("/", "b.test"), "/out"), "/out": redirect(site.url("/in", "b.test"))}
    done = softstep.crawl(
        *(site.url("/", "site.test"), "--scope", "web", "--resolve", "*.test=127.0.0.1"),
        *("--header", "X-Team: blue", "--header", "Authorization: env:TOKEN", "--header", "Cookie: id=typed-s3cret"),
        *("--log", softstep.folder / "log.jsonl"),
        env={**os.environ, "TOKEN": "Bearer env-s3cret"},
    )
    assert sorted(site.targets("b.test")) == ["/", "/in"]
    for hit in site.log:
        sent = [hit.headers.get(name) for name in ("x-team", "authorization", "cookie")]
        assert sent == (["blue", "Bearer env-s3cret", "id=typed-s3cret"] if hit.host == "site.test" else [None] * 3)
    assert b"X-Team: blue" in stored_bytes(softstep.folder)
    assert b"s3cret" not in stored_bytes(softstep.folder) and "s3cret" not in done.stderr


def test_a_seeds_login_is_sent_and_never_kept(serve, tmp_path):
    site = serve({"/": page("/a")})
    crawl(tmp_path, site.url().replace("//", "//ann:s3cret@"))
    assert [hit.headers["authorization"] for hit in site.log[1:]] == ["Basic YW5uOnMzY3JldA=="] * 2
    assert b"s3cret" not in stored_bytes(tmp_path) and b"YW5uOnMzY3JldA" not in stored_bytes(tmp_path)


def test_https_with_a_ca_file_on_one_connection(secure, softstep):
    softstep.crawl(secure.url("/", "site.test"), "--resolve", "site.test=127.0.0.1", "--ca-file", "ca.pem")
    assert softstep.pages()[secure.url("/a", "site.test")]["title"] == "Over TLS"
    assert len({hit.connection for hit in secure.log}) == 1


def test_neither_secrets_nor_a_referer_go_from_https_to_http(secure, serve, tmp_path):
    clear = serve({})
    secure.routes["/"] = page(clear.url("/b", "site.test"))
    crawl(tmp_path / "c", secure.url("/", "site.test"), ca_file=secure.ca_file, header="Authorization: s3cret")
    assert secure.log[1].headers["authorization"] == "s3cret"
    assert clear.targets() == ["/b"]
    assert not any({"authorization", "referer"} & set(hit.headers) for hit in clear.log)


def test_a_seed_without_a_scheme_is_tried_as_https(secure, tmp_path):
    crawl(tmp_path / "c", f"site.test:{secure.port}", ca_file=secure.ca_file)
    assert secure.targets() == ["/", "/a"]


def test_a_seed_without_a_scheme_falls_back_to_http(serve, tmp_path):
    site = serve({"/": page("/a")})
    assert crawl(tmp_path, f"site.test:{site.port}").failure is None
    assert site.targets() == ["/", "/a"]
    assert open_crawl(tmp_path).why(f"site.test:{site.port}/").state == "fetched"


def test_the_log_has_a_line_for_each_request_of_each_run(serve, tmp_path):
    site = serve({"/": page("/a", "/b"), "/a": [Answer(status=500), page()]})
    crawl(tmp_path / "c", site.url(), log=tmp_path / "log", max_pages=2)
    crawl(tmp_path / "c", max_pages=None)
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [line["url"] for line in lines] == [site.url(hit.target) for hit in site.log]
    assert [line["status"] for line in lines] == [404, 200, 500, 200, 404]
    assert [line["url"] for line in lines if line["will_retry"]] == [site.url("/a")]


def test_settings_are_remembered_shown_and_replaced_by_later_flags(serve, softstep):
    site = serve({"/": page("/a", "/b", "/c")})
    softstep.crawl(site.url(), "--user-agent", "first/1", "--max-pages", 1, "--exclude", "/c")
    start = softstep("crawl", "-o", softstep.folder, "--max-pages", 2).stderr
    softstep("crawl", "-o", softstep.folder, "--max-pages", "none", "--user-agent", "second/2")
    agents = [(hit.target, hit.headers["user-agent"]) for hit in site.log if hit.target != "/robots.txt"]
    assert agents == [("/", "first/1"), ("/a", "first/1"), ("/b", "second/2")]
    for words in ("Resuming", "prefix", "--user-agent first/1", "--max-pages 2", "--exclude /c", "--delay 0"):
        assert words in start
    assert "--timeout" not in start


def test_the_folder_is_named_after_the_seed_and_is_not_shared_by_accident(serve, softstep):
    site, flags = serve({"/a/": page()}), ["--delay", 0, "--resolve", "site.test=127.0.0.1"]
    softstep("crawl", site.url("/a/", "Site.Test"), *flags)
    assert [path.name for path in softstep.cwd.iterdir()] == ["site.test.crawl"]
    assert "already finished" in softstep("crawl", site.url("/a/", "site.test"), *flags).stderr
    assert " -o " in softstep("crawl", site.url("/b/", "site.test"), *flags, code=2).stderr
    assert site.targets() == ["/a/"]
