"""The audit, on logs that are written here without the simulator, and on one written by nginx."""

import json
import socket
import ssl
import time
from random import Random

import pytest
from nginx import Nginx

START = 1_900_000_000
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def hit(at, target, agent="bot", address="192.0.2.1", status=200):
    target = f"/node_{target}.html" if isinstance(target, int) else target
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + at))
    return f'{address} - - [{stamp}] "GET {target} HTTP/1.1" {status} 5 "-" "{agent}"\n'


def walk(targets, start=0, rate=4, **fields):
    return [hit(start + n / rate, target, **fields) for n, target in enumerate(targets)]


def pages(count):
    return [f"/page/{n}" for n in range(count)]


def pick(figures, names):
    return [figures[name] for name in names.split()]


@pytest.fixture
def audit(softstep):
    def crawlers(lines, *flags):
        (softstep.cwd / "log").write_text("".join(lines))
        found = json.loads(softstep.read("audit", "log", "--json", *flags))
        assert pick(found, "requests unparsed") == [len(lines), 0]
        return {each["name"]: each for each in found["crawlers"]}

    return crawlers


def test_series_probes_overlaps_and_strays_in_shuffled_lines(audit):
    crawl = ["/robots.txt", *range(999)]
    lines = [
        *walk(range(20)),
        *(hit(at, "/") for at in (5_000, 8_000, 8_001)),
        *walk([900, *range(900), *range(901, 999)], 20_000),
        *walk(crawl, 30_000),
        *walk(crawl, 30_150, address="2001:db8::1"),
    ]
    Random(1).shuffle(lines)
    bot = audit(lines)["bot"]
    assert pick(bot, "irregular repeats out_of_sequence whole_crawls addresses_in_all_series") == [3, 0, 1, 3, 1]
    assert [probe["requests"] for probe in bot["probes"]] == [20]
    alone, twice = bot["series"]
    assert pick(alone, "overlaps per_second") == [[], {"3": 1, "4": 249}]
    assert pick(alone["tree"], "coverage strays") == [1, [900]]
    assert [pick(window, "crawls rate_per_s") for window in twice["overlaps"]] == [[2, 8]]
    assert twice["rate_alone_per_s"] == pytest.approx(4, abs=0.05)
    assert len(audit(lines, "--idle", "4h")["bot"]["series"]) == 1


def test_what_is_a_crawl_and_what_is_a_repeat(audit):
    tree = range(400)
    crawls = {
        "half again": [(tree, 0), (range(200), 20)],
        "two and a half": [(tree, 0), (tree, 50), (range(200), 300)],
        "twice in turn": [(tree, 0), (tree, 100)],
        "each twice": [(sorted([*tree, *tree]), 0)],
        "odd repeats": [(tree, 0), (range(100, 400, 10), 90)],
        "no root": [(range(1, 400), 0)],
    }
    found = audit([line for name, its in crawls.items() for each in its for line in walk(*each, agent=name)])
    assert {
        name: [
            *pick(each, "whole_crawls repeats out_of_sequence"),
            [w["requests"] for w in each["series"][0]["overlaps"]],
        ]
        for name, each in found.items()
    } == {
        "half again": [1, 200, 0, [392]],
        "two and a half": [2, 200, 0, [392]],
        "twice in turn": [2, 0, 0, []],
        "each twice": [1, 400, 0, []],
        "odd repeats": [1, 30, 0, []],
        "no root": [1, 0, 2, []],
    }
    assert pick(found["twice in turn"]["best_order"], "order score") == ["fifo", 1]


def test_the_least_of_logs(audit):
    assert pick(audit([hit(0, "/")])["bot"], "requests repeats verdict per_address_multiple") == [1, 0, "unclear", None]
    hourly = audit(walk(["/"] * 24, rate=1 / 3600))["bot"]
    assert [len(hourly["series"]), hourly["irregular"]] == [1, 23]
    assert audit(walk(range(3)))["bot"]["whole_crawls"] == 1
    assert audit(walk(range(3)), "--nodes", 6)["bot"]["series"][0]["tree"]["coverage"] == 0.5
    assert pick(audit(walk([0] * 12, rate=12))["bot"], "whole_crawls repeats verdict") == [0, 11, "rude"]
    assert audit(walk(range(20), status=404))["bot"]["series"][0]["tree"] is None
    outside = audit([hit(0, 0, "first"), *walk(range(50, 70), status=404)])["bot"]
    assert pick(outside["series"][0]["tree"], "coverage out_of_sequence") == [0, 0]


