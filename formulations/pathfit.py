"""Linear models regularised by psi or phi."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from formulations.basis import ROUNDING, Basis, unit_basis
from formulations.cox import cox_loss
from formulations.graph import PathGraph, node_columns
from formulations.losses import OF_RESIDUALS, HuberLoss, Rows, dense, training_rows
from formulations.modelling import cover, flow_units
from formulations.names import check_row_order, column_names, entry_names, positions
from formulations.penalties import phi_flow
from formulations.program import Floats, Program, check_non_negative, finite_array
from formulations.supports import Support, best_support


def psi_fit(
    graph: PathGraph,
    X: ArrayLike,
    y: ArrayLike,
    alpha: float,
    *,
    loss: str | HuberLoss = "squared",
    ties: str = "efron",
    l2: float = 0.0,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    covariates: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    support: ArrayLike | None = None,
) -> Program:
    """Minimise mean loss(y, X w + Z c + b) + alpha psi(w) + l2/2 ||w||^2.

    Psi is that of Proposition 2. With several targets or classes each has its own w, c and b,
    and its own penalty; the targets' losses add up.

    Parameters
    ----------
    graph : PathGraph
    X : array-like, data frame or sparse matrix of shape (n_rows, n_nodes)
        If the nodes have names, it must be a frame with those columns, in any order.
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
    alpha : float
    loss : {"squared", "logistic", "multinomial", "poisson", "gamma", "cox"} or fastpath.Huber
        Half the squared residual; the log loss for y of 0 or 1; the log loss with a score for
        each distinct value of y, in sorted order; half the Poisson or Gamma deviance with a log
        link; minus the log partial likelihood over the total weight, for y with the columns or
        fields (event, time). The Cox loss has no intercept.
    ties : {"efron", "breslow"}
        The Cox loss's rule for events at the same time. Weights count as copies of rows.
    l2 : float
    positive : bool
        Whether w must be non-negative.
    fit_intercept : bool
    standardize : bool
        Whether both penalties act on each coefficient times its column's weighted standard
        deviation, or root mean square if there is no intercept. "coef" stays in the units of X.
    covariates : array-like of shape (n_rows, n_covariates), optional
        Z. Neither the penalties nor `positive` apply to c.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the mean.
    offset : array-like of shape (n_rows,), optional
        Added to the scores. For counts, the log of each row's exposure.
    support : array-like of bool, of the shape of "coef", optional
        Where w may be non-zero.

    Returns
    -------
    Program
        With "coef", in the order of the columns of X, "intercept" and "covariate_coef". Each has
        a leading axis over targets or classes if y is 2-D or the loss is multinomial.
    """
    model = _read(
        graph, X, y, alpha, loss, ties, l2, positive, fit_intercept, standardize, covariates,
        sample_weight, offset,
    )  # fmt: skip
    return model.program(alpha, model.allowed(True if support is None else support))


def phi_fit(
    graph: PathGraph,
    X: ArrayLike,
    y: ArrayLike,
    alpha: float,
    *,
    loss: str | HuberLoss = "squared",
    ties: str = "efron",
    l2: float = 0.0,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    covariates: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    support: ArrayLike | None = None,
) -> Program:
    """Minimise mean loss(y, X w + Z c + b) + alpha phi(w) + l2/2 ||w||^2, globally.

    The best support is found at once, by branch and bound, for up to 16 coefficients. That takes
    milliseconds for the squared loss without `positive`, and seconds otherwise.

    Parameters
    ----------
    graph, X, y, alpha, loss, ties, l2, positive, fit_intercept, standardize
        As in `psi_fit`.
    covariates, sample_weight, offset
        As in `psi_fit`.
    support : array-like of bool, of the shape of "coef", optional
        A support to pay for and fit on, of any size, in place of the best.

    Returns
    -------
    Program
        The convex fit on the support, as in `psi_fit`, with the support's penalty as a constant.
        Constraints that you add do not change the support.
    """
    model = _read(
        graph, X, y, alpha, loss, ties, l2, positive, fit_intercept, standardize, covariates,
        sample_weight, offset,
    )  # fmt: skip
    if support is None:
        allowed = best_support(graph, model.rows.n_scores, alpha, model.least_loss)
    else:
        allowed = model.allowed(support)
    penalty = alpha * sum(phi_flow(graph, row).solve().objective for row in allowed)
    program = model.program(0.0, allowed)
    return replace(program, cost=program.cost + penalty / program.unit)


@dataclass(frozen=True)
class _LinearModel:
    """All of a fit but its path penalty. The columns of `rows` are the nodes, then covariates."""

    graph: PathGraph
    rows: Rows
    l2: float
    positive: bool
    has_intercept: bool
    is_single: bool
    ties: str
    columns: NDArray[np.intp]  # The column of X that belongs to each node.
    labels: list[Any] | None  # Of the columns of X.

    def allowed(self, support: ArrayLike) -> Support:
        """The part of a support that paths can cover, with a row for each score."""
        shape = (self.rows.n_scores, self.graph.n_nodes)
        if np.shape(support) not in ((), shape[1:], shape):
            raise ValueError(f"support has shape {np.shape(support)}, expected that of coef.")
        given = np.broadcast_to(np.asarray(support, dtype=bool), shape)
        if self.labels and (labels := entry_names(support)):
            given = given[:, positions("The labels of support", labels, self.labels)]
        return self.graph.coverable & given[:, self.columns]

    def program(self, alpha: float, allowed: Support) -> Program:
        """The fit with psi."""
        rows, p = self.rows, self.graph.n_nodes
        weight = alpha * rows.coef_unit / rows.unit
        bases = [self._basis(weight, nodes) for nodes in allowed]
        sizes = np.array([abs(basis.directions[:p]).sum(axis=1) for basis in bases])
        # What all classes share changes no probability, so the penalty alone sets its size.
        shared = np.zeros(rows.x_means.shape[1])
        if rows.kind == "multinomial" and weight > 0 and allowed.any():
            shared[:p] = allowed.all(axis=0) * flow_units(
                self.graph.prices, sizes.max(), 1 / weight
            )
        common = cp.multiply(shared, cp.Variable(len(shared))) if shared.any() else shared

        b = cp.Variable(len(allowed)) if self.has_intercept else cp.Constant(np.zeros(len(allowed)))
        coefs, scores, terms = [], [], []
        constraints: list[cp.Constraint] = []
        for k, (nodes, (directions, design)) in enumerate(zip(allowed, bases, strict=True)):
            u = cp.Variable(len(shared))
            coefs.append(directions @ u + common)
            scores.append(design @ u + b[k])
            if rows.kind != "squared" and design.shape[1] > len(design):
                # Each score enters several cones, and a wide X is better stated once.
                constraints.append((named := cp.Variable(len(design))) == scores[k])
                scores[k] = named
            w = coefs[k][:p]
            if weight > 0 and nodes.any():
                f = cover(self.graph, w, sizes.max(), 1 / weight)
                terms.append(weight * f.cost)
                constraints += f.constraints
            if self.l2 > 0:
                terms.append(cp.sum_squares(self._ridge * w) / 2)
            if self.positive and nodes.any():
                constraints.append(w[nodes] / sizes[k, nodes] >= 0)
        if rows.kind == "cox":
            loss, risk_sets = cox_loss(rows, scores[0], self.ties)
            constraints += risk_sets
        else:
            loss = rows.loss(cp.vstack(scores).T) / (2 if rows.kind in OF_RESIDUALS else 1)
        return Program(
            sum(terms, loss), constraints, self._expressions(cp.vstack(coefs), b), rows.unit
        )

    def least_loss(self, allowed: Support) -> float:
        """The optimum without the path penalty. Least squares needs no cone solver."""
        rows = self.rows
        if rows.kind != "squared" or self.positive:
            return self.program(0.0, allowed).solve().objective
        roots, total = np.sqrt(rows.weights)[:, None], 0.0
        ridge = self._ridge * np.eye(self.graph.n_nodes, rows.x_means.shape[1])
        A = np.vstack([roots * rows.X, ridge])
        A /= np.where(A.any(axis=0), np.linalg.norm(A, axis=0), 1)
        for nodes, y in zip(allowed, (roots * rows.y).T, strict=True):
            kept, target = np.delete(A, np.flatnonzero(~nodes), axis=1), np.pad(y, (0, len(ridge)))
            total += np.sum((target - kept @ np.linalg.lstsq(kept, target, ROUNDING)[0]) ** 2)
        return rows.unit * total / 2

    def _basis(self, weight: float, nodes: Support) -> Basis:
        """Variables for one score's coefficients, with psi at this weight on these nodes."""
        penalties = np.zeros(self.rows.x_means.shape[1])  # Covariates are free.
        penalties[: len(nodes)] = np.inf
        penalties[np.flatnonzero(nodes)] = np.hypot(weight * self.graph.prices[nodes], self._ridge)
        return unit_basis(self.rows.precise_X, self.rows.centres, self.rows.weights, penalties)

    @property
    def _ridge(self) -> float:
        """The root of l2 in the solver's units."""
        return np.sqrt(self.l2 / self.rows.unit) * self.rows.coef_unit

    def _expressions(self, coef: cp.Expression, b: cp.Expression) -> dict[str, cp.Expression]:
        rows, p = self.rows, self.graph.n_nodes
        coef = rows.coef_unit * coef
        if self.has_intercept:
            b = rows.score_unit * b + rows.y_means[0] - coef @ rows.x_means[0]
        coef = cp.multiply(coef, np.broadcast_to(1 / rows.scales, coef.shape))
        named = {"coef": coef[:, np.argsort(self.columns)], "intercept": b}
        if coef.shape[1] > p:
            named["covariate_coef"] = coef[:, p:]
        return {name: value[0] for name, value in named.items()} if self.is_single else named


def _read(
    graph: PathGraph,
    X: ArrayLike,
    y: ArrayLike,
    alpha: float,
    loss: str | HuberLoss,
    ties: str,
    l2: float,
    positive: bool,
    fit_intercept: bool,
    standardize: bool,
    covariates: ArrayLike | None,
    sample_weight: ArrayLike | None,
    offset: ArrayLike | None,
) -> _LinearModel:
    check_non_negative(alpha=alpha, l2=l2)
    check_row_order(X=X, y=y, covariates=covariates, sample_weight=sample_weight, offset=offset)
    table: Floats = dense("X", X)
    table = table[:, (columns := node_columns(graph, X, table.shape[1]))]
    if covariates is not None:
        table = np.c_[table, finite_array("covariates", covariates, (len(table), None))]
    is_cox = loss == "cox"
    rows = training_rows(
        table,
        y,
        loss,
        sample_weight=sample_weight,
        offset=offset,
        centre=fit_intercept or is_cox,
        standardize=standardize,
    )
    has_intercept = fit_intercept and not is_cox
    is_single = is_cox or (np.ndim(y) == 1 and loss != "multinomial")
    return _LinearModel(
        graph, rows, l2, positive, has_intercept, is_single, ties, columns, column_names(X)
    )
