"""Each plot shows the model's own numbers."""

import itertools

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from fastpath import (
    DAG,
    MeTaGRegressor,
    PathCodingClassifier,
    PathCodingRegressor,
    PathCodingRegressorCV,
    TaskTreeClassifier,
    TaskTreeRegressor,
    plot,
)
from validation.datasets import clustered_tasks

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is at the end of its grid")

X = np.random.default_rng(0).normal(size=(60, 200))


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_every_estimator_is_drawn(example):
    model = example.model.fit(example.X, example.y)
    if not hasattr(model, "coef_"):
        with pytest.raises(TypeError, match="must be a linear model"):
            plot.coefficients(model)
        return
    shown = plot.coefficients(model).images[0].get_array()
    assert_array_equal(np.sort(shown, axis=0), np.sort(np.atleast_2d(model.coef_), axis=0))
    if hasattr(model, "cv_loss_") and not model.cv_loss_.size:
        assert "no groups" in plot.cv_curve(model).texts[0].get_text()
    elif hasattr(model, "cv_loss_"):
        curves = model.cv_loss_.mean(axis=-1).reshape(-1, model.cv_loss_.shape[-2])
        curves[np.isinf(curves)] = np.nan  # The search had stopped there.
        assert_allclose(
            [line.get_ydata() for line in plot.cv_curve(model).lines[: len(curves)]], curves
        )


def test_components_put_each_group_together():
    model = TaskTreeRegressor(hierarchy=np.arange(30) % 10).fit(*clustered_tasks(30, 30, 4))
    root, groups = plot.components(model)
    assert (root.get_title(), groups.get_title()) == ("level 1: 1 group", "level 2: 10 groups")
    assert_array_equal(groups.images[0].get_array(), model.components_[1, :10].repeat(3, axis=0))
    assert [label.get_text() for label in root.get_yticklabels()[:4]] == ["0", "10", "20", "1"]


def test_a_dendrogram_of_one_large_group():
    model = TaskTreeRegressor(hierarchy=np.arange(1500) < 5).fit(*clustered_tasks(1500, 3, 1))
    merges = [
        segment for lines in plot.dendrogram(model).collections for segment in lines.get_segments()
    ]
    assert len(merges) == 1499


def test_a_regularization_path_has_a_curve_for_each_task():
    path = MeTaGRegressor().fit_path(*clustered_tasks(5, 20, 3), alphas=6)
    lines = plot.regularization_path(path, feature=2).lines
    assert_array_equal([line.get_ydata() for line in lines], path.coefs[:, :, 2].T)


@pytest.mark.parametrize("n_tasks", [6, 100])
def test_a_regularization_path_names_every_task_or_its_group(n_tasks):
    features, y, tasks = clustered_tasks(n_tasks, 10, 2)
    frame, names = pd.DataFrame(features, columns=["$a_$", "b"]), [f"${k}_$" for k in tasks]
    path = MeTaGRegressor().fit_path(frame, y, names, alphas=3, eps=0.1)
    ax = plot.regularization_path(path, feature="$a_$")
    labels, ends = legible(ax.texts), path.coefs[-1, :, 0]
    assert labels[0].startswith(path.tasks[ends.argmax()])
    assert ax.texts[0].xy[1] == ends.max()
    n_unnamed = sum(int(label.split()[-2]) for label in labels if label.endswith("more"))
    assert sum(label.count("_") for label in labels) + n_unnamed == n_tasks


def test_paths_can_be_drawn_in_a_subfigure():
    model = PathCodingRegressor(DAG.grid(1, 4), 0.1).fit(X[:, :4], X[:, 1] + X[:, 2])
    ax = plot.paths(model, ax=plt.figure().subfigures(1, 2)[1].subplots())
    assert {"1", "2"} <= {text.get_text() for text in ax.texts}


