"""The kernels of the active-set method: atoms enter, weights move, and atoms leave."""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.longest_paths import label_exits, trace_path
from fastpath._pathcoding.flow.network import Network
from fastpath._pathcoding.solvers.cholesky import (
    add_multiple,
    algebra,
    append,
    clear,
    copy,
    dot,
    inlined,
    remove,
    solve_transposed,
    solve_upper,
)
from fastpath._shared.arrays import Bools, Floats, Ints, as_int
from fastpath._shared.jit import row_kernel

_HEAVY = 1e3  # The ratio of curvatures at which a node may be left out of an entering atom.
_DOUBTFUL = 1e-2  # A careful factor computes any smaller squared pivot again.
_PROJECTIONS = 3  # Each wins back the digits that the one before lost.
_TINY_PIVOT = 1e-200  # For an atom whose features are all zero.
COST, WEIGHT, MOVE, SLOPE = range(4)  # The columns of `ActiveSet.atoms`.


class Quadratic(NamedTuple):
    """`gradient.d + d'(H + l2)d/2 + alpha*psi(w + d)` in a change d; `w + d >= 0` if `positive`."""

    rows: Floats  # H itself, or a root R with `H = R @ R.T`.
    is_root: bool
    is_careful: bool  # Whether to factorise the root's images, and not their products.
    l2: float
    diagonal: Floats  # Of `H + l2`.
    alpha: float
    positive: bool
    free: Bools  # The nodes that cost nothing to cover. Each is an atom by itself.
    noise: Floats  # Gradients below this are rounding errors.
    tol: float  # An atom enters if it gains more than 1 + tol times its cost.


class ActiveSet(NamedTuple):
    """Atoms laid out as in `Atoms`, with room for more, and the factor of their Gram matrix."""

    bounds: Ints
    nodes: Ints
    signs: Floats
    atoms: Floats  # MOVE is that of the weight since it was last counted in the gradient.
    images: Floats  # Each atom times `rows`.
    factor: Floats
    step: Floats
    pending: Floats  # The image of the moves that are on their way into the gradient.
    gradient: Floats
    change: Floats  # Of w, as a sum of moves: it has digits that the weights have no room for.
    gain: Floats
    label: Floats


@row_kernel
def pivot(
    problem: Quadratic,
    network: Network,
    active: ActiveSet,
    floor: float,
    size: int,
    n_waiting: int,
    count: int,
) -> tuple[int, int, bool]:
    """Let `count` atoms enter: first those that wait behind the active ones, then the best.

    Returns the new size, how many still wait, and whether no atom is left that would gain. No
    squared pivot is below `floor` times the sum of the diagonal over its atom.
    Invariant: after `_descend` the weights are positive and optimal for the active atoms.
    """
    bounds, has_entered = active.bounds, False
    while True:
        if n_waiting == 0:
            size, has_last_left = _descend(problem, active, size)
            if has_entered and has_last_left:  # Only rounding errors can cause that.
                return size, n_waiting, True
            is_full = size == len(active.atoms) or len(active.nodes) - bounds[size] < len(
                active.gain
            )
            if count == 0 or is_full:
                return size, n_waiting, False
            if not _write_best_atom(problem, network, active, size):
                return size, n_waiting, True
            has_entered = True
        elif count == 0:
            return size, n_waiting, False
        _enter(problem, active, size, floor)
        size, n_waiting, count = size + 1, max(n_waiting - 1, 0), count - 1


@inlined
def _write_best_atom(problem: Quadratic, network: Network, active: ActiveSet, size: int) -> bool:
    """Put the atom that should enter behind the active ones, and say whether there is one."""
    gain, gradient, end = active.gain, active.gradient, active.bounds[size]
    path, price = active.nodes[end:], problem.alpha * (1 + problem.tol)
    length, cost, best_fall = 0, 0.0, 0.0
    for j in range(len(gain)):
        gain[j] = max(
            (-gradient[j] if problem.positive else abs(gradient[j])) - problem.noise[j], 0
        )
        if not problem.free[j]:
            gain[j] /= price
        elif gain[j] * gain[j] > best_fall * problem.diagonal[j]:
            path[0], length, best_fall = j, 1, gain[j] * gain[j] / problem.diagonal[j]
    if length == 0:
        last, profit = label_exits(network, gain, active.label)
        if not profit > 0:
            return False
        length, cost = trace_path(network, active.label, last, path)
    limit = _heaviest_kept(problem.diagonal, gain, path[:length], cost)
    for e in range(length):
        j = path[e]
        if gain[j] > 0 and problem.diagonal[j] <= limit:
            active.nodes[end], active.signs[end] = j, 1.0 if gradient[j] < 0 else -1.0
            end += 1
    active.bounds[size + 1], active.atoms[size, COST], active.atoms[size, WEIGHT] = end, cost, 0.0
    return True


