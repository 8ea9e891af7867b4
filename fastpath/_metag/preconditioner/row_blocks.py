"""The preconditioner's terms from the rows themselves, for tasks with far more features."""

from collections.abc import Callable

import numpy as np

from fastpath._metag.cholesky import gram_of_rows, semidefinite_solver
from fastpath._metag.preconditioner.nested_sets import NestedSets
from fastpath._shared.arrays import Floats

# Woodbury's formula loses the ratio of a column's square to its shift. This leaves it six digits,
# even for a column in huge units, and lifts only directions that rounding would have spoiled.
LEAST_SHIFT = 1e-10

Solver = Callable[[Floats], Floats]


def row_preconditioner(
    roots: list[Floats], ridge: float, sets: NestedSets, pooled: Solver
) -> Solver:
    """Return the preconditioner, as a map from forces on the tasks to moves.

    `pooled` inverts the curvature of all tasks together.
    """
    m, root = len(roots), len(sets.parents) - 1
    members = [[node] if node < m else [] for node in range(root + 1)]
    terms = [(list(range(m)), 1.0, pooled)]
    for node, tasks in enumerate(members[:root]):
        members[sets.parents[node]] += tasks
        own, shift = [roots[task] for task in tasks], len(tasks) * ridge
        terms.append((tasks, 1.0, shifted_solver(own, shift + sets.cuts[node])))
        if node >= m:
            terms.append((tasks, -1.0, shifted_solver(own, shift + sets.covered[node])))

    def precondition(forces: Floats) -> Floats:
        moves = np.zeros_like(forces)
        for tasks, sign, solve in terms:
            moves[tasks] += sign * solve(forces[tasks].sum(axis=0))
        return moves

    return precondition


def shifted_solver(roots: list[Floats], shift: float) -> Solver:
    """Return the map from v to the solution x of (R'R + shift I) x = v, where R stacks `roots`."""
    stacked = np.vstack(roots)
    if len(stacked) >= stacked.shape[1]:
        matrix = gram_of_rows(stacked)
        matrix.flat[:: len(matrix) + 1] += shift
        return semidefinite_solver(matrix)
    shifts = shift + LEAST_SHIFT * np.einsum("ij,ij->j", stacked, stacked)
    stacked /= np.sqrt(shifts)
    matrix = gram_of_rows(stacked.T)
    matrix.flat[:: len(matrix) + 1] += 1.0
    solve_small, ends = semidefinite_solver(matrix), np.cumsum([len(root) for root in roots])

    def solve(vector: Floats) -> Floats:
        scaled = vector / shifts
        net_forces = solve_small(np.concatenate([root @ scaled for root in roots]))
        for root, end in zip(roots, ends, strict=True):
            vector = vector - net_forces[end - len(root) : end] @ root
        return vector / shifts

    return solve
