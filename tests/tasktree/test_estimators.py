import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastpath import TaskTreeClassifier, TaskTreeRegressor, load, save


@pytest.mark.filterwarnings("ignore:No task labels were given")
@parametrize_with_checks([TaskTreeRegressor(), TaskTreeClassifier(cv=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


def frame_of(data):
    frame = pd.DataFrame(data.X).add_prefix("x")
    frame.insert(2, "site", pd.Categorical([f"site {task:02}" for task in data.tasks]))
    return frame


def test_task_column_travels_through_pipelines_and_searches(three_groups):
    data = three_groups()
    frame, folds = frame_of(data), KFold(3, shuffle=True, random_state=0)
    scaler = make_column_transformer(
        (StandardScaler(), ["x0"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    pipeline = make_pipeline(scaler, TaskTreeRegressor(task_column="site", cv=None))

    grid = {"tasktreeregressor__n_levels": [1, 2]}
    search = GridSearchCV(pipeline, grid, scoring="r2", cv=folds).fit(frame, data.y)
    assert search.best_params_ == {"tasktreeregressor__n_levels": 2}

    predicted = cross_val_predict(pipeline[-1], frame, data.y, cv=folds)
    train, test = next(folds.split(frame))
    by_hand = TaskTreeRegressor(cv=None).fit(*(part[train] for part in data.rows))
    assert_allclose(predicted[test], by_hand.predict(data.X[test], data.tasks[test]))


@pytest.mark.parametrize("estimator", [TaskTreeRegressor, TaskTreeClassifier])
def test_saved_pickled_and_parallel_models_are_identical(three_groups, estimator, tmp_path):
    data = three_groups(classes=estimator is TaskTreeClassifier, sizes=(60, 90))
    frame = frame_of(data)
    model = estimator(task_column="site", cv=2).fit(frame, data.y)
    assert model.n_levels_ > 1
    save(model, tmp_path / "model")
    parallel = estimator(task_column="site", cv=2, n_jobs=2).fit(frame, data.y)
    for other in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), parallel:
        assert_array_equal(other.predict(frame), model.predict(frame))
        assert_array_equal(other.cv_loss_, model.cv_loss_)
        assert_array_equal(other.stability_, model.stability_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_levels": 0}, "n_levels must be at least 1"),
        ({"n_levels": 13}, "n_levels=13 is more than the 12"),
        ({"n_levels": 2, "hierarchy": [0] * 12}, "not both"),
        ({"hierarchy": {0: "a"}}, "keys of hierarchy to the tasks.*Give each task an entry"),
        ({"hierarchy": [0, 1]}, r"hierarchy has shape \(1, 2\)"),
        ({"hierarchy": dict.fromkeys(range(12), "a") | {3: ("a", "b")}}, "same number of labels"),
        ({"hierarchy": dict.fromkeys(range(12))}, "hierarchy has a missing label"),
        ({"cv": 1}, "cv must be at least 2"),
        ({"tol": 0}, "tol must be"),
    ],
)
def test_a_bad_option_is_named_and_leaves_the_last_fit(three_groups, options, message):
    data = three_groups()
    model = TaskTreeRegressor(cv=None).fit(*data.rows)
    before = model.coef_.copy()
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(data.X[:, :3], data.y, data.tasks)
    assert_array_equal(model.coef_, before)
    assert np.isfinite(model.predict(data.X, data.tasks)).all()
