"""Values given for the nodes of a graph, and which of them belongs to which node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.dag.graph import DAG
from fastpath._pathcoding.dag.names import node_positions
from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.checks import check_finite


class Signals(NamedTuple):
    """One signal or a row for each, as given, and the position of each node along the last axis."""

    values: Floats
    positions: Ints | None  # None if they are 0, 1, 2 and so on.

    def by_node(self) -> Floats:
        """The values in the order of the nodes' ids."""
        return self.values if self.positions is None else self.values.take(self.positions, axis=-1)

    def as_given(self, by_node: Floats) -> Floats:
        """Put a result for these signals back in their order."""
        return by_node if self.positions is None else by_node[..., np.argsort(self.positions)]


def read_signals(name: str, signals: ArrayLike, dag: DAG, *, batched: bool = True) -> Signals:
    """Check a signal, or a batch of them, and match its labels to the nodes."""
    values, p = check_finite(name, signals), dag.n_nodes
    if values.shape[-1:] != (p,) or values.ndim > 1 + batched:
        shapes = f"({p},) or (n_signals, {p})" if batched else f"({p},)"
        raise ValueError(
            f"{name} must have shape {shapes}, one entry for each node; got {values.shape}."
        )
    return Signals(values, node_positions(name, signals, p, dag.names))
