"""From a DAG and the user's costs to the network that the kernels work on."""

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.dag.graph import DAG
from fastpath._pathcoding.dag.names import node_positions
from fastpath._pathcoding.flow.network import Detours, Network, build_network
from fastpath._shared.arrays import Floats, Ints

# The kernels square sums of costs, which must neither overflow nor vanish.
SMALLEST_COST, LARGEST_COST = 1e-50, 1e50


def check_costs(name: str, costs: ArrayLike, dag: DAG) -> Floats:
    """Return a private, read-only array of one cost for each arc, or each node, of `dag`."""
    size, item = (dag.n_arcs, "arc") if name == "arc_costs" else (dag.n_nodes, "node")
    if np.asarray(costs).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a real number or an array of them.")
    values = np.array(costs, dtype=np.float64)
    if values.shape not in ((), (size,)):
        raise ValueError(
            f"{name} must be one number, or one for each {item} of the graph: expected shape "
            f"({size},), got {values.shape}."
        )
    extreme = (
        (values > 0) & (values < np.inf) & ((values < SMALLEST_COST) | (values > LARGEST_COST))
    )
    for wrong, rule in (
        (~(values >= 0), "must not be negative or NaN"),
        (extreme, f"must be 0, infinite, or between {SMALLEST_COST:g} and {LARGEST_COST:g}"),
    ):
        if wrong.any():
            where = f" at {item} {wrong.argmax()}" if values.ndim else ""
            raise ValueError(f"{name} {rule}, got {values.flat[wrong.argmax()]}{where}.")
    if item == "node" and (positions := node_positions(name, costs, size, dag.names)) is not None:
        values = values[positions]
    return np.broadcast_to(values, size)


def network_of(dag: DAG, start: Floats, arc: Floats, stop: Floats) -> tuple[Network, Detours, Ints]:
    """The network of `dag`, its detours, and the id in `dag` of each of its nodes."""
    order = dag.topological_order
    rank = np.empty(dag.n_nodes, dtype=np.int64)
    rank[order] = np.arange(dag.n_nodes)
    network, detours, kept = build_network(
        rank[dag.edges[:, 0]], rank[dag.edges[:, 1]], arc, start[order], stop[order]
    )
    return network, detours, order[kept]
