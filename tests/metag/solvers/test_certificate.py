"""Columns in raw units, weak pairs and small tasks: the gap closes, or says why it cannot."""

import warnings
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor

from fastpath import Huber, MeTaGClassifier, MeTaGRegressor
from fastpath._metag.smooth import cholesky
from validation import verify
from validation.catalogue import MeTaG

MODELS = {
    "squared": lambda alpha, **options: MeTaGRegressor(alpha, **options),
    "huber": lambda alpha, **options: MeTaGRegressor(alpha, loss=Huber(1.0), **options),
    "gamma": lambda alpha, **options: MeTaGRegressor(alpha, loss="gamma", **options),
    "poisson": lambda alpha, l2=0, **rest: MeTaGRegressor(alpha, loss="poisson", l2=l2, **rest),
    "logistic": lambda alpha, l2=1e-4, **rest: MeTaGClassifier(alpha, l2=l2, **rest),
}


def draw(loss, n_tasks, n_rows, n_features, seed=0):
    random, tasks = np.random.default_rng(seed), np.repeat(np.arange(n_tasks), n_rows)
    X = random.standard_normal((len(tasks), n_features))
    z = X[:, 0] * (tasks % 2) + X[:, -1]
    if loss == "poisson":
        return X, random.poisson(np.exp(7 + z / 4)), tasks
    y = z + random.logistic(size=len(z))
    return X, {"logistic": y > 0, "gamma": np.exp(y / 2)}.get(loss, y), tasks


def trips(loss, seconds):
    """The target depends on how long a trip takes, which only two Unix times tell."""
    X, y, tasks = draw(loss, 4, 60, 3)
    left = 1.6e9 + 1e7 * X[:, 1]
    return pd.DataFrame({"x": X[:, 0], "left": left, "back": left + seconds * X[:, 2]}), y, tasks


@pytest.mark.parametrize("loss", MODELS)
@pytest.mark.parametrize("seconds", [0.1, 100])
def test_two_times_fit_as_their_sum_and_difference_do(loss, seconds):
    X, y, tasks = trips(loss, seconds)
    turned = np.c_[X.x, (X.back + X.left - 3.2e9) / 2**0.5, (X.back - X.left) / 2**0.5]
    raw, clean = (MODELS[loss](0.01).fit(columns, y, tasks) for columns in (X, turned))
    assert raw.objective_ == pytest.approx(clean.objective_, rel=2e-6)
    assert raw.objective_ - raw.dual_gap_ <= clean.objective_
    assert raw.objective_ < 0.95 * MODELS[loss](0.01).fit(turned[:, :2], y, tasks).objective_


@pytest.mark.parametrize("seconds", [1e-4, 1e-6, 2e-7])
def test_times_too_close_for_float64_are_named_and_the_gap_stays_true(seconds):
    X, y, tasks = trips("squared", seconds)
    with pytest.warns(ConvergenceWarning, match="collinear.*The columns are 'left', 'back'"):
        model = MeTaGRegressor(1e3).fit(X, y, tasks)
    clean = MeTaGRegressor(1e3).fit(X.assign(back=X.back - X.left), y, tasks)
    exact = np.vectorize(Fraction, otypes=[object])
    scores = (exact(X) * exact(model.coef_[tasks])).sum(axis=1) + exact(model.intercept_[tasks])
    achieved = np.mean((scores.astype(float) - y) ** 2)
    assert max(model.objective_, achieved) - model.dual_gap_ <= clean.objective_


@pytest.mark.parametrize("loss", MODELS)
def test_columns_that_repeat_others_are_no_cause_for_a_warning(loss):
    X, y, tasks = trips(loss, 100)
    dummies = np.eye(3)[np.arange(len(y)) % 3]
    repeats = np.c_[X.back - X.left, 1.8 * X.x + 32, dummies[:, 2], tasks]
    few = np.c_[X, dummies[:, :2]]
    fits = [
        MODELS[loss](1e6, l2=0).fit(columns, y, tasks) for columns in (few, np.c_[few, repeats])
    ]
    assert fits[1].objective_ == pytest.approx(fits[0].objective_, rel=1e-6)
    assert_allclose(fits[1].coef_[:, [3, 4, 7]].sum(axis=1), 0, atol=1e-9)  # The least norm.


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize(
    ("shape", "l2"), [((6, 8, 200), 0.01), ((6, 40, 150), 0.01), ((30, 6, 8), 0)]
)
def test_a_column_of_nanoseconds_cannot_raise_the_optimum(loss, shape, l2):
    X, y, tasks = draw(loss, *shape)
    stamps = 1.6e18 + 1e16 * np.random.default_rng(1).random(len(y))
    few, more = (MODELS[loss](1e-3, l2=l2).fit(A, y, tasks) for A in (X, np.c_[X, stamps]))
    assert 0 < more.objective_ < few.objective_


