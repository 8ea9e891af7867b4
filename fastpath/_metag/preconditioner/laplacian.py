"""The preconditioner for the Laplacian alone, where every term is a number."""

from collections.abc import Callable

import numpy as np

from fastpath._metag.graph import TaskGraph
from fastpath._metag.preconditioner.nested_sets import nested_sets
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import row_kernel


def laplacian_preconditioner(graph: TaskGraph, conductance: Floats) -> Callable[[Floats], Floats]:
    """Return an approximate inverse of the Laplacian, for forces that sum to zero."""
    sets, m = nested_sets(graph, conductance), graph.n_tasks
    terms = 1.0 / sets.cuts[:-1]
    terms[m:] -= 1.0 / sets.covered[m:-1]

    def precondition(forces: Floats) -> Floats:
        totals = np.zeros((len(sets.parents), forces.shape[1]))
        totals[:m] = forces
        _up_and_down(sets.parents, terms, totals)
        return totals[:m]

    return precondition


@row_kernel
def _up_and_down(parents: Ints, terms: Floats, totals: Floats) -> None:
    d = totals.shape[1]
    for node in range(len(terms)):
        for k in range(d):
            totals[parents[node], k] += totals[node, k]
    totals[-1] = 0.0
    for node in range(len(terms) - 1, -1, -1):
        for k in range(d):
            totals[node, k] = terms[node] * totals[node, k] + totals[parents[node], k]
