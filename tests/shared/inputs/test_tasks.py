"""Task labels, task graphs, awkward arrays, and input that must be refused."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastpath import MeTaGClassifier, MeTaGRegressor, MeTaGRegressorCV
from validation.datasets import clustered_tasks

X, Y, TASKS = clustered_tasks(4, 12, 3)
NAMES = np.array(["d", "c", "b", "a"])
CHAIN = np.eye(4, k=1) * [0, 1, 2, 3] + np.eye(4, k=-1) * [1, 2, 3, 0]


def fit(*data, **options):
    return MeTaGRegressor(**{"alpha": 0.05, "tol": 1e-10} | options).fit(*data or (X, Y, TASKS))


@pytest.mark.parametrize("kind", [str, object, "category"])
def test_labels_in_a_frame(kind):
    frame = pd.DataFrame(X, columns=["u", "v", "w"])
    frame.insert(1, "site", pd.Series(NAMES[TASKS], dtype=kind))
    model = fit(frame, Y, task_column="site")
    assert model.tasks_.tolist() == ["a", "b", "c", "d"]
    assert_allclose(model.coef_[::-1], fit().coef_, atol=1e-5)
    assert_allclose(model.predict(frame[::-1]), fit().predict(X, TASKS)[::-1], atol=1e-4)


def test_a_2d_y_is_tasks_that_share_x():
    targets = Y.reshape(4, 12).T
    shared, tiled = fit(X[:12], targets), fit(np.tile(X[:12], (4, 1)), Y, TASKS)
    assert_allclose(shared.coef_, tiled.coef_, atol=1e-5)
    assert shared.predict(X).shape == (48, 4)


@pytest.mark.parametrize(
    "task_graph",
    [
        sparse.coo_matrix(CHAIN[::-1, ::-1]),
        pd.DataFrame(CHAIN, NAMES, NAMES),
        nx.relabel_nodes(nx.from_numpy_array(CHAIN), dict(enumerate(NAMES))),
    ],
)
def test_task_graphs_are_matched_by_label_or_sorted_order(task_graph):
    expected = fit(task_graph=CHAIN).coef_
    assert np.abs(expected - fit().coef_).max() > 0.01
    assert_allclose(fit(X, Y, NAMES[TASKS], task_graph=task_graph).coef_[::-1], expected, atol=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int8),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.tolist(),
        np.asfortranarray,
    ],
)
def test_any_kind_of_array_gives_the_same_fit(convert):
    whole = np.round(3 * X)
    assert_array_equal(fit(convert(whole), Y, TASKS).coef_, fit(whole, Y, TASKS).coef_)


def test_rows_may_come_in_any_order():
    order = np.random.default_rng(0).permutation(48)
    assert_allclose(fit(X[order], Y[order], TASKS[order]).coef_, fit().coef_, atol=1e-5)


def test_missing_and_unseen_tasks():
    model = fit()
    with pytest.raises(ValueError, match="tasks is missing"):
        model.predict(X)
    with pytest.raises(ValueError, match="not seen in fit: 9"):
        model.predict(X[:1], [9])
    common = model.set_params(unseen_tasks="common").predict(X[:2], [9, 0])
    assert common[0] == pytest.approx(np.mean([model.predict(X[:1], [i]) for i in range(4)]))
    assert common[1] == model.predict(X[:2], [0, 0])[1]
    with pytest.warns(UserWarning, match="No task labels"):
        fit(X, Y)


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"alpha": -1}, {}, "alpha must be"),
        ({"n_levels": 0}, {}, "n_levels must be"),
        ({"level_ratio": 0.5}, {}, "level_ratio must be"),
        ({"solver": "admm"}, {}, "solver must be"),
        ({"solver": "spg", "alpha": 1e200}, {}, "alpha must be at most"),
        ({"smoothing": 0.1}, {}, "smoothing belongs"),
        ({"task_graph": -CHAIN}, {}, "negative weight between tasks 0, 1"),
        ({"task_graph": np.triu(CHAIN)}, {}, "symmetric"),
        ({"task_graph": CHAIN[1:, 1:]}, {}, "there are 4 tasks"),
        (
            {"task_graph": nx.path_graph("1230")},
            {},
            "nodes of task_graph.*lack 0, 1, 2, 3.*'1' differs from 1",
        ),
        ({"task_column": 0}, {}, "only one of them"),
        ({"task_column": "site"}, {"tasks": None}, "X has no column names"),
        ({}, {"X": X * [1, np.nan, 1]}, "X contains NaN"),
        ({}, {"X": X * 1e100}, "Rescale"),
        ({}, {"X": sparse.csr_array(X)}, "dense"),
        ({}, {"y": Y[1:]}, "y has 47 rows"),
        ({}, {"tasks": TASKS[1:]}, "tasks has shape"),
        ({}, {"tasks": [*"ab" * 23, "a", np.nan]}, "missing label at row 47"),
        ({}, {"sample_weight": -np.ones(48)}, "sample_weight is negative"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit(parameters, data, message):
    model = fit()
    before = model.coef_
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**parameters).fit(**{"X": X, "y": Y, "tasks": TASKS} | data)
    assert model.coef_ is before


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.ones(48), "only one class"),
        (TASKS, "4 classes"),
        (["a"] * 47 + [np.nan], "missing label"),
    ],
)
def test_bad_classes_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        MeTaGClassifier().fit(X, y, TASKS)


def test_too_large_a_problem_is_refused_before_it_allocates():
    with pytest.raises(MemoryError, match=r"limit of 8 GB\. Pass a sparse task_graph"):
        fit(np.ones((10**5, 1)), np.ones(10**5), np.arange(10**5))
    with pytest.raises(MemoryError, match="Use fewer alphas"):
        MeTaGRegressorCV(alphas=10**12).fit(X, Y, TASKS)


@pytest.mark.parametrize(
    ("weights", "n_rows"), [([2, 0, 1, 3], 6), ([0.5] * 4, 4), ([1.5, 0.5, 0, 0], 1.6)]
)
def test_whole_weights_count_as_copies_and_others_by_their_ratios(weights, n_rows):
    model = MeTaGClassifier(0.1, standardize=True, intercept_l2=1.0)
    model.fit([[0.0], [1.0], [2.0], [4.0]], [0, 1, 0, 1], ["a"] * 4, weights)
    assert model.l2_ == pytest.approx(1 / n_rows)
