"""Is every request of a log read rightly, however it was written, and every other line named?"""

import gzip
import io
import json
import random
import zlib
from pathlib import Path

import pytest

from softstep.lab.audit.log import ASSET, FORBIDDEN, NO_URL, ROBOTS, Log
from softstep.lab.audit.networks import Networks
from softstep.lab.audit.rules import Rules
from softstep.model.errors import UsageError

REAL = Path(__file__).resolve().parents[3] / "shared" / "conformance" / "apache_combined.log"
AT, STAMP = 1_893_456_007, "01/Jan/2030:00:00:07 +0000"
USUAL = {"at": AT, "host": "", "address": "192.0.2.1", "target": "/a?b=1", "status": 200, "agent": "bot", "flags": 0}


def line(who="192.0.2.1 - -", stamp=STAMP, request="GET /a?b=1 HTTP/1.1", end=' "-" "bot"'):
    return f'{who} [{stamp}] "{request}" 200 5{end}\n'


def numbered(count):
    return [line(stamp=str(AT + n), request=f"GET /node_{n}.html HTTP/1.1") for n in range(count)]


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


def read(*files, networks=None, rules=None):
    log = Log(io.BytesIO(), networks, rules)
    for file in files:
        log.read(file)
    hosts, addresses = log.names("host"), log.names("address")
    return log, [
        dict(zip(USUAL, (at, hosts[host], addresses[address], log.target(place), status, name, flags), strict=True))
        for name, requests in log.by_crawler()
        for at, address, host, _, place, status, flags in zip(*(each.tolist() for each in requests), strict=True)
    ]