@pytest.mark.parametrize(("n_nodes", "n_drawn"), [(20, 20), (200, 4)])
def test_paths_show_a_small_graph_whole(n_nodes, n_drawn):
    dag = DAG.from_edges(DAG.grid(1, n_nodes).edges, names=[f"g{j}" for j in range(n_nodes)])
    y = np.column_stack([np.zeros(60), X[:, 5:9].sum(axis=1)])
    model = PathCodingRegressor(dag, convex=False).fit(
        pd.DataFrame(X[:, :n_nodes], columns=dag.names), y
    )
    ax = plot.paths(model, output=1)
    assert [text.get_text() for text in ax.texts] == ["g5", "g6", "g7", "g8"]
    assert len(ax.patches) == 3
    assert len(ax.collections[-1].get_offsets()) == n_drawn
    assert not plot.paths(model).texts
    with pytest.raises(ValueError, match="positions has shape"):
        plot.paths(model, positions=np.zeros((3, 2)))


def test_the_wrong_model_is_named():
    with pytest.raises(NotFittedError):
        plot.paths(PathCodingRegressor())
    with pytest.raises(TypeError, match="task-tree estimator, got PathCodingRegressor"):
        plot.dendrogram(PathCodingRegressor().fit(X[:, :3], X[:, 0]))
    with pytest.raises(TypeError, match="cross-validated estimator, got PathCodingRegressor"):
        plot.cv_curve(PathCodingRegressor().fit(X[:, :3], X[:, 0]))


def legible(texts):
    """Return what the texts say, having checked that each is inside the figure and clear of all."""
    figure = texts[0].figure
    figure.canvas.draw()
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    return [text.get_text() for text in texts]


def two_regions(names):
    """A tree in which the tasks alternate between two known groups."""
    tasks = np.arange(8 * len(names)) % len(names)
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(len(tasks), 2)), columns=["$a_$b", "_c"]
    )
    y = frame["_c"] * (1 + 2 * (tasks % 2)) + 0.1 * np.cos(np.arange(len(tasks)))
    regions = {name: k % 2 for k, name in enumerate(names)}
    return TaskTreeRegressor(hierarchy=regions, cv=None).fit(frame, y, np.array(names)[tasks])


