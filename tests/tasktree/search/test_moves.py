from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GroupKFold

from fastpath import TaskTreeClassifier, TaskTreeRegressor
from fastpath._tasktree.search.held_out import recurrence
from validation import verify
from validation.datasets import han_zhang
from validation.reproduce import tree_calibration

DEEP = [
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "aaaaaaaaaaaaaaaaaaaabbbbbbbccc",
    "aaaaaaaaaaabbbbbbcccddddeeefff",
    "aaaaaabbbccddddeefffgggghhhiii",
]


def same_levels(found, true):
    return len(found) == len(true) and min(map(adjusted_rand_score, found, true)) == 1


def assert_well_formed(model):
    groups, components = model.groups_, model.components_
    assert len(groups) == len(components) == model.n_levels_
    assert not groups[0].any()
    assert_allclose(components.sum(axis=0), model.coef_, atol=1e-12)
    for coarse, fine in pairwise(groups):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine)) > len(set(coarse))
    for labels, component in zip(groups, components, strict=True):
        assert_array_equal(component, component[np.unique(labels, return_index=True)[1][labels]])


def test_finds_the_groups_of_han_and_zhang():
    data = han_zhang(150, seed=0)
    model = TaskTreeRegressor(cv=None).fit(*data.train)
    assert same_levels(model.groups_, np.repeat([[0, 0, 0], [0, 1, 1], [0, 1, 2]], [16, 8, 8], 1))
    assert np.mean(np.sum((model.coef_ - data.coef) ** 2, axis=1)) < 0.26


@pytest.mark.parametrize("seed", range(3))
def test_recovers_a_deep_unbalanced_tree(draw, seed):
    data = draw(DEEP, [1.0, 1.5, 0.6, 0.25], d=25, sizes=(30, 120), seed=seed)
    model = TaskTreeRegressor(cv=None).fit(*data.rows)
    assert same_levels(model.groups_, data.groups)
    assert_well_formed(model)


def test_tasks_keep_small_deviations_of_their_own(three_groups):
    data = three_groups(own=0.2)
    model = TaskTreeRegressor().fit(*data.rows)
    assert same_levels(model.groups_, [*data.groups, np.arange(12)])
    tied = TaskTreeRegressor(2).fit(*data.rows)
    assert np.linalg.norm(model.coef_ - data.coef) < 0.8 * np.linalg.norm(tied.coef_ - data.coef)


def test_a_task_that_strays_further_is_shrunk_less(draw):
    data = draw(["a" * 12], [1.0], own=0.3, d=20, sizes=(40, 60))
    y = data.y + (data.tasks == 0) * data.X.sum(axis=1)
    model = TaskTreeRegressor(hierarchy=[0] * 12).fit(data.X, y, data.tasks)
    assert model.penalty_factors_[0] < model.penalty_factors_[1:].min() / 3
    assert verify(model, data.X, y, data.tasks).ok


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_invents_no_groups(draw, classes, seed):
    model = TaskTreeClassifier(cv=None) if classes else TaskTreeRegressor(cv=None)
    options = {"classes": classes, "seed": seed, "sizes": (10, 100)}
    assert model.fit(*draw(["a" * 20], [1.0], **options).rows).n_levels_ == 1
    model.fit(*draw(["a" * 20], [0.0], own=1.0, **options).rows)
    assert_array_equal(model.groups_, [np.zeros(20), np.arange(20)])


def test_held_out_rows_refute_groups_that_are_only_shared_noise():
    random = np.random.default_rng(0)
    X = random.standard_normal((60, 20))
    noise = np.repeat(random.standard_normal((60, 3)), 5, axis=1)
    y = X[:, :1] + noise + 0.5 * random.standard_normal((60, 15))
    assert 3 in TaskTreeRegressor(cv=None).fit(X, y).groups_.max(axis=1) + 1
    assert 3 not in TaskTreeRegressor().fit(X, y).groups_.max(axis=1) + 1


