"""Weighted pairs of tasks, and flows along them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from formulations.program import Floats

SLICE = 1 << 20  # Entries of a temporary array.
DENSE_FROM = 0.05  # The share of all pairs from which a Laplacian is factored as a dense matrix.


def row_norms(values: Floats) -> Floats:
    """Several times faster than `np.linalg.norm` on short rows."""
    return np.sqrt(np.einsum("ij,ij->i", values, values))


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pair e joins the tasks `first[e] < second[e]` with a positive weight."""

    n_tasks: int
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    weights: Floats

    @property
    def is_plain(self) -> bool:
        """Whether these are all pairs, each of weight one."""
        count = self.n_tasks * (self.n_tasks - 1) // 2
        return len(self.weights) == count and bool(np.all(self.weights == 1))

    def where(self, kept: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.n_tasks, self.first[kept], self.second[kept], self.weights[kept])

    def matrix(self) -> sparse.csr_array:
        """The symmetric matrix of weights."""
        upper = sparse.csr_array((self.weights, (self.first, self.second)), (self.n_tasks,) * 2)
        return upper + upper.T

    @cached_property
    def components(self) -> NDArray[np.intp]:
        """Each task's connected component."""
        return connected_components(self.matrix(), directed=False)[1]

    def differences(self, W: Floats) -> Floats:
        return W.take(self.first, axis=0) - W.take(self.second, axis=0)

    def distances(self, W: Floats, scales: Floats | float = 1.0) -> Floats:
        """The norm of each pair's scaled difference."""
        distances, step = np.empty(len(self.weights)), max(SLICE // W.shape[1], 1)
        for part in (slice(start, start + step) for start in range(0, len(distances), step)):
            distances[part] = row_norms((W[self.first[part]] - W[self.second[part]]) * scales)
        return distances

    def penalty(self, W: Floats, scales: Floats) -> float:
        return float(self.weights @ self.distances(W, scales))

    def outflow(self, flows: Floats) -> Floats:
        """What leaves each task, if each pair's row of `flows` runs from first to second."""
        return self._incidence @ flows

    def traffic(self, flows: Floats) -> Floats:
        """The sizes of the terms of `outflow`, summed."""
        return abs(self._incidence) @ np.abs(flows)

    def router(self, leak: float = 0.0) -> Callable[[Floats], Floats]:
        """A function from supplies at the tasks to potentials p, for weights as conductances.

        The flows ``weights * differences(p)`` carry off all but ``leak * p`` of each supply. With
        no leak, they leave each component's mean supply at each of its tasks.
        """
        matrix, labels = self.matrix(), self.components
        diagonal = matrix.sum(axis=1) + leak
        if not leak:  # Earth each component at its best connected task.
            order = np.lexsort((-diagonal, labels))
            earthed = order[np.unique(labels[order], return_index=True)[1]]
            diagonal[earthed] += np.where(diagonal[earthed] > 0, diagonal[earthed], 1.0)
        laplacian = sparse.diags_array(diagonal) - matrix
        if matrix.nnz > DENSE_FROM * self.n_tasks**2:
            solve = partial(linalg.lu_solve, linalg.lu_factor(laplacian.toarray()))
        else:
            solve = splu(laplacian.tocsc(), permc_spec="MMD_AT_PLUS_A").solve
        return solve if leak else lambda supplies: solve(supplies - self.means(supplies))

    def means(self, values: Floats) -> Floats:
        """For each task, the mean of these rows over its component."""
        labels = self.components
        members = sparse.csr_array((1 / np.bincount(labels)[labels], (labels, range(len(labels)))))
        return (members @ values)[labels]

    @cached_property
    def _incidence(self) -> sparse.csr_array:
        count = len(self.weights)
        ends, signs = np.c_[self.first, self.second].ravel(), np.tile([1.0, -1.0], count)
        return sparse.csc_array((signs, ends, 2 * np.arange(count + 1)), (self.n_tasks, count))
