"""The Hessians of the tasks' losses, held as Gram matrices or, for wide data, as rows.

A_i is `ridge * I` plus the weighted Gram matrix of task i's rows. Both forms offer `times`, which
multiplies each task's vector by its A_i, `solve_each`, which undoes that unless an A_i may be
singular, and `term_solver`, which applies the inverses of `nested_sets` to their nodes in place.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from fastpath._metag.fusion.nested_sets import NestedSets, sum_up
from fastpath._metag.smooth import cholesky
from fastpath._metag.smooth.cholesky import Solver, gram_of_rows, semidefinite_solver
from fastpath._shared.arrays import Floats
from fastpath._shared.design.by_task import TaskRows
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.jit import row_kernel

MOST_NARROW = 128  # Up to this many features, a Gram matrix for each task is always the faster.
# Share of the diagonal that covers a Gram matrix's rounding errors: they grow as the root of the
# number of rows, times EPSILON.
GRAM_ROUNDING = 1e-11
# Woodbury's formula loses the ratio of a column's square to its shift. This leaves it six digits,
# even for a column in huge units, and lifts only directions that rounding would have spoiled.
LEAST_SHIFT = 1e-10


def is_wide(data: TaskData) -> bool:
    """Whether a d x d matrix for each task would be large, and larger than the rows."""
    return data.n_features > MOST_NARROW and data.n_features * data.n_tasks > 2 * len(data.y)


class GramCurvature:
    """Curvature from one Gram matrix for each task, or from one for all."""

    def __init__(self, grams: Floats, n_tasks: int, ridge: float) -> None:
        self.grams, self.n_tasks, self.ridge = grams, n_tasks, ridge

    @cached_property
    def pooled(self) -> Floats:
        """The sum of the A_i."""
        total = self.grams.sum(axis=0) * (self.n_tasks // len(self.grams))
        return total + self.n_tasks * self.ridge * np.eye(len(total))

    @cached_property
    def solve_pooled(self) -> Solver:
        return semidefinite_solver(self.pooled)

    @cached_property
    def solve_each(self) -> Solver | None:
        """It inverts matrices that are below the A_i by more than their rounding errors."""
        n, d = self.grams.shape[:2]
        factors, shifts = np.empty((n, d * (d + 1) // 2)), np.full(n, self.ridge)

        def solve(forces: Floats) -> Floats:
            cholesky.substitute_each(factors, moves := forces.copy())
            return moves

        is_definite = cholesky.factor_each(self.grams, 1.0 - GRAM_ROUNDING, shifts, factors)
        return solve if is_definite else None

    def times(self, vectors: Floats) -> Floats:
        if len(self.grams) == 1:
            return vectors @ self.grams[0] + self.ridge * vectors
        _multiply_blocks(self.grams, self.ridge, vectors, products := np.empty(vectors.shape))
        return products

    def term_solver(self, sets: NestedSets) -> Callable[[Floats], None]:
        n, m, d = len(sets.parents), self.n_tasks, self.grams.shape[1]
        sums, ridges = np.zeros((n - m, d * d)), np.zeros((n - m, 1))
        sum_up(sets.parents, self.grams.reshape(-1, d * d), sums)
        sum_up(sets.parents, np.full((1, 1), self.ridge), ridges)
        factors, stretch = np.empty((n, d * (d + 1) // 2)), 1.0 + cholesky.INFLATION
        of_tasks, of_sets = sets.shifts[:m] + self.ridge, sets.shifts[m:] + ridges[:, 0]
        cholesky.factor_each(self.grams, stretch, of_tasks, factors)
        cholesky.factor_each(sums.reshape(-1, d, d), stretch, of_sets, factors[m:])
        return partial(cholesky.substitute_each, factors)


@row_kernel
def _multiply_blocks(grams: Floats, ridge: float, vectors: Floats, out: Floats) -> None:
    d = vectors.shape[1]
    for i in range(len(grams)):
        for j in range(d):
            total = ridge * vectors[i, j]
            for k in range(d):
                total += grams[i, j, k] * vectors[i, k]
            out[i, j] = total


class RowCurvature:
    """Curvature from a scaled copy of the rows."""

    def __init__(self, design: TaskRows, ridge: float) -> None:
        self.ridge, (self._stacked, ends) = ridge, design.roots()
        self._roots = np.split(self._stacked, ends[:-1])

    @cached_property
    def pooled(self) -> Floats:
        total = gram_of_rows(self._stacked)
        total.flat[:: len(total) + 1] += len(self._roots) * self.ridge
        return total

    @cached_property
    def solve_pooled(self) -> Solver:
        return semidefinite_solver(self.pooled)

    @cached_property
    def solve_each(self) -> Solver | None:
        if not self.ridge:
            return None
        solvers = [_shifted_solver([root], self.ridge) for root in self._roots]
        return lambda forces: np.array([s(f) for s, f in zip(solvers, forces, strict=True)])

    def times(self, vectors: Floats) -> Floats:
        products = [root @ v @ root for root, v in zip(self._roots, vectors, strict=True)]
        return np.array(products) + self.ridge * vectors

    def term_solver(self, sets: NestedSets) -> Callable[[Floats], None]:
        m = len(self._roots)
        solvers: list[Solver] = []
        members = [self._roots[node : node + 1] for node in range(len(sets.parents) + 1)]
        for own, parent, shift in zip(members, sets.parents, sets.shifts, strict=False):
            if len(own) < m:
                solvers.append(_shifted_solver(own, shift + len(own) * self.ridge))
            else:  # The set of all tasks does without its second term, which needs a large factor.
                solvers.append(np.zeros_like if shift else self.solve_pooled)
            members[parent] += own  # The last list takes those of the roots.

        def solve(vectors: Floats) -> None:
            for node, solver in enumerate(solvers):
                vectors[node] = solver(vectors[node])

        return solve


def _shifted_solver(roots: list[Floats], shift: float) -> Solver:
    """Return the map from v to the solution x of (R'R + shift I) x = v, where R stacks `roots`."""
    stacked = np.vstack(roots)
    if len(stacked) >= stacked.shape[1]:
        return semidefinite_solver(gram_of_rows(stacked), shift)
    shifts = shift + LEAST_SHIFT * np.einsum("ij,ij->j", stacked, stacked)
    stacked /= np.sqrt(shifts)
    solve_small = semidefinite_solver(gram_of_rows(stacked.T), 1.0)
    ends = np.cumsum([len(root) for root in roots])

    def by_woodbury(vector: Floats) -> Floats:
        scaled = vector / shifts
        duals = solve_small(np.concatenate([root @ scaled for root in roots]))
        for root, end in zip(roots, ends, strict=True):
            vector = vector - duals[end - len(root) : end] @ root
        return vector / shifts

    return by_woodbury


TaskCurvature = GramCurvature | RowCurvature


def curvature_of(design: TaskRows, ridge: float) -> TaskCurvature:
    """Return the curvature in the form that suits the data's shape."""
    if is_wide(design.data):
        return RowCurvature(design, ridge)
    return GramCurvature(design.grams, design.data.n_tasks, ridge)
