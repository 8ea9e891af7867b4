from fastpath._pathcoding.dag.layout import COSTS, lay_out  # noqa: F401
