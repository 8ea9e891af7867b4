"""Costs and inputs over many decades, against exact rational arithmetic."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

from fastpath import DAG, PathPenalty
from fastpath._pathcoding.flow.longest_paths import dual_norm

P, UNIT = 8, 2**400  # Every float here is a whole number of 1 / UNIT.


def whole(number):
    return int(Fraction(number) * UNIT)


def draw(kind, seed):
    rng = np.random.default_rng(seed)
    edges = np.argwhere(np.triu(rng.random((P, P)) < 0.35, 1))
    costs, u = rng.exponential(1, 2 * P + len(edges)), 3 * rng.standard_normal(P)
    node, huge = rng.integers(P), 10 ** rng.uniform(6, 30)
    if isinstance(kind, int):
        costs *= 10 ** rng.uniform(-kind, kind, len(costs))
        u *= 10 ** rng.uniform(-kind, kind, P)
    elif kind == "huge entry":
        u[node] *= huge
    else:
        costs[np.r_[node, 2 * P + np.flatnonzero(edges[:, 1] == node)]] *= huge
        u[node] *= huge if kind == "dear and huge" else 1 / huge
    start, stop, arc = np.split(costs, [P, 2 * P])
    return DAG.from_edges(edges, P), {"start_costs": start, "arc_costs": arc, "stop_costs": stop}, u


def exact_value(penalty, w):
    graph = nx.DiGraph()
    for j, size in enumerate(np.abs(w)):
        graph.add_node(2 * j, demand=whole(size))
        graph.add_node(2 * j + 1, demand=-whole(size))
        graph.add_edge("ground", 2 * j, weight=whole(penalty.start_costs[j]))
        graph.add_edge(2 * j, 2 * j + 1, weight=0)
        graph.add_edge(2 * j + 1, "ground", weight=whole(penalty.stop_costs[j]))
    for (tail, head), cost in zip(penalty.dag.edges.tolist(), penalty.arc_costs, strict=True):
        graph.add_edge(2 * tail + 1, 2 * head, weight=whole(cost))
    return float(Fraction(nx.network_simplex(graph)[0], UNIT**2))


def path_costs(penalty):
    """Arcs are sorted by tail, so every path to a tail is listed before it is extended."""
    costs = {(j,): Fraction(penalty.start_costs[j]) for j in range(P)}
    for (tail, head), cost in zip(penalty.dag.edges.tolist(), penalty.arc_costs, strict=True):
        costs |= {
            (*g, head): so_far + Fraction(cost) for g, so_far in costs.items() if g[-1] == tail
        }
    return {g: cost + Fraction(penalty.stop_costs[g[-1]]) for g, cost in costs.items()}


def exact_dual_norm(costs, k):
    return float(max(sum(Fraction(abs(k[j])) for j in g) / cost for g, cost in costs.items()))


@pytest.mark.parametrize("kind", [3, 8, 20, "huge entry", "dear and huge", "dear and tiny"])
def test_against_exact_arithmetic(kind):
    for seed in range(15):
        dag, given, u = draw(kind, seed)
        psi = PathPenalty(dag, **given)
        costs, value = path_costs(psi), pytest.approx(exact_value(psi, u), rel=1e-12, abs=0)
        assert psi.value(u) == value
        assert psi.dual_norm(u) == pytest.approx(exact_dual_norm(costs, u), rel=1e-14, abs=0)
        phi = PathPenalty(dag, convex=False, **given)
        assert phi.value(u) == pytest.approx(exact_value(psi, np.ones(P)), rel=1e-12, abs=0)

        cover, paths = np.zeros(P), psi.paths(u)
        for nodes, weight in paths:
            cover[list(nodes)] += weight
        assert (cover >= np.abs(u) * (1 - 1e-12)).all()
        assert sum(weight * costs[nodes] for nodes, weight in paths) == value

        # The prox's optimality conditions, give or take the rounding of w itself.
        w = psi.prox(u, 1.0)
        residual, rounding = np.abs(u - w), 1e-13 * np.abs(u)
        assert exact_dual_norm(costs, np.maximum(residual - rounding, 0)) <= 1 + 1e-6
        assert exact_value(psi, w) <= (residual + rounding) @ np.abs(w) * (1 + 1e-6)


def test_a_dear_path_does_not_hide_a_cheap_one_from_the_dual_norm():
    dag, rng = DAG.from_edges([(0, 1)], 3), np.random.default_rng(0)
    for dear, ratio in zip(10 ** rng.uniform(17, 40, 50), rng.uniform(1, 1.1, 50), strict=True):
        psi = PathPenalty(dag, start_costs=[4, 4, 0.3 * dear], stop_costs=[1, 1, 0.7 * dear])
        assert psi.dual_norm([4, 4, ratio * dear]) == pytest.approx(8 / 6, rel=1e-15)


def test_the_dual_norm_is_never_small_for_want_of_range():
    psi = PathPenalty(DAG.grid(1, 2), start_costs=[0, 1e50], stop_costs=[0, 1e50])
    assert psi.dual_norm([1e-300, 1e300]) == np.inf
    assert psi.dual_norm([0, 1e-300]) > 0
    assert dual_norm(psi._network, np.array([0, np.nan])) == np.inf