@pytest.mark.parametrize(("loss", "alpha"), [("squared", 1e-4), ("squared", 1), ("poisson", 1e-2)])
def test_tiny_tasks_on_weights_of_many_decades(loss, alpha):
    links, random = nx.random_regular_graph(4, 80, seed=0), np.random.default_rng(0)
    for _, _, pair in links.edges(data=True):
        pair["weight"] = 10 ** (-25 * random.random())
    rows = draw(loss, 80, 3, 6)
    model = MODELS[loss](alpha, task_graph=links).fit(*rows)
    assert 0 < model.dual_gap_ <= 1e-6 * model.objective_
    # A ridge term can only raise the optimum, and is certified in another way.
    assert model.objective_ - model.dual_gap_ <= model.set_params(l2=1e-7).fit(*rows).objective_


@pytest.mark.parametrize("alpha", [0, 1e-5, 1e-3, 1.0])
@pytest.mark.parametrize("shape", [(4, 30, 3), (8, 4, 5)])
def test_huber_with_nearly_every_row_beyond_its_threshold(alpha, shape):
    X, y, tasks = draw("huber", *shape)
    y += 100 * tasks
    model = MeTaGRegressor(alpha, loss=Huber(0.02)).fit(X, y, tasks)
    assert verify(model, X, y, tasks, evidence="bound").ok


def test_a_feature_that_one_task_fits_exactly():
    X, y = np.array([[0, 1], [0, 2], [0, 4], [0, 0], [1, 0.0]]), np.array([1, 3, 4, 0, 7])
    model = MeTaGRegressor(10).fit(X, y, [0, 0, 0, 1, 1])
    assert_allclose(model.coef_, [[7, 13 / 14]] * 2)


def test_an_exact_fit_has_no_gap():
    X, _, tasks = draw("squared", 3, 10, 2)
    model = MeTaGRegressor(1e-3).fit(X, X @ [0.3, 0.7] + tasks, tasks)
    assert model.objective_ == model.dual_gap_ == 0
    assert_allclose(model.intercept_, [0, 1, 2], atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seconds", [0.1, 100])
def test_the_gap_of_an_exact_fit_covers_storing_it(seconds):
    X, _, tasks = trips("squared", seconds)
    y = (X.back - X.left).to_numpy() / 3 + X.x.to_numpy()
    model = MeTaGRegressor(1e-3).fit(X, y, tasks)
    exact = np.vectorize(Fraction, otypes=[object])
    scores = (exact(X) * exact(model.coef_[tasks])).sum(axis=1) + exact(model.intercept_[tasks])
    assert np.mean((scores - exact(y)) ** 2) <= model.objective_ + model.dual_gap_ < 1e-9


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:2 of 2 tasks")
def test_tasks_that_all_have_one_class_are_fitted_exactly():
    X, _, tasks = draw("logistic", 2, 3, 2)
    model = MeTaGClassifier(0.01, l2=0, intercept_l2=0).fit(X, tasks, tasks)
    assert model.objective_ == model.dual_gap_ == 0


def test_a_tol_below_rounding_says_so():
    with pytest.warns(ConvergenceWarning, match="Rounding errors"):
        MeTaGRegressor(0.01, tol=1e-17).fit(*draw("squared", 3, 20, 2))


def test_one_task_of_counts_is_poisson_regression():
    X, y, tasks = draw("poisson", 1, 50, 3)
    theirs = PoissonRegressor(alpha=20, solver="newton-cholesky", tol=1e-10).fit(X, y)
    ours = MeTaGRegressor(1e-3, loss="poisson", l2=20).fit(X, y, tasks)
    assert_allclose(ours.predict(X, tasks), theirs.predict(X))
    with pytest.raises(ValueError, match="bounded curvature"):
        MeTaGRegressor(1e-3, loss="poisson", solver="spg").fit(*draw("poisson", 2, 20, 2))


@pytest.mark.parametrize("loss", ["poisson", "logistic"])
def test_a_task_with_no_event_warns_unless_intercepts_shrink(loss):
    X, y, tasks = draw("logistic", 5, 30, 2)
    y = (y & (tasks != 3)).astype(int)
    with pytest.warns(UserWarning, match="1 of 5 tasks have only .* certainty: 3"):
        certain = MODELS[loss](0.01, intercept_l2=0).fit(X, y, tasks)
    shrunk = MODELS[loss](0.01, intercept_l2=0.03).fit(X, y, tasks)
    assert expit(certain.intercept_[3]) < 1e-12 < 0.01 < expit(shrunk.intercept_[3]) < 0.2
    assert verify(shrunk, X, y, tasks, evidence="bound").ok


@pytest.mark.parametrize("loss", MODELS)
def test_shrunk_intercepts_ignore_offsets_and_end_at_one_model(loss):
    X, y, tasks = draw(loss, 4, 30, 2)
    model = MODELS[loss](0.01, intercept_l2=0.1)
    assert model.fit(X, y, tasks).objective_ == pytest.approx(
        model.fit(X + 1e6, y, tasks).objective_
    )
    model.set_params(alpha=1e6, intercept_l2=1e12).fit(X, y, tasks)
    one = MODELS[loss](0.01).fit(X, y, np.zeros(len(y)))
    assert_allclose(model.intercept_, one.intercept_[0], atol=1e-5)


def test_shrinking_towards_a_separating_model_warns():
    X, _, tasks = draw("logistic", 3, 30, 2)
    with pytest.warns(ConvergenceWarning) as caught:
        model = MeTaGClassifier(0.01, l2=0, intercept_l2=0.1).fit(X, X[:, 0] > 0, tasks)
    assert "common score" in str(caught[0].message)
    assert model.score(X, X[:, 0] > 0, tasks=tasks) > 0.95
    with pytest.warns(ConvergenceWarning, match="common score"):
        model.fit_path(X, X[:, 0] > 0, tasks, alphas=[0.01])


def test_the_common_model_is_typical_though_its_scores_saturate():
    X, y, tasks = draw("logistic", 3, 30, 2)
    X[:, 0] = 1e4 * tasks + 2.0 * y + X[:, 0]  # Far apart between tasks, and predictive within.
    model = MeTaGClassifier(0.01, unseen_tasks="common").fit(X, y, tasks)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        chances = model.predict_proba(X, tasks=tasks + 10)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), abs=1e-6)