NGINX = {"time_local": STAMP, "remote_addr": "192.0.2.1", "request": "GET /a?b=1 HTTP/2.0", "status": "200"}
CADDY = {"remote_ip": "10.0.0.1", "client_ip": "192.0.2.1", "method": "GET", "host": "a.test", "uri": "/a?b=1"}
APACHE = {"time": "2030-01-01T01:00:07+01:00", "remoteIP": "192.0.2.1", "request": "/a", "query": "?b=1", "status": 200}
FORMS = [
    (line(), {}),
    (line(end=""), {"agent": "-"}),
    (line(end=' "-" ""'), {"agent": "-"}),
    (line(end=' "-" "bot" rt=0.002 "x"'), {}),
    (line("A.test:443 192.0.2.1 - -"), {"host": "a.test:443"}),
    (line("192.0.2.1 - Ann Lee"), {}),
    (line('192.0.2.1 - ""'), {}),
    (line("2001:DB8:0::1 - -"), {"address": "2001:db8::1"}),
    (line("[2001:db8::1]:4000 - -"), {"address": "2001:db8::1"}),
    (line("a.test ::ffff:192.0.2.1 - -"), {"host": "a.test"}),
    (line("10.0.0.1 - -", end=' "-" "bot" "203.0.113.9, 192.0.2.1, 10.0.0.2"'), {}),
    (line("127.0.0.1 - -", end=' "-" "bot" "0.002"'), {"address": "127.0.0.1"}),
    (line(end=' "-" "bot" "203.0.113.9"'), {}),
    (line("192.0.2.1, 10.0.0.1 - -"), {}),
    (line(stamp="31/Dec/2029:18:30:07 -0530"), {}),
    (line(stamp="2030-01-01T00:00:07.5Z"), {"at": AT + 0.5}),
    (line(end=r' "\"" "say \"hi\" \\"'), {"agent": 'say "hi" \\'}),
    (line(end=r' "-" "say \x22hi\x22 \x5C"'), {"agent": 'say "hi" \\'}),
    (line(request=r"GET /\xC3\xA9 \" HTTP/1.1"), {"target": "/%C3%A9 %22"}),
    (line(request="GET http://a.test/a?b=1 HTTP/1.1"), {}),
    (line(request="GET /a?b=1"), {}),
    (line(request="GET /a.CSS?1 HTTP/1.1"), {"target": "/a.CSS?1", "flags": ASSET}),
    *((line(request=each), {"target": "", "flags": NO_URL}) for each in ("-", "", r"\x16\x03\x01 \x02\"")),
    (json.dumps(NGINX), {"agent": "-"}),
    (json.dumps(NGINX | {"request": ""}), {"agent": "-", "target": "", "flags": NO_URL}),
    (json.dumps(NGINX | {"remote_addr": "::1", "http_x_forwarded_for": "192.0.2.1", "http_user_agent": "bot"}), {}),
    (json.dumps(APACHE)[:-1] + r', "userAgent": "\x62ot"}', {}),
    (
        json.dumps({"ts": AT, "request": CADDY | {"headers": {"User-Agent": ["bot"]}}, "status": 200}),
        {"host": "a.test"},
    ),
]
PROXY = "10.0.0.1 - -"
TRAEFIK = {
    "ClientAddr": "192.0.2.1:5000",
    "ClientHost": "192.0.2.1",
    "DownstreamStatus": 200,
    "OriginStatus": 0,
    "RequestAddr": "a.test:443",
    "RequestHost": "a.test",
    "RequestMethod": "GET",
    "RequestPath": "/a?b=1",
    "ServiceURL": "http://10.0.0.9",
    "StartUTC": "2030-01-01T00:00:07.250000000Z",
    "request_User-Agent": "bot",
    "time": "2030-01-01T00:00:09Z",
}
FORMS += [
    *(
        (line(end=end), {})
        for end in (
            ' 0.004 "-" "bot"',
            ' 0.004 - 412 "http://b.test/" "bot" 7',
            ' rt=0.004 urt="0.003" "-" "bot"',
            ' "0.004" "-" "bot"',
            ' "-" 0.004 "bot"',
            '\t"-"\t"bot"',
            ' "bot"',
            ' "spam.test" "bot" "-"',
            ' "-" "http://b.test/" "bot"',
            ' referer="-" user_agent="bot"',
            ' "-" "bot" ua="10.0.0.9:80"',
        )
    ),
    (line(end=" 0.004"), {"agent": "-"}),
    (line(end=' "http://b.test/"'), {"agent": "-"}),
    (line(end=' "-" "-" 17 "site@file" "http://10.0.0.9" 3ms'), {"agent": "-"}),
    (line(end=' "-" "-" "-" "MISS"'), {"agent": "-"}),
    (line(end=' "-" "bot.test" "-"'), {"agent": "bot.test"}),
    (line(end=' "-" "-" "Bot/1.0"'), {"agent": "Bot/1.0"}),
    (line(end=' "Bot/1.0" "http://b.test/"'), {"agent": "Bot/1.0"}),
    (line(end=' "a.test" "-" "bot"'), {"host": "a.test"}),
    (line(end=' "-" "bot" host=a.test'), {"host": "a.test"}),
    (line("192.0.2.1 a.test - -"), {"host": "a.test"}),
    (line("Jan  1 00:00:07 web nginx: 192.0.2.1 - -"), {}),
    (line("web-1  | 192.0.2.1 - -"), {}),
    (line(PROXY, end=' 0.004 "-" "bot" "192.0.2.1:5000"'), {}),
    (line(PROXY, end=' "192.0.2.1" "-" "bot"'), {}),
    (line(PROXY, end=' "-" "bot" 0.004 192.0.2.1, 10.0.0.2'), {}),
    (line(PROXY, end=' "-" "bot" "a.test" "192.0.2.1"'), {"host": "a.test"}),
    (line(PROXY, end=' "-" "bot" "-" "10.0.0.9" 203.0.113.9:80'), {"address": "10.0.0.1"}),
    (json.dumps(TRAEFIK), {"host": "a.test", "at": AT + 0.25}),
    (json.dumps(TRAEFIK | {"ClientHost": "192.0.2.1, 10.0.0.2"}), {"host": "a.test", "at": AT + 0.25}),
]


