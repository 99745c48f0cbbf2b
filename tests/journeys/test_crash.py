"""What does a kill or a stop cost?"""

import random
import signal
import time

import pytest
from evidence import TEST_NAMES, assert_sound, star, start_up_s, stored_pages, wait_until
from web import Answer, page


def tree(count):
    return {
        f"/{n}": page(*(f"/{child}" for child in (0, 2 * n + 1, 2 * n + 2) if child < count), text=f"page {n}")
        for n in range(count)
    }


@pytest.mark.parametrize(
    ("seed", "delay_s", "count", "flags"),
    [(1, 0.05, 60, ()), (2, 0, 400, ("--per-host", "4", "--warc-size", "20KB"))],
    ids=["paced", "flat out, with rotation"],
)
def test_three_kills_lose_nothing_and_repeat_little(serve, softstep, seed, delay_s, count, flags):
    chance, routes, hosts = random.Random(seed), tree(count), ["a.test", "b.test"]
    wait_s = 0 if delay_s else 0.03  # and each host has its own text, or one would be parked as a mirror
    site = serve({host + path: Answer(text + host, wait_s=wait_s) for host in hosts for path, text in routes.items()})
    seeds = [site.url("/0", host) for host in hosts]
    words = ["crawl", *seeds, "-o", softstep.folder, TEST_NAMES, "--delay", delay_s, *flags]
    runs = []
    for moment in [*sorted(chance.sample(range(3, 2 * count - 30), 3)), None]:
        allowance_s = 2 * start_up_s(softstep) if runs else 60
        before, began, process = len(site.log), time.time(), softstep.start(*words)
        wait_until(lambda: len(site.log) > before, process)  # noqa: B023
        assert site.log[before].began - began < 2 + allowance_s
        if moment:
            wait_until(lambda: len(set(map(key, site.log))) >= moment, process)  # noqa: B023
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
        assert process.wait(90) == (-signal.SIGKILL if moment else 0)
        runs.append(site.log[before:])

    assert stored_pages(softstep.folder) == sorted(site.url(target, host) for host in hosts for target in routes)
    assert_sound(softstep)
    status = softstep.json("status")
    assert (status["state"], status["fetched"], status["queued"]) == ("finished", 2 * count, 0)
    for number, run in enumerate(runs):
        assert len(set(map(key, run))) == len(run)
        again = {key(hit) for later in runs[number + 1 :] for hit in later}
        # An answer that came late was work still in hand, however early it was asked for.
        if lost := [hit.ended or hit.began for hit in run if key(hit) in again]:
            assert run[-1].began - min(lost) <= 1
    if delay_s:
        assert min(site.host_gaps()) >= delay_s


def key(hit):
    return hit.host, hit.target


def test_a_restart_waits_out_the_gap_of_a_request_that_was_never_committed(serve, softstep):
    site = serve({"/": page()})
    words = ["crawl", site.url(), "-o", softstep.folder, "--delay", "1.5"]
    process = softstep.start(*words)
    wait_until(site.targets, process)
    process.kill()
    process.wait(30)
    softstep("crawl", site.url("/other"), "-o", softstep.folder)
    assert "/other" in site.targets()
    assert min(site.host_gaps()) >= 1.5


def test_a_kill_while_the_folder_is_being_made_does_no_harm(serve, softstep):
    site = serve(star(3))
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    wait_until((softstep.folder / "crawl.db").exists, process)
    process.kill()
    process.wait(30)
    softstep.crawl(site.url())
    assert stored_pages(softstep.folder) == sorted(map(site.url, site.routes))


def test_a_torn_record_at_the_end_of_the_archive_is_cut_off(serve, softstep):
    site = serve({"/": page("/a"), "/a": [Answer(wait_s=60), page()]})
    process = softstep.start("crawl", site.url(), "-o", softstep.folder, "--delay", "0")
    wait_until(lambda: "/a" in site.targets(), process)
    process.kill()
    process.wait(30)
    assert softstep.json("status")["state"] == "stopped"
    (path,) = (softstep.folder / "warc").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole + whole[:100])
    softstep.crawl()
    assert path.read_bytes() == whole
    assert stored_pages(softstep.folder) == [site.url(), site.url("/a")]
    assert_sound(softstep)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_stops_the_crawl_cleanly_while_a_server_hangs(serve, softstep, sent):
    site = serve({**star(4), "/2": [Answer(wait_s=120), page()]})
    process = softstep.start(
        *("crawl", site.url(), "-o", softstep.folder, "--delay", "0", "--retries", "0"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )
    wait_until(lambda: "/2" in site.targets(), process)
    began = time.monotonic()
    process.send_signal(sent)
    _, said = process.communicate(timeout=60)
    assert time.monotonic() - began < 2 + 2 * start_up_s(softstep)
    assert process.returncode == 130, said
    assert "Stopped" in said
    assert "Traceback" not in said
    assert softstep.json("status")["failed"] == 0

    softstep.crawl()
    assert site.repeats() == {("127.0.0.1", "/2"): 2}
    assert stored_pages(softstep.folder) == sorted(map(site.url, site.routes))
    assert_sound(softstep)
