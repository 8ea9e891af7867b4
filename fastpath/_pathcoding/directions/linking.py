"""Directions under which given coefficients are cheap: link the large ones into paths."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.penalty import PathPenalty
from fastpath._shared.arrays import Floats

_DIGITS = 6  # Of a place in the order, so that rounding breaks no tie.


class Links:
    """The edges of a penalty's graph without their directions, and what each is worth.

    A path that goes on along an edge pays for the edge, and saves stopping and starting anew. An
    edge's `worth` is that saving as a share of the largest, and zero if it saves nothing.
    """

    def __init__(self, penalty: PathPenalty) -> None:
        self.penalty = penalty
        dag, ends = penalty.dag, (penalty.start_costs, penalty.stop_costs)
        reopening = sum(costs[np.isfinite(costs)].max(initial=0.0) for costs in ends)
        savings = np.maximum(reopening - penalty.arc_costs, 0.0)
        self.worth: Floats = savings / (savings.max(initial=0.0) or 1.0)
        one_way = sparse.csr_array((self.worth, dag.edges.T), shape=(dag.n_nodes, dag.n_nodes))
        self.matrix = one_way + one_way.T

    def directions_for(self, sizes: Floats) -> DAG:
        """Direct the edges along paths through the nodes of large size. They keep their order."""
        dag = self.penalty.dag
        linked = [node for path in self._paths(sizes) for node in self._cheaper_way(path)]
        place, weight = np.zeros(dag.n_nodes), np.zeros(dag.n_nodes)
        place[linked] = np.arange(len(linked))
        weight[linked] = (sizes[linked] / sizes.max()) ** 2
        # Any other node goes between its largest linked neighbours, where it can bridge them.
        total = self.matrix @ weight
        np.divide(
            self.matrix @ (weight * place), total, out=place, where=(weight == 0) & (total > 0)
        )
        order = np.argsort(place.round(_DIGITS), kind="stable")
        tails, heads = np.argsort(order)[dag.edges].T
        return replace(
            dag,
            edges=np.where((tails > heads)[:, None], dag.edges[:, ::-1], dag.edges),
            topological_order=order,
            reversed_edges=dag.edges[tails > heads],
            arbitrary_directions=True,
        )

    def _paths(self, sizes: Floats) -> list[list[int]]:
        """Join nodes greedily into disjoint paths, and return those, the heaviest first.

        In psi a link saves its worth times the smaller size of its ends. A node can have only two,
        so those go first that are a large share of all that their ends are offered.
        """
        edges = np.sort(self.penalty.dag.edges)
        savings = self.worth * sizes[edges].min(axis=1) / (sizes.max() or 1.0)
        edges, savings = edges[savings > 0], savings[savings > 0]
        offered = np.bincount(edges.ravel(), np.repeat(savings, 2))
        priority = savings * (savings[:, None] / offered[edges]).prod(axis=1)
        ending_at = {node: [node] for node in np.unique(edges).tolist()}
        for u, v in edges[np.argsort(-priority, kind="stable")].tolist():
            if u in ending_at and v in ending_at and ending_at[u] is not ending_at[v]:
                left, right = ending_at.pop(u), ending_at.pop(v)
                path = left if left[-1] == u else left[::-1]
                path += right if right[0] == v else right[::-1]
                ending_at[path[0]] = ending_at[path[-1]] = path
        paths = [path for end, path in ending_at.items() if end == path[0] and len(path) > 1]
        return sorted(paths, key=lambda path: -sizes[path].sum())

    def _cheaper_way(self, path: list[int]) -> list[int]:
        start, stop = self.penalty.start_costs, self.penalty.stop_costs
        backwards = start[path[-1]] + stop[path[0]] < start[path[0]] + stop[path[-1]]
        return path[::-1] if backwards else path
