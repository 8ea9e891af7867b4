from fastpath._pathcoding.dag.order import adjacency_matrix  # noqa: F401
