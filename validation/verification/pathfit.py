"""Verifying a fit that is regularised by psi or phi."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

import formulations
from formulations import OracleError, Program, Solution
from formulations.program import Floats, finite_array
from formulations.supports import MOST_COEFFICIENTS
from validation.verification import kinds
from validation.verification.inputs import Answer, Data, check_size, encode_classes, read_numbers
from validation.verification.losses import mean_loss, slopes
from validation.verification.network import read_network
from validation.verification.paths import OraclePenalty, check_signs
from validation.verification.report import (
    ORACLE_ERROR,
    SMALLEST_SCALE,
    Check,
    Point,
    Report,
    compare,
)

PHI_NOTE = "phi is not convex. These checks show a local solution; another support may be better"
# Unless it is least squares, each support that the exact search tries is a cone program. With this
# many coefficients the search takes about a second.
MOST_CONIC_COEFFICIENTS = 8


class PathStatement:
    """A path-coding problem. Coefficients have a row for each score and X's columns."""

    y: Floats
    weights: Floats

    def __init__(self, model: Any, data: Data, answer: Answer, force: bool) -> None:
        if data.tasks is not None:
            raise ValueError("tasks was given, but path coding has no tasks.")
        self.model, self.force, self.loss = model, force, kinds.loss_of(model)
        kept = data.weights() > 0
        y = data.outcomes() if self.loss == "cox" else data.targets()
        self._read_targets(y[kept], data.weights()[kept], answer.classes_)
        n_rows, n_columns = data.shape
        check_size(force, {"entries of the design matrix": n_rows * n_columns * self.n_scores})
        self.layout = layout = read_network(model, data, answer.dag_)
        self.nodes = layout.columns
        check_size(force, {"arcs and nodes": (len(layout.edges) + len(self.nodes)) * self.n_scores})
        self.covariates = np.delete(np.arange(n_columns), self.nodes)
        kept[kept] = weighted = self.weights > 0  # A class may have weight zero.
        self.y, self.weights = self.y[weighted], self.weights[weighted]
        self.X = read_numbers(data.X, np.arange(n_columns))[kept]
        self.offset = data.offsets(self.loss)[kept]
        if isinstance(model, kinds.PATH_CV):
            self.alpha, gamma, self.l2 = model.alpha_, model.gamma_, model.l2_
        else:
            self.alpha, gamma, self.l2 = model.alpha, model.gamma, model.l2
        self.penalty = OraclePenalty(layout.graph(gamma), model.convex)

    def _read_targets(self, y: np.ndarray, weights: Floats, classes: Any) -> None:
        self.n_scores = 1
        if is_classifier(self.model):
            y, weights = encode_classes(self.model.class_weight, classes, y.ravel(), weights)
            if y.max() > 1:
                self.loss, self.n_scores = "multinomial", int(y.max()) + 1
        elif self.loss != "cox":
            self.n_scores = y.size // len(y)
        self.y, self.weights = finite_array("y", y, y.shape), weights

    def point(self, answer: Answer) -> Point:
        """Recompute the objective."""
        coef, smooth = self._smooth_point(answer)
        return Point(coef, float(smooth + self.penalty.term(self.alpha, coef[:, self.nodes])))

    def _smooth_point(self, answer: Answer) -> Point:
        """The objective without the path penalty."""
        coef = finite_array("coef", np.atleast_2d(answer.coef_), (self.n_scores, self.X.shape[1]))
        intercept = finite_array("intercept", np.atleast_1d(answer.intercept_), (self.n_scores,))
        loss = mean_loss(self.loss, self._scores(coef, intercept), self.y, self.weights)
        return Point(coef, loss + self.l2 / 2 * np.sum(coef[:, self.nodes] ** 2))

    def verify(self, answer: Answer, tol: float) -> Report:
        """Compare the coefficients with psi's optimum, or with phi's best on their support."""
        penalty, candidate = self.penalty, self.point(answer)
        W = candidate.coef[:, self.nodes]
        program = self._program(self.alpha, None if penalty.convex else W != 0)
        solution = program.solve()
        checks = self.layout.checks + ((check_signs(W),) if self.model.positive else ())
        if answer.paths_ is not None:
            several = np.ndim(answer.coef_) == 2 and self.loss != "logistic"
            covered = np.atleast_2d((answer.refit or answer).coef_)[:, self.nodes]
            for w, paths in zip(
                covered, answer.paths_ if several else [answer.paths_], strict=True
            ):
                checks += (penalty.check_paths(w, paths, tol),)
        if answer.refit is not None:
            checks += (self._check_refit(answer.refit, np.abs(W).max(axis=0) > 0, tol),)
        scale = max(abs(solution.objective), SMALLEST_SCALE * program.unit)
        if not penalty.convex:
            moved = self._proximal_step(candidate.coef, np.atleast_1d(answer.intercept_))
            gain = (candidate.objective - self.point(moved).objective) / scale
            detail = f"an exact proximal-gradient step gains {max(gain, 0):.1e}"
            checks += (Check("stationary", bool(gain <= tol), detail),)
        report = compare(
            f"{penalty.name} fit, {self.loss} loss, {len(self.nodes)} nodes, {len(self.y)} rows",
            candidate,
            self.point(self._answer(solution)),
            program,
            solution,
            tol=tol,
            model=answer,
            optimal="optimal" if penalty.convex else "optimal on its support",
            checks=checks,
        )
        return report if penalty.convex else self._with_global_optimum(report, scale, tol)

    def _check_refit(self, refit: Answer, selected: np.ndarray, tol: float) -> Check:
        """The refit is the best fit on the selected nodes, without the path penalty."""
        coef, objective = self._smooth_point(refit)
        if coef[:, self.nodes[~selected]].any():
            return Check("refit", False, "it uses a node that was not selected")
        if self.model.positive and not check_signs(coef[:, self.nodes]).passed:
            return Check("refit", False, "it has a negative coefficient")
        program = self._program(0.0, selected)
        best = program.solve().objective
        excess = (objective - best) / max(abs(best), SMALLEST_SCALE * program.unit)
        detail = f"it is {excess:.1e} above the best fit on the selected nodes"
        return Check("refit", bool(excess <= tol + ORACLE_ERROR), detail)

    def _program(self, alpha: float, support: np.ndarray | None) -> Program:
        fit = formulations.psi_fit if self.penalty.convex else formulations.phi_fit
        return fit(
            self.penalty.graph,
            self.X[:, self.nodes],
            self.y,
            alpha,
            loss=self.loss,
            ties="breslow",
            l2=self.l2,
            positive=self.model.positive,
            fit_intercept=kinds.fits_intercept(self.model),
            covariates=self.X[:, self.covariates] if len(self.covariates) else None,
            sample_weight=self.weights,
            offset=self.offset,
            support=support,
        )

    def _answer(self, solution: Solution) -> Answer:
        """The oracle's solution in X's columns, and strictly feasible."""
        coef = np.empty((self.n_scores, self.X.shape[1]))
        coef[:, self.nodes] = solution["coef"].clip(0 if self.model.positive else -np.inf)
        coef[:, self.covariates] = solution.values.get("covariate_coef", 0)
        return Answer(coef, solution["intercept"])

    def _scores(self, coef: Floats, intercept: Floats) -> Floats:
        # Raw columns can cancel to many digits, against each other and the intercept.
        scores = self.X.astype(np.longdouble) @ coef.T + intercept + self.offset[:, None]
        return (scores - scores.mean() if self.loss == "cox" else scores).astype(float)

    def _proximal_step(self, coef: Floats, intercept: Floats) -> Answer:
        """A step of length 1/(2L) in the nodes' coefficients, by phi's prox."""
        derivatives, curvature = slopes(
            self.loss, self._scores(coef, intercept), self.y, self.weights
        )
        shares = self.weights / self.weights.sum()
        shift = shares @ self.X[:, self.nodes] * (self.loss == "cox" or self.model.fit_intercept)
        X, W = self.X[:, self.nodes] - shift, coef[:, self.nodes]
        L = curvature * np.linalg.norm(np.sqrt(shares)[:, None] * X, 2) ** 2 + self.l2
        step = 1 / (2 * L) if L > 0 else 1.0
        moved = coef.copy()
        for k, u in enumerate(W - step * ((derivatives.T * shares) @ X + self.l2 * W)):
            prox = formulations.phi_prox(
                self.penalty.graph, u, step * self.alpha, positive=self.model.positive
            )
            moved[k, self.nodes] = prox.solve()["coef"]
        return Answer(moved, intercept - (moved[:, self.nodes] - W) @ shift)

    def _with_global_optimum(self, report: Report, scale: float, tol: float) -> Report:
        """Add the distance to the best of all supports, if they can be searched."""
        is_quick = self.force or (self.loss == "squared" and not self.model.positive)
        note, difference = f"{PHI_NOTE}, and the oracle cannot tell.", np.nan
        if self.n_scores * len(self.nodes) <= (
            MOST_COEFFICIENTS if is_quick else MOST_CONIC_COEFFICIENTS
        ):
            with suppress(OracleError):  # Some support may have no finite best fit.
                best = self._program(self.alpha, None).solve().objective
                difference = (report.objective - best) / max(scale, abs(report.objective))
                note = "No other support is better: this is phi's global optimum."
                if difference > tol:
                    note = f"{PHI_NOTE}. One is: the global optimum is {best:.10g}."
        return replace(report, notes=(*report.notes, note), global_difference=float(difference))
