"""The choice between the two methods that minimise a quadratic model plus psi.

Pivots are exact at any conditioning, and are used unless descent is expected to need less work.
Descent is stopped at what pivots would have cost, and is then expected to need twice as much. Work
is counted, in multiplications, and not timed, so results repeat.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers import active_set, coordinates
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.descent import Descended, ProximalGradient, Subproblem
from fastpath._pathcoding.solvers.features import GatheredFeatures
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import KeptGram
from fastpath._pathcoding.solvers.memory import has_room
from fastpath._pathcoding.solvers.pivots import Quadratic
from fastpath._pathcoding.solvers.smooth import Smooth

MAX_DENSE_ENTRIES = 20_000_000  # A Hessian with more, and its factor, would take gigabytes.
MIN_KEPT_WORK = 20_000_000  # A Gram matrix of fewer multiplications costs less than another step.
_TALL = 4  # Samples for each node.
_MAX_DESCENT_STEPS = 1000  # For one quadratic model.
_NEW_ATOMS = 100  # In one step, besides as many as there are.
_LEAST_CUT = 0.3  # Descent lowers the error to this share or less,
_FORCING = 0.05  # but only to this share if the model or the working set is provisional.

# Measured costs, in multiplications of a product of a matrix with a vector.
_CALL_WORK = 400_000  # The interpreter's share of one descent step.
_PROX_WORK = 2000  # For each node.
_SPARSE_WORK = 4  # For each stored number.
_GRAM_WORK = 0.1  # A multiplication inside a product of matrices.


class Experience(NamedTuple):
    """What one step hands on to the next."""

    n_descent_steps: int = 15  # What descent is expected to need.
    gram: KeptGram | None = None


class Methods:
    """Minimises models on one working set, to the relative accuracy `tol`."""

    def __init__(self, smooth: Smooth[GatheredFeatures], penalty: GraphPenalty, tol: float) -> None:
        self._features, self._l2, self._penalty, self._tol = (
            smooth.features,
            smooth.l2,
            penalty,
            tol,
        )
        self._size = len(penalty.free)
        self._descent: ProximalGradient | None = None
        # Pivots read the Hessian, or a root of it if that is narrower.
        self._n_samples = len(smooth.loss.weights) if smooth.loss.n_outputs == 1 else self._size
        self._width = min(self._size, self._n_samples)

    def minimize(
        self, problem: Subproblem, start: Cover, experience: Experience, is_provisional: bool
    ) -> tuple[Cover, bool, Experience]:
        """Return a better cover than `start`, and whether it is accurate to `tol`."""
        n_steps, kept = experience.n_descent_steps, None
        if self._keeps_gram(problem):
            kept = (experience.gram or KeptGram(problem.model.hessian)).on(self._features)
            problem = problem._replace(matrix=kept.matrix)
        worth = self._worth_of_pivots(problem, start)
        if worth <= n_steps * (1 + problem.model.is_damped):  # Those are poorly conditioned.
            cover, _, is_optimal = self._pivot(problem, start)
            return cover, is_optimal, Experience(n_steps, kept)
        error = problem.error(start.w, problem.model.gradient, start.psi)
        enough = self._tol * problem.objective
        target = max(min(enough, _LEAST_CUT * error), is_provisional * _FORCING * error)
        cover, error, n_taken = self._descend(problem, target, int(min(worth, _MAX_DESCENT_STEPS)))
        n_steps = (n_steps + n_taken) // 2 if error <= target else 2 * max(n_steps, n_taken)
        return cover, error <= enough, Experience(n_steps, kept)

    def _pivot(self, problem: Subproblem, start: Cover) -> active_set.Pivoted:
        model, penalty, rows = problem.model, self._penalty, problem.matrix
        is_root = self._width < self._size
        if rows is None:
            rows = (model.hessian.root if is_root else model.hessian.matrix)(self._features)
        quadratic = Quadratic(
            rows=rows,
            is_root=is_root,
            is_careful=False,
            l2=self._l2,
            diagonal=(np.vecdot(rows, rows) if is_root else np.abs(rows.diagonal())) + self._l2,
            alpha=problem.alpha,
            positive=penalty.positive,
            free=penalty.free_nodes(problem.alpha),
            noise=model.noise,
            tol=self._tol / 2,
        )
        start, n_new = penalty.with_atoms(start), _NEW_ATOMS + self._n_atoms(start)
        return active_set.minimize(
            quadratic, penalty.network, start, model.gradient, n_new, problem.objective
        )

    def _descend(self, problem: Subproblem, target: float, max_steps: int) -> Descended:
        is_lasso = problem.model.hessian.curvature.is_diagonal and not self._penalty.has_arcs
        if is_lasso and self._features.is_sparse:
            return coordinates.minimize(problem, target, max_steps)
        self._descent = self._descent or ProximalGradient(problem)
        return self._descent.minimize(problem, target, max_steps)

    def _n_atoms(self, cover: Cover) -> int:
        if cover.atoms:
            return len(cover.atoms.costs)
        return min(int(np.count_nonzero(cover.w)), self._width)

    def _keeps_gram(self, problem: Subproblem) -> bool:
        """Whether the Hessian is dear to form, and much smaller than the columns behind it."""
        features, size = self._features, self._size
        if features.is_sparse or problem.model.is_damped or self._n_samples < _TALL * size:
            return False
        return size * features.n_stored >= MIN_KEPT_WORK and _is_allowed(size**2)

    def _worth_of_pivots(self, problem: Subproblem, start: Cover) -> float:
        """Return how many steps of descent cost as much as one solve by pivots."""
        size, width, has_arcs = self._size, self._width, self._penalty.has_arcs
        n_atoms = self._n_atoms(start)
        if size and not _is_allowed(size * width + n_atoms * (width + n_atoms)):
            return np.inf
        # A few atoms change. But paths that are cut from descent's flow are all replaced.
        n_pivots = 10 + n_atoms * (4 if has_arcs and not start.atoms else 1 / 4)
        work = n_pivots * active_set.pivot_work(n_atoms, size, width)
        stored = self._features.n_stored * (_SPARSE_WORK if self._features.is_sparse else 1)
        product = 2 * stored if problem.matrix is None else size**2
        if width == size and problem.matrix is None:
            work += _GRAM_WORK * size * stored
        return work / (_CALL_WORK + product + _PROX_WORK * size * has_arcs)


def _is_allowed(n_entries: int) -> bool:
    """Whether a dense matrix may be formed. Descent needs none, so no fit is refused for it."""
    return n_entries < MAX_DENSE_ENTRIES and has_room(n_entries)
