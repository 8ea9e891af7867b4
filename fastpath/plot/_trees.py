"""A task tree's groups, and how sure it is of each task's coefficients."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.cluster import hierarchy

from fastpath.plot._canvas import (
    AS_WRITTEN,
    TREES,
    capacity,
    counted,
    fitted,
    locate_feature,
    name_of,
    new_axes,
    room_across,
    room_for,
    say,
)
from fastpath.plot._tasks import draw_boundaries, name_tasks, real_levels, task_order


def dendrogram(model: Any, *, ax: Any = None) -> Any:
    """Draw a task tree. The groups of its first split have their own colours.

    A tree with no groups has nothing to draw, and the axes say so.

    Parameters
    ----------
    model : estimator
        A fitted task tree with at least two tasks.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure, as large as its names need.

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = fitted(model, TREES, "a task-tree estimator")
    if (n_tasks := len(model.tasks_)) == 1:
        raise ValueError("model has one task, so there is no tree to draw.")
    if not real_levels(model.groups_):
        how = "vary around one model" if model.groups_.any() else "share their slopes"
        return say(ax, f"No groups:\nthe {counted(n_tasks, 'task')} {how}.")

    ax = ax or new_axes(1, (room_for(n_tasks, 6.4), 3.6 + room_across(model.tasks_)))[0]
    style = {"color_threshold": model.linkage_[-1, 2], "above_threshold_color": "0.4"}
    leaves = hierarchy.dendrogram(model.linkage_, no_labels=True, ax=ax, **style)["leaves"]
    ax.tick_params(axis="x", labelbottom=True)
    name_tasks(ax.xaxis, model, np.array(leaves), 5.0 + 10 * np.arange(n_tasks))  # As scipy does.
    ax.set(ylabel="size of the finer components", ylim=(-0.02 * ax.get_ylim()[1], None))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def forest(
    model: Any, feature: str | int, *, coverage: float = 0.9, output: int = 0, ax: Any = None
) -> Any:
    """Draw one coefficient of every task, with its interval.

    Tasks are sorted within their groups. A dotted line marks the model for an unseen task.

    Parameters
    ----------
    model : estimator
        A fitted task tree, or a pipeline that ends in one.
    feature : str or int
        One of `coef_names_`, or its position there.
    coverage : float, default=0.9
        The probability that an interval holds the task's true coefficient.
    output : int, default=0
        The position of the class in `classes_`, if there are more than two.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure, as large as its names need.

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = fitted(model, TREES, "a task-tree estimator")
    column = locate_feature(feature, model.coef_names_)
    index: tuple[int, ...] = (column,)
    name = name_of(model.coef_names_[column])
    if model.coef_.ndim == 3:
        index, name = (output, column), f"{name} for class {name_of(model.classes_[output])}"
    values, bounds = model.coef_[:, *index], model.coef_interval(coverage)[:, *index]
    order, rows = task_order(model.groups_, -values), np.arange(len(values))

    ax = ax or new_axes(1, (5.5 + room_across(model.tasks_), room_for(len(rows), 3.5)))[0]
    is_crowded = len(rows) > capacity(ax.yaxis)
    ax.hlines(rows, *bounds[order].T, "C0", linewidth=0.5 if is_crowded else 1.3, alpha=0.6)
    ax.plot(values[order], rows, "o", color="navy", markersize=1 if is_crowded else 3.5)
    ax.axvline(model.typical_coef_[index], color="C1", linestyle=":", label="typical task")
    if bounds.min() < 0 < bounds.max():
        ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel(f"coefficient of {name}, with {100 * coverage:g}% intervals", **AS_WRITTEN)
    draw_boundaries(ax, model.groups_, order)
    name_tasks(ax.yaxis, model, order, rows)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    return ax
