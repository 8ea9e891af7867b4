"""Path-coding fits against the oracle, and against cases with known answers."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastpath import DAG, PathCodingClassifier, PathCodingRegressor, PathPenalty
from fastpath._pathcoding.solvers import features, hessian, psi, refit
from validation import verify
from validation.catalogue.pathcoding import PathFit

LOSSES = {
    "squared": {},
    "targets": {"n_scores": 2},
    "poisson": {"loss": "poisson"},
    "huber": {"loss": "huber"},
    "gamma": {"loss": "gamma"},
    "logistic": {"loss": "logistic"},
    "multinomial": {"loss": "multinomial", "n_scores": 3},
}
OPTIONS = {
    "plain": {},
    "everything": {
        "positive": True,
        "l2": 0.05,
        "n_covariates": 2,
        "sparse": True,
        "weighted": True,
    },
    "free paths": {"costs": "free", "n_rows": 150, "n_nodes": 10, "design": "collinear"},
    "free positive": {"costs": "free", "n_rows": 150, "n_nodes": 10, "positive": True},
    "forbidden": {"costs": "forbidden", "fit_intercept": False, "route": "warm"},
    "cut short": {"route": "cut short", "strength": 0.02, "n_covariates": 1},
}


def assert_verified(recipe):
    case = recipe.build()
    if case.route != "cut short":
        assert case.solve().coef_[..., recipe.n_covariates :].any()
    report = case.check(evidence="bound" if recipe.convex and recipe.loss != "squared" else "auto")
    assert report.ok, report


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_psi_agrees_with_the_oracle(loss, options):
    assert_verified(PathFit(**LOSSES[loss], **OPTIONS[options]))


@pytest.mark.parametrize("options", ["plain", "everything"])
@pytest.mark.parametrize(
    ("loss", "is_convex"), [*((loss, True) for loss in LOSSES), ("squared", False)]
)
def test_the_methods_for_large_supports_agree_too(is_convex, loss, options, monkeypatch):
    monkeypatch.setattr(hessian, "MAX_DENSE_ENTRIES", 0)
    monkeypatch.setattr(refit, "MAX_FACTORISED", 1)
    settings = {"l2": 0.01, "n_nodes": 15, "strength": 0.1} | LOSSES[loss] | OPTIONS[options]
    assert_verified(PathFit(convex=is_convex, **settings))


@pytest.mark.parametrize("loss", [LOSSES["multinomial"], {"loss": "cox"}], ids=["classes", "cox"])
def test_the_sparse_hessian_of_coupled_scores_agrees_too(loss, monkeypatch):
    monkeypatch.setattr(features, "MAX_DENSIFIED", 0)
    assert_verified(PathFit(**loss, **OPTIONS["everything"]))


@pytest.mark.parametrize("options", ["plain", "everything", "forbidden"])
@pytest.mark.parametrize("loss", LOSSES)
def test_phi_is_a_local_solution(loss, options):
    settings = {"l2": 0.01, "n_nodes": 15} | LOSSES[loss] | OPTIONS[options]
    assert_verified(PathFit(convex=False, **settings))


@pytest.fixture
def chain():
    """One run of eight equal coefficients on a chain, with more features than rows."""
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 120))
    y = X[:, 30:38].sum(axis=1) + 5 + 0.1 * random.normal(size=50)
    return DAG.from_edges(list(pairwise(range(120)))), X, y


def test_without_arcs_psi_is_the_elastic_net(chain):
    _, X, y = chain
    ours = PathCodingRegressor(alpha=0.02, gamma=4, l2=0.3, tol=1e-12).fit(X, y)
    theirs = linear_model.ElasticNet(0.4, l1_ratio=0.25, tol=1e-13).fit(X, y)
    assert 0 < np.count_nonzero(ours.coef_) < 120
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


def test_alpha_zero_is_least_squares(chain):
    X, y = chain[1][:, 25:40], chain[2]
    ours = PathCodingRegressor(DAG.grid(3, 5), alpha=0).fit(X, y)
    np.testing.assert_allclose(ours.coef_, linear_model.LinearRegression().fit(X, y).coef_)


def test_phi_finds_the_true_path_without_shrinking_it(chain):
    dag, X, y = chain
    model = PathCodingRegressor(dag, alpha=0.01, convex=False).fit(X, y)
    assert model.paths_ == [(tuple(range(30, 38)), 1.0)]
    np.testing.assert_allclose(model.coef_[30:38], 1, atol=0.06)
    assert np.isnan(model.dual_gap_)


@pytest.mark.parametrize("is_convex", [True, False])
def test_with_orthonormal_columns_a_fit_is_the_prox(is_convex):
    random, dag = np.random.default_rng(1), DAG.grid(5, 6)
    X, u = np.sqrt(40) * np.linalg.qr(random.normal(size=(40, 30)))[0], random.normal(size=30)
    model = PathCodingRegressor(dag, 0.3, convex=is_convex, fit_intercept=False, tol=1e-12)
    expected = PathPenalty(dag, convex=is_convex).prox(u, 0.3)
    assert 0 < np.count_nonzero(expected) < 30
    np.testing.assert_allclose(model.fit(X, X @ u).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_alpha_max_is_where_the_first_path_enters(loss):
    case = PathFit(n_covariates=1, **LOSSES[loss]).build()
    top = case.model.alpha_max(**case.data)
    assert not hasattr(case.model, "n_features_in_")
    assert not case.model.set_params(alpha=top).fit(**case.data).coef_[..., 1:].any()
    assert case.model.coef_[..., 0].all()
    assert case.model.set_params(alpha=0.98 * top).fit(**case.data).coef_[..., 1:].any()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_path_holds_the_fits_at_its_alphas(loss):
    case = PathFit(**LOSSES[loss]).build()
    path = case.model.set_params(tol=1e-10).fit_path(**case.data, alphas=6, eps=0.1)
    assert not path.coefs[0].any()
    assert path.alphas[-1] == pytest.approx(0.1 * path.alphas[0])
    model = case.model.set_params(alpha=path.alphas[-1]).fit(**case.data)
    np.testing.assert_allclose(path.coefs[-1], model.coef_, atol=1e-4, strict=True)
    np.testing.assert_allclose(path.intercepts[-1], model.intercept_, atol=1e-4)
    assert path.objectives[-1] == pytest.approx(model.objective_, rel=1e-9)


@pytest.mark.parametrize("is_convex", [True, False])
def test_stopping_short_warns(chain, is_convex):
    dag, X, y = chain
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PathCodingClassifier(dag, 0.001, convex=is_convex, max_iter=1).fit(X, y > 5)


def test_a_warm_start_at_the_solution_has_nothing_to_do(chain):
    dag, X, y = chain
    model = PathCodingRegressor(dag, 0.01, warm_start=True).fit(X, y)
    assert model.n_iter_ > 3
    assert model.fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("is_convex", [True, False])
def test_a_long_chain_with_sparse_x_is_never_densified(is_convex):
    n_rows, n_nodes, random = 4000, 50_000, np.random.default_rng(0)
    dag = DAG.from_edges(np.arange(n_nodes - 1)[:, None] + [0, 1])
    X = sparse.csc_array(
        (
            random.normal(size=8 * n_nodes),
            random.integers(n_rows, size=8 * n_nodes),
            np.arange(0, 8 * n_nodes + 1, 8),
        ),
        shape=(n_rows, n_nodes),
    )
    y = X[:, 500:700].sum(axis=1)
    model = PathCodingRegressor(dag, gamma=64, convex=is_convex)
    model.set_params(alpha=0.3 * model.alpha_max(X, y)).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * 8 * n_rows * n_nodes
    assert model.coef_[510:690].all()
    assert np.count_nonzero(model.coef_) < 260


@pytest.mark.parametrize("is_convex", [True, False])
@pytest.mark.parametrize("n_allowed", [0, 3])
def test_nodes_on_no_allowed_path_stay_zero(chain, n_allowed, is_convex):
    _, X, y = chain
    start = np.where(np.arange(120) < n_allowed, 1.0, np.inf)
    model = PathCodingRegressor(alpha=0, convex=is_convex, start_costs=start).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == list(range(n_allowed))
    assert model.predict(X).mean() == pytest.approx(y.mean())


def test_columns_of_very_different_scales(chain):
    dag, X, y = chain
    X = X * np.geomspace(1e-2, 1e3, 120)[np.random.default_rng(0).permutation(120)] + 1e4
    model = PathCodingRegressor(dag, 0.01).fit(X, y + 1e6)
    assert np.count_nonzero(model.coef_) > 20
    assert verify(model, X, y + 1e6).ok


def test_pivots_take_over_where_descent_is_too_slow(chain, monkeypatch):
    dag, X, y = chain
    model = PathCodingRegressor(dag, 0.01, max_iter=100)
    expected = model.fit(X := X.cumsum(axis=1).cumsum(axis=1), y).objective_
    monkeypatch.setattr(psi, "MANY_ATOMS", 2)
    assert model.fit(X, y).objective_ == pytest.approx(expected, rel=2e-6)
    assert model.dual_gap_ <= 1e-6 * expected


def test_class_weights_are_sample_weights(chain):
    dag, X, y = chain
    labels = np.where(y > np.quantile(y, 0.8), "high", "low")
    balanced = PathCodingClassifier(dag, 0.01, class_weight="balanced").fit(X, labels)
    by_rows = PathCodingClassifier(dag, 0.01).fit(X, labels, np.where(labels == "high", 4, 1))
    assert balanced.coef_.any()
    np.testing.assert_allclose(balanced.coef_, by_rows.coef_, atol=1e-8)
    assert balanced.predict(X).tolist() == labels.tolist()
    assert (balanced.predict_proba(X)[labels == "high", 0] > 0.5).all()
