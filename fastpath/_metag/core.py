"""The base of the four MeTaG estimators: from their input to a problem, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastpath._metag.defaults import default_shrinkage
from fastpath._metag.fusion.task_graphs import read_task_graph
from fastpath._metag.joint.problem import JointProblem
from fastpath._metag.problem import FusionProblem
from fastpath._metag.smooth.intercepts import unbounded_sides
from fastpath._metag.state import MeTaGState, equal_rows
from fastpath._pathcoding.dag.layout import lay_out
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import (
    check_choice,
    check_count,
    check_flag,
    check_memory,
    check_number,
)
from fastpath._shared.inputs.labels import show_labels
from fastpath._shared.inputs.match import as_text
from fastpath._shared.inputs.table import is_networkx
from fastpath._shared.inputs.task_schema import Folding, TaskInput, TaskSchema
from fastpath._shared.inputs.tasks import read_tasks
from fastpath._shared.losses import Logistic, RowLoss, Squared, read_loss
from fastpath._shared.multitask import UNSEEN_TASKS, MultiTaskModel
from fastpath._shared.penalized import Arguments, PenalizedModel, Posed
from fastpath._shared.selection.folds import Samples
from fastpath._shared.solution import Solution, Stop
from fastpath._shared.warn import warn

CLASSIFICATION_LOSSES = Logistic(), Squared()
LEAST_FACTOR = 1e-100  # Of a level. The solvers square it, beside data of size 1e-35.


def level_factors(n_levels: object, level_ratio: object) -> Floats:
    """Return lambda_h / lambda_1 for each level."""
    depths = np.arange(check_count("n_levels", n_levels))
    factors = check_number("level_ratio", level_ratio, minimum=1.0) ** -depths.astype(float)
    if factors[-1] < LEAST_FACTOR:
        raise ValueError(f"level_ratio={level_ratio} leaves level {n_levels} without a penalty.")
    return factors


class MeTaGModel(MultiTaskModel[MeTaGState], PenalizedModel[MeTaGState]):
    """The base of the plain and the cross-validated estimators."""

    _state_type = MeTaGState

    loss: Any
    class_weight: dict[Any, float] | str | None = None
    n_levels: int
    level_ratio: float
    task_graph: Any
    feature_graph: Any
    feature_alpha: Any
    gamma: Any
    fit_intercept: bool
    intercept_l2: float | None
    max_iter: int | None

    def summary(self) -> Any:
        """Return a pandas frame with a row for each task.

        Its columns are `group`, which tasks with equal coefficients share, `intercept`, and the
        coefficient of each of `coef_names_`. With `feature_alpha`, only the selected features have
        a column, and they come in the order of `paths_`.
        """
        import pandas as pd

        state = self._state
        tasks = pd.Index(state.tasks_, name="task", tupleize_cols=False)
        own = pd.DataFrame({"group": equal_rows(state.coef_), "intercept": state.intercept_}, tasks)
        columns = state.selected_columns()
        coef = pd.DataFrame(state.coef_[:, columns], tasks, state.coef_names_[columns])
        return pd.concat([own, coef], axis=1)

    def _solver_options(self) -> dict[str, Any]:
        return {}

    def _default_feature_alpha(self, posed: Posed) -> float:
        raise ValueError("Give feature_alpha a number, such as the feature_alpha_ of a fit.")

    def _open_options(self) -> dict[str, Any]:
        options = {"l2": self.l2}
        if self._selects_features:
            options["feature_alpha"] = self.feature_alpha
            if isinstance(self.feature_alpha, str):
                check_choice("feature_alpha, if it is no number,", self.feature_alpha, ["auto"])
                options["feature_alpha"] = None
            if self.feature_graph is not None:
                options["gamma"] = self.gamma
        return options

    @property
    def _selects_features(self) -> bool:
        """Whether this is the joint model, and not problem (3)."""
        if self.feature_alpha is None:
            return self.feature_graph is not None
        return isinstance(self.feature_alpha, str) or bool(np.any(self.feature_alpha))

    def _folding(self, arguments: Arguments) -> Folding | None:
        return None

    def _pose(self, arguments: Arguments, chooses_alpha: bool) -> Posed:
        classify = is_classifier(self)
        loss = read_loss(self.loss, CLASSIFICATION_LOSSES) if classify else read_loss(self.loss)
        factors, is_joint = level_factors(self.n_levels, self.level_ratio), self._selects_features
        options: dict[str, Any] = {name: own[0] for name, own in self._listed().items()}
        if self.intercept_l2 is not None:
            options["intercept_l2"] = check_number("intercept_l2", self.intercept_l2)
        options |= self._solver_options() | {
            "fit_intercept": check_flag("fit_intercept", self.fit_intercept),
            "standardize": self._standardizes(chooses_alpha and "feature_alpha" not in options),
            "tol": check_number("tol", self.tol, strict=True),
            "max_iter": None if self.max_iter is None else check_count("max_iter", self.max_iter),
        }
        check_choice("unseen_tasks", self.unseen_tasks, UNSEEN_TASKS)
        given = self._read(arguments, loss)
        data, schema = given.data, given.schema
        n_bytes = 8.0 * len(factors) * data.n_tasks * data.n_features
        check_memory(n_bytes, "components_", "Lower n_levels")
        problem = (JointProblem if is_joint else FusionProblem).pose(
            data,
            loss,
            read_task_graph(self.task_graph, schema.tasks_),
            **{"l2": 0.0, "intercept_l2": 0.0} | options,
            **self._lay_out(schema) if is_joint else {},
            level_factors=factors,
            classify=classify,
        )
        samples = Samples.of_tasks(given, arguments.y, arguments.groups)
        about = options["standardize"], schema, samples, data.weights, given.n_rows, schema.tasks_
        posed = Posed(problem, {}, *about)
        defaults = default_shrinkage(posed, chooses_alpha)
        if is_joint:  # Selection does the ridge's work, which need only keep fits finite.
            defaults["l2"] = 0.0 if loss.is_coercive else posed.unit_ridge
            defaults |= {} if self.feature_graph is None else {"gamma": JointProblem.gamma}
        posed = posed.at({name: options.get(name, value) for name, value in defaults.items()})
        if not is_joint:
            return posed
        given_strength = options.get("feature_alpha")
        strength = self._default_feature_alpha(posed) if given_strength is None else given_strength
        return posed.at({"feature_alpha": strength})

    def _lay_out(self, schema: TaskSchema) -> dict[str, Any]:
        """Return the fields of `JointProblem` that match `feature_graph` to the features."""
        if self.feature_graph is None:
            return {}
        names = None if schema.column_names is None else list(map(as_text, schema.coef_names_))
        layout = lay_out(
            self.feature_graph, {}, names, np.arange(len(schema.coef_names_)), "feature_graph"
        )
        reorient = is_networkx(self.feature_graph)
        return {"dag": layout.dag, "node_columns": layout.node_columns, "reorient": reorient}

    def _read(self, arguments: Arguments, loss: RowLoss) -> TaskInput:
        given = read_tasks(
            arguments.X,
            arguments.y,
            arguments.tasks,
            arguments.sample_weight,
            task_column=self.task_column,
            loss=None if is_classifier(self) else loss,
            class_weight=self.class_weight,
            offset=arguments.offset,
            folding=self._folding(arguments),
        )
        if (classes := given.schema.class_labels) is None:
            return given
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} classes: "
                f"{show_labels(classes)}. Every task must use the same two labels."
            )
        signs = replace(given.data, y=2 * given.data.y - 1)  # The paper's classes are -1 and +1.
        return given._replace(data=signs) if loss.is_half_square else given

    def _warn_if_ill_posed(self, posed: Posed) -> None:
        problem, tasks = posed.problem, posed.schema.tasks_
        if problem.common_score_stop is not Stop.CONVERGED:
            warn(
                "One model of all tasks has no clear optimum, so intercept_l2 takes its common "
                f"score from the mean of y instead. {problem.common_score_stop.value}",
                ConvergenceWarning,
            )
        is_free = problem.fit_intercept and not (problem.intercept_l2 or problem.loss.is_coercive)
        if is_free and len(certain := tasks[unbounded_sides(problem.loss, problem.data) != 0]):
            lack = "only one class" if problem.classify else "only zero counts"
            warn(
                f"{len(certain)} of {len(tasks)} tasks have {lack}, which intercept_l2=0 lets them "
                f"predict with certainty: {show_labels(certain)}. Leave it None to shrink them."
            )

    def _keep(
        self, posed: Posed, solution: Solution, fitted: Solution, **fields: Any
    ) -> MeTaGState:
        problem = posed.problem
        components, (coef, intercept) = problem.components(solution), problem.common_model(solution)
        if "gamma_" in fields:
            fields["dag_"], fields["paths_"] = problem.describe(solution)
            fields["node_columns_"] = problem.node_columns
        return MeTaGState(
            **vars(posed.schema),
            **fields,
            loss=problem.loss.name,
            has_offset=problem.data.offset is not None,
            common_coef=coef,
            common_intercept=intercept,
            components_=components,
            groups_=np.array([equal_rows(component) for component in components]),
        )
