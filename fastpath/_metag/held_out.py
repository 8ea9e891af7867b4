"""MeTaG's part in cross-validation: scoring a path in one fold, and how far down to look."""

from dataclasses import replace

import numpy as np

from fastpath._metag.core import Options
from fastpath._metag.graph import TaskGraph
from fastpath._metag.problem import FusionProblem
from fastpath._shared.arrays import Floats
from fastpath._shared.inputs.tasks import TaskInput
from fastpath._shared.selection.folds import Fold
from fastpath._shared.selection.grids import BALANCED, Imbalance, column_scales
from fastpath._shared.selection.search import Score, is_saturated


def score_path(whole: FusionProblem, l2: float, alphas: Floats, fold: Fold) -> list[Score]:
    """Return the mean held-out loss at each alpha, with the solution's gap as its record."""
    scores = []
    for solution in whole.on_rows(fold.train).with_options(l2=l2).path(alphas):
        error = whole.held_out(solution, fold.train, fold.test)
        record = replace(solution, coef=np.empty(0), intercept=np.empty(0))
        # The objective is a little above the training loss, and costs nothing to know.
        scores.append(Score(error, is_saturated(solution.objective, error), record))
    return scores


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
    factor = alpha_max / even.problem(given.data, l2).alpha_max()
    return columns.plus(Imbalance.of(factor, cause))
