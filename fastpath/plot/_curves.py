"""Curves over alpha."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from fastpath._pathcoding.base import PathCodingModel
from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.arrays import Floats
from fastpath._shared.multitask import MultiTaskModel
from fastpath.plot._canvas import (
    AS_WRITTEN,
    LINE_SPACING,
    TREES,
    fitted,
    length_in_points,
    locate_feature,
    name_of,
    new_axes,
    say,
)

MAX_CURVES = 2000
FONT, LONGEST_LIST = 7.5, 36  # Of the names at the ends of curves, in points and in characters.
HEADROOM = 1.0  # Above the loss of the simplest model, as a share of what the best one gains.


def regularization_path(
    path: RegularizationPath, *, feature: str | int | None = None, ax: Any = None
) -> Any:
    """Draw each coefficient against alpha. Of more than 2,000, the largest are drawn.

    Curves are named where they end, at the smallest alpha. Those that end together, as a group of
    tasks does, share a colour and a label, which lists them from the top down.

    Parameters
    ----------
    path : RegularizationPath
        From an estimator's `fit_path`.
    feature : str or int, optional
        Draw only this feature, by name or position. For MeTaG that is one curve a task, and shows
        them fuse.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(path, RegularizationPath):
        raise TypeError(f"path must be the result of fit_path, got {type(path).__name__}.")
    coefs = path.coefs.reshape(len(path.alphas), -1, path.coefs.shape[-1])
    features = range(coefs.shape[2]) if path.coef_names is None else path.coef_names
    shown = list(range(len(features))) if feature is None else [locate_feature(feature, features)]
    sizes = np.abs(coefs[..., shown]).max(axis=0)
    largest = np.argsort(-sizes, axis=None, kind="stable")[
        : min(MAX_CURVES, np.count_nonzero(sizes))
    ]
    rows, columns = np.unravel_index(np.sort(largest), sizes.shape)
    curves = coefs[..., shown][:, rows, columns]
    owners = range(len(sizes)) if path.tasks is None else path.tasks
    names = [name_of(features[shown[column]]) for column in columns]
    if len(owners) > 1:
        suffixes = [f": {name}" if feature is None else "" for name in names]
        names = [name_of(owners[row]) + end for row, end in zip(rows, suffixes, strict=True)]

    ax = ax or new_axes(1, (7.6, 4.4))[0]
    lines = ax.plot(path.alphas, curves, linewidth=1) if names else []
    of_what = "" if feature is None else f" of {name_of(features[shown[0]])}"
    ax.set(xscale="log", xlabel="alpha", xmargin=0)
    ax.set_ylabel(f"coefficient{of_what}", **AS_WRITTEN)
    ax.yaxis.set(ticks_position="right", label_position="right")
    _name_ends(ax, lines, curves[path.alphas.argmin()], names)
    return ax


def _name_ends(ax: Any, lines: list[Any], ends: Floats, names: list[str]) -> None:
    """Give one label to each run of curves that end within a line of text."""
    height = FONT * LINE_SPACING * np.ptp(ax.get_ylim()) / length_in_points(ax.yaxis)
    runs: list[list[int]] = []
    for k in np.argsort(-ends, kind="stable"):
        if not runs or ends[runs[-1][0]] - ends[k] >= height:
            runs.append([])
        runs[-1].append(k)
    for number, run in enumerate(runs):
        for k in run:
            lines[k].set(color=f"C{number}", label=names[k])
        listed = [names[k] for k in run]
        n_fit = max(sum(end <= LONGEST_LIST for end in accumulate(len(x) + 2 for x in listed)), 1)
        text = ", ".join(listed[:n_fit])
        text += f" and {len(run) - n_fit:,} more" if n_fit < len(run) else ""
        style = {"ha": "right", "va": "center", "size": FONT, "color": f"C{number}"}
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(text, (0, ends[run[0]]), (-3, 0), **where, **style, **AS_WRITTEN)


def cv_curve(model: Any, *, ax: Any = None) -> Any:
    """Draw the held-out loss against alpha, with a band of one standard error over the folds.

    Path coding has one curve for each gamma. A task tree's curve is over the number of levels
    between the root and the tasks. A loss that soars far above the simplest model's is cut off.

    Parameters
    ----------
    model : estimator
        A fitted `*CV` estimator, or a task tree that was cross-validated.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    model = fitted(model, (MultiTaskModel, PathCodingModel), "a cross-validated estimator")
    if (losses := model._state.cv_loss_) is None:
        raise TypeError(f"model must be a cross-validated estimator, got {type(model).__name__}.")
    if not losses.size:
        if model.cv is None:
            raise ValueError("model was not cross-validated: it has cv=None.")
        return say(ax, "The tree had no groups to cross-validate.")
    ax = ax or new_axes()[0]
    ax.set_ylabel("held-out loss")
    if isinstance(model, TREES):
        _draw_curve(ax, depths := np.arange(len(losses)), losses, "")
        ax.set(xticks=depths, xlabel="levels between the root and the tasks")
        return ax

    if model.scoring is not None:
        ax.set_ylabel("minus the held-out score")
    if losses.ndim == 3:
        for grid, folds, gamma in zip(model.alphas_, losses, model.gammas_, strict=True):
            _draw_curve(ax, grid, folds, f"gamma = {gamma:g}")
    else:
        _draw_curve(ax, model.alphas_, losses, "")
    ax.axvline(model.alpha_, color="black", linestyle=":", label="chosen alpha")
    ax.set(xscale="log", xlabel="alpha")
    _cut_off_overfits(ax, losses.reshape(-1, *losses.shape[-2:]))
    ax.legend()
    return ax


def _draw_curve(ax: Any, grid: np.ndarray, folds: Floats, label: str) -> None:
    mean, error = _mean_and_error(folds)
    (line,) = ax.plot(grid, mean, marker=".", label=label)
    ax.fill_between(grid, mean - error, mean + error, color=line.get_color(), alpha=0.15, lw=0)


def _mean_and_error(losses: Floats) -> tuple[Floats, Floats]:
    """Over the folds, which are the last axis. Both are NaN where a fold has no finite loss."""
    losses = np.where(np.isfinite(losses), losses, np.nan)
    return losses.mean(axis=-1), losses.std(axis=-1) / np.sqrt(max(losses.shape[-1] - 1, 1))


def _cut_off_overfits(ax: Any, losses: Floats) -> None:
    """Far down a grid the loss can be so large that the minimum would look flat."""
    mean, error = _mean_and_error(losses)
    best, simplest = np.nanmin(mean - error), np.nanmax((mean + error)[:, 0])
    if best < (top := simplest + HEADROOM * (simplest - best)) < np.nanmax(mean):
        ax.set_ylim(best - 0.05 * (top - best), top)
