"""Problem (3), with or without paths that the tasks share, in arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import fastpath
import formulations
from formulations import Program, Solution
from formulations.pooled import pooled_score
from formulations.program import Floats
from validation.verification import causes, kinds
from validation.verification.inputs import Answer
from validation.verification.longest_paths import Network
from validation.verification.pairs import SLICE, Pairs
from validation.verification.penalty import Valuation, fast_penalty, from_above
from validation.verification.statement import Statement
from validation.verification.task_bound import task_bounds

# With more entries in its pairwise differences, the oracle solves the one-level form.
ALL_LEVELS_UP_TO = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskStatement(Statement):
    """The objective of `formulations.metag`. An *entry* is a row of X with its target in a task."""

    rows: NDArray[np.intp]  # Each entry's row of X.
    task: NDArray[np.intp]
    given_weights: Floats
    pairs: Pairs
    level_factors: Floats  # Each level's lambda over alpha.
    intercept_l2: float
    feature_alpha: float
    gamma: float
    network: Network  # Its nodes are the columns of X.

    @property
    def title(self) -> str:
        sizes = f"{len(self.row_names):,} tasks, {len(self.feature_names):,} features"
        model = "MeTaG with shared features" if self.feature_alpha else "MeTaG"
        return f"{model}, {self.loss.name} loss, {sizes}, {len(self.rows):,} rows"

    @property
    def row_kind(self) -> str:
        return "task"

    @property
    def sizes(self) -> dict[str, int]:
        m, d = len(self.row_names), len(self.feature_names)
        return {
            "coefficients": m * d,
            "entries of the design matrix": len(self.rows) * d,
            "entries of pairwise differences": len(self.pairs.weights) * d,
            "arcs and nodes": len(self.network.edges) + d,
        }

    @property
    def strengths(self) -> dict[str, float]:
        return super().strengths | (
            {"feature_alpha": self.feature_alpha} if self.feature_alpha else {}
        )

    @property
    def least_lambda(self) -> float:
        """That of the one level which takes all the variation."""
        return self.alpha * self.level_factors.min()

    @cached_property
    def common_score(self) -> float:
        """The c of the intercepts' ridge term."""
        if not self.intercept_l2:
            return 0.0
        X, loss = self.columns.X[self.rows], self.loss
        return pooled_score(
            X, loss.y, loss.for_oracle, self.l2, self.given_weights, loss.offset, self.standardize
        )

    def times(self, X: Floats, W: np.ndarray) -> np.ndarray:
        """Each entry's row of X times its task's row of W, in the precision of W."""
        parts = np.array_split(np.arange(len(self.rows)), 1 + len(self.rows) * W.shape[1] // SLICE)
        return np.concatenate([np.vecdot(X[self.rows[part]], W[self.task[part]]) for part in parts])

    def task_sums(self, values: Floats, X: Floats) -> Floats:
        """For each task, the sum over its entries of a value times the row of X."""
        shape = len(self.row_names), len(X)
        return sparse.csr_array((values, (self.task, self.rows)), shape) @ X

    def errors(self, answer: Answer) -> tuple[Floats, Floats]:
        """The loss's argument, and how far each task's score at the mean row is from c."""
        W, b = answer.coef_.astype(np.longdouble), answer.intercept_
        z = self.loss.errors((self.times(self.columns.X, W) + b[self.task])[:, None])
        if not self.intercept_l2:  # A task with one class may then have an infinite intercept.
            return z, np.zeros(len(b))
        return z, (W @ self.columns.precise_means + b - self.common_score).astype(float)

    def smooth(self, z: Floats, heights: Floats, W: Floats) -> float:
        """The loss and both ridge terms."""
        ridges = self.l2 * np.sum((W * self.scales) ** 2) + self.intercept_l2 * heights @ heights
        return self.loss.value(z) + float(ridges) / (2 * len(W))

    def gradient(self, z: Floats, W: Floats) -> Floats:
        """That of `smooth` in the scaled coefficients, at fixed scores of the mean row."""
        in_loss = self.task_sums(self.loss.gradient(z)[:, 0], self.columns.centred)
        return in_loss / self.scales + self.l2 / len(W) * W * self.scales

    def demand(self, W: Floats) -> Floats:
        """The root mean square of each feature's scaled coefficients."""
        return np.sqrt(np.mean(W**2, axis=0)) * self.scales

    def objective(self, answer: Answer, psi: Valuation) -> float:
        """Without components, all goes to the cheapest level."""
        W = answer.coef_
        total = self.smooth(*self.errors(answer), W)
        levels, lambdas = answer.components_, self.alpha * self.level_factors
        if levels is None:
            levels, lambdas = [W], lambdas.min(keepdims=True)
        for level, weight in zip(levels, lambdas, strict=True):
            total += weight * self.pairs.penalty(level, self.scales)
        if self.feature_alpha:
            total += self.feature_alpha * psi(self.network, self.demand(W))
        return float(total)

    def program(self) -> Program:
        factors, loss = self.level_factors, self.loss
        if len(factors) * self.sizes["entries of pairwise differences"] > ALL_LEVELS_UP_TO:
            factors = factors.min(keepdims=True)
        return formulations.metag(
            self.columns.X[self.rows],
            loss.y[:, 0],
            self.task,
            self.alpha * factors[0],
            n_levels=len(factors),
            level_ratio=factors[0] / factors[1] if len(factors) > 1 else 1.0,
            fit_intercept=self.fit_intercept,
            l2=self.l2,
            task_graph=self.pairs.matrix(),
            loss=loss.for_oracle,
            sample_weight=self.given_weights,
            offset=loss.offset,
            intercept_l2=self.intercept_l2,
            standardize=self.standardize,
            feature_graph=self.network.for_oracle if self.feature_alpha else None,
            feature_alpha=self.feature_alpha,
        )

    def answer_from(self, solution: Solution) -> Answer:
        return Answer(solution["coef"], solution["intercept"])

    def lower_bounds(self, near: Answer, slack: float) -> Iterator[float]:
        return task_bounds(self, near, slack)

    def restatements(self, answer: Answer) -> Iterator[Self]:
        W = answer.coef_
        worth = -np.sum(self.gradient(self.errors(answer)[0], W) * W * self.scales)
        fusion = self.least_lambda * self.pairs.penalty(W, self.scales)
        paths = self.feature_alpha and self.feature_alpha * from_above(self.network, self.demand(W))
        if fusion and paths:
            factor = worth / (fusion + paths)
            yield replace(
                self, alpha=factor * self.alpha, feature_alpha=factor * self.feature_alpha
            )
        if fusion:
            yield replace(self, alpha=self.alpha * (worth - paths) / fusion)
        if paths:
            yield replace(self, feature_alpha=self.feature_alpha * (worth - fusion) / paths)

    def differences(self, answer: Answer, better: Answer) -> Iterator[str]:
        spreads, found, wanted = self.columns.spreads, answer.coef_, better.coef_
        if self.feature_alpha:
            demands = self.demand(found), self.demand(wanted)
            yield from causes.of_features(
                self.network, self.feature_names, spreads / self.scales, *demands
            )
        yield from causes.of_tasks(self.pairs, self.row_names, found * spreads, wanted * spreads)

    def _fit(self, tol: float) -> Answer:
        loss, X, m = self.loss, self.columns.X, len(self.row_names)
        options: dict[str, Any] = {
            "alpha": self.least_lambda,
            "n_levels": 1,
            "task_graph": None if self.pairs.is_plain else self.pairs.matrix(),
            "l2": self.l2,
            "intercept_l2": self.intercept_l2,
            "fit_intercept": self.fit_intercept,
            "standardize": self.standardize,
            "tol": tol,
        }
        if self.feature_alpha:
            dag = fast_penalty(self.network).dag
            options |= {
                "feature_graph": dag,
                "feature_alpha": self.feature_alpha,
                "gamma": self.gamma,
            }
        if loss.name == "logistic":
            model = fastpath.MeTaGClassifier(loss="logistic", **options)
        else:
            model = fastpath.MeTaGRegressor(loss=kinds.loss_parameter(loss), **options)
        data = {"sample_weight": self.given_weights}
        data |= {"offset": loss.offset} if loss.offset.any() else {}
        shared = {name: values[: len(X)] for name, values in data.items()}
        if m > 1 and np.array_equal(np.tile(shared["sample_weight"], m), self.given_weights):
            model.fit(X, loss.y.reshape(m, -1).T, **shared)  # All tasks have all rows.
        else:
            model.fit(X[self.rows], loss.y[:, 0], tasks=self.task, **data)
        return Answer(model.coef_, model.intercept_)