def test_a_folds_coefficients_come_from_its_training_rows(three_groups):
    data = three_groups(own=0.2)
    train, test = np.split(np.arange(len(data.y)), [len(data.y) * 2 // 3])
    model = TaskTreeRegressor(2, cv=[(train, test)]).fit(*data.rows)
    blind = TaskTreeRegressor(2, cv=None).fit(*(part[train] for part in data.rows))
    errors = blind.predict(data.X[test], data.tasks[test]) - data.y[test]
    seen = model.predict(data.X[test], data.tasks[test]) - data.y[test]
    assert np.mean(seen**2) < 0.95 * np.mean(errors**2)
    assert_allclose(model.cv_loss_[-1], np.mean(errors**2) / 2, rtol=0.01)


@pytest.mark.parametrize("estimator", [TaskTreeRegressor, TaskTreeClassifier])
def test_the_users_folds_are_scored_though_there_are_no_groups(estimator):
    random, tasks = np.random.default_rng(0), np.arange(240) % 6
    X = random.normal(size=(240, 3))
    y = X[:, 0] + random.normal(size=240) > 0
    model = estimator(cv=GroupKFold(3)).fit(X, y * 1.0, tasks, groups=np.arange(240) // 30)
    assert model.n_levels_ == 1
    assert model.cv_loss_.shape == (1, 3)


def test_classifier_finds_groups(three_groups):
    data = three_groups(classes=True, sizes=(80, 160))
    model = TaskTreeClassifier().fit(*data.rows)
    assert same_levels(model.groups_, data.groups)
    assert model.classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize("n_levels", [1, 2, 3, 5, 12])
def test_fixed_number_of_levels(three_groups, n_levels):
    data = three_groups()
    model = TaskTreeRegressor(n_levels, cv=None).fit(*data.rows)
    assert model.n_levels_ == n_levels
    assert_well_formed(model)
    assert n_levels == 1 or any(same_levels([level], data.groups[1:]) for level in model.groups_)


def test_known_hierarchy_nests_labels_within_their_parents(draw):
    data = draw(["a" * 8, "aaaabbbb", "aabbccdd"], [1.0, 1.0, 0.5], own=0.3)
    regions, districts = np.array(["north", "south"])[data.groups[1]], data.groups[2] % 2
    paths = dict(enumerate(zip(regions, districts, strict=True)))
    model = TaskTreeRegressor(hierarchy=paths).fit(*data.rows)
    assert same_levels(model.groups_, [*data.groups, np.arange(8)])
    again = TaskTreeRegressor(hierarchy=model.groups_).fit(*data.rows)
    assert_array_equal(again.coef_, model.coef_)


def test_linkage_cuts_give_back_the_levels(draw):
    data = draw(DEEP, [1.0, 1.5, 0.6, 0.25], own=0.2)
    model = TaskTreeRegressor(hierarchy=data.groups).fit(*data.rows)
    assert is_valid_linkage(model.linkage_, throw=True)
    assert is_monotonic(model.linkage_)
    heights = np.unique(model.linkage_[:, 2])[::-1]
    assert same_levels([fcluster(model.linkage_, h, "distance") for h in heights], data.groups)


def test_stability_tells_real_groups_from_forced_ones(three_groups, draw):
    assert_array_equal(TaskTreeRegressor().fit(*three_groups(sizes=(40, 80)).rows).stability_, 1)
    forced = TaskTreeRegressor(3).fit(*draw(["a" * 20], [1.0]).rows)
    assert forced.stability_[1].min() < 0.7
    assert np.isnan(TaskTreeRegressor(cv=None).fit(*three_groups().rows).stability_[1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_groups_forced_on_identical_tasks_are_not_stable(draw, seed):
    forced = TaskTreeRegressor(3).fit(*draw(["a" * 18], [1.0], seed=seed).rows)
    sizes = np.bincount(forced.groups_[1])[forced.groups_[1]]
    assert forced.stability_[1, sizes < 9].max() < 0.6  # A majority overlaps any other majority.


def test_three_groups_inside_a_correlated_cloud_are_found():
    assert np.mean([tree_calibration._hidden_groups(seed) for seed in range(10)]) > 0.9


@pytest.mark.parametrize("cloud", tree_calibration.CLOUDS)
def test_one_cloud_of_any_shape_has_no_groups(cloud):
    assert not any(tree_calibration._has_groups(cloud, seed) for seed in range(4))


def test_recurrence_is_the_best_jaccard_index():
    ours, theirs = np.array([[0, 0, 0, 1, 1]]), np.array([[0, 0, 1, 1, 1], [0, 1, 2, 3, 4]])
    assert_allclose(recurrence(ours, theirs), np.full((1, 5), 2 / 3))
