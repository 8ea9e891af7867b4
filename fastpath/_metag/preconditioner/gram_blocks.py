"""The preconditioner's terms from Gram matrices. Task i's is `grams[i % len(grams)]`."""

from collections.abc import Callable

import numpy as np

from fastpath._metag.cholesky import FLOPS_PER_CALL, INFLATION
from fastpath._metag.preconditioner.block_kernels import factor_shifted, substitute
from fastpath._metag.preconditioner.nested_sets import NestedSets
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import row_kernel

# Share of the diagonal that covers a Gram matrix's rounding errors: they grow as the root of the
# number of rows, times EPSILON.
GRAM_ROUNDING = 1e-11


def gram_preconditioner(
    grams: Floats, ridge: float, sets: NestedSets, m: int
) -> Callable[[Floats], Floats]:
    """Return the preconditioner, as a map from forces on the `m` tasks to moves."""
    n, d = len(sets.parents), grams.shape[1]
    factors = np.empty((2 * n - m, d * (d + 1) // 2))  # Those with `covered` come last.
    sums, ridges, scratch = np.zeros((n - m, d, d)), np.zeros(n), np.empty((d, d))
    ridges[:m] = ridge
    for start, stop in _pieces(n, d):
        _factor_sets(grams, sums, ridges, sets, start, stop, factors, scratch)
    totals, missed = np.empty((n - m, d)), np.empty(d)

    def precondition(forces: Floats) -> Floats:
        moves = np.empty((m, d))
        _solve_sets(factors, sets.parents, forces, totals, missed, moves)
        return moves

    return precondition


def block_solver(grams: Floats, ridge: float) -> Callable[[Floats], Floats] | None:
    """Return the map from forces f to `inv(A_i) @ f[i]`, unless an A_i may be singular.

    It inverts matrices that are below the A_i by more than their rounding errors.
    """
    n, d = grams.shape[:2]
    factors, scratch = np.empty((n, d * (d + 1) // 2)), np.empty((d, d))
    for start, stop in _pieces(n, d):
        if not _factor_deflated(grams[start:stop], ridge, factors[start:], scratch):
            return None

    def solve(forces: Floats) -> Floats:
        _solve_each(factors, moves := forces.copy())
        return moves

    return solve


def _pieces(n: int, d: int) -> list[tuple[int, int]]:
    size = 1 + int(FLOPS_PER_CALL / (d + 10) ** 3)  # The 10 stands for the cost of the loops.
    return [(start, min(start + size, n)) for start in range(0, n, size)]


@row_kernel
def _factor_sets(
    grams: Floats,
    sums: Floats,
    ridges: Floats,
    sets: NestedSets,
    start: int,
    stop: int,
    factors: Floats,
    scratch: Floats,
) -> None:
    n, m, stretch = len(ridges), len(ridges) - len(sums), 1.0 + INFLATION
    for node in range(start, stop):
        # Invariant: `sums` and `ridges` hold all that the nodes before this one add to them.
        gram = grams[node % len(grams)] if node < m else sums[node - m]
        shift = ridges[node] + sets.cuts[node]
        factor_shifted(gram, shift, stretch, scratch, factors[node])
        if node >= m:
            shift = ridges[node] + sets.covered[node]
            factor_shifted(gram, shift, stretch, scratch, factors[n + node - m])
        parent = sets.parents[node]
        if parent != node:
            ridges[parent] += ridges[node]
            total = sums[parent - m]
            for j in range(len(gram)):
                for k in range(j + 1):
                    total[j, k] += gram[j, k]


@row_kernel
def _solve_sets(
    factors: Floats,
    parents: Ints,
    forces: Floats,
    totals: Floats,
    missed: Floats,
    moves: Floats,
) -> None:
    """Sum the forces up the tree. Then turn each total into a move, and pass it down."""
    n, m, d = len(parents), len(forces), forces.shape[1]
    totals[:] = 0.0
    for node in range(n - 1):
        own, above = forces[node] if node < m else totals[node - m], totals[parents[node] - m]
        for k in range(d):
            above[k] += own[k]
    for node in range(n - 1, m - 1, -1):
        own, above = totals[node - m], totals[parents[node] - m]
        for k in range(d):
            missed[k] = own[k]
        substitute(factors[node], own)
        substitute(factors[n + node - m], missed)
        for k in range(d):
            own[k] += (above[k] if node < n - 1 else 0.0) - missed[k]
    for task in range(m):
        own, above = moves[task], totals[parents[task] - m]
        for k in range(d):
            own[k] = forces[task, k]
        substitute(factors[task], own)
        for k in range(d):
            own[k] += above[k]


@row_kernel
def _factor_deflated(grams: Floats, ridge: float, factors: Floats, scratch: Floats) -> bool:
    for i in range(len(grams)):
        if not factor_shifted(grams[i], ridge, 1.0 - GRAM_ROUNDING, scratch, factors[i]):
            return False
    return True


@row_kernel
def _solve_each(factors: Floats, vectors: Floats) -> None:
    for i in range(len(vectors)):
        substitute(factors[i % len(factors)], vectors[i])
