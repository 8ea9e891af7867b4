"""What the four MeTaG estimators share: from their parameters and input to a problem, and back."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from fastpath._metag.graph import TaskGraph
from fastpath._metag.intercepts import unbounded_sides
from fastpath._metag.problem import FusionProblem
from fastpath._metag.state import MeTaGState, equal_rows
from fastpath._metag.task_graphs import read_task_graph
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import (
    check_choice,
    check_count,
    check_flag,
    check_memory,
    check_number,
)
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.task_schema import Folding, TaskInput, TaskSchema
from fastpath._shared.inputs.tasks import TargetKind, read_tasks
from fastpath._shared.losses import LOSSES
from fastpath._shared.multitask import UNSEEN_TASKS, MultiTaskModel
from fastpath._shared.solution import Solution, Stop
from fastpath._shared.warn import warn

REGRESSION_LOSSES: dict[str, TargetKind] = {"squared": "numbers", "poisson": "counts"}
CLASSIFICATION_LOSSES: dict[str, TargetKind] = {"squared": "classes", "logistic": "classes"}


@dataclass(frozen=True)
class Options:
    """An estimator's checked parameters, all but `alpha` and `l2`."""

    loss: str
    level_factors: Floats  # lambda_h / alpha for each level.
    fit_intercept: bool
    intercept_l2: float
    graph: TaskGraph
    tol: float
    max_iter: int | None

    def problem(self, data: TaskData, l2: float, **options: Any) -> FusionProblem:
        own = {name: value for name, value in vars(self).items() if name not in ("loss", "graph")}
        options |= {"l2": l2, "standardize": False}
        return FusionProblem.pose(data, LOSSES[self.loss], self.graph, **own, **options)


def level_factors(n_levels: object, level_ratio: object) -> Floats:
    """Return lambda_h / lambda_1 for each level."""
    depths = np.arange(check_count("n_levels", n_levels))
    factors = check_number("level_ratio", level_ratio, minimum=1.0) ** -depths.astype(float)
    if factors[-1] < 1e-100:
        raise ValueError(f"level_ratio={level_ratio} leaves level {n_levels} without a penalty.")
    return factors


class MeTaGModel(MultiTaskModel[MeTaGState]):
    """The base of the plain and the cross-validated estimators."""

    _state_type = MeTaGState
    _losses: ClassVar[dict[str, TargetKind]]

    loss: str
    class_weight: dict[Any, float] | str | None = None
    n_levels: int
    level_ratio: float
    task_graph: Any
    fit_intercept: bool
    intercept_l2: float
    tol: float
    max_iter: int | None

    def summary(self) -> Any:
        """Return a pandas frame with a row for each task.

        Its columns are `group`, which tasks with equal coefficients share, `intercept`, and the
        coefficient of each of `coef_names_`.
        """
        import pandas as pd

        state = self._state
        tasks = pd.Index(state.tasks_, name="task", tupleize_cols=False)
        own = pd.DataFrame({"group": equal_rows(state.coef_), "intercept": state.intercept_}, tasks)
        return pd.concat([own, pd.DataFrame(state.coef_, tasks, state.coef_names_)], axis=1)

    def _prepare(
        self,
        X: Any,
        y: ArrayLike,
        tasks: ArrayLike | None,
        sample_weight: ArrayLike | None,
        folding: Folding | None = None,
    ) -> tuple[TaskInput, Options]:
        """Check the parameters, and then the data."""
        loss = check_choice("loss", self.loss, self._losses)
        factors = level_factors(self.n_levels, self.level_ratio)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        intercept_l2 = check_number("intercept_l2", self.intercept_l2)
        tol = check_number("tol", self.tol, strict=True)
        max_iter = None if self.max_iter is None else check_count("max_iter", self.max_iter)
        check_choice("unseen_tasks", self.unseen_tasks, UNSEEN_TASKS)
        given = read_tasks(
            X,
            y,
            tasks,
            sample_weight,
            task_column=self.task_column,
            kind=self._losses[loss],
            class_weight=self.class_weight,
            folding=folding,
        )
        data, classes = given.data, given.schema.class_labels
        if classes is not None and len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} classes: "
                f"{show_labels(classes)}. Every task must use the same two labels."
            )
        if classes is not None and loss == "squared":  # The paper's classes are -1 and +1.
            given = given._replace(data=replace(data, y=2 * data.y - 1))
        n_bytes = 8.0 * len(factors) * data.n_tasks * data.n_features
        check_memory(n_bytes, "components_", "Lower n_levels")
        graph = read_task_graph(self.task_graph, given.schema)
        return given, Options(loss, factors, fit_intercept, intercept_l2, graph, tol, max_iter)

    def _warn_if_short(self, solution: Solution, schema: TaskSchema, where: str = "") -> None:
        solution.warn_if_short(type(self).__name__ + where, self.tol, schema.coef_names_.tolist())

    def _describe(self, given: TaskInput, problem: FusionProblem, solution: Solution) -> MeTaGState:
        """Return the state of a fit that ended at `solution`, and warn of what it lacks."""
        if problem.common_score_stop is not Stop.CONVERGED:
            warn(
                "One model of all tasks has no clear optimum, so intercept_l2 takes its common "
                f"score from the mean of y instead. {problem.common_score_stop.value}",
                ConvergenceWarning,
            )
        self._warn_if_short(solution, given.schema)
        if problem.fit_intercept and not problem.intercept_l2:
            _warn_of_unbounded_tasks(given, problem.loss.name)
        components = problem.components(solution)
        coef, intercept = problem.common_model(solution)
        return MeTaGState(
            **vars(given.schema),
            loss=problem.loss.name,
            coef_=solution.coef,
            intercept_=solution.intercept,
            common_coef=coef,
            common_intercept=intercept,
            components_=components,
            groups_=np.array([equal_rows(component) for component in components]),
            objective_=solution.objective,
            dual_gap_=solution.gap,
            n_iter_=solution.n_iter,
        )


def _warn_of_unbounded_tasks(given: TaskInput, loss: str) -> None:
    data, schema = given.data, given.schema
    is_unbounded = unbounded_sides(LOSSES[loss].on(data.y[None], data.weights), data) != 0
    if is_unbounded.any():
        lack = "only zero counts" if schema.class_labels is None else "only one class"
        warn(
            f"{is_unbounded.sum()} of {data.n_tasks} tasks have {lack}, which they will predict "
            f"with certainty: {show_labels(schema.tasks_[is_unbounded])}. To shrink the intercepts "
            f"towards each other, set intercept_l2, for example to {1 / np.median(data.sizes):.1g}."
        )
