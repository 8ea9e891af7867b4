"""A linear model with a path penalty, in arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import fastpath
import formulations
from formulations import Program, Solution
from formulations.losses import dense
from formulations.program import Floats
from validation.verification import causes, kinds
from validation.verification.inputs import Answer
from validation.verification.longest_paths import Network
from validation.verification.losses import CoxLoss
from validation.verification.path_bound import path_bounds
from validation.verification.penalty import Valuation, fast_penalty, from_above
from validation.verification.report import SMALLEST_SCALE, Check
from validation.verification.statement import Statement


@dataclass(frozen=True, kw_only=True, eq=False)
class PathStatement(Statement):
    """Mean loss + alpha psi(s w) + l2/2 ||s w||^2 for each score, where s holds the scales."""

    network: Network
    nodes: NDArray[np.intp]  # The column of X that belongs to each node. The rest are covariates.
    positive: bool
    convex: bool = True
    support: NDArray[np.bool_] | None = None  # Where the nodes' coefficients may be non-zero.

    @property
    def title(self) -> str:
        sizes = f"{len(self.nodes):,} nodes, {len(self.loss.y):,} rows"
        return f"{'psi' if self.convex else 'phi'} fit, {self.loss.name} loss, {sizes}"

    @property
    def row_kind(self) -> str:
        return "class" if self.loss.name == "multinomial" else "target"

    @property
    def sizes(self) -> dict[str, int]:
        (n_rows, width), n_scores = self.columns.X.shape, self.loss.n_scores
        return {
            "entries of the design matrix": n_rows * width * n_scores,
            "arcs and nodes": (len(self.network.edges) + len(self.nodes)) * n_scores,
        }

    @cached_property
    def covariates(self) -> NDArray[np.intp]:
        return np.delete(np.arange(len(self.feature_names)), self.nodes)

    @cached_property
    def ridges(self) -> Floats:
        """The second derivative of the ridge term in each column's coefficient."""
        ridges = self.l2 * self.scales**2
        ridges[self.covariates] = 0
        return ridges

    def demands(self, coef: Floats) -> Floats:
        """The flow that each row of coefficients needs through each node."""
        demands = np.abs(coef * self.scales)[:, self.nodes]
        return demands if self.convex else np.sign(demands)

    def errors(self, answer: Answer) -> Floats:
        return self.loss.errors(self.columns.scores(answer.coef_, answer.intercept_))

    def smooth(self, z: Floats, coef: Floats) -> float:
        """The objective without the path penalty."""
        return self.loss.value(z) + float(np.sum(self.ridges * coef**2)) / 2

    def gradient(self, z: Floats, coef: Floats) -> Floats:
        """That of `smooth` in the coefficients, at fixed scores of the mean row."""
        return (self.columns.centred.T @ self.loss.gradient(z)).T + self.ridges * coef

    def objective(self, answer: Answer, psi: Valuation) -> float:
        total = sum(psi(self.network, demand) for demand in self.demands(answer.coef_))
        # What is forbidden stays so when alpha is zero.
        penalty = self.alpha * total if total < np.inf else total
        return self.smooth(self.errors(answer), answer.coef_) + penalty

    def program(self) -> Program:
        X, loss = dense("X", self.columns.X), self.loss
        fit = formulations.psi_fit if self.convex else formulations.phi_fit
        return fit(
            self.network.for_oracle,
            X[:, self.nodes],
            loss.y.argmax(axis=1) if loss.name == "multinomial" else loss.y,
            self.alpha,
            loss=loss.for_oracle,
            l2=self.l2,
            positive=self.positive,
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            covariates=X[:, self.covariates] if len(self.covariates) else None,
            sample_weight=self.columns.weights,
            offset=loss.offset,
            support=self.support,
            **({"ties": loss.ties} if isinstance(loss, CoxLoss) else {}),
        )

    def answer_from(self, solution: Solution) -> Answer:
        coef = np.empty((self.loss.n_scores, len(self.feature_names)))
        coef[:, self.nodes] = solution["coef"]
        coef[:, self.covariates] = solution.values.get("covariate_coef", 0)
        return self.feasible(Answer(coef, np.atleast_1d(solution["intercept"])))

    def feasible(self, answer: Answer) -> Answer:
        """The answer with zeros in place of the signs that `positive` forbids."""
        coef = answer.coef_.copy()
        coef[:, self.nodes] = coef[:, self.nodes].clip(0 if self.positive else -np.inf)
        return replace(answer, coef_=coef)

    def check_signs(self, given: Answer, tol: float) -> Check:
        """Negative coefficients matter if making them zero changes the objective by over `tol`."""
        least = given.coef_[:, self.nodes].min(axis=0)
        if least.min() >= 0:
            return Check("positive", True, "no coefficient is negative")
        both = given, self.feasible(given)
        smooth = np.array([self.smooth(self.errors(answer), answer.coef_) for answer in both])
        whole = np.array([self.objective(answer, from_above) for answer in both])
        floor = SMALLEST_SCALE * self.loss.natural_size(self.fit_intercept)
        # Loss and penalty are taken apart, or their changes could cancel.
        change = (np.ptp(smooth) + np.ptp(whole - smooth)) / max(abs(whole[1]), floor)
        name = self.feature_names[self.nodes[least.argmin()]]
        detail = f"feature {name!r} has {least.min():.3g}, and zeros in place of all negative "
        detail += f"coefficients change the objective by {change:.1e}"
        return Check("positive", bool(change <= tol), detail)

    def lower_bounds(self, near: Answer, slack: float) -> Iterator[float]:
        return path_bounds(self, near)

    def restatements(self, answer: Answer) -> Iterator[Self]:
        gradient = self.gradient(self.errors(answer), answer.coef_)
        if not np.isfinite(gradient).all():
            return
        if total := sum(from_above(self.network, row) for row in self.demands(answer.coef_)):
            yield replace(self, alpha=-np.sum((gradient * answer.coef_)[:, self.nodes]) / total)
        else:  # The least alpha at which nothing enters.
            yield replace(self, alpha=max(map(self.network.dual_norm, self.gains(gradient))))

    def gains(self, gradient: Floats) -> Floats:
        """What the smooth part can gain from a unit of flow through each node."""
        slopes = (gradient / self.scales)[:, self.nodes]
        return np.maximum(-slopes, 0) if self.positive else np.abs(slopes)

    def differences(self, answer: Answer, better: Answer) -> Iterator[str]:
        names, units = (
            [self.feature_names[j] for j in self.nodes],
            self.columns.spreads / self.scales,
        )
        rows = zip(self.demands(answer.coef_), self.demands(better.coef_), strict=True)
        for row, (found, wanted) in enumerate(rows):
            for text in causes.of_features(self.network, names, units[self.nodes], found, wanted):
                yield f"{text[:-1]}{self.whose(row)}."

    def _fit(self, tol: float) -> Answer:
        loss, order = self.loss, np.r_[self.nodes, self.covariates]
        options: dict[str, Any] = {
            "dag": fast_penalty(self.network).dag,
            "alpha": self.alpha,
            "l2": self.l2,
            "positive": self.positive,
            "standardize": self.standardize,
            "covariates": list(range(len(self.nodes), len(order))) or None,
            "tol": tol,
            **self.network.costs,
        }
        if self.support is not None:  # Forbidding a node would forbid the paths through it too.
            allowed = np.where(self.support.any(axis=0), 0.0, np.inf)
            options |= {"dag": None, "start_costs": allowed, "arc_costs": None, "stop_costs": None}
        y: Any = loss.y
        if isinstance(loss, CoxLoss):
            model = fastpath.PathCodingCox(ties=loss.ties, **options)
            y = np.rec.fromarrays([y[:, 0] > 0, y[:, 1]], dtype=[("event", bool), ("time", float)])
        elif loss.name in ("logistic", "multinomial"):
            model = fastpath.PathCodingClassifier(fit_intercept=self.fit_intercept, **options)
            y = y.argmax(axis=1) if loss.name == "multinomial" else y[:, 0]
        else:
            options |= {"loss": kinds.loss_parameter(loss), "fit_intercept": self.fit_intercept}
            model = fastpath.PathCodingRegressor(**options)
        X = self.columns.X if np.all(np.diff(order) > 0) else self.columns.X[:, order]
        offset = {"offset": loss.offset} if loss.offset.any() else {}
        model.fit(X, y, sample_weight=self.columns.weights, **offset)
        intercept = model.intercept_ if self.fit_intercept else np.zeros(loss.n_scores)
        coef = np.atleast_2d(model.coef_)[:, np.argsort(order)]
        return self.feasible(Answer(coef, np.atleast_1d(intercept)))
