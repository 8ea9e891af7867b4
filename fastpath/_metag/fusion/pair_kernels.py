"""Passes over pairs of tasks. None stores a vector for a pair, so memory does not grow with d.

Pair e joins tasks `heads[e]` and `tails[e]`, and x_e is `points[head] - points[tail]`. A loop
over a few features does not vectorise, so a complete graph can also be swept along its tails.
"""

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import bare_kernel, row_kernel


@row_kernel
def pair_dots(heads: Ints, tails: Ints, dots: Floats, points: Floats, others: Floats) -> None:
    """Set `dots[e]` to the product of pair e's differences in `points` and in `others`."""
    for e in range(len(heads)):
        i, j = heads[e], tails[e]
        total = 0.0
        for k in range(points.shape[1]):
            total += (points[i, k] - points[j, k]) * (others[i, k] - others[j, k])
        dots[e] = total


@row_kernel
def add_all_dots(dots: Floats, points: Floats, others: Floats) -> None:
    """As `pair_dots`, for all pairs in order, with a row of `points` for each feature."""
    m, first = points.shape[1], 0
    for i in range(m - 1):
        own = dots[first : first + m - 1 - i]
        for k in range(len(points)):
            x, xs, y, ys = points[k, i], points[k, i + 1 :], others[k, i], others[k, i + 1 :]
            for j in range(len(own)):
                own[j] += (x - xs[j]) * (y - ys[j])
        first += len(own)


@row_kernel
def add_all_forces(conductance: Floats, points: Floats, out: Floats) -> None:
    """As `add_forces`, for all pairs in order, with a row of `points` for each feature."""
    m, first = points.shape[1], 0
    for i in range(m - 1):
        own = conductance[first : first + m - 1 - i]
        for k in range(len(points)):
            x, xs, at_tails, total = points[k, i], points[k, i + 1 :], out[k, i + 1 :], 0.0
            for j in range(len(own)):
                force = own[j] * (x - xs[j])
                at_tails[j] -= force
                total += force
            out[k, i] += total
        first += len(own)


@row_kernel
def add_forces(heads: Ints, tails: Ints, conductance: Floats, points: Floats, out: Floats) -> None:
    """Add the force `conductance[e] * x_e` to the head of each pair, and take it from the tail."""
    for e in range(len(heads)):
        i, j, spring = heads[e], tails[e], conductance[e]
        for k in range(points.shape[1]):
            force = spring * (points[i, k] - points[j, k])
            out[i, k] += force
            out[j, k] -= force


@row_kernel
def add_hessian_product(
    heads: Ints,
    tails: Ints,
    conductance: Floats,
    softening: Floats,
    points: Floats,
    step: Floats,
    out: Floats,
) -> None:
    """As `add_forces`, for the force `(conductance[e] * I - softening[e] * x_e x_e') s_e`."""
    d = points.shape[1]
    for e in range(len(heads)):
        i, j, spring = heads[e], tails[e], conductance[e]
        relief = 0.0
        if softening[e] != 0.0:
            for k in range(d):
                relief += (points[i, k] - points[j, k]) * (step[i, k] - step[j, k])
            relief *= softening[e]
        for k in range(d):
            force = spring * (step[i, k] - step[j, k]) - relief * (points[i, k] - points[j, k])
            out[i, k] += force
            out[j, k] -= force


@bare_kernel
def merge_pairs(
    heads: Ints,
    tails: Ints,
    weights: Floats,
    groups: Ints,
    scratch: Ints,
    new_ends: Ints,
    new_weights: Floats,
) -> int:
    """List the pairs between groups, with parallel ones added up. Count them.

    `scratch` holds -1 once for each pair, and twice for each group.
    """
    n, n_groups = len(heads), (len(scratch) - len(heads)) // 2
    next_pair, first_pair, slot_of_tail = scratch[:n], scratch[n:], scratch[n + n_groups :]
    for e in range(n):  # Chain the pairs that leave a group by their lower group.
        i, j = groups[heads[e]], groups[tails[e]]
        if i != j:
            next_pair[e] = first_pair[min(i, j)]
            first_pair[min(i, j)] = e
    count = 0
    for head in range(n_groups):
        # Invariant: a slot at or after `start` belongs to this head.
        start, e = count, first_pair[head]
        while e >= 0:
            tail = max(groups[heads[e]], groups[tails[e]])
            if slot_of_tail[tail] < start:
                slot_of_tail[tail] = count
                new_ends[0, count], new_ends[1, count] = head, tail
                count += 1
            new_weights[slot_of_tail[tail]] += weights[e]
            e = next_pair[e]
    return count
