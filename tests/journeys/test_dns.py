"""When is a name looked up, and who waits for it? Judged from the logs of a name server and a web server."""

import shlex
import shutil
import socket
import subprocess
import threading
from itertools import pairwise

import pytest
from evidence import star, wait_until
from names import Name, NameServer
from web import Answer, page


@pytest.fixture
def names():
    with NameServer({}) as server:
        yield server


def test_a_name_is_looked_up_once_within_its_ttl(serve, softstep, names):
    names.zone.update({"a.test": Name(), "b.test": Name()})
    site = serve({**star(5), "/": lambda hit: page(*star(5), site.url("/", "b.test"))})
    softstep.crawl(site.url(host="a.test"), names.flag, "--scope", "web", "--max-pages", "8")
    softstep.crawl("--max-pages", "none")
    assert len(site.targets()) == 12
    assert len(names.asked("a.test")) == len(names.asked("b.test")) == 1


@pytest.mark.parametrize("ttl_s", [1, 0])
def test_a_host_that_moves_is_followed_when_its_ttl_ends(serve, softstep, names, ttl_s):
    def chain(hit):
        names.zone["a.test"] = Name("127.0.0.2", ttl_s)
        return page(f"/{len(site.log)}") if hit.address == "127.0.0.1" and len(site.log) < 60 else page()

    names.zone["a.test"] = Name("127.0.0.1", ttl_s)
    site = serve(chain, addresses=["127.0.0.1", "127.0.0.2"])
    softstep.crawl(site.url(host="a.test"), names.flag, "--delay", "0.1", "--allow-private")
    assert (site.log[0].address, site.log[-1].address) == ("127.0.0.1", "127.0.0.2")
    assert all(later - earlier >= ttl_s for earlier, later in pairwise(names.asked("a.test")))
    assert min(site.host_gaps()) >= 0.1
    assert site.repeats() == {}


def test_fetching_goes_on_while_an_address_is_refreshed(serve, softstep, names):
    answer, meanwhile = threading.Event(), []

    def chain(hit):
        names.zone["a.test"] = Name(held_until=answer)
        if len(names.asked("a.test")) > 1:
            meanwhile.append(hit)
        if len(meanwhile) < 5 and len(site.log) < 100:
            return page(f"/{len(site.log)}")
        answer.set()
        return page()

    names.zone["a.test"] = Name(ttl_s=1)
    site = serve(chain)
    softstep.crawl(site.url(host="a.test"), names.flag, "--delay", "0.1")
    assert len(meanwhile) == 5
    assert meanwhile[-1].began - names.asked("a.test")[1] < 5, "the look-up was waited for until it timed out"


def test_a_failed_refresh_does_not_stop_a_host_that_works(serve, softstep, names):
    def chain(hit):
        names.zone["a.test"] = Name(broken=True)
        failed_at = names.asked("a.test")[1:2]
        done = len(site.log) > 100 or (failed_at and hit.began > failed_at[0] + 0.6)
        return page(title="last") if done else page(f"/{len(site.log)}")

    names.zone["a.test"] = Name(ttl_s=1)
    site = serve(chain)
    softstep.crawl(site.url(host="a.test"), names.flag, "--delay", "0.1")
    assert len(names.asked("a.test")) > 1
    assert "last" in [row["title"] for row in softstep.export()]


def test_an_unknown_name_is_remembered(serve, softstep, names):
    names.zone["a.test"] = Name()
    site = serve(lambda hit: page(site.url(hit.target, "gone.test"), *(f"/{n}" for n in range(5))))
    softstep.crawl(site.url(host="a.test"), names.flag, "--scope", "web", "--delay", "0.2")
    assert len(names.asked("gone.test")) == 1
    errors = [row["error"] for row in softstep.export() if "gone.test" in row["url"]]
    assert errors == ["unknown host"] * 6


def test_a_broken_name_server_loses_no_url(serve, softstep, names):
    names.zone["a.test"] = Name(broken=True)
    site = serve(star(1))
    assert "DNS" in softstep.crawl(site.url(host="a.test"), names.flag, code=1).stderr
    names.zone["a.test"] = Name()
    softstep.crawl(site.url(host="a.test"))
    assert site.targets() == ["/", "/0"]


def test_the_hosts_file_comes_before_the_name_server(serve, softstep, names):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        addresses = ["127.0.0.1", "::1"]
    except OSError:
        addresses = ["127.0.0.1"]
    names.zone["localhost"] = Name("127.0.0.2")
    site = serve(star(1), addresses=[*addresses, "127.0.0.2"])
    softstep.crawl(site.url(host="localhost"), names.flag)
    assert site.targets("localhost") == ["/", "/0"]
    assert {hit.address for hit in site.log} <= set(addresses)
    assert names.log == []


def test_a_name_in_the_hosts_file_is_not_asked_of_the_name_server(serve, softstep, names):
    (softstep.cwd / "hosts").write_text("127.0.0.1 filed.test\n")
    private, mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"], "mount --bind hosts /etc/hosts"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=softstep.cwd).returncode:
        pytest.skip("this machine allows no private mount namespace")
    site = serve(star(1))
    crawl = shlex.join(softstep.words("crawl", site.url(host="filed.test"), names.flag, "--delay", "0"))
    subprocess.run([*private, f"{mount} && {crawl}"], cwd=softstep.cwd, capture_output=True, check=True, timeout=60)
    assert (site.targets("filed.test"), names.log) == (["/", "/0"], [])


def test_a_slow_look_up_holds_up_no_other_host(serve, softstep, names):
    answer, slow = threading.Event(), [f"slow{n}.test" for n in range(20)]
    names.zone.update({"quick.test": Name(), **dict.fromkeys(slow, Name(held_until=answer))})
    site = serve({"/": Answer(page()), **{f"quick.test{target}": text for target, text in star(5).items()}})
    seeds = [site.url(host=host) for host in (*slow, "quick.test")]
    process = softstep.start("crawl", *seeds, "-o", softstep.folder, names.flag, "--delay", "0")
    wait_until(lambda: len(site.targets("quick.test")) == 6 and all(map(names.asked, slow)), process)
    assert {hit.host for hit in site.log} == {"quick.test"}
    answer.set()
    assert process.wait(60) == 0
    assert all(site.targets(host) == ["/"] for host in slow)


@pytest.mark.isolated
def test_a_name_with_a_dot_is_tried_as_it_is_before_the_search_domains(serve, softstep):
    (softstep.cwd / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch one.test two.test\noptions ndots:5\n")
    subprocess.run(["mount", "--bind", softstep.cwd / "resolv.conf", "/etc/resolv.conf"], check=True)
    site = serve(star(1))
    with NameServer({"site.test": Name(), "short.two.test": Name()}, port=53) as names:
        softstep.crawl(site.url(host="site.test"))
        assert {query.name for query in names.log} == {"site.test"}
        softstep.crawl(site.url(host="short"))
    assert site.targets("short") == ["/", "/0"]
