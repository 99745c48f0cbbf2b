"""The simulated orders, the scenario of the binary tree, and the real crawler beside its simulation."""

import json
import re
from collections import Counter

import pytest
from nginx import Nginx

from softstep.lab.simulation.orders import ORDERS


def nodes_in(log):
    return [int(node) for node in re.findall(r"GET /node_(\d+)", log)]


@pytest.fixture
def order(softstep):
    return lambda name, nodes, *flags: nodes_in(softstep.read("simulate", "--order", name, "--nodes", nodes, *flags))


def test_orders_worked_out_on_paper(order):
    assert order("fifo", 7) == [0, 1, 2, 3, 4, 5, 6]
    assert order("lifo", 7) == [0, 2, 6, 5, 1, 4, 3]
    assert order("deepest-first", 7) == [0, 1, 3, 4, 2, 5, 6]
    assert order("stack-of-queues", 7, "--queue-size", 2) == [0, 1, 4, 2, 6, 3, 5]
    assert order("fifo", 15, "--queue-size", 2) == [0, 1, 2, 3, 5, 7, 11]


@pytest.mark.parametrize("name", ORDERS)
def test_each_node_comes_once_after_its_parent_and_the_seed_decides(softstep, order, name):
    flags = ["--order", name, "--nodes", 300, "--workers", 8, "--jitter", 3]
    log, same, other = (softstep.read("simulate", *flags, "--seed", seed) for seed in (1, 1, 2))
    assert log == same != other
    nodes = nodes_in(log)
    assert sorted(nodes) == list(range(300))
    assert all(nodes.index((node - 1) // 2) < nodes.index(node) for node in nodes[1:])
    assert (nodes == order(name, 300, "--workers", 8)) == (name == "softstep")  # it has one request in flight
    assert order(name, 1) == [0]


def test_deepest_first_with_16_workers_leaves_node_47_until_halfway(order):
    nodes = order("deepest-first", 2**15 + 3, "--workers", 16)
    assert nodes[:47] == list(range(47))
    assert nodes.index(47) / len(nodes) == pytest.approx(0.5, abs=0.01)


def test_rate_and_changing_address(softstep):
    log = softstep.read("simulate", "--order", "fifo", "--nodes", 250, "--rate", 10, "--change-every", 101)
    fields = [line.split() for line in log.splitlines()]
    assert list(Counter(each[0] for each in fields).values()) == [101, 101, 48]
    assert list(Counter(each[3] for each in fields).values()) == [10] * 25


def test_the_audit_recovers_the_case_from_a_smaller_tree(softstep):
    softstep.read("simulate", "--scenario", "binary-tree", "--nodes", 16387, "--log", "log")
    (found,) = json.loads(softstep.read("audit", "log", "--json"))["crawlers"]
    series = found["series"]
    names = "requests addresses addresses_in_all_series repeats out_of_sequence per_address_multiple"
    assert [found[name] for name in names.split()] == [6 * 16387 + 52, 120, 46, 0, 5, 101]
    assert [probe["requests"] for probe in found["probes"]] == [52]
    assert [each["tree"]["whole_crawls"] for each in series] == [1, 3, 1, 1]
    assert [each["rate_alone_per_s"] for each in series] == pytest.approx([4] * 4, abs=0.06)
    assert [window["rate_per_s"] for each in series for window in each["overlaps"]] == pytest.approx(
        [8.1] * 2, abs=0.01
    )
    assert series[3]["tree"]["in_order_until"] == 46
    assert series[3]["tree"]["next_node_at"] == pytest.approx(0.5, abs=0.01)
    assert [found["best_order"][name] for name in ("order", "workers")] == ["deepest-first", 16]


def test_the_real_crawler_goes_as_simulated(softstep, order, tmp_path):
    size = 600
    links = {n: [(n - 1) // 2] * (n > 0) + [m for m in (2 * n + 1, 2 * n + 2) if m < size] for n in range(size)}
    files = {
        f"node_{n}.html": f"<title>{n}</title>" + "".join(f"<a href=/node_{m}.html>{m}</a>" for m in its)
        for n, its in links.items()
    }
    with Nginx(tmp_path, files) as site:
        softstep.crawl(site.url("/node_0.html"), "--traps", "off", *site.flags)
    real, simulated = nodes_in(site.combined_log.read_text()), order("softstep", size, "--delay", 0)
    # From depth 8 on, pages wait in a lower band, whose turns depend on when the real crawler commits.
    assert real[:127] == simulated[:127] and sorted(real) == sorted(simulated)
    assert sum(abs(at - simulated.index(node)) for at, node in enumerate(real)) / size < 16


@pytest.mark.parametrize(
    ("flags", "scenario", "cause"),
    [
        ("", None, "give --order"),
        ("--order dfs", None, "deepest-first"),
        ("--order fifo --workers 0", None, "--workers"),
        ("--order fifo --rate 1e-320", None, "--rate"),
        ("--order softstep --delay 9y", None, "at most a day"),
        ("--order fifo --nodes 1000000000", None, "lower --nodes"),
        ("--order fifo --log missing/log", None, "cannot write"),
        ("--scenario missing", None, "built in: binary-tree"),
        ("--scenario binary-tree --nodes 3", None, "too short for 2 strays"),
        ("", "", "[[crawl]]"),
        ("", "[[crawl]\n", "line 1"),
        ("", "[[crawl]]\nworker = 2", "workers"),
        ("", "[[crawl]]\nrate = [1]", "crawl 1: rate"),
        ("", "[[crawl]]\noverlap = 0.5", "needs a crawl before it"),
        ("", "nodes = 9\n[addresses]\ncount = 2\nin_every_series = 3\n[[crawl]]", "in_every_series"),
    ],
)
def test_bad_input_names_its_cause(softstep, capsys, flags, scenario, cause):
    if scenario is not None:
        (softstep.cwd / "own.toml").write_text(scenario)
        flags = "--scenario own.toml"
    assert softstep.read("simulate", *flags.split(), code=2) == ""
    assert cause in capsys.readouterr().err
