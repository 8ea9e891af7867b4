"""Invariants of PathPenalty, and graphs too deep or too large for the oracle."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fastpath import DAG, PathPenalty
from fastpath._pathcoding.flow import linear, prox

seeds = st.integers(0, 2**32 - 1)


def random_dag(rng, p, n_arcs):
    """Low ids are hubs, and long paths are many."""
    ends = np.sort((p * rng.random((n_arcs, 2)) ** 2).astype(int), axis=1)
    return DAG.from_edges(ends[ends[:, 0] < ends[:, 1]], p)


def chain(p):
    return DAG.from_edges(np.column_stack([np.arange(p - 1), np.arange(1, p)]))


def assert_is_prox_of_psi(psi, u, alpha, w):
    """The optimality conditions, from value and dual norm, which share no solver with the prox."""
    assert w.any()
    assert psi.dual_norm(u - w) == pytest.approx(alpha, rel=1e-8)
    assert (u - w) @ w == pytest.approx(alpha * psi.value(w), rel=1e-8)


def psi_on_a_chain(w, gamma):
    """Without zeros to bridge, a chain is covered by starting a path wherever |w| rises."""
    return np.abs(w).sum() + gamma * np.maximum(np.diff(np.abs(w), prepend=0), 0).sum()


@given(seeds, st.booleans(), st.sampled_from([1e-150, 1e-8, 1e-3, 1e8, 1e150]))
def test_scaling(seed, convex, scale):
    rng = np.random.default_rng(seed)
    penalty, u = PathPenalty(random_dag(rng, 60, 150), 3.0, convex), rng.standard_normal(60)
    w = penalty.prox(u, 0.4)
    assume(0 < np.count_nonzero(w) < 60)
    scaled = penalty.prox(scale * u, 0.4 * (scale if convex else scale**2))
    np.testing.assert_array_equal(scaled != 0, w != 0)
    np.testing.assert_allclose(scaled / scale, w, rtol=1e-9, atol=1e-12)
    expected = penalty.value(u) * (scale if convex else 1)
    assert penalty.value(scale * u) == pytest.approx(expected, rel=1e-12, abs=0)


@given(seeds, st.booleans())
def test_renumbering_nodes(seed, convex):
    rng = np.random.default_rng(seed)
    dag, u, new_id = random_dag(rng, 60, 150), rng.standard_normal(60), rng.permutation(60)
    w = PathPenalty(dag, 3.0, convex).prox(u, 0.4)
    assume(w.any())
    shuffled = DAG.from_edges(rng.permutation(new_id[dag.edges]), 60)
    again = PathPenalty(shuffled, 3.0, convex).prox(u[np.argsort(new_id)], 0.4)
    np.testing.assert_allclose(again[new_id], w, rtol=1e-9, atol=1e-12)


@given(seeds, st.sampled_from([0.0, 0.5, 4.0, 50.0]), st.floats(-6, -0.01), st.booleans())
def test_prox_of_psi_is_optimal(seed, gamma, exponent, ties):
    rng = np.random.default_rng(seed)
    psi, u = PathPenalty(random_dag(rng, 300, 1200), gamma), 2 * rng.standard_normal(300)
    u = np.round(u) if ties else u
    alpha = psi.dual_norm(u) * 10 ** (exponent / 2)
    assert_is_prox_of_psi(psi, u, alpha, psi.prox(u, alpha))


@given(seeds)
def test_psi_relaxes_phi(seed):
    rng = np.random.default_rng(seed)
    dag, support = random_dag(rng, 200, 600), rng.random(200) < 0.3
    phi = PathPenalty(dag, convex=False).value(support * rng.standard_normal(200))
    assert support.sum() < phi == PathPenalty(dag).value(support)


@pytest.mark.parametrize("alpha", [1e-10, 1e-14, 1e-30, 1e-300])
@pytest.mark.parametrize("ties", [False, True])
def test_a_vanishing_alpha_keeps_the_signal(alpha, ties):
    u = 3 * np.random.default_rng(0).standard_normal((20, 100))
    u = np.round(u) if ties else u
    w = PathPenalty(DAG.grid(10, 10)).prox(u, alpha)
    np.testing.assert_allclose(w, u, rtol=0, atol=5 * alpha + 1e-13)


@pytest.mark.parametrize("gamma", [4.0, 300.0])
@pytest.mark.parametrize("shape", ["noise", "rising", "falling", "flat", "wave"])
def test_psi_on_a_chain_of_ten_thousand(shape, gamma):
    t = np.linspace(0, 1, 10_000)
    noise = np.abs(np.random.default_rng(0).standard_normal(len(t)))
    wave = 3 + np.sin(30 * t) + noise / 10
    u = {"noise": noise, "rising": 9 * t, "falling": 9 - 9 * t, "flat": 0 * t + 2, "wave": wave}
    psi = PathPenalty(chain(len(t)), gamma)
    assert_is_prox_of_psi(psi, u[shape], 0.5, psi.prox(u[shape], 0.5))
    if shape in ("rising", "falling", "flat"):
        assert psi.value(u[shape]) == pytest.approx(psi_on_a_chain(u[shape], gamma), rel=1e-10)


@pytest.mark.parametrize("gamma", [4.0, 300.0])
def test_phi_on_a_chain_matches_dynamic_programming(gamma):
    u, alpha = np.random.default_rng(0).standard_normal(10_000), 0.45
    outside, inside = 0.0, np.inf
    for entry in u:
        best = min(outside, inside)
        outside, inside = best + entry**2 / 2, min(inside, best + alpha * gamma) + alpha
    phi = PathPenalty(chain(len(u)), gamma, convex=False)
    w = phi.prox(u, alpha)
    assert 0 < np.count_nonzero(w) < len(u)
    objective = 0.5 * np.sum((u - w) ** 2) + alpha * phi.value(w)
    assert objective == pytest.approx(min(outside, inside), rel=1e-12)


@pytest.mark.parametrize("alpha", [1.2, 0.4, 0.1])
def test_psi_on_a_deep_graph_with_hubs(alpha):
    rng = np.random.default_rng(0)
    psi, u = PathPenalty(random_dag(rng, 3000, 30_000)), rng.standard_normal(3000)
    assert_is_prox_of_psi(psi, u, alpha, psi.prox(u, alpha))


@pytest.mark.parametrize("convex", [True, False])
def test_pausing_for_interrupts_changes_nothing(convex, monkeypatch):
    rng = np.random.default_rng(0)
    penalty, u = PathPenalty(random_dag(rng, 60, 150), 3.0, convex), rng.standard_normal((5, 60))
    w, value = penalty.prox(u, 0.4), penalty.value(u[0])
    assert w.any(axis=1).all()
    monkeypatch.setattr(linear, "EFFORT", 1)
    np.testing.assert_array_equal(penalty.prox(u, 0.4), w)
    assert penalty.value(u[0]) == value


@pytest.mark.parametrize(("shape", "alpha"), [((60, 60), 0.5), ((1, 5000), 0.7), ((60, 60), 0.8)])
def test_a_deep_prox_starts_from_an_estimate_and_is_still_exact(shape, alpha, monkeypatch):
    psi = PathPenalty(DAG.grid(*shape))
    u, plant = np.random.default_rng(0).standard_normal((2, psi.dag.n_nodes)), Mock()
    plant.side_effect = prox.plant_forest
    monkeypatch.setattr(prox, "plant_forest", plant)
    for row, w in zip(u, psi.prox(u, alpha), strict=True):
        assert_is_prox_of_psi(psi, row, alpha, w)
    assert plant.call_count == 2


@given(seeds, st.sampled_from([0, 1, 4]))
def test_warm_weighted_proxes_are_optimal(seed, decades):
    rng = np.random.default_rng(seed)
    psi, weight = PathPenalty(random_dag(rng, 80, 200)), 10 ** rng.uniform(-decades, decades, 80)
    warm, signal = prox.WarmProx(psi._network, weight), 2 * rng.standard_normal(80)
    for change in (0, 1e-3, 1, 0):
        signal += change * rng.standard_normal(80)
        gain = np.abs(signal) / weight
        flow = warm.solve(gain, 1e-10)
        w = np.minimum(flow.throughput, gain)
        assume(w.any())
        assert psi.dual_norm(weight * (gain - w)) == pytest.approx(1, rel=1e-6)
        assert weight * (gain - w) @ w == pytest.approx(flow.cost, rel=1e-6)
        assert psi.value(w) == pytest.approx(flow.cost, rel=1e-6)
    rough = warm.solve(rng.permutation(np.abs(signal)) / weight, 1e-10, max_rounds=1)
    assert psi.value(rough.throughput) <= rough.cost * (1 + 1e-6)
