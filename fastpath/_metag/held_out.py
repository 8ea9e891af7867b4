"""MeTaG's part in cross-validation: scoring a path in one fold, and how far down to look."""

from dataclasses import replace

import numpy as np

from fastpath._metag.core import Options
from fastpath._metag.graph import TaskGraph
from fastpath._metag.state import common_model
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.tasks import TaskInput
from fastpath._shared.losses import LOSSES
from fastpath._shared.selection.folds import Fold
from fastpath._shared.selection.grids import BALANCED, Imbalance, column_scales
from fastpath._shared.selection.search import Score, is_saturated

WORST_LOG_LOSS = 30.0  # What a row costs whose class its task never had in training.


def score_path(
    data: TaskData, options: Options, classify: bool, l2: float, alphas: Floats, fold: Fold
) -> list[Score]:
    """Return the mean held-out loss at each alpha, with the solution's gap as its record."""
    known, training = data.tasks_of(fold.train), data.keep_entries(fold.train)
    problem = replace(options, graph=_among(options.graph, known)).problem(training, l2)
    held_out, scored = data.keep_entries(fold.test), data.tasks_of(fold.test)
    scores = []
    for alpha in alphas:
        solution = options.solve(problem, alpha)
        coef, intercept = np.empty((data.n_tasks, data.n_features)), np.empty(data.n_tasks)
        if len(known) < data.n_tasks:
            common = common_model(training, options.loss, solution, options.fit_intercept)
            coef[:], intercept[:] = common
        coef[known], intercept[known] = solution.coef, solution.intercept
        margins = held_out.margins(coef[scored], intercept[scored])
        error = _mean_loss(held_out, options.loss, classify, margins)
        record = replace(solution, components=np.empty(0), intercept=np.empty(0))
        # The objective is a little above the training loss, and costs nothing to know.
        scores.append(Score(error, is_saturated(solution.objective, error), record))
    return scores


def _mean_loss(data: TaskData, loss_name: str, classify: bool, margins: Floats) -> float:
    kind = LOSSES[loss_name]
    if kind.is_quadratic:  # Problem (3) has no factor 1/2, and a class is no further out than 1.
        losses = (data.y - (margins.clip(-1.0, 1.0) if classify else margins)) ** 2
    else:
        losses = kind.on(data.y[None], data.weights).row_losses(margins[None])
        losses = np.minimum(losses, WORST_LOG_LOSS if classify else np.inf)
    return float(np.average(losses, weights=data.weights))


def _among(graph: TaskGraph, tasks: Ints) -> TaskGraph:
    """Return the pairs within these sorted tasks."""
    if len(tasks) == graph.n_tasks:
        return graph
    kept = np.isin(graph.heads, tasks) & np.isin(graph.tails, tasks)
    heads, tails = (np.searchsorted(tasks, ends[kept]) for ends in (graph.heads, graph.tails))
    return TaskGraph(len(tasks), heads, tails, graph.weights[kept])


def imbalance_of(given: TaskInput, options: Options, l2: float, alpha_max: float) -> Imbalance:
    """Measure how far the columns' units and the weakest pairs have raised `alpha_max`."""
    scales = column_scales(given.data.X, centred=options.fit_intercept)
    columns = Imbalance.of_columns(scales, given.schema.coef_names_.tolist())
    graph = options.graph
    if not alpha_max or graph.weights.max() <= BALANCED * graph.weights.min():
        return columns
    strongest = np.full_like(graph.weights, graph.weights.max())
    even = replace(options, graph=TaskGraph(graph.n_tasks, graph.heads, graph.tails, strongest))
    cause = (
        f"The weights of task_graph are the cause: they run from {graph.weights.min():.2g} to "
        f"{graph.weights.max():.2g}, and the weakest set alpha_max."
    )
    factor = alpha_max / even.alpha_max(even.problem(given.data, l2))
    return columns.plus(Imbalance.of(factor, cause))
