"""On raw columns, costs and weights the oracle gives answers that are known in another way."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import formulations as oracle
from fastpath import Huber
from formulations import OracleError, PathGraph, Program
from formulations.pooled import pooled_score

RANDOM = np.random.default_rng(0)
Z = RANDOM.standard_normal((90, 4))
Y = Z @ [1.0, -2.0, 0.5, 0.0] + 0.5 * RANDOM.standard_normal(90)
TASKS = np.arange(90) % 3
CHAIN = PathGraph([(0, 1), (1, 2), (2, 3)], 4)


def residual_variance(X, y):
    A = np.c_[X, np.ones(len(X))]
    return np.mean((y - A @ np.linalg.lstsq(A, y)[0]) ** 2)


@pytest.mark.parametrize("unit", [1e-6, 1e5, 1e12])
def test_a_column_in_other_units_is_a_column_with_another_cost(unit):
    units = np.array([unit, 1, 1, 1])
    plain = oracle.psi_fit(PathGraph([], 4, start_costs=1 / units, stop_costs=0), Z, Y, 0.1).solve()
    raw = oracle.psi_fit(PathGraph([], 4, gamma=0), (Z + 50) * units, Y, 0.1).solve()
    assert_allclose(raw.objective, plain.objective, rtol=1e-8)
    assert_allclose(raw["coef"] * units, plain["coef"], atol=1e-5)
    assert raw["coef"][2] > 0.2


def test_the_difference_of_two_times_is_found():
    start = np.round(1.7e9 + 1e7 * Z[:, 0])
    X = np.c_[start, start + Z[:, 1], Z[:, 2:]]
    plain = np.c_[(start - 1.7e9) / 1e7, X[:, 1] - start, Z[:, 2:]]
    best = residual_variance(plain, Y)
    assert_allclose(oracle.psi_fit(CHAIN, X, Y, 1e-12).solve().objective, best / 2, rtol=1e-8)
    alone = np.mean([residual_variance(plain[i == TASKS], Y[i == TASKS]) for i in range(3)])
    assert_allclose(oracle.metag(X, Y, TASKS, 1e-12).solve().objective, alone, rtol=1e-8)
    fused = [oracle.metag(A, Y > 0, TASKS, 1e12, loss="logistic").solve() for A in (X, plain)]
    assert_allclose(fused[0].objective, fused[1].objective, rtol=1e-7)


def test_task_weights_may_span_thirty_decades():
    graph = np.array([[0, 1e15, 0], [1e15, 0, 1e-15], [0, 1e-15, 0]])
    pair = TASKS < 2
    pooled = residual_variance(np.c_[Z, TASKS][pair], Y[pair])
    expected = (2 * pooled + residual_variance(Z[~pair], Y[~pair])) / 3
    solution = oracle.metag(Z, Y, TASKS, 1.0, task_graph=graph).solve()
    assert_allclose(solution.objective, expected, rtol=1e-8)


@pytest.mark.parametrize("dear", [1e6, 1e18])
def test_a_huge_cost_acts_as_a_forbidden_arc(dear):
    cut, costly = (
        PathGraph([(0, 1), (1, 2), (2, 3)], 4, arc_costs=[1, c, 0.5]) for c in (np.inf, dear)
    )
    u = [3.0, -2.0, 4.0, 1e-3]
    forms = [oracle.phi_flow, oracle.phi_set_cover, oracle.psi_flow, oracle.psi_path_lp]
    for form in *forms, oracle.psi_latent_groups, oracle.psi_dual_norm:
        assert_allclose(form(costly, u).solve().objective, form(cut, u).solve().objective, 1e-9)
    for prox in oracle.psi_prox, oracle.phi_prox:
        assert_allclose(
            prox(costly, u, 0.2).solve()["coef"], prox(cut, u, 0.2).solve()["coef"], atol=1e-6
        )


def test_an_answer_with_large_residuals_is_refused(monkeypatch):
    solve = cp.reductions.solvers.solving_chain.SolvingChain.solve_via_data

    def solve_another_problem(self, problem, data, **options):
        return solve(self, problem, data | {"c": data["c"] + 0.01}, **options)

    x = cp.Variable(2)
    programs = [Program(cost, [x >= 0.5], {}) for cost in (cp.sum_squares(x), cp.sum(x))]
    assert [round(program.solve().objective, 8) for program in programs] == [0.5, 1]
    monkeypatch.setattr(
        "cvxpy.reductions.solvers.solving_chain.SolvingChain.solve_via_data", solve_another_problem
    )
    for program in programs:
        with pytest.raises(OracleError, match="may be off by"):
            program.solve()


@pytest.mark.parametrize("counts", [1, 5000])
def test_poisson_with_an_offset_is_a_weighted_fit_to_rates(counts):
    random = np.random.default_rng(1)
    exposure = random.uniform(0.1, 10, 90)
    y = random.poisson(counts * exposure * np.exp(0.3 * Z[:, 0]))
    peer = PoissonRegressor(alpha=0, tol=1e-12).fit(Z, y / exposure, exposure)
    given = {"loss": "poisson", "offset": np.log(exposure)}
    for program in (
        oracle.psi_fit(CHAIN, Z, y, 0, **given),
        oracle.metag(Z, y, 0 * TASKS, 1, **given),
    ):
        solution = program.solve()
        assert_allclose(solution["coef"].ravel(), peer.coef_, atol=1e-5)
        assert_allclose(solution["intercept"], peer.intercept_, atol=1e-5)


def test_a_large_intercept_l2_holds_each_task_at_the_pooled_score():
    y = (Y > 1) & (TASKS > 0)
    pooled = LogisticRegression(C=1 / (0.1 * 90), tol=1e-12).fit(Z, y)
    solution = oracle.metag(Z, y, TASKS, 0.01, loss="logistic", l2=0.1, intercept_l2=1e6).solve()
    scores = solution["coef"] @ Z.mean(axis=0) + solution["intercept"]
    assert_allclose(scores, pooled.decision_function([Z.mean(axis=0)])[0], atol=1e-5)


def test_cox_is_breslows_likelihood_and_a_weight_repeats_a_row():
    times, events, weights = np.ceil(3 * np.exp(-Y / 3)), Z[:, 3] < 0.5, 1 + TASKS
    X, t, e = (np.repeat(values, weights, axis=0) for values in (Z, times, events))

    def objective(w):
        z = X @ w
        return (
            sum(logsumexp(z[t >= t[i]]) - z[i] for i in np.flatnonzero(e)) / len(z) + 0.05 * w @ w
        )

    y = np.rec.fromarrays([events, times])
    options = {"loss": "cox", "ties": "breslow", "l2": 0.1, "sample_weight": weights}
    solution = oracle.psi_fit(CHAIN, Z, y, 0, **options).solve()
    assert_allclose(solution.objective, objective(solution["coef"]), rtol=1e-8)
    assert_allclose(solution["coef"], minimize(objective, np.zeros(4)).x, atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "alpha"), [("squared", 0.03), ("squared", 0.15), ("logistic", 0.03)]
)
def test_the_exact_phi_fit_is_the_best_of_all_supports(loss, alpha):
    graph = PathGraph([(0, 2), (3, 2), (2, 1)], 4, gamma=1, arc_costs=[0.2, 1, 2])
    problem = graph, Z + 0.8 * Z[:, :1], Y if loss == "squared" else Y > 0, alpha
    objectives = [
        oracle.phi_fit(*problem, loss=loss, l2=0.01, support=support).solve().objective
        for support in product((False, True), repeat=4)
    ]
    assert 0 < np.argmin(objectives) < 15
    assert_allclose(oracle.phi_fit(*problem, loss=loss, l2=0.01).solve().objective, min(objectives))


def test_the_exact_phi_fit_states_its_limit():
    with pytest.raises(ValueError, match="at most 16 coefficients, got 20"):
        oracle.phi_fit(PathGraph([], 20), np.tile(Z, 5), Y, 0.1)


@pytest.mark.parametrize("seed", range(10))
def test_a_huber_centre_on_a_flat_is_its_middle(seed):
    # Any score between the two middle values is a best one, and Newton's method may end at either.
    y = np.array([0.0, 1, 9, 30]) + 0.1 * np.random.default_rng(seed).standard_normal(4)
    found = pooled_score(np.zeros((4, 1)), y, Huber(0.5), 0.0, None, None)
    assert found == pytest.approx(np.median(y))
