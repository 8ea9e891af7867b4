"""The search that MeTaG and path coding share, and what it chooses when it is told nothing."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold

import fastpath
from fastpath import (
    DAG,
    Huber,
    MeTaGRegressor,
    MeTaGRegressorCV,
    PathCodingClassifierCV,
    PathCodingRegressorCV,
)

RANDOM = np.random.default_rng(0)
X, TASKS = RANDOM.normal(size=(160, 4)), np.arange(160) % 4
Y = X[:, 0] + 2 * X[:, 1] * (TASKS > 1) + 0.3 * RANDOM.normal(size=160)
WIDE, CHAIN = RANDOM.normal(size=(80, 200)), DAG.grid(1, 200)
NOISY = WIDE[:, :3].sum(axis=1) + 1.5 * RANDOM.normal(size=80)
UNITS = np.array([1e-3, 1, 1e4, 1e9])
SEARCHES = {
    "PathCodingRegressorCV": ({"dag": DAG.grid(2, 2)}, Y, {}),
    "PathCodingClassifierCV": ({"dag": DAG.grid(2, 2)}, Y > 0, {}),
    "PathCodingCoxCV": ({"dag": DAG.grid(2, 2)}, np.rec.fromarrays([TASKS > 0, np.exp(Y)]), {}),
    "MeTaGRegressorCV": ({}, Y, {"tasks": TASKS}),
    "MeTaGClassifierCV": ({}, Y > 0, {"tasks": TASKS}),
}


def scores(model, X, labels):
    return getattr(model, "decision_function", model.predict)(X, **labels)


@pytest.mark.parametrize("suffix", ["CV", ""])
@pytest.mark.parametrize("name", SEARCHES)
def test_the_units_of_the_columns_change_no_prediction(name, suffix):
    options, y, labels = SEARCHES[name]
    model = getattr(fastpath, name.removesuffix("CV") + suffix)(**options)
    plain, raw = (clone(model).fit(rows, y, **labels) for rows in (X, X * UNITS))
    assert plain.coef_[..., 0].all()
    assert_allclose(scores(raw, X * UNITS, labels), scores(plain, X, labels), atol=1e-3)
    assert_allclose(raw.scale_, X.std(axis=0) * UNITS)


@pytest.mark.parametrize("name", ["PathCodingRegressor", "MeTaGRegressor"])
@pytest.mark.parametrize("suffix", ["CV", ""])
@pytest.mark.parametrize("loss", ["squared", "gamma"])
def test_nor_do_the_units_of_y(name, suffix, loss):
    options, y, labels = SEARCHES[name + "CV"]
    model, y = getattr(fastpath, name + suffix)(**options, loss=loss), np.exp(y / 3)
    grams, kilograms = (clone(model).fit(X, y / unit, **labels) for unit in (1, 1000))
    assert_allclose(1000 * kilograms.predict(X, **labels), grams.predict(X, **labels), atol=1e-3)


def test_sparse_columns_are_standardised_as_dense_ones_are():
    thin = X * UNITS * (np.abs(X) > 0.5)
    dense, kept = (PathCodingRegressorCV().fit(rows, Y) for rows in (thin, sparse.csr_array(thin)))
    assert_allclose(kept.predict(thin), dense.predict(thin), atol=1e-3)


def test_each_fold_is_standardised_by_its_own_rows():
    rows, (train, test) = X.copy(), next(KFold(2).split(X))
    rows[test, 0] *= 30
    search = PathCodingRegressorCV(alphas=[0.05], standardize=True, cv=[(train, test)]).fit(rows, Y)
    alone = search.best_estimator_.fit(rows[train], Y[train])
    expected = np.mean((alone.predict(rows[test]) - Y[test]) ** 2) / 2
    assert search.cv_loss_.item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "more"),
    [(name, {}) for name in SEARCHES]
    + [
        ("PathCodingClassifierCV", {"refit": True, "max_features": 1}),
        ("PathCodingClassifierCV", {"convex": False}),
        ("PathCodingRegressorCV", {"max_features": 1, "loss": Huber(1.0)}),
        ("MeTaGRegressorCV", {"selection": "1se", "loss": Huber(1.0)}),
    ],
)
def test_the_best_estimator_reproduces_the_search(name, more):
    options, y, labels = SEARCHES[name]
    search = getattr(fastpath, name)(**options, **more).fit(X * UNITS, y, **labels)
    best, expected = search.best_estimator_, scores(search, X * UNITS, labels)
    assert type(best).__name__ + "CV" == name
    assert not hasattr(best, "cv_loss_")
    assert_allclose(scores(best, X * UNITS, labels), expected)
    again = clone(best).fit(X * UNITS, y, **labels)
    assert_allclose(scores(again, X * UNITS, labels), expected, atol=5e-3)


def test_the_search_stops_once_the_loss_has_turned_and_chooses_as_the_whole_one():
    quick, whole = (PathCodingRegressorCV(CHAIN, eps=eps).fit(WIDE, NOISY) for eps in (None, 0.01))
    assert np.isfinite(whole.cv_loss_).sum() == 5 * 30 * 5 > 2 * np.isfinite(quick.cv_loss_).sum()
    assert (quick.alpha_, quick.gamma_) == pytest.approx((whole.alpha_, whole.gamma_))
    assert quick.dual_gap_ <= 1e-6 * quick.objective_


def test_phi_waits_longer_for_the_turn_as_its_alpha_is_a_square():
    random = np.random.default_rng(13)  # The held-out loss rises before the true features enter.
    wide = random.normal(size=(60, 100))
    y = wide[:, ::14].sum(axis=1) + 0.3 * random.normal(size=60)
    model = PathCodingRegressorCV(convex=False, alphas=15).fit(wide, y)
    assert np.flatnonzero(model.coef_).tolist() == list(range(0, 100, 14))


@pytest.mark.parametrize("eps", [None, 0.2])
def test_phi_scores_the_empty_model(eps):
    noise, folds = np.random.default_rng(1).normal(size=80), KFold(4)
    model = PathCodingRegressorCV(CHAIN, convex=False, gammas=4, alphas=5, eps=eps, cv=folds)
    splits = folds.split(noise)
    empty = [np.mean((noise[test] - noise[train].mean()) ** 2) / 2 for train, test in splits]
    assert_allclose(model.fit(WIDE, noise).cv_loss_[0, 0], empty)
    assert not model.coef_.any()


def test_listed_alphas_are_solved_whole_and_in_raw_units():
    alphas = np.geomspace(1, 0.01, 12)
    search = PathCodingRegressorCV(CHAIN, alphas=alphas, gammas=[0, 64]).fit(3 * WIDE, NOISY)
    assert np.isfinite(search.cv_loss_).sum() == 2 * 12 * 5
    assert (search.scale_ == 1).all()


def test_the_grid_follows_an_error_that_is_still_falling():
    search = PathCodingRegressorCV(alphas=10, cv=3).fit(X, X[:, 0] + 1e-3 * Y)
    assert search.alpha_ < 0.01 * search.alphas_[0, 0]
    assert search.cv_loss_.shape[1] == search.alphas_.shape[1] > 10


def test_but_not_once_the_classes_separate():
    apart = X + np.outer(np.sign(X[:, 0]), [1, 0, 0, 0])
    search = PathCodingClassifierCV().fit(apart, X[:, 0] > 0)
    assert search.alpha_ == pytest.approx(0.01 * search.alphas_[0, 0], rel=0.2)


def test_a_weak_pair_or_a_cheap_node_does_not_hide_the_model():
    chain = np.diag([1e-9, 1, 1], k=1)
    search = MeTaGRegressorCV(alphas=10, cv=3, task_graph=chain + chain.T).fit(X, Y, TASKS)
    assert search.score(X, Y, tasks=TASKS) > 0.95
    cheap = PathCodingRegressorCV(start_costs=[1, 1, 1, 0], stop_costs=[1, 1, 1, 1e-7], alphas=10)
    assert cheap.fit(X, X[:, 0] + X[:, 1]).score(X, X[:, 0] + X[:, 1]) > 0.99


def test_a_fold_without_a_task_is_the_fit_to_its_own_rows():
    train, test = np.flatnonzero(TASKS[:100] != 1).repeat(2)[1:], np.arange(100, 160)
    options = {"unseen_tasks": "common", "tol": 1e-10}
    search = MeTaGRegressorCV(alphas=[0.01], cv=[(train, test)], **options).fit(X, Y, TASKS)
    alone = MeTaGRegressor(0.01, **options).fit(X[train], Y[train], TASKS[train])
    error = np.mean((alone.predict(X[test], TASKS[test]) - Y[test]) ** 2)
    assert search.cv_loss_.item() == pytest.approx(error, rel=1e-4)


def test_a_scorer_is_given_the_tasks_and_offsets_of_its_rows():
    options = {"alphas": [0.1, 0.01, 1e-7], "cv": KFold(3)}
    own, scored = (
        MeTaGRegressorCV(**options, scoring=scoring).fit(X, Y + X[:, 3], TASKS, offset=X[:, 3])
        for scoring in (None, "neg_mean_squared_error")
    )
    assert_allclose(scored.cv_loss_, own.cv_loss_)


def test_a_scorer_that_cannot_take_the_weights_is_refused():
    search = PathCodingRegressorCV(scoring=make_scorer(lambda y, z: -np.abs(y - z).mean()))
    assert search.fit(X, Y).score(X, Y) > 0.5
    with pytest.raises(TypeError, match="scoring does not take it"):
        search.fit(X, Y, sample_weight=1 + TASKS)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_every_joblib_backend_gives_the_same_search(backend):
    expected = MeTaGRegressorCV(alphas=6).fit(X, Y, TASKS).cv_loss_
    with joblib.parallel_config(backend=backend):
        assert_allclose(MeTaGRegressorCV(alphas=6, n_jobs=2).fit(X, Y, TASKS).cv_loss_, expected)
