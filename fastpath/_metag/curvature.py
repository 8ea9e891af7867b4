"""The Hessians A_i of the tasks' losses, held as Gram matrices or, for wide data, as rows."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from fastpath._metag.cholesky import gram_of_rows, semidefinite_solver
from fastpath._metag.graph import TaskGraph, group_sums
from fastpath._metag.preconditioner.gram_blocks import block_solver, gram_preconditioner
from fastpath._metag.preconditioner.nested_sets import nested_sets
from fastpath._metag.preconditioner.row_blocks import Solver, row_preconditioner, shifted_solver
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.design.by_task import TaskDesign
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.jit import row_kernel

MOST_NARROW = 128  # Up to this many features, a Gram matrix for each task is always the faster.


def is_wide(data: TaskData) -> bool:
    """Whether a d x d matrix for each task would be large, and larger than the rows."""
    return data.n_features > MOST_NARROW and data.n_features * data.n_tasks > 2 * len(data.y)


class TaskCurvature(ABC):
    """A_i = ridge * I + the weighted Gram matrix of task i's rows."""

    def __init__(self, n_tasks: int, ridge: float) -> None:
        self.n_tasks, self.ridge = n_tasks, ridge

    @cached_property
    def pooled(self) -> Floats:
        """The sum of the A_i."""
        total = self._pooled_gram()
        total.flat[:: len(total) + 1] += self.n_tasks * self.ridge
        return total

    @cached_property
    def solve_pooled(self) -> Solver:
        """The inverse of `pooled`."""
        return semidefinite_solver(self.pooled)

    @property
    @abstractmethod
    def solve_each(self) -> Solver | None:
        """The inverse of each A_i, unless one may be singular."""

    @abstractmethod
    def _pooled_gram(self) -> Floats: ...

    @abstractmethod
    def times(self, vectors: Floats) -> Floats:
        """Return A_i @ vectors[i] for each task."""

    @abstractmethod
    def preconditioner(self, graph: TaskGraph, conductance: Floats) -> Solver:
        """Return an approximate inverse of `blockdiag(A_i) + Laplacian(conductance) (x) I`."""

    @abstractmethod
    def largest_eigenvalue(self) -> float:
        """Return the largest eigenvalue of any A_i."""


class GramCurvature(TaskCurvature):
    """Curvature from one Gram matrix for each task, or from one for all."""

    def __init__(self, grams: Floats, n_tasks: int, ridge: float) -> None:
        super().__init__(n_tasks, ridge)
        self.grams = grams

    @cached_property
    def solve_each(self) -> Solver | None:
        return block_solver(self.grams, self.ridge)

    def _pooled_gram(self) -> Floats:
        return self.grams.sum(axis=0) * (self.n_tasks // len(self.grams))

    def times(self, vectors: Floats) -> Floats:
        if len(self.grams) == 1:
            return vectors @ self.grams[0] + self.ridge * vectors
        products = np.empty(vectors.shape)
        _multiply_blocks(self.grams, self.ridge, vectors, products)
        return products

    def preconditioner(self, graph: TaskGraph, conductance: Floats) -> Solver:
        sets = nested_sets(graph, conductance)
        return gram_preconditioner(self.grams, self.ridge, sets, graph.n_tasks)

    def largest_eigenvalue(self) -> float:
        return max(float(np.linalg.eigvalsh(gram)[-1]) for gram in self.grams) + self.ridge

    def mean_eigenvalues(self) -> Floats:
        """Return that of each A_i."""
        means = np.einsum("ijj->i", self.grams) / self.grams.shape[1] + self.ridge
        return np.broadcast_to(means, self.n_tasks).copy()

    def of_groups(self, groups: Ints) -> "GramCurvature":
        """Return the curvature of moving each group of tasks as one."""
        sizes, d = np.bincount(groups), self.grams.shape[1]
        flat = self.grams.reshape(-1, d * d)
        sums = sizes[:, None] * flat if len(flat) == 1 else group_sums(flat, groups)
        sums[:, :: d + 1] += self.ridge * sizes[:, None]
        return GramCurvature(sums.reshape(-1, d, d), len(sizes), 0.0)


@row_kernel
def _multiply_blocks(grams: Floats, ridge: float, vectors: Floats, out: Floats) -> None:
    d = vectors.shape[1]
    for i in range(len(grams)):
        for j in range(d):
            total = ridge * vectors[i, j]
            for k in range(d):
                total += grams[i, j, k] * vectors[i, k]
            out[i, j] = total


class RowCurvature(TaskCurvature):
    """Curvature from a scaled copy of the rows."""

    def __init__(self, design: TaskDesign, ridge: float) -> None:
        super().__init__(design.data.n_tasks, ridge)
        self._stacked, ends = design.roots()
        self._roots = np.split(self._stacked, ends[:-1])

    @cached_property
    def solve_each(self) -> Solver | None:
        if not self.ridge:
            return None
        solvers = [shifted_solver([root], self.ridge) for root in self._roots]
        return lambda forces: np.array([s(f) for s, f in zip(solvers, forces, strict=True)])

    def _pooled_gram(self) -> Floats:
        return gram_of_rows(self._stacked)

    def times(self, vectors: Floats) -> Floats:
        products = [root @ v @ root for root, v in zip(self._roots, vectors, strict=True)]
        return np.array(products) + self.ridge * vectors

    def preconditioner(self, graph: TaskGraph, conductance: Floats) -> Solver:
        sets = nested_sets(graph, conductance)
        return row_preconditioner(self._roots, self.ridge, sets, self.solve_pooled)

    def largest_eigenvalue(self) -> float:
        return max(float(np.linalg.norm(root, 2)) for root in self._roots) ** 2 + self.ridge


def curvature_of(design: TaskDesign, ridge: float) -> TaskCurvature:
    """Return the curvature in the form that suits the data's shape."""
    if is_wide(design.data):
        return RowCurvature(design, ridge)
    return GramCurvature(design.grams, design.data.n_tasks, ridge)
