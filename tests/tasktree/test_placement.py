import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV

from fastpath import TaskTreeClassifier, TaskTreeRegressor


def split_off(data, task, n_rows):
    """Return the rows of all other tasks, and a few of this one."""
    few = np.flatnonzero(data.tasks == task)[:n_rows]
    return [part[data.tasks != task] for part in data.rows], [part[few] for part in data.rows]


@pytest.mark.parametrize("task", range(4))
def test_a_few_rows_place_a_task_better_than_they_fit_it(three_groups, task):
    data = three_groups(own=0.15)
    known, new = split_off(data, task, 8)
    model = TaskTreeRegressor(cv=None).fit(*known)
    grown = model.place_tasks(*new)

    assert_array_equal(grown.tasks_, np.arange(12))
    assert len(model.tasks_) == 11
    assert_array_equal(np.delete(grown.coef_, task, axis=0), model.coef_)
    assert_allclose(grown.components_.sum(axis=0), grown.coef_)
    mates = data.groups[1] == data.groups[1, task]
    assert_array_equal(grown.groups_[1] == grown.groups_[1, task], mates)
    assert not np.ptp(grown.components_[1, mates], axis=0).any()

    alone = RidgeCV(np.geomspace(0.01, 100, 9)).fit(*new[:2]).coef_
    errors = np.linalg.norm([grown.coef_[task], alone] - data.coef[task], axis=1)
    assert errors[0] < errors[1] / 2


def test_a_stranger_starts_its_own_branch(three_groups):
    data = three_groups()
    model = TaskTreeRegressor(cv=None).fit(*data.rows)
    grown = model.place_tasks(data.X[:60], data.X[:60].sum(axis=1) + 2, np.full(60, 12))
    assert grown.groups_[1, -1] not in grown.groups_[1, :-1]
    assert_allclose(grown.coef_[-1], 1, atol=0.1)
    assert_allclose(grown.intercept_[-1], 2, atol=0.1)


def test_a_known_hierarchy_outranks_the_rows(three_groups):
    data = three_groups(own=0.15)
    known, new = split_off(data, 0, 8)
    stranger = np.flatnonzero(data.groups[1] != data.groups[1, 0])[0]
    hierarchy = dict(enumerate(data.groups[1])) | {0: data.groups[1, stranger]}
    grown = TaskTreeRegressor(hierarchy=hierarchy).fit(*known).place_tasks(*new)
    assert grown.groups_[1, 0] == grown.groups_[1, stranger]


def test_a_new_column_of_y_is_a_new_task(three_groups):
    data = three_groups()
    y = data.X @ data.coef.T + np.random.default_rng(0).standard_normal((len(data.X), 12))
    grown = TaskTreeRegressor(cv=None).fit(data.X, y[:, :11]).place_tasks(data.X[:8], y[:8, 11])
    assert grown.predict(data.X).shape == y.shape
    assert_allclose(grown.coef_[11], data.coef[11], atol=0.2)


def test_classifier_places_a_task_of_one_class(three_groups):
    data = three_groups(classes=True, sizes=(100, 150))
    known, (X, y, tasks) = split_off(data, 0, 60)
    model, yes = TaskTreeClassifier(cv=None).fit(*known), y == "yes"
    grown = model.place_tasks(X[yes], y[yes], tasks[yes])
    assert_array_equal(grown.groups_[1] == 0, data.groups[1] == data.groups[1, 0])
    with pytest.raises(ValueError, match="the model's classes are 'no', 'yes'"):
        model.place_tasks(X, yes, tasks)


@pytest.mark.parametrize("method", ["place_tasks", "update_tasks"])
def test_enough_rows_outweigh_shared_slopes_in_new_and_known_tasks_at_once(draw, method):
    data = draw(["a" * 20], [1.0], d=2, sizes=(50, 51), noise=0.3)
    model = TaskTreeRegressor().fit(*data.rows)
    assert model.n_levels_ == 1
    tasks, slopes = np.repeat([0, 1, 20, 21], 250), np.array([-1, 1, -1, 1]).repeat(250)
    y = slopes * (data.X @ data.coef[0]) + model.intercept_[tasks % 20]
    grown = getattr(model, method)(data.X, y + 0.3 * np.sin(np.arange(1000)), tasks)
    ratios = grown.coef_ @ data.coef[0] / (data.coef[0] @ data.coef[0])
    assert_allclose(ratios[[0, 1, 20, 21]], [(50 - 250) / 300, 1, -1, 1], atol=0.08)
    assert_array_equal(grown.coef_[1:20], model.coef_[1:])
    assert_allclose(grown.components_.sum(axis=0), grown.coef_)
    assert grown.groups_.shape == grown.membership_.shape == (grown.n_levels_, 22)


def test_refuses_known_tasks_and_other_layouts(three_groups):
    data = three_groups()
    model = TaskTreeRegressor(cv=None).fit(*data.rows)
    with pytest.raises(ValueError, match="in the model already"):
        model.place_tasks(*data.rows)
    with pytest.raises(ValueError, match="as in fit"):
        model.place_tasks(data.X, data.y)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.place_tasks(data.X[:, :3], data.y, data.tasks + 12)
