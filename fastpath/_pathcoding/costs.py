from fastpath._pathcoding.dag.costs import check_costs, network_of  # noqa: F401
