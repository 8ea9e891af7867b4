"""Cross-validation, stability selection, and scikit-learn's own checks."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastpath import (
    DAG,
    PathCodingClassifier,
    PathCodingClassifierCV,
    PathCodingRegressor,
    PathCodingRegressorCV,
    StabilitySelection,
)
from validation import verify

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is at the end of its grid")

CHAIN = DAG.from_edges(list(pairwise(range(60))))
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 60))
Y = X[:, 20:30].sum(axis=1) + RANDOM.normal(size=60)


def expected_failures(estimator):
    if getattr(estimator, "loss", None) == "poisson":
        return {"check_regressor_multioutput": "It passes negative counts, despite the tag."}
    if not isinstance(estimator, StabilitySelection):
        return {}
    reason = "Rows are drawn whole, whereas the copies of a repeated row can be drawn apart."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [
        PathCodingRegressor(),
        PathCodingRegressor(convex=False, loss="poisson", l2=0.01),
        PathCodingClassifier(),
        PathCodingRegressorCV(alphas=3, cv=2),
        PathCodingClassifierCV(alphas=3, cv=2, eps=0.1),
        StabilitySelection(PathCodingRegressor(), n_resamples=2),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_default_search_prefers_paths_to_the_lasso():
    model = PathCodingRegressorCV(CHAIN).fit(X, Y)
    assert model.gamma_ >= 4
    assert model.coef_[20:30].all()
    assert model.cv_loss_.shape == (*model.alphas_.shape, 5)
    assert model.alphas_[:, 0] == pytest.approx(
        [model.best_estimator_.set_params(gamma=g).alpha_max(X, Y) for g in model.gammas_]
    )
    assert verify(model, X, Y).ok


def test_the_search_scores_as_a_grid_search_does():
    alphas, gammas = [0.5, 0.1, 0.02], [1, 8]
    ours = PathCodingRegressorCV(CHAIN, alphas=alphas, gammas=gammas, cv=KFold(3)).fit(X, Y)
    grid = {"alpha": alphas, "gamma": gammas}
    search = GridSearchCV(PathCodingRegressor(CHAIN), grid, scoring="neg_mean_squared_error", cv=3)
    scores = search.fit(X, Y).cv_results_["mean_test_score"].reshape(3, 2).T
    np.testing.assert_allclose(ours.cv_loss_.mean(axis=2), -scores / 2, rtol=1e-3)
    assert search.best_params_ == {"alpha": ours.alpha_, "gamma": ours.gamma_}


def test_classes_are_scored_by_weighted_log_loss_within_groups():
    y, groups, weights = np.digitize(Y, [-1, 1]), np.arange(60) % 6, 1.0 + np.arange(60) % 5
    model = PathCodingClassifierCV(CHAIN, alphas=[0.03], gammas=4, cv=GroupKFold(2))
    model.fit(X, y, weights, groups)
    for loss, (train, test) in zip(model.cv_loss_[0, 0], model.cv.split(X, y, groups), strict=True):
        fold = PathCodingClassifier(CHAIN, 0.03).fit(X[train], y[train], weights[train])
        expected = log_loss(y[test], fold.predict_proba(X[test]), sample_weight=weights[test])
        assert loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_row_stays_in_training():
    y = np.where(np.arange(60) == 0, 2, Y > 0)
    model = PathCodingClassifierCV(CHAIN, alphas=4, gammas=4, eps=0.1).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.cv_loss_.max() < 1.5


def test_the_search_works_with_phi():
    model = PathCodingRegressorCV(CHAIN, convex=False, gammas=[4, 16], alphas=8).fit(X, Y)
    (path,) = model.paths_
    assert set(range(20, 30)) <= set(path.nodes) <= set(range(19, 31))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0.5, "gammas": 4}, "best alpha.*Lower eps"),
        ({"alphas": [1e-3, 1e-4], "gammas": 4}, "best alpha.*larger alphas"),
        ({"gammas": [0, 0.5], "alphas": 8}, "best gamma"),
    ],
)
def test_a_best_value_at_the_end_of_its_grid_warns(options, message):
    with pytest.warns(UserWarning, match=message):
        PathCodingRegressorCV(CHAIN, **{"alphas": 3} | options).fit(X, Y)


def test_verbose_shows_progress(capsys):
    PathCodingRegressorCV(CHAIN, alphas=2, gammas=4, verbose=1).fit(X, Y)
    StabilitySelection(PathCodingRegressor(CHAIN, 0.5), n_resamples=3, verbose=1).fit(X, Y)
    printed = capsys.readouterr().err
    assert "Cross-validating" in printed
    assert "Resampling" in printed


def test_stability_selection_keeps_the_true_path():
    selector = StabilitySelection(
        PathCodingRegressor(CHAIN, 0.35, 4), n_resamples=20, threshold=0.7, max_false=None
    )
    kept = make_pipeline(StandardScaler(), selector).fit_transform(X, Y)
    assert set(range(21, 29)) <= set(selector.get_support(indices=True)) <= set(range(18, 32))
    assert selector.stability_ == kept.shape[1] / selector.supports_.any(axis=0).sum() < 1


def test_subsamples_keep_every_class_and_may_search():
    y = np.arange(60) < 4
    selector = StabilitySelection(PathCodingClassifierCV(CHAIN, alphas=2, gammas=4, cv=2))
    assert selector.set_params(n_resamples=8).fit(X, y).supports_.shape == (8, 60)