def test_each_form_of_line(save):
    for text, changes in FORMS:
        assert read(save(text))[1] == [USUAL | changes], text
    log, _ = read(save("\n".join(text for text, _ in FORMS)))
    assert (log.requests, log.unparsed) == (len(FORMS), 0)


@pytest.mark.parametrize("end", [' "-" "-" "edge"', " - Mozilla/5.0 (X11)", ' "http://b.te'])
def test_a_line_whose_user_agent_is_in_doubt_is_refused(save, end):
    log, rows = read(save(line() + line(end=end)))
    assert rows == [USUAL]
    assert [(each.line, "User-Agent" in each.text) for each in log.bad_lines] == [(2, True)]
    with pytest.raises(UsageError, match=r"line 1 .*User-Agent"):
        read(save(line(end=end)))


ROBOT = "Mozilla/5.0 (compatible; Bot/2.1; +http://bot.test/)"
IIS = """#Software: Microsoft Internet Information Services 10.0
#Version: 1.0
#Date: 2030-01-01 00:00:00
#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port c-ip cs(User-Agent) sc-status sc-substatus
2030-01-01 00:00:07 10.0.0.9 GET /a b=1 443 192.0.2.1 Mozilla/5.0+(compatible;+Bot/2.1;++http://bot.test/) 200 0
#Fields: date time c-ip sc-status cs-host cs-uri-stem cs-uri-query cs(User-Agent) X-Forwarded-For
2030-01-01 00:00:08 10.0.0.1 404 a.test /c++ - Bot+(+http://bot.test/) 192.0.2.1,+10.0.0.2
"""
CLOUDFRONT = (
    "#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) "
    "cs-uri-query x-host-header\n"
    f"2030-01-01\t00:00:07\tAMS1\t192.0.2.1\tGET\td1.test\t/a\t200\t{ROBOT.replace(' ', '%20')}\tb=1\ta.test\n"
    "2030-01-01\t00:00:08\tAMS1\t192.0.2.1\tGET\td1.test\t/a%2520b\t000\tOld%2520C++\t-\ta.test\n"
)
W3C = {
    "IIS": (IIS, {}, {"status": 404, "target": "/c++", "agent": "Bot (+http://bot.test/)"}),
    "CloudFront": (CLOUDFRONT, {"host": "a.test"}, {"status": 0, "target": "/a%20b", "agent": "Old C++"}),
}


@pytest.mark.parametrize(("text", "first", "second"), W3C.values(), ids=list(W3C))
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", " \r\n")])
def test_w3c_logs(save, text, first, second, encoding, ending):
    log, rows = read(save(text.replace("\n", ending).encode(encoding)))
    assert rows == [USUAL | {"agent": ROBOT} | first, USUAL | {"at": AT + 1, "host": "a.test"} | second]
    assert log.unparsed == 0


