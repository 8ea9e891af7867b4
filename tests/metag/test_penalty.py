import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from fastpath import FusionPenalty
from formulations import fusion


def draw(seed, n_tasks, n_features, density):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.2, 2, (n_tasks, n_tasks))
    weights = np.triu(weights * (random.random(weights.shape) < density), 1)
    centres = 3 * random.standard_normal((2, n_features))
    U = centres[np.arange(n_tasks) % 2] + 0.3 * random.standard_normal((n_tasks, n_features))
    return U, weights + weights.T


@pytest.mark.parametrize("shape", [(6, 2, 1.0), (5, 30, 1.0), (9, 4, 0.25)])
def test_value_and_prox_match_the_oracle(shape):
    U, weights = draw(0, *shape)
    penalty, W = FusionPenalty(weights), cp.Variable(U.shape)
    for alpha in (0.05, 0.6):
        objective = cp.sum_squares(W - U) / 2 + alpha * fusion(W, weights)
        cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
        assert penalty.value(W.value) == pytest.approx(fusion(W, weights).value)
        np.testing.assert_allclose(penalty.prox(U, alpha), W.value, atol=1e-3)


def test_fused_rows_of_a_wide_matrix_are_exactly_equal():
    U, _ = draw(1, 6, 5000, 1.0)
    W = FusionPenalty().prox(1e6 + U, 15.0)
    assert len(np.unique(W, axis=0)) == 2
    np.testing.assert_allclose(W.mean(axis=0), 1e6 + U.mean(axis=0), rtol=1e-13)


@pytest.mark.parametrize("seed", range(4))
def test_dual_norm_is_where_the_prox_vanishes(seed):
    U, weights = draw(seed, 7, 3, 1.0)
    penalty, V = FusionPenalty(weights), U - U.mean(axis=0)
    norm = penalty.dual_norm(V)
    assert penalty.value(penalty.prox(V, 1.001 * norm)) == 0
    assert penalty.value(penalty.prox(V, 0.98 * norm)) > 0
    assert np.vdot(V, U) <= norm * penalty.value(U)
    assert penalty.dual_norm(V + 1) == np.inf


def test_degenerate_input():
    penalty, U = FusionPenalty(), np.arange(6.0).reshape(3, 2)
    np.testing.assert_array_equal(penalty.prox(U, 0), U)
    np.testing.assert_array_equal(penalty.prox(U[:1], 5), U[:1])
    np.testing.assert_allclose(penalty.prox(U, np.array([1e300])), [[2, 3]] * 3)
    assert penalty.dual_norm(np.zeros((3, 2))) == 0


def test_a_labelled_graph_is_matched_to_the_index():
    penalty = FusionPenalty(nx.Graph([("a", "b"), ("b", "c")]))
    W = pd.DataFrame([[5.0], [0.0], [1.0]], index=["c", "a", "b"])
    assert penalty.value(W) == 5
    assert penalty.value(W.sort_index()) == 5
    with pytest.raises(ValueError, match="task_graph"):
        penalty.value(W.to_numpy())
    with pytest.raises(ValueError, match="2 rows, but task_graph has 3"):
        penalty.value(W[:2])


@pytest.mark.parametrize(("W", "message"), [([1, 2], "shape"), ([[1], [np.nan]], "NaN")])
def test_bad_matrices_are_refused(W, message):
    with pytest.raises(ValueError, match=message):
        FusionPenalty().prox(W, 1.0)