def test_common_multiples_and_networks(audit, tmp_path):
    chance, lines = Random(2), []
    counts = {
        "batches": [101 * chance.randint(1, 3) for _ in range(9)] + [17, 140],
        "chance": [chance.randint(1, 30) for _ in range(100)],
        "few": [4, 6, 10],
    }
    for block, (agent, its) in enumerate(counts.items()):
        for n, count in enumerate(its):
            lines += walk(pages(count), agent=agent, address=f"10.0.{block}.{n}")
    found = audit(lines)
    assert [found[name]["per_address_multiple"] for name in counts] == [101, None, None]
    assert found["batches"]["per_address_multiple_share"] == round(9 / 11, 4)
    (tmp_path / "networks").write_text("10.0.0.0/23 Some Hosting\n10.0.1.0/30 Tenant\n")
    found = audit(lines, "--networks", "networks")
    assert {name: each["addresses"] for name, each in found.items()} == {"Some Hosting": 107, "Tenant": 4, "few": 3}


def test_verdicts(audit, tmp_path):
    (tmp_path / "robots").write_text("User-agent: *\nDisallow: /private\n\nUser-agent: slow\nCrawl-delay: 5\n")
    asking = ["/robots.txt", *pages(60)]
    view = ["/", "/a.css", "/a.png", "/private"]
    visits = {
        "at the limit": ("polite", [(asking, 0, 5)]),
        "slow/1": ("polite", [([*asking, "/private"], 0, 0.2)]),
        "slow/2": ("careless", [(asking, 0, 1)]),
        "never asks": ("careless", [(pages(60),)]),
        "stutters": ("careless", [(asking[:1] + sorted(pages(30) * 2),)]),
        "fast, then idle": ("rude", [(["/robots.txt", *pages(400)], 0, 40), (["/late"], 1500)]),
        "in gusts": (
            "careless",
            [(["/robots.txt"],), *(([f"{p}/{n}" for p in pages(30)], 60 * n, 30) for n in range(12))],
        ),
        "trespasses": ("rude", [([*asking, "/private/x"],)]),
        "Mozilla/5.0 glance": ("unclear", [(["/private"],)]),
        "Mozilla/5.0 reload": ("rude", [(view * 12, 0, 48)]),
    }
    lines = [line for name, (_, its) in visits.items() for each in its for line in walk(*each, agent=name)]
    lines += [line for n in range(80) for line in walk(view, n / 10, agent=BROWSER, address=f"192.0.2.{n}")]
    for name, status in (("redirected", 301), ("retries", 503)):
        lines += walk(asking, 0, 1, agent=name, status=status) + walk(asking, 1, 1, agent=name)
    found = audit(lines, "--robots", "robots")
    assert {name: each["verdict"] for name, each in found.items()} == {
        **{name: verdict for name, (verdict, _) in visits.items()},
        BROWSER: "browser",
        "redirected": "polite",
        "retries": "polite",
    }
    assert pick(found["trespasses"]["robots"], "first disallowed examples") == [True, 1, ["/private/x"]]
    assert [found["slow/2"]["robots"]["too_soon"], found["in gusts"]["bursts"]] == [59, 12]


def test_on_nginx_a_hammering_client_is_caught_and_softstep_is_cleared(softstep, tmp_path):
    files = {f"{n}.html": f"<title>{n}</title><a href=/{n + 1}.html>on</a><a href=/private>in</a>" for n in range(5)}
    files["robots.txt"] = "User-agent: *\nDisallow: /private\n"
    with Nginx(tmp_path, files, http2=False) as site:
        softstep.crawl(site.url("/0.html"), "--delay", "0.25", *site.flags)
        tls, plain = ssl.create_default_context(cafile=site.ca_file), socket.create_connection(("127.0.0.1", site.port))
        with tls.wrap_socket(plain, server_hostname="site.test") as client:
            # All at once, and twice twelve, so that one of the log's seconds has twelve wherever they fall.
            request = b"GET /0.html HTTP/1.1\r\nHost: site.test\r\nUser-Agent: hammer\r\n"
            client.sendall((request + b"\r\n") * 23 + request + b"Connection: close\r\n\r\n")
            while client.recv(1 << 16):
                pass
    found = json.loads(softstep.read("audit", site.combined_log, "--robots", "nginx/www/robots.txt", "--json"))
    hammer, own = found["crawlers"]
    logged = site.combined_log.read_text().count('"hammer"')  # nginx may stop before it logs the last
    assert pick(hammer, "name verdict repeats") == ["hammer", "rude", logged - 1]
    assert hammer["hammering"]["requests"] >= 12 and "/0.html" in hammer["evidence"][0]["text"]
    assert own["name"].startswith("softstep/")
    assert pick(own, "verdict requests repeats") == ["polite", 7, 0]
    assert pick(own["robots"], "first disallowed") == [True, 0]
