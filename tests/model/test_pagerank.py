import pytest

from softstep.model.pagerank import leaders, pagerank


def test_ranks_solve_the_equations():
    ranks = pagerank([-5, -5, 7], [7, 9, 9])
    a, b, c = ranks.rank
    everyones = (0.15 + 0.85 * c) / 3
    assert [a, b, c] == pytest.approx([everyones, everyones + 0.425 * a, everyones + 0.425 * a + 0.85 * b], abs=1e-4)
    assert (ranks.nodes.tolist(), ranks.inlinks.tolist()) == ([-5, 7, 9], [0, 1, 2])
    assert [node for node, _ in leaders(ranks, 5, unvisited=False)] == [9, 7]
    assert [node for node, _ in leaders(ranks, 5, unvisited=True)] == [9]


def test_an_empty_graph_has_no_leaders():
    assert leaders(pagerank([], []), 5, unvisited=True) == []