def test_the_mean_row_keeps_the_difference_of_two_times():
    sizes = {"n_tasks": 4, "n_features": 6, "rows": (1, 12), "x_scale": 1e4, "y_scale": 1e8}
    options = {"weighted": True, "strength": 0.001, "task_graph": "weighted", "intercept_l2": 1.0}
    case = MeTaG(seed=8, units="pair", n_levels=1, plain_alpha=True, **sizes, **options).build()
    model = case.solve()
    assert model.objective_ == pytest.approx(verify(model, **case.data).objective, rel=1e-9)


def test_spg_reaches_the_same_shrunk_intercepts():
    rows, model = draw("logistic", 3, 30, 2), MeTaGClassifier(0.01, intercept_l2=0.1, tol=1e-4)
    optimum = model.fit(*rows).objective_
    assert model.set_params(solver="spg").fit(*rows).objective_ == pytest.approx(optimum, rel=1e-4)


def test_large_factorisations_are_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr(cholesky, "ONE_CALL", 1)
    monkeypatch.setattr(cholesky, "BLOCK", 4)
    random = np.random.default_rng(0)
    rows = random.standard_normal((30, 10))
    gram, target = rows.T @ rows, np.arange(10.0)
    assert_allclose(gram @ cholesky.semidefinite_solver(gram)(target), target, atol=1e-9)
    assert cholesky.cholesky(gram, np.full(10, -1.01 * np.linalg.eigvalsh(gram)[0])) is None


def test_the_gap_covers_the_rounding_of_dependent_columns():
    # A duration equals the difference of two times only to their rounding.
    shape = {"n_tasks": 1, "n_features": 4, "rows": (10, 16), "n_levels": 1, "weighted": True}
    columns = {"design": "collinear", "units": "pair", "x_scale": 1e4, "y_scale": 1e-8}
    checks = MeTaG(seed=691566, **shape, **columns).build().check(evidence="bound").checks
    assert [check for check in checks if not check.passed] == []


def test_the_gap_covers_what_a_slight_ridge_lets_such_columns_gain():
    shape = {"n_tasks": 2, "n_features": 3, "rows": (10, 16), "shared": True, "n_levels": 2}
    columns = {"design": "collinear", "units": "offsets", "x_scale": 1e-4, "y_scale": 1e-8}
    model = {"loss": "poisson", "counts": 3000.0, "strength": 0.6, "l2": 1e-4, "route": "path"}
    checks = MeTaG(seed=176293, **shape, **columns, **model).build().check().checks
    assert {check.name for check in checks if not check.passed} <= {"optimal", "converged"}
    assert "dual_gap_" in {check.name for check in checks}


def test_tiny_columns_with_slight_weights_do_not_overflow():
    shape = {"n_tasks": 4, "n_features": 4, "rows": (3, 3), "n_levels": 1, "weighted": True}
    columns = {"design": "correlated", "units": "pair", "x_scale": 1e-8, "task_graph": "ring"}
    model = {"loss": "logistic", "counts": 0.3, "strength": 1.0, "l2": 1e-4, "route": "path"}
    assert (report := MeTaG(seed=753550, **shape, **columns, **model).build().check()).ok, report
