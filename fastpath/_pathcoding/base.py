"""The base of every path-coding estimator: from its input to a problem, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from fastpath._pathcoding.dag import is_networkx
from fastpath._pathcoding.dag.layout import COSTS, lay_out
from fastpath._pathcoding.problem import PathProblem
from fastpath._pathcoding.state import GraphSchema, PathCodingState
from fastpath._pathcoding.summary import summary_of
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import (
    check_count,
    check_flag,
    check_magnitude,
    check_memory,
    check_number,
)
from fastpath._shared.inputs.columns import Columns
from fastpath._shared.inputs.labels import objects
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.targets import count_rows, read_offset, read_weights
from fastpath._shared.losses import Loss
from fastpath._shared.penalized import Arguments, PenalizedModel, Posed
from fastpath._shared.selection.folds import Samples
from fastpath._shared.solution import Solution


class PathCodingModel(PenalizedModel[PathCodingState]):
    """A linear model with a path coding penalty."""

    _state_type = PathCodingState

    dag: Any
    convex: bool
    positive: bool
    fit_intercept: bool
    covariates: Any
    start_costs: ArrayLike | None
    arc_costs: ArrayLike | None
    stop_costs: ArrayLike | None
    max_iter: int
    reorient: bool
    refit: bool
    max_features: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def summary(self) -> Any:
        """Return a pandas frame with a row for each feature whose coefficient is not zero.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature, and first by output if there are several. `path` is the place in
            `paths_` of the heaviest path through the feature, and `component` numbers the connected
            parts of the selection from the largest; a covariate has neither. A CV estimator adds
            `frequency`, from `frequencies_`. The rows of a path are in its order.
        """
        return summary_of(self._state)

    def connected_components(self) -> list[Ints]:
        """Return the connected parts of the selection, as node ids of `dag_`, the largest first."""
        return self._state.components(self._state.coef_)

    def _read_targets(self, y: Any, weights: Floats) -> tuple[Loss, dict[str, Any]]:
        """Return the loss of the rows of positive weight, and `GraphSchema`'s fields about y."""
        raise NotImplementedError

    def _pose(self, arguments: Arguments, chooses_alpha: bool) -> Posed:
        gamma = check_number("gamma", getattr(self, "gamma", 0.0))  # A search goes on to others.
        l2, convex = self._listed().get("l2", [None])[0], check_flag("convex", self.convex)
        check_flag("refit", self.refit)
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        match_rows(**arguments._asdict())
        table = Table(arguments.X, accept_sparse=True)
        matrix = table.matrix()
        check_magnitude("X", matrix.data if sparse.issparse(matrix) else matrix)
        covariates = table.locate_all("covariates", self.covariates)
        if not len(others := np.delete(np.arange(matrix.shape[1]), covariates)):
            raise ValueError("covariates lists every column of X, which leaves none for the graph.")
        costs = dict(zip(COSTS, (self.start_costs, self.arc_costs, self.stop_costs), strict=True))
        layout = lay_out(self.dag, costs, table.names, others)

        weights = read_weights(arguments.sample_weight, matrix.shape[0])
        rows, (loss, about_y) = np.flatnonzero(weights), self._read_targets(arguments.y, weights)
        if (offset := read_offset(arguments.offset, len(weights))) is not None:
            if len(loss.separate()) < loss.n_outputs:
                raise ValueError("An offset would cancel between classes. List it in covariates.")
            loss = replace(loss, offset=offset[rows])
        check_memory(
            64.0 * loss.n_outputs * (len(rows) + layout.dag.n_nodes + layout.dag.n_arcs)
            + 24.0 * len(rows) * len(covariates),
            f"A fit with {loss.n_outputs} output(s) and {len(covariates)} covariate(s)",
            "Use fewer targets, classes or covariates",
        )
        # Phi has no units, so standardising for the sake of a ridge changes nothing that was given.
        needs_ridge = l2 is None and not convex and not loss.is_coercive
        standardize = self._standardizes(chooses_alpha or needs_ridge)
        problem = PathProblem.pose(
            matrix if len(rows) == len(weights) else matrix[rows],
            loss.normalized(),
            layout.dag,
            node_columns=layout.node_columns,
            covariates=covariates,
            costs=layout.costs,
            gamma=gamma,
            convex=convex,
            l2=l2 or 0.0,
            positive=check_flag("positive", self.positive),
            fit_intercept=check_flag("fit_intercept", self.fit_intercept),
            standardize=standardize,
            reorient=check_flag("reorient", self.reorient) or is_networkx(self.dag),
            tol=check_number("tol", self.tol, strict=True),
            max_iter=check_count("max_iter", self.max_iter),
        )
        columns = Columns.of(table)
        schema = GraphSchema(
            **vars(columns),
            **about_y,
            dag_=layout.dag,
            node_columns_=layout.node_columns,
            coef_names_=objects(columns.display_names),
            costs_=layout.costs,
            loss=loss.name,
            has_offset=offset is not None,
        )
        classes = loss.strata(), schema.classes_ is not None
        samples = Samples(table, arguments.y, arguments.groups, rows, *classes)
        options = {"gamma": gamma, "l2": problem.l2}
        posed = Posed(
            problem, options, standardize, schema, samples, loss.weights, count_rows(weights)
        )
        return posed.at({"l2": posed.unit_ridge}) if needs_ridge else posed

    def _scores(self, X: Any, offset: ArrayLike | None) -> Floats:
        z = self._state.scores(X, type(self).__name__)
        match_rows(X=X, offset=offset)
        offsets = read_offset(offset, len(z), required=self._state.has_offset)
        return z if offsets is None else (z.T + offsets).T

    def _refit_ridge(self, posed: Posed, problem: PathProblem) -> float:
        is_open = self.l2 is None and not problem.loss.is_coercive
        return posed.unit_ridge if is_open else problem.l2

    def _predicting(self, posed: Posed, problem: Any, solution: Solution) -> Solution:
        if not self.refit:
            return solution
        ridged = problem.with_options(l2=self._refit_ridge(posed, problem))
        return ridged.refitted(solution, self.max_features)

    def _reported(self, posed: Posed, solution: Solution, fitted: Solution) -> tuple[Any, ...]:
        if posed.schema.single_target:
            return fitted.coef[0], float(fitted.intercept[0]), solution.objective
        return super()._reported(posed, solution, fitted)

    def _keep(
        self, posed: Posed, solution: Solution, fitted: Solution, **fields: Any
    ) -> PathCodingState:
        dag, paths = posed.problem.describe(fitted)
        if self.refit:
            coef, intercept, _ = self._reported(posed, solution, solution)
            shrunk = {"shrunk_coef_": coef, "shrunk_intercept_": intercept}
            ridges = {"shrunk_l2_": fields["l2_"], "l2_": self._refit_ridge(posed, posed.problem)}
            fields |= shrunk | ridges
        return PathCodingState(
            **vars(replace(posed.schema, dag_=dag)),
            **fields,
            paths_=paths[0] if posed.schema.has_one_output else paths,
        )
