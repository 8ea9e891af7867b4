"""`PathProblem`: folds, options and starts change nothing but what they say."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from fastpath import DAG, Huber
from fastpath._pathcoding.problem import PathProblem
from fastpath._shared.losses import Gamma, Logistic, Multinomial, Squared
from fastpath._shared.solution import Stop

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 21)) * (RANDOM.random((90, 21)) < 0.6)
SIGNAL = X[:, :4].sum(axis=1) + RANDOM.normal(size=90)
X = X * np.geomspace(0.01, 100, 21)
CLASSES = np.digitize(SIGNAL, [-1, 1])
LOSSES = {
    "squared": (Squared(), SIGNAL[None]),
    "huber": (Huber(0.05), SIGNAL[None]),
    "gamma": (Gamma(), np.exp(SIGNAL / 2)[None]),
    "logistic": (Logistic(), 1.0 * (SIGNAL[None] > 0)),
    "multinomial": (Multinomial(), np.eye(3)[:, CLASSES]),
}
FOLDS = [np.sort(RANDOM.integers(90, size=70)) for _ in range(3)]


def pose(X, name, rows=slice(None)):
    loss, targets = LOSSES[name]
    return PathProblem.pose(
        X[rows],
        loss.on(targets, np.ones(90)).on_rows(rows).normalized(),
        DAG.grid(4, 5),
        node_columns=np.arange(20),
        covariates=np.array([20]),
        costs={},
        gamma=2.0,
        convex=True,
        l2=0.0,
        positive=False,
        fit_intercept=True,
        standardize=True,
        reorient=False,
        tol=1e-8,
        max_iter=200,
    )


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", LOSSES)
def test_folds_in_step_are_fits_to_copies_of_their_rows(name, kind):
    whole = pose(kind(X), name)
    folds, found = [whole.on_rows(rows) for rows in FOLDS], [None] * 3
    for alpha in whole.alpha_max() * np.array([0.5, 0.2]):
        found = PathProblem.solve_together(folds, alpha, found)
    for rows, fold, solution in zip(FOLDS, folds, found, strict=True):
        copy = pose(X, name, rows)
        expected = copy.solve(alpha)
        assert solution.stop is expected.stop is Stop.CONVERGED
        assert solution.coef[:, :20].any()
        assert solution.objective == pytest.approx(expected.objective, rel=2e-8)
        ours, theirs = fold.scores(solution), copy.scores(expected)
        np.testing.assert_allclose(fold.loss.mean(ours), fold.loss.mean(theirs), 2e-3, 2e-3)


@pytest.mark.parametrize("name", ["squared", "multinomial"])
def test_a_start_is_only_a_hint(name):
    problem = pose(X, name)
    alpha = 0.1 * problem.alpha_max()
    expected = problem.solve(alpha)
    starts = (
        problem.with_options(gamma=0.0, l2=1.0).solve(alpha),
        problem.on_rows(FOLDS[0]).solve(alpha / 5),
        pickle.loads(pickle.dumps(problem.solve(3 * alpha))),
    )
    for start in starts:
        assert problem.solve(alpha, start).objective == pytest.approx(expected.objective, rel=2e-8)
    for again in problem, pickle.loads(pickle.dumps(problem)):
        np.testing.assert_array_equal(again.solve(alpha).coef, expected.coef)


def test_a_class_that_a_fold_lacks_keeps_its_row_and_is_not_predicted():
    whole, train = pose(X, "multinomial"), np.flatnonzero(CLASSES != 1)
    fold = whole.on_rows(train)
    solution = fold.solve(0.02, fold.solve(0.04))
    assert solution.coef.any(axis=1).tolist() == [True, False, True]
    assert whole.loss.mean(whole.scores(solution))[1].max() < 1e-9
    assert 0 < whole.held_out(solution, train, np.arange(90)) < np.log(2)