@inlined
def _heaviest_kept(diagonal: Floats, gain: Floats, path: Ints, cost: float) -> float:
    """Return the curvature above which the path's nodes are better left out of its atom.

    Otherwise the tiny coefficient of a column in large units would be the difference of two atoms'
    weights, and that column would drown the others in the Gram matrix.
    """
    limit, best_limit, best_fall = np.inf, np.inf, 0.0
    while limit > 0:
        profit, curvature, heaviest = -cost, 0.0, 0.0
        for j in path:
            if gain[j] > 0 and diagonal[j] <= limit:
                profit, curvature = profit + gain[j], curvature + diagonal[j]
                heaviest = max(heaviest, diagonal[j])
        if profit <= 0:
            break
        if profit * profit > best_fall * curvature:
            best_limit, best_fall = limit, profit * profit / curvature
        limit = heaviest / _HEAVY
    return best_limit


@algebra
def _along(active: ActiveSet, i: int, vector: Floats) -> float:
    """Return the inner product of atom i with a vector over the nodes."""
    total = 0.0
    for e in range(active.bounds[i], active.bounds[i + 1]):
        total += active.signs[e] * vector[active.nodes[e]]
    return total


@inlined
def _enter(problem: Quadratic, active: ActiveSet, size: int, floor: float) -> None:
    """Give atom number `size` its image and its place in the factor."""
    image, ridge, magnitude = active.images[size], active.label, 0.0
    clear(image)
    clear(ridge)
    for e in range(active.bounds[size], active.bounds[size + 1]):
        j, sign = active.nodes[e], active.signs[e]
        magnitude, ridge[j] = magnitude + abs(sign) * problem.diagonal[j], problem.l2 * sign
        add_multiple(image, sign, problem.rows[j])
    for i in range(size + 1):
        product = dot(image, active.images[i]) if problem.is_root else _along(active, i, image)
        active.step[i] = product + _along(active, i, ridge) if problem.l2 else product
    active.atoms[size, MOVE], floor = 0.0, floor * magnitude + _TINY_PIVOT
    append(active.factor, size, active.step, floor)
    if problem.is_careful and active.factor[size, size] < np.sqrt(_DOUBTFUL * magnitude):
        _orthogonalize(active, size, floor)


@inlined
def _orthogonalize(active: ActiveSet, size: int, floor: float) -> None:
    """Compute the factor's last column from what the other images leave of the last one."""
    rest, step, factor = active.pending, active.step, active.factor  # Nothing is pending here.
    add_multiple(rest, 1.0, active.images[size])
    for projection in range(_PROJECTIONS):
        for i in range(size):
            step[i] = dot(rest, active.images[i])
        solve_transposed(factor, size, step)
        for i in range(size):
            factor[i, size] = factor[i, size] + step[i] if projection else step[i]
        solve_upper(factor, size, step)
        for i in range(size):
            add_multiple(rest, -step[i], active.images[i])
    factor[size, size] = np.sqrt(max(dot(rest, rest), floor))
    clear(rest)


@inlined
def _descend(problem: Quadratic, active: ActiveSet, size: int) -> tuple[int, bool]:
    """Take Newton steps on the weights, dropping any atom that blocks, until a step is full.

    Returns the new size, and whether the last atom is among those dropped.
    """
    atoms, step, has_last_left = active.atoms, active.step, False
    for i in range(size):
        atoms[i, SLOPE] = problem.alpha * atoms[i, COST] + _along(active, i, active.gradient)
    while True:
        for i in range(size):
            step[i] = -atoms[i, SLOPE]
        solve_transposed(active.factor, size, step)
        solve_upper(active.factor, size, step)
        length, blocker = 1.0, as_int(-1)
        for i in range(size):
            if step[i] < 0 and atoms[i, WEIGHT] + length * step[i] <= 0:
                length, blocker = atoms[i, WEIGHT] / -step[i], i
        for i in range(size):
            atoms[i, WEIGHT] = max(atoms[i, WEIGHT] + length * step[i], 0.0)
            atoms[i, MOVE] += length * step[i]
            atoms[i, SLOPE] *= 1 - length
        if blocker < 0:
            break
        _count_move(problem, active, blocker)
        _leave(active, size, blocker)
        size, has_last_left = size - 1, has_last_left or blocker == size - 1
    for i in range(size):
        _count_move(problem, active, i)
    gradient, pending = active.gradient, active.pending
    for j in range(len(gradient)):
        gradient[j] += dot(problem.rows[j], pending) if problem.is_root else pending[j]
    clear(pending)
    return size, has_last_left


@algebra
def _count_move(problem: Quadratic, active: ActiveSet, i: int) -> None:
    """Summing moves, and not weights, keeps the gradient's rounding errors as small as the step."""
    move, active.atoms[i, MOVE] = active.atoms[i, MOVE], 0.0
    add_multiple(active.pending, move, active.images[i])
    for e in range(active.bounds[i], active.bounds[i + 1]):
        active.change[active.nodes[e]] += move * active.signs[e]
        active.gradient[active.nodes[e]] += problem.l2 * move * active.signs[e]


@inlined
def _leave(active: ActiveSet, size: int, gone: int) -> None:
    """Drop an atom, and move up those behind it."""
    remove(active.factor, size, gone)
    bounds, length = active.bounds, active.bounds[gone + 1] - active.bounds[gone]
    for e in range(bounds[gone], bounds[size] - length):
        active.nodes[e], active.signs[e] = active.nodes[e + length], active.signs[e + length]
    for i in range(gone, size - 1):
        bounds[i + 1] = bounds[i + 2] - length
        copy(active.atoms[i], active.atoms[i + 1])
        copy(active.images[i], active.images[i + 1])