@pytest.mark.parametrize("n_tasks", [18, 88])
def test_each_task_and_feature_is_named_as_written(n_tasks):
    names = [f"{k:02} $10_$20 \\shop" for k in range(n_tasks)]
    model = two_regions(names)
    ax = plot.coefficients(make_pipeline(model))
    assert legible(ax.get_xticklabels()) == ["$a_$b", "_c"]
    assert legible(ax.get_yticklabels()) == names[::2] + names[1::2]
    assert_array_equal(ax.images[0].get_array(), [*model.coef_[::2], *model.coef_[1::2]])
    assert [line[0, 1] for line in ax.collections[0].get_segments()] == [n_tasks / 2 - 0.5]
    leaves = legible(plot.dendrogram(model).get_xticklabels())
    assert set(leaves[: n_tasks // 2]) in ({*names[::2]}, {*names[1::2]})


def test_of_a_thousand_tasks_the_groups_are_named():
    model, expected = two_regions(range(1000)), ["group 0 (500)", "group 1 (500)"]
    assert legible(plot.coefficients(model).get_yticklabels()) == expected
    assert sorted(legible(plot.dendrogram(model).get_xticklabels())) == expected


def test_a_forest_shows_each_task_with_its_own_interval():
    model = two_regions([f"${k}$" for k in range(18)])
    ax = plot.forest(model, "$a_$b", coverage=0.8)
    order = [list(model.tasks_).index(name) for name in legible(ax.get_yticklabels())]
    assert sorted(order) == list(range(18))
    assert_array_equal(ax.lines[0].get_xdata(), model.coef_[order, 0])
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert_array_equal(ends, model.coef_interval(0.8)[order, 0])
    with pytest.raises(ValueError, match="'_C' differs from '_c'"):
        plot.forest(model, "_C")


def test_a_tree_of_three_classes():
    classes = np.array(["low", "mid", "high"])[np.digitize(X[:, 0] + X[:, 9], [-0.5, 0.5])]
    model = TaskTreeClassifier(cv=None).fit(X[:, :2], classes, np.arange(60) % 3)
    ax = plot.coefficients(model)
    assert legible(ax.get_xticklabels())[2] == "low: x0"
    assert_array_equal(ax.images[0].get_array()[:, 2], model.coef_[:, 1, 0])
    dots = plot.forest(model, 0, output=1).lines[0].get_xdata()
    assert sorted(dots) == sorted(model.coef_[:, 1, 0])


def test_a_tree_with_no_groups_says_so():
    ax = plot.dendrogram(TaskTreeRegressor(n_levels=1, cv=None).fit(*clustered_tasks(18, 10, 2)))
    assert not ax.collections
    assert ax.texts[0].get_text().startswith("No groups")


def test_intercepts_alone_make_no_heat_map():
    model = TaskTreeRegressor().fit(X[:, :0], X[:, 0], np.arange(60) % 3)
    for draw in plot.coefficients, plot.components:
        with pytest.raises(ValueError, match="no features"):
            draw(model)


def test_the_selected_features_of_thousands():
    wide = np.random.default_rng(0).normal(size=(60, 5000))
    frame, y = pd.DataFrame(wide).add_prefix("gene"), wide[:, 4000] > wide[:, 7]
    model = PathCodingClassifier(alpha=0.04).fit(frame, np.where(y, "$ill$", "$fit$"))
    ax, selected = plot.coefficients(model), np.flatnonzero(model.coef_)
    assert {7, 4000} <= {*selected}
    assert legible(ax.get_xticklabels()) == list(frame.columns[selected])
    assert legible(ax.get_yticklabels()) == ["$ill$"]
    assert_array_equal(ax.images[0].get_array(), model.coef_[:, selected])
    assert ax.get_xlabel() == f"{len(selected)} selected of 5,000 features"
    model.set_params(alpha=10).fit(frame, y)
    assert plot.coefficients(model).get_xlabel().startswith("0 selected")
    assert plot.paths(model).get_xlabel() == "No path was selected."


def test_a_hundred_genes_on_an_undirected_network():
    names = [f"$GENE_{k}$" for k in range(200)]
    network = nx.relabel_nodes(nx.barabasi_albert_graph(200, 2, seed=0), dict(enumerate(names)))
    w = np.random.default_rng(0).uniform(1, 2, 200) * (np.arange(200) < 100)
    model = PathCodingRegressor(DAG.orient(network), 1e-4, fit_intercept=False).fit(
        pd.DataFrame(np.eye(200), columns=names), w
    )
    ax = plot.paths(model)
    assert set(legible(ax.texts)) >= set(names[:100])
    assert not ax.patches  # No arrows.
    small = plot.paths(model, ax=plt.subplots(figsize=(4, 4))[1])
    n_left_out = len(ax.texts) - len(legible(small.texts))
    assert small.get_xlabel() == f"No room for {n_left_out} of {len(ax.texts)} names."


def test_a_path_of_one_node_is_a_ring():
    model = PathCodingRegressor(DAG.grid(2, 3), convex=False).fit(X[:, :6], X[:, 4])
    *_, ring, dots = plot.paths(model).collections
    assert_array_equal(ring.get_offsets(), dots.get_offsets()[[4]])
    assert ring.get_sizes()[0] > dots.get_sizes()[0]


def test_a_soaring_loss_does_not_flatten_the_minimum():
    model = PathCodingRegressorCV(alphas=4, cv=2).fit(X[:, :5], X[:, 0] + X[:, 9])
    model.cv_loss_ = np.array([1.0, 0.5, 1e3, np.inf])[None, :, None].repeat(2, axis=2)
    model.alphas_ = model.alphas_[:, :4]
    low, high = plot.cv_curve(model).get_ylim()
    assert 0.4 < low < 0.5 < 1 < high < 2


def test_the_joint_model_shows_its_paths_and_only_its_features():
    tasks = np.arange(60) % 3
    y = (1 + tasks) * X[:, 5:8].sum(axis=1)
    model = MeTaGRegressor(feature_graph=DAG.grid(1, 70)).fit(X[:, :70], y, tasks)
    ax, selected = plot.paths(model), np.flatnonzero(model.coef_.any(axis=0))
    assert {"5", "6", "7"} <= {text.get_text() for text in ax.texts}
    assert_allclose(ax.collections[-1].get_array(), np.sqrt(np.mean(model.coef_**2, axis=0)))
    ax = plot.coefficients(model)
    assert ax.get_xlabel() == f"{len(selected)} selected of 70 features"
    assert legible(ax.get_xticklabels()) == [f"x{k}" for k in selected]
    with pytest.raises(TypeError, match="feature_graph"):
        plot.paths(MeTaGRegressor().fit(X[:, :2], y, tasks))
