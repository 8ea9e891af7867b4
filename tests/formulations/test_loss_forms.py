"""Each loss, and standardising, against an independent statement of the same problem."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import huber
from sklearn.linear_model import GammaRegressor, MultiTaskLasso

from fastpath._shared.losses import Huber
from formulations import PathGraph, metag, psi_fit, psi_flow
from formulations.pooled import pooled_score

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((36, 3)) * [1, 5, 0.2] + 1
Y = X @ [1, 0.2, 2] + RANDOM.standard_t(2, 36)
TASKS, COPIES = np.arange(36) % 3, RANDOM.integers(0, 4, 36)
CHAIN = PathGraph([(0, 1), (1, 2)], 3, gamma=1)


def test_huber_is_half_the_square_in_path_coding_and_all_of_it_in_metag():
    best = minimize(lambda w: huber(0.7, Y - X @ w[1:] - w[0]).mean(), np.zeros(4), tol=1e-10)
    assert_allclose(psi_fit(CHAIN, X, Y, 0, loss=Huber(0.7)).solve().objective, best.fun, 1e-7)
    assert_allclose(
        metag(X, Y, 0 * TASKS, 0, loss=Huber(0.7)).solve().objective, 2 * best.fun, 1e-7
    )


def test_gamma_agrees_with_scikit_learn():
    y = 1e4 * np.exp(Y / 5)
    peer = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = psi_fit(CHAIN, X, y, 0, loss="gamma", l2=0.1).solve()
    assert_allclose(solution["coef"], peer.coef_, atol=1e-4)
    assert_allclose(solution["intercept"], peer.intercept_, atol=1e-4)


@pytest.mark.parametrize("loss", ["gamma", "poisson", "logistic", Huber(0.3)])
@pytest.mark.parametrize("n_rows", [3, 36])
def test_the_pooled_score_is_that_of_one_task(loss, n_rows):
    x, y = np.c_[X, X**2][:n_rows], (TASKS > 0 if loss == "logistic" else np.exp(Y / 3))[:n_rows]
    one = metag(x, y, np.zeros(n_rows), 0, loss=loss, l2=0.1, offset=x[:, 2]).solve()
    expected = one["coef"] @ x.mean(axis=0) + one["intercept"]
    assert_allclose(pooled_score(x, y, loss, 0.1, None, x[:, 2]), expected[0], atol=1e-4)


@pytest.mark.parametrize("all_die", [True, False])
def test_efron_takes_weights_for_copies(all_die):
    y = np.c_[(TASKS > 0) | all_die, np.ceil(np.exp(-Y / 4) * 3).clip(max=4)]
    x, (events, times) = X.repeat(COPIES, axis=0), y.repeat(COPIES, axis=0).T

    def efron(w):
        risks, total = np.exp(x @ w), -events @ x @ w
        for time in np.unique(times):
            tied = risks[(times == time) & (events > 0)]
            total += np.log(risks[times >= time].sum() - np.arange(len(tied)) * tied.mean()).sum()
        return total / len(x)

    solution = psi_fit(CHAIN, X, y, 0, loss="cox", sample_weight=COPIES).solve()
    assert_allclose(solution.objective, minimize(efron, np.zeros(3), tol=1e-9).fun, rtol=1e-7)
    breslow = psi_fit(CHAIN, X, y, 0, loss="cox", ties="breslow", sample_weight=COPIES).solve()
    assert breslow.objective > 1.05 * solution.objective


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "state",
    [
        lambda X, **o: psi_fit(CHAIN, X, Y, 0.05, **o),
        lambda X, **o: metag(X, Y, TASKS, 0.05, intercept_l2=0.2, feature_alpha=0.1, **o),
    ],
)
def test_standardising_is_dividing_the_columns(state, fit_intercept):
    deviations = X - fit_intercept * np.average(X, axis=0, weights=COPIES)
    scales = np.sqrt(np.average(deviations**2, axis=0, weights=COPIES))
    options = {"sample_weight": COPIES, "fit_intercept": fit_intercept, "l2": 0.1}
    ours, by_hand = (
        state(X, standardize=True, **options).solve(),
        state(X / scales, **options).solve(),
    )
    assert_allclose(ours.objective, by_hand.objective, rtol=1e-8)
    assert_allclose(ours["coef"] * scales, by_hand["coef"], atol=1e-5)
    assert_allclose(ours["intercept"], by_hand["intercept"], atol=1e-5)


def test_the_joint_model_without_fusion_or_graph_is_the_multi_task_lasso():
    targets = np.c_[Y, Y + X[:, 0], -Y]
    long = np.tile(X, (3, 1)), targets.T.ravel(), np.repeat(range(3), 36)
    peer = MultiTaskLasso(0.5 * np.sqrt(3) / 2, tol=1e-12).fit(X, targets)
    assert_allclose(metag(*long, 0, feature_alpha=0.5).solve()["coef"], peer.coef_, atol=1e-4)


def test_the_joint_model_of_one_task_is_path_coding():
    joint = metag(X, Y, 0 * TASKS, 1, feature_graph=CHAIN, feature_alpha=0.2).solve()
    assert_allclose(joint.objective, 2 * psi_fit(CHAIN, X, Y, 0.1).solve().objective, rtol=1e-7)


def test_the_joint_objective_is_the_stated_one():
    solution = metag(X, Y, TASKS, 0.0, feature_graph=CHAIN, feature_alpha=0.1).solve()
    W, b = solution["coef"], solution["intercept"]
    loss = np.mean((Y - np.vecdot(X, W[TASKS]) - b[TASKS]) ** 2)
    psi = psi_flow(CHAIN, np.sqrt(np.mean(W**2, axis=0))).solve().objective
    assert_allclose(solution.objective, loss + 0.1 * psi, rtol=1e-7)
