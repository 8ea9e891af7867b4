"""A quadratic plus psi, minimised exactly by column generation over atoms.

In the weights of the atoms it is a non-negative quadratic program with exponentially many
variables, of which at most rank(H) are needed. Lawson and Hanson's active-set method solves it,
with a longest-path pass to find the variable that enters. Conditioning hardly slows it, but each
pivot costs the number of atoms times the number of nodes.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.solvers.atoms import Atoms, Cover
from fastpath._pathcoding.solvers.iterate import Subproblem
from fastpath._pathcoding.solvers.pivots import COST, WEIGHT, ActiveSet, Quadratic, pivot
from fastpath._shared.arrays import Floats

# Of a squared pivot, relative to the sum of H's diagonal over the atom. Several nearly dependent
# atoms at once can ruin the factor, and then the next floor damps them.
_PIVOT_FLOORS = (1e-14, 1e-11, 1e-8, 1e-5)
_CAREFUL_FLOOR = 1e-28  # Images are accurate to about the root of this.
_RISE = 1e-8  # Of the objective: a generous bound on its rounding.
_DRIFT = 1e-4  # A step that gradients' rounding errors could earn this share of it is their doing.
_MEAN_LENGTH = 64  # Of the atoms that there is room for. Longer ones take another step.
_PIVOTS_PER_ATOM = 5  # In one call. It ends any cycling, which rounding errors can cause.
_NEW_ATOMS = 100  # In one step, besides as many as there are.
_WORK_PER_CALL = 100_000_000  # Multiplications between two chances for Ctrl-C.


class Pivoted(NamedTuple):
    """Where the pivots stopped."""

    cover: Cover
    change: Floats  # Of w, with digits that the weights have no room for.
    is_optimal: bool


def quadratic_of(problem: Subproblem, rows: Floats, is_root: bool) -> Quadratic:
    """Lay the subproblem out for the kernel. `rows` is the loss's Hessian, or a root of it."""
    (model, penalty, alpha, _, tol), l2 = problem, problem.model.smooth.l2
    return Quadratic(
        rows=rows,
        is_root=is_root,
        is_careful=False,
        l2=l2,
        diagonal=(np.vecdot(rows, rows) if is_root else np.abs(rows.diagonal())) + l2,
        alpha=alpha,
        positive=penalty.positive,
        free=penalty.free_nodes(alpha),
        noise=model.noise,
        tol=tol / 2,
    )


def minimize(
    problem: Subproblem, quadratic: Quadratic, start: Cover, gradient: Floats, n_new: int = -1
) -> Pivoted:
    """Improve on `start`, at which the model has this gradient, with up to `n_new` more atoms."""
    assert start.atoms
    n_atoms = len(start.atoms.costs)
    n_new = min(_NEW_ATOMS + n_atoms if n_new < 0 else n_new, len(gradient) + 1)
    for floor in (_CAREFUL_FLOOR,) * quadratic.is_careful + _PIVOT_FLOORS:
        active = _with_room(start.atoms, gradient, n_new, quadratic.rows.shape[1])
        size, n_waiting, room = 0, n_atoms, len(active.atoms)
        n_left = n_waiting + _PIVOTS_PER_ATOM * (n_new and room)
        count = 1 + _WORK_PER_CALL // (1 + quadratic.rows.size + active.factor.size)
        while True:
            size, n_waiting, is_optimal = pivot(
                quadratic,
                problem.penalty.network,
                active,
                floor,
                size,
                n_waiting,
                min(count, n_left),
            )
            is_full = size == room or len(active.nodes) - active.bounds[size] < len(gradient)
            if is_optimal or (n_left := n_left - count) <= 0 or (is_full and not n_waiting):
                break
        bounds, end, table = active.bounds[: size + 1], active.bounds[size], active.atoms[:size].T
        parts = bounds, active.nodes[:end], active.signs[:end], table[COST], table[WEIGHT]
        with np.errstate(all="ignore"):  # A ruined factor leaves infinities.
            cover = Cover.of(Atoms._make(map(np.ndarray.copy, parts)), len(gradient))
            rise = (gradient + active.gradient).dot(active.change) / 2
            rise += problem.alpha * (cover.psi - start.psi)
            drift = quadratic.noise.dot(np.abs(active.change))
        if rise <= _RISE * problem.objective and drift <= _DRIFT * problem.objective:
            return Pivoted(cover, active.change, is_optimal)
    return Pivoted(start, np.zeros(len(gradient)), False)


def _with_room(atoms: Atoms, gradient: Floats, n_new: int, width: int) -> ActiveSet:
    size, end, n_nodes = len(atoms.costs), len(atoms.nodes), len(gradient)
    room, n_entries = size + n_new, end + n_nodes + _MEAN_LENGTH * n_new
    active = ActiveSet(
        bounds=np.empty(room + 1, dtype=np.int64),
        nodes=np.empty(n_entries, dtype=np.int64),
        signs=np.empty(n_entries),
        atoms=np.empty((room, 4)),
        images=np.empty((room, width)),
        factor=np.empty((room, room)),
        step=np.empty(room),
        pending=np.zeros(width),
        gradient=gradient.copy(),
        change=np.zeros(n_nodes),
        gain=np.empty(n_nodes),
        label=np.empty(n_nodes),
    )
    active.bounds[: size + 1], active.nodes[:end], active.signs[:end] = atoms[:3]
    active.atoms[:size, COST], active.atoms[:size, WEIGHT] = atoms.costs, atoms.weights
    return active