def test_w3c_fields_last_to_the_end_of_their_file_and_no_further(save):
    last = IIS.splitlines(keepends=True)[-1]
    log, _ = read(save(IIS + last * 5000 + "2030-01-01 00:00:09 10.0.0.1 200\n"))
    assert (log.requests, [each.line for each in log.bad_lines]) == (5002, [5008])
    with pytest.raises(UsageError, match="no #Fields line"):
        read(save(IIS), save(last))
    with pytest.raises(UsageError, match="without c-ip"):
        read(save(IIS.replace("c-ip", "c-port")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bad_lines_are_numbered_exactly_and_cost_no_others(save, encoding):
    lines = numbered(6000)
    bad = {
        3: "junk\n",
        1500: line(end=f' "-" "{"x" * 400_000}"'),
        1501: line(stamp="31/Feb/2030:00:00:00 +0000"),
        4000: '{"a":' * 5000 + "\n",
        6000: lines[-1][:40],
    }
    for number, text in bad.items():
        lines[number - 1] = text
    lines[1], lines[2000], lines[9] = "\0" * 50 + lines[1], "192.0" + "\0" * 400_000 + lines[2000], " \n"
    log, rows = read(save("".join(lines).replace("\n", "\r\n").encode(encoding)))
    assert [each.line for each in log.bad_lines] == list(bad)
    assert [row["at"] - AT + 1 for row in rows] == [n for n in range(1, 6001) if n not in (*bad, 10)]
    assert log.names("address") == ["192.0.2.1"]


def test_rotated_files_in_any_order_and_shuffled_lines(save):
    lines = numbered(300)
    whole = read(save("".join(lines)))[1]
    assert [row["target"] for row in whole] == [f"/node_{n}.html" for n in range(300)]
    random.Random(0).shuffle(lines)
    packed = gzip.compress("".join(lines[:50]).encode()) + gzip.compress("".join(lines[50:100]).encode())
    assert read(save("".join(lines[100:])), save(""), save(packed), save(gzip.compress(b"")))[1] == whole
    with pytest.raises(UsageError, match="the same requests"):
        read(save(packed), save("".join(lines[:100])))


def test_a_cut_gzip_file_gives_every_whole_line_before_the_cut(save):
    cut = gzip.compress("".join(numbered(5000)).encode())[:-3000]
    whole = zlib.decompressobj(31).decompress(cut).count(b"\n")
    log, _ = read(save(cut))
    assert log.requests == whole > 3000
    assert [(each.line, "gzip" in each.text) for each in log.bad_lines] == [(whole + 1, True)]


def test_what_is_no_log_is_named(save, tmp_path):
    for name, cause in [
        (str(tmp_path), "is a folder"),
        (str(tmp_path / "absent"), "No such file"),
        (save(random.Random(0).randbytes(9000)), "not a text file|not an access log"),
        (save("2030/01/01 00:00:07 [error] 7#7: open() failed\n"), "not an access log"),
        (save('{"level": "info"}\n'), "not an access log"),
        (save(gzip.compress(line().encode())[:20]), "incomplete gzip"),
    ]:
        with pytest.raises(UsageError, match=cause):
            read(name)


def test_the_command_reads_a_pipe_and_refuses_an_empty_file(softstep, save):
    done = softstep("audit", "-", "--json", input=gzip.compress("".join(numbered(20)).encode()))
    assert json.loads(done.stdout)["requests"] == 20
    assert "is empty" in softstep("audit", save(""), code=2).stderr


def test_the_narrowest_network_names_the_crawler(save):
    networks = Networks(save("cidr,name\n192.0.2.0/24,Wide\n192.0.2.8/29\tNarrow Co # note\n2001:db8::/32 Six\n"))
    names = {"192.0.2.1": "Wide", "192.0.2.9": "Narrow Co", "2001:db8::1": "Six", "203.0.113.1": "bot", "a.test": "bot"}
    _, rows = read(save("".join(line(f"{address} - -") for address in names)), networks=networks)
    assert {row["address"]: row["agent"] for row in rows} == names
    with pytest.raises(UsageError, match="line 1"):
        Networks(save("192.0.2.300/24 Wrong\n"))


def test_forbidden_requests_are_marked(save):
    rules = Rules(save("User-agent: *\nDisallow: /\n\nUser-agent: other\nDisallow:\n"))
    text = line(request="GET /robots.txt HTTP/1.1") + line() + line(end=' "-" "Other/1.0"')
    assert [row["flags"] for row in read(save(text), rules=rules)[1]] == [ROBOTS, FORBIDDEN, 0]


@pytest.mark.skipif(not REAL.is_file(), reason="the real log is not in ../shared/conformance")
def test_a_real_apache_log_is_read_whole():
    log, rows = read(str(REAL))
    lines = REAL.read_text().splitlines()
    assert log.unparsed == 0
    assert sorted((row["address"], row["status"]) for row in rows) == sorted(
        (each.split()[0], int(each.split()[8])) for each in lines
    )
