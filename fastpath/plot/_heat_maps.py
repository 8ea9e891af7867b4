"""Heat maps of coefficients, with tasks or outputs as rows and features as columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastpath._pathcoding.base import PathCodingModel
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.multitask import MultiTaskModel
from fastpath.plot._canvas import (
    MAX_NAMES,
    add_colour_bar,
    capacity,
    counted,
    fitted,
    name_of,
    name_ticks,
    new_axes,
    room_across,
    room_for,
)
from fastpath.plot._tasks import draw_boundaries, name_tasks, task_order

ALL_FEATURES_UP_TO = 60  # Of a wider sparse model, only the selected ones are shown.


def coefficients(model: Any, *, ax: Any = None) -> Any:
    """Draw `coef_` as a heat map, with the tasks of each group together and lines between groups.

    Of more than 60 features, only those that the model selected are drawn: the largest of them, if
    not all their names fit.

    Parameters
    ----------
    model : estimator
        Any fitted model of this library that has `coef_`, or a pipeline that ends in one.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure, as large as its names need.

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = fitted(model, (MultiTaskModel, PathCodingModel), "a linear model")
    if isinstance(model, PathCodingModel):
        return _draw_outputs(model, ax)
    ax = ax or _task_panels(model, 1)[0]
    _draw_tasks(model, model.coef_[None], [ax])
    return ax


def components(model: Any, *, axes: Sequence[Any] | None = None) -> list[Any]:
    """Draw each level of `components_` as a heat map, coarsest first, on one colour scale.

    Parameters
    ----------
    model : estimator
        A fitted MeTaG or task-tree estimator.
    axes : sequence of matplotlib.axes.Axes, optional
        One for each level. By default, those of a new figure.

    Returns
    -------
    list of matplotlib.axes.Axes
    """
    model = fitted(model, MultiTaskModel, "a MeTaG or task-tree estimator")
    levels = model.components_
    panels = _task_panels(model, len(levels)) if axes is None else list(axes)
    if len(panels) != len(levels):
        raise ValueError(f"axes has {len(panels)} panels, but the model has {len(levels)} levels.")
    _draw_tasks(model, levels, panels)
    for level, (ax, labels) in enumerate(zip(panels, model.groups_, strict=True), start=1):
        ax.set_title(f"level {level}: {counted(labels.max() + 1, 'group')}")
    return panels


def _task_panels(model: Any, n_panels: int) -> list[Any]:
    panel = room_for(len(_selection(model.coef_, MAX_NAMES)[0]), 4.0) - 1.5
    width = 1.5 + room_across(model.tasks_) + max(n_panels * panel, 4.0)
    height = room_for(len(model.tasks_), 3.5) + room_across(model.coef_names_)
    return new_axes(n_panels, (width, height))


def _draw_tasks(model: Any, levels: Floats, panels: list[Any]) -> None:
    names = list(model.coef_names_)
    if model.coef_.ndim == 3:
        names = [f"{name_of(label)}: {name}" for label in model.classes_ for name in names]
    coef = model.coef_.reshape(len(model.tasks_), -1)
    # Rows that cannot be named may as well be sorted, or the picture is noise.
    is_crowded = len(coef) > capacity(panels[0].yaxis)
    order = task_order(model.groups_, coef[:, coef.std(axis=0).argmax()] if is_crowded else None)
    shown, caption = _selection(coef, MAX_NAMES)
    matrices = levels.reshape(len(levels), *coef.shape)[:, order][..., shown]
    _draw(matrices, [names[k] for k in shown], caption, panels)
    for ax in panels:
        draw_boundaries(ax, model.groups_, order)
    name_tasks(panels[0].yaxis, model, order, np.arange(len(order)))


def _draw_outputs(model: Any, ax: Any) -> Any:
    coef, state = np.atleast_2d(model.coef_), model._state
    shown, caption = _selection(coef, capacity(ax.xaxis) if ax else MAX_NAMES)
    height = room_for(len(coef), 2.2) + room_across(model.coef_names_[shown])
    ax = ax or new_axes(1, (room_for(len(shown), 6.4), height))[0]
    _draw(coef[None, :, shown], model.coef_names_[shown], caption, [ax])

    is_class = state.classes_ is not None
    outputs = state.classes_[-len(coef) :] if is_class else state.target_names_
    if outputs is not None or len(coef) > 1:
        name_ticks(ax.yaxis, np.arange(len(coef)), range(len(coef)) if outputs is None else outputs)
        ax.set_ylabel("class" if is_class else "target")
    return ax


def _selection(coef: Floats, most: int) -> tuple[Ints, str]:
    """Return the columns to draw, and a caption that says which they are."""
    if not coef.size:
        raise ValueError("model has no features, so it has no coefficients to draw.")
    sizes = np.abs(coef.reshape(len(coef), -1)).max(axis=0)
    if len(sizes) <= ALL_FEATURES_UP_TO or sizes.all():
        return np.arange(len(sizes)), "feature"
    n_selected = np.count_nonzero(sizes)
    caption = f"{n_selected:,} selected of {len(sizes):,} features"
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(n_selected, most) or None])
    return shown, f"the {most} largest of {caption}" if most < n_selected else caption


def _draw(matrices: Floats, names: Sequence[Any], caption: str, panels: list[Any]) -> None:
    limit = np.abs(matrices).max() or 1.0
    for ax, matrix in zip(panels, matrices, strict=True):
        style = {"cmap": "RdBu_r", "aspect": "auto", "interpolation": "nearest"}
        image = ax.imshow(matrix, vmin=-limit, vmax=limit, **style)
        ax.set(xlabel=caption, yticks=[])
    add_colour_bar(image, panels)
    for ax in panels:
        name_ticks(ax.xaxis, np.arange(len(names)), names)
