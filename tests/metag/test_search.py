"""Cross-validation, and scikit-learn's own checks and meta-estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastpath import MeTaGClassifier, MeTaGClassifierCV, MeTaGRegressor, MeTaGRegressorCV
from validation import verify
from validation.datasets import draw_rows

RANDOM = np.random.default_rng(0)
COEF = RANDOM.normal(size=5) + 0.5 * RANDOM.normal(size=(6, 5))
X, Y, TASKS = draw_rows(COEF, 30, 1.0, RANDOM)
FRAME = (
    pd.DataFrame(X).add_prefix("x").assign(site=pd.Categorical.from_codes(TASKS, list("abcdef")))
)
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.filterwarnings("ignore:No task labels were given", "ignore:The best alpha")
@parametrize_with_checks(
    [
        MeTaGRegressor(),
        MeTaGClassifier(),
        MeTaGClassifier(loss="squared"),
        MeTaGRegressorCV(alphas=3, cv=2),
        MeTaGClassifierCV(alphas=3, cv=2, l2=0.01),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_default_search_beats_both_ends_of_its_grid():
    model = MeTaGRegressorCV().fit(X, Y, TASKS)
    assert model.alphas_[0] == pytest.approx(model.best_estimator_.alpha_max(X, Y, TASKS))
    assert model.cv_loss_.shape == (len(model.alphas_), 5)
    ends = [MeTaGRegressor(alpha).fit(X, Y, TASKS) for alpha in (1e6, 0)]
    ours, *theirs = (np.linalg.norm(each.coef_ - COEF) for each in (model, *ends))
    assert ours < min(theirs)
    assert verify(model, X, Y, TASKS).ok


def test_the_classifier_also_chooses_its_ridge():
    labels = np.where(Y > 0, "up", "down")
    model = MeTaGClassifierCV(alphas=6, eps=0.01, l2=[1e-2, 100.0], cv=3).fit(X, labels, TASKS)
    assert model.l2_ == 1e-2
    assert model.score(X, labels, tasks=TASKS) > 0.8
    assert verify(model, X, labels, TASKS).ok


def test_the_search_scores_as_a_grid_search_does():
    alphas = [1.0, 0.01, 1e-5]
    ours = MeTaGRegressorCV(alphas=alphas, cv=FOLDS, tol=1e-9, task_column="site").fit(FRAME, Y)
    model = MeTaGRegressor(task_column="site", tol=1e-9)
    search = GridSearchCV(model, {"alpha": alphas}, scoring="neg_mean_squared_error", cv=FOLDS)
    scores = search.fit(FRAME, Y).cv_results_["mean_test_score"]
    assert_allclose(ours.cv_loss_.mean(axis=1), -scores, rtol=1e-4)
    assert search.best_params_ == {"alpha": ours.alpha_} == {"alpha": 0.01}


def test_task_column_travels_through_pipelines():
    scaler = make_column_transformer(
        (StandardScaler(with_std=False), ["x0"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    pipeline = make_pipeline(scaler, MeTaGRegressor(0.01, task_column="site"))
    predicted = cross_val_predict(pipeline, FRAME, Y, cv=FOLDS)
    train, test = next(FOLDS.split(X))
    by_hand = MeTaGRegressor(0.01).fit(X[train], Y[train], TASKS[train])
    assert_allclose(predicted[test], by_hand.predict(X[test], TASKS[test]), atol=1e-6)


def test_no_row_to_hold_out_is_an_error():
    with pytest.raises(ValueError, match="no row to hold out"):
        MeTaGRegressorCV().fit(X[:5], Y[:5], np.arange(5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0.8, "alphas": 3}, "Lower eps"),
        ({"alphas": [1e-4, 1e-5]}, "Give larger alphas"),
    ],
)
def test_a_best_alpha_at_the_end_of_its_grid_warns(options, message):
    with pytest.warns(UserWarning, match=message):
        MeTaGRegressorCV(**options).fit(X, Y, TASKS)


def test_verbose_shows_progress(capsys):
    MeTaGRegressorCV(alphas=8, verbose=1).fit(X, Y, TASKS)
    assert "Cross-validating" in capsys.readouterr().err


def test_few_rows_of_many_features_are_fitted_as_well_as_by_ridge():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1024, 21))
    targets = rows @ random.normal(0, 0.2, (21, 10)) + random.normal(size=(1024, 10))
    ours, ridge = (
        np.mean((model.fit(rows[:24], targets[:24]).predict(rows[24:]) - targets[24:]) ** 2)
        for model in (MeTaGRegressorCV(), RidgeCV(np.geomspace(0.1, 1e3)))
    )
    assert ours < 1.02 * ridge


def rare_events(seed):
    random, tasks = np.random.default_rng(seed), np.arange(720) % 60
    rows = random.normal(size=(720, 3))
    chances = 1 / (1 + np.exp(2 - rows[:, 0]))
    return rows, random.random(720) < chances, tasks, chances


@pytest.mark.parametrize("model", [MeTaGClassifierCV(), MeTaGClassifier()])
def test_tasks_that_do_not_differ_are_not_told_apart_by_chance(model):
    rows, y, tasks, chances = rare_events(1)
    predicted = model.fit(*rare_events(0)[:3]).predict_proba(rows, tasks)
    assert log_loss(y, predicted) < 1.05 * log_loss(y, chances)


@pytest.mark.parametrize("model", [MeTaGClassifier(0.01), MeTaGRegressor(0.01, loss="poisson")])
def test_a_task_without_events_keeps_a_chance_unless_the_user_says_otherwise(model):
    rows, y, tasks, _ = rare_events(0)
    assert not np.bincount(tasks, y).all()
    assert model.fit(rows, 1 * y, tasks).intercept_.min() > -5
    assert model.intercept_l2_ == 1 / 12
    assert verify(model, rows, 1 * y, tasks).ok
    with pytest.warns(UserWarning, match="predict with certainty"):
        assert model.set_params(intercept_l2=0).fit(rows, 1 * y, tasks).intercept_.min() < -30


def test_a_given_alpha_poses_the_papers_problem():
    model = MeTaGRegressor(0.01).fit(X, Y, TASKS)
    assert (model.alpha_, model.l2_, model.intercept_l2_, *model.scale_) == (0.01, 0, 0, *[1] * 5)
