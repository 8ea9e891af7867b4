"""The graph over the features: reading it, ordering it, and laying it over X."""

from fastpath._pathcoding.dag.graph import DAG
from fastpath._pathcoding.dag.order import adjacency_matrix
from fastpath._shared.inputs.table import is_networkx

__all__ = ["DAG", "adjacency_matrix", "is_networkx"]
