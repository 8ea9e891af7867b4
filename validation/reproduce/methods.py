"""The multi-task methods that Han & Zhang's experiments compare, tuned on a validation set."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ridge_regression

from fastpath import MeTaGRegressor, TaskTreeRegressor
from fastpath._shared.arrays import Floats
from validation.datasets import TaskRows

PAPER_ALPHAS = np.logspace(-6, 3, 10)
# The paper gives neither. Our SPG also stops once the smoothed objective changes by under 1e-4.
SMOOTHING, SPG_STEPS = 1e-4, 2000
RIDGES = np.geomspace(1e-2, 1e5, 22)


class Fit(NamedTuple):
    """A model for each of the tasks 0, 1, ..., as the sum of its levels."""

    components: Floats
    intercept: Floats | float = 0.0

    @property
    def coef(self) -> Floats:
        return self.components.sum(axis=0)

    def predict(self, rows: TaskRows) -> Floats:
        intercepts = np.broadcast_to(self.intercept, len(self.coef))
        return np.vecdot(rows.X, self.coef[rows.tasks]) + intercepts[rows.tasks]

    def error(self, rows: TaskRows) -> float:
        """The mean squared error."""
        return float(np.mean((self.predict(rows) - rows.y) ** 2))


# A method yields one fit to the training rows for each setting of its parameters.
Method = Callable[[TaskRows], Iterable[Fit]]


def tuned(method: Method, train: TaskRows, validation: TaskRows) -> Fit:
    """Return the method's fit with the least error on the validation rows."""
    return min(method(train), key=lambda fit: fit.error(validation))


def pooled_ridge(rows: TaskRows) -> Iterator[Fit]:
    """One ridge regression for all tasks."""
    for alpha in RIDGES:
        yield Fit(np.tile(ridge_regression(rows.X, rows.y, alpha), (1, rows.tasks.max() + 1, 1)))


def separate_ridge(rows: TaskRows) -> Iterator[Fit]:
    """A ridge regression for each task, all of one strength."""
    paths = [ridge_regression(X, np.tile(y, (len(RIDGES), 1)).T, RIDGES) for X, y in _by_task(rows)]
    return (Fit(coef[None]) for coef in np.stack(paths, axis=1))


def feature_learning(rows: TaskRows) -> Iterator[Fit]:
    """Liu, Ji and Ye: the sum over features of the Euclidean norm across tasks."""
    W, strength, correlations = (
        cp.Variable(_correlations(rows).shape),
        cp.Parameter(nonneg=True),
        _correlations(rows),
    )
    problem = cp.Problem(cp.Minimize(_loss(rows, W) + strength * cp.sum(cp.norm(W, axis=0))))
    for strength.value in np.linalg.norm(correlations, axis=0).max() * np.geomspace(0.5, 0.005, 9):
        yield _solved(problem, W)


def dirty_model(rows: TaskRows) -> Iterator[Fit]:
    """Jalali et al.: a part with few features, by the l1/l-infinity norm, plus a sparse part."""
    correlations = _correlations(rows)
    shared, own = cp.Variable(correlations.shape), cp.Variable(correlations.shape)
    strengths = cp.Parameter(2, nonneg=True)
    penalty = strengths[0] * cp.sum(cp.max(cp.abs(shared), axis=0)) + strengths[1] * cp.norm1(own)
    problem = cp.Problem(cp.Minimize(_loss(rows, shared + own) + penalty))
    # Both parts are in use only if the ratio of the strengths is between 1 and the number of tasks.
    for power, share in product((0.45, 0.7), np.geomspace(0.5, 0.015, 6)):
        strengths.value = (
            share * np.abs(correlations).max() * np.array([len(correlations) ** power, 1])
        )
        yield _solved(problem, shared, own)


def paper_procedure(rows: TaskRows, n_levels: int = 3) -> Iterator[Fit]:
    """Algorithms 1 and 2 at a fixed smoothing, on the paper's grid of powers of ten."""
    model = MeTaGRegressor(n_levels=n_levels, fit_intercept=False)
    alpha_max = model.alpha_max(*rows)
    model.set_params(solver="spg", smoothing=SMOOTHING, tol=1e-4, max_iter=SPG_STEPS)
    # All alphas above alpha_max have one optimum, so only the first of them is run.
    for alpha in PAPER_ALPHAS[10 * alpha_max > PAPER_ALPHAS]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(alpha=alpha).fit(*rows)
        yield Fit(model.components_)


def paper_procedure_at_any_depth(rows: TaskRows) -> Iterator[Fit]:
    """The same for each H from 1 to 10, among which Table 1 also chooses."""
    for n_levels in range(1, 11):
        yield from paper_procedure(rows, n_levels)


def exact_optimum(rows: TaskRows, n_levels: int = 3, alphas: int | Floats = 40) -> Iterator[Fit]:
    """The optimum of problem (3), by default on a fine grid down from `alpha_max`."""
    model = MeTaGRegressor(n_levels=n_levels, fit_intercept=False)
    return (Fit(coef[None]) for coef in model.fit_path(*rows, alphas=alphas, eps=0.01).coefs)


def task_tree(rows: TaskRows) -> Iterator[Fit]:
    """`TaskTreeRegressor` with its defaults. It makes no use of the validation rows."""
    designs, targets = zip(*_by_task(rows), strict=True)
    shared = all(np.array_equal(X, designs[0]) for X in designs)
    model = TaskTreeRegressor().fit(*((designs[0], np.column_stack(targets)) if shared else rows))
    yield Fit(model.components_, model.intercept_)


METHODS: dict[str, Method] = {
    "pooled ridge": pooled_ridge,
    "per-task ridge": separate_ridge,
    "MTFL": feature_learning,
    "dirty model": dirty_model,
    "MeTaG, SPG": paper_procedure,
    "MeTaG, exact": exact_optimum,
    "task tree": task_tree,
}


def methods_by_depth(n_levels: int) -> dict[str, Method]:
    """The two ways to solve problem (3) with H levels, both on the paper's grid."""
    return {
        "SPG": partial(paper_procedure, n_levels=n_levels),
        "exact": partial(exact_optimum, n_levels=n_levels, alphas=PAPER_ALPHAS),
    }


def _by_task(rows: TaskRows) -> list[tuple[Floats, Floats]]:
    return [(rows.X[rows.tasks == i], rows.y[rows.tasks == i]) for i in np.unique(rows.tasks)]


def _correlations(rows: TaskRows) -> Floats:
    """Minus the gradient of `_loss` at zero."""
    return np.array([y @ X / len(y) for X, y in _by_task(rows)])


def _loss(rows: TaskRows, W: cp.Expression) -> cp.Expression:
    """The sum of the tasks' halved mean squared errors, less a constant."""
    grams = sparse.block_diag([X.T @ X / len(X) for X, _ in _by_task(rows)], format="csc")
    w = cp.vec(W, order="C")
    return cp.quad_form(w, grams, assume_PSD=True) / 2 - _correlations(rows).ravel() @ w


def _solved(problem: cp.Problem, *parts: cp.Variable) -> Fit:
    problem.solve(cp.SCS, eps=1e-4, warm_start=True)
    if problem.status != cp.OPTIMAL:
        raise RuntimeError(f"SCS stopped with status {problem.status}.")
    return Fit(np.array([part.value for part in parts]))
