"""Currents in a network of conductances: the values x, with x[0] = 0, at which they balance.

An edge carries `flow - conductance * (x[head] - x[tail])`, so the equations are a grounded
Laplacian. Without unknown 0 the graphs met here are close to forests, so conjugate gradients
preconditioned by a spanning forest need few steps, often one.
"""

from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Records, as_int
from fastpath._shared.jit import inner_kernel

MAX_STEPS = 2000  # Keeps a call short. The next Newton step carries on from where this stopped.
EDGE = np.dtype([("tail", "u4"), ("head", "u4"), ("conductance", "f8")], align=True)
UNKNOWN = np.dtype(
    [
        ("value", "f8"),
        ("residual", "f8"),
        ("degree", "f8"),  # The conductance of all its edges.
        ("leak", "f8"),  # That of its edges outside the forest, and through eliminated unknowns.
        ("leader", "u4"),  # For union-find.
        ("n_links", "u4"),  # Its edges in the forest that are not yet eliminated.
        ("links", "u4"),  # The xor of their numbers, which names the last one.
        ("position", "u4"),  # In the order of elimination.
    ],
    align=True,
)
# An unknown again, at its position in the order of elimination.
ROW = np.dtype(
    [
        ("above", "u8"),  # The neighbour in the forest that goes later; 0, a dummy, above a root.
        ("inverse_pivot", "f8"),  # These two are the forest's LDL factors.
        ("coupling", "f8"),
        *((name, "f8") for name in ("solution", "residual", "smoothed", "direction", "product")),
    ],
    align=True,
)


class Laplacian(NamedTuple):
    """The unknowns, the edges that do not touch unknown 0, and the rows of the system."""

    unknowns: Records
    edges: Records
    rows: Records


def new_laplacian(n_unknowns: int, n_edges: int) -> Laplacian:
    unknowns, rows = np.empty(n_unknowns, UNKNOWN), np.empty(n_unknowns, ROW)
    return Laplacian(unknowns, np.empty(n_edges, EDGE), rows)


@inner_kernel
def clear(unknown: Records, index: int) -> None:
    """Start an unknown with no edges."""
    unknown.residual = unknown.degree = unknown.leak = 0.0
    unknown.leader, unknown.n_links, unknown.links, unknown.position = index, 0, 0, 0


@inner_kernel
def add_edge(
    system: Laplacian, n_edges: int, tail: int, head: int, flow: float, conductance: float
) -> int:
    """Add an edge that carries `flow` at x = 0, and return the new number of stored edges."""
    for end, inflow in (system.unknowns[head], flow), (system.unknowns[tail], -flow):
        end.residual += inflow
        end.degree += conductance
        end.leak += conductance * (min(tail, head) == 0)
    edge = system.edges[n_edges]
    edge.tail, edge.head, edge.conductance = tail, head, conductance
    return n_edges + (min(tail, head) > 0)


@inner_kernel
def leader(sets: Records, i: int) -> int:
    """The name of the set that holds i, by union-find on the field `leader`."""
    while sets[i].leader != i:
        sets[i].leader = sets[sets[i].leader].leader
        i = sets[i].leader
    return i


@inner_kernel
def _choose_forest(unknowns: Records, edges: Records) -> int:
    """Move the edges of a spanning forest to the front, and return their number."""
    n_links = 0
    for edge in edges:
        tail, head, conductance = edge.tail, edge.head, edge.conductance
        first, second = leader(unknowns, tail), leader(unknowns, head)
        if first == second:
            unknowns[tail].leak += conductance
            unknowns[head].leak += conductance
            continue
        unknowns[max(first, second)].leader = min(first, second)
        link = edges[n_links]
        edge.tail, edge.head, edge.conductance = link.tail, link.head, link.conductance
        link.tail, link.head, link.conductance = tail, head, conductance
        for end in unknowns[tail], unknowns[head]:
            end.n_links += 1
            end.links ^= n_links
        n_links += 1
    return n_links


@inner_kernel
def _factorise(unknowns: Records, edges: Records, rows: Records) -> None:
    """Eliminate the forest's leaves in turn. Pivots are sums, so no digits cancel."""
    count = 0
    for first in range(1, len(unknowns)):
        i = first
        while 0 < i <= first and unknowns[i].n_links <= 1:
            leaf, above, conductance = unknowns[i], 0, 0.0
            if leaf.n_links == 1:
                link = edges[leaf.links]
                above, conductance = as_int(link.tail ^ link.head) ^ i, link.conductance
                unknowns[above].n_links -= 1
                unknowns[above].links ^= leaf.links
            count += 1
            leaf.position, row = count, rows[count]
            row.above, row.inverse_pivot = above, 1.0 / (leaf.leak + conductance)
            row.smoothed = row.residual = leaf.residual
            row.coupling = conductance * row.inverse_pivot
            unknowns[above].leak += row.coupling * leaf.leak
            i = above
    for i in range(1, len(rows)):
        rows[i].above = unknowns[rows[i].above].position


@inner_kernel
def _precondition(rows: Records) -> float:
    """Solve the forest's system for `smoothed`, in place; return its product with the residual."""
    for i in range(1, len(rows)):
        rows[rows[i].above].smoothed += rows[i].smoothed * rows[i].coupling
    rows[0].smoothed = energy = 0.0
    for i in range(len(rows) - 1, 0, -1):
        row = rows[i]
        row.smoothed = row.smoothed * row.inverse_pivot + rows[row.above].smoothed * row.coupling
        energy += row.smoothed * row.residual
    return energy


@inner_kernel
def _conjugate_gradients(rows: Records, others: Records, accuracy: float) -> None:
    """Fill `solution`. `others` are the edges off the forest.

    The matrix is the forest's less the entries of those edges. The forest's matrix turns
    `smoothed` into the residual, so its `product` with the direction follows by recurrence.
    """
    energy, free = _precondition(rows), rows[1:]
    for row in rows:
        row.solution, row.direction, row.product = row.smoothed * (len(others) == 0), 0.0, 0.0
    enough, momentum, n_steps = accuracy**2 * energy, 0.0, 0
    while len(others) > 0 and energy > enough and n_steps < min(2 * len(rows), MAX_STEPS):
        curvature = 0.0
        for row in free:
            row.direction = row.smoothed + momentum * row.direction
            row.smoothed = row.product = row.residual + momentum * row.product
            curvature += row.product * row.direction
        for edge in others:
            tail, head = rows[edge.tail], rows[edge.head]
            tail.smoothed -= edge.conductance * head.direction
            head.smoothed -= edge.conductance * tail.direction
            curvature -= 2.0 * edge.conductance * tail.direction * head.direction
        step = energy / curvature
        for row in free:
            row.solution += step * row.direction
            row.smoothed = row.residual = row.residual - step * row.smoothed
        previous, energy = energy, _precondition(rows)
        momentum = energy / previous
        n_steps += 1


@inner_kernel
def solve(system: Laplacian, n_unknowns: int, n_edges: int, accuracy: float) -> bool:
    """Set each unknown's `value`, reducing the error by `accuracy`; say whether it is exact."""
    unknowns, edges = system.unknowns[:n_unknowns], system.edges[:n_edges]
    rows, others = system.rows[:n_unknowns], edges[_choose_forest(unknowns, edges) :]
    _factorise(unknowns, edges, rows)
    for edge in others:
        edge.tail, edge.head = unknowns[edge.tail].position, unknowns[edge.head].position
    _conjugate_gradients(rows, others, accuracy)
    for unknown in unknowns:
        unknown.value = rows[unknown.position].solution
    return len(others) == 0
