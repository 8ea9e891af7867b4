"""The `task_graph` argument, in each form that it may take."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from scipy import sparse

from fastpath._metag.fusion.graph import TaskGraph
from fastpath._shared.arrays import Ints
from fastpath._shared.checks import check_finite, check_memory
from fastpath._shared.inputs.labels import Labels, show_labels
from fastpath._shared.inputs.match import Axis, match
from fastpath._shared.inputs.table import Table, is_networkx

BYTES_PER_PAIR = 200  # The peak of a Newton step, in arrays of one number for each pair.
ASYMMETRY = 1e-10  # Relative. Rounding can leave so much in a matrix of distances or kernels.


def all_pairs(n_tasks: int) -> TaskGraph:
    """Return the graph of problem (3)."""
    n_pairs = n_tasks * (n_tasks - 1) // 2
    check_memory(
        BYTES_PER_PAIR * n_pairs,
        f"Joining all {n_pairs} pairs of {n_tasks} tasks",
        "Pass a sparse task_graph, such as each task's nearest neighbours",
    )
    heads, tails = map(np.ascontiguousarray, np.triu_indices(n_tasks, 1))
    return TaskGraph(n_tasks, heads, tails, np.ones(n_pairs))


def no_pairs(n_tasks: int) -> TaskGraph:
    """Return the graph in which every task stands alone."""
    nothing = np.zeros(0, dtype=np.int64)
    return TaskGraph(n_tasks, nothing, nothing, np.zeros(0))


def read_task_graph(task_graph: Any, tasks: Labels) -> TaskGraph:
    """Check `task_graph`, and return its pairs by their positions in `tasks`."""
    m = len(tasks)
    if task_graph is None:
        return all_pairs(m)
    matrix = _weight_matrix(task_graph, Axis.named("the tasks", tasks))
    if matrix.shape != (m, m):
        raise ValueError(
            f"task_graph has shape {matrix.shape}, but there are {m} tasks. It needs a row and a "
            "column of weights for each task, in the order of tasks_; a networkx graph or a "
            "data frame is matched by label instead."
        )
    entries = sparse.coo_array(matrix)
    weights = check_finite("task_graph", entries.data)
    if (negative := np.flatnonzero(weights < 0)).size:
        pair = tasks[[entries.row[negative[0]], entries.col[negative[0]]]]
        raise ValueError(f"task_graph has a negative weight between tasks {show_labels(pair)}.")
    matrix = sparse.csr_array((weights, entries.coords), shape=(m, m))
    rows, columns = (abs(matrix - matrix.T) > ASYMMETRY * abs(matrix + matrix.T)).nonzero()
    if len(rows):
        raise ValueError(
            "task_graph must be symmetric, but has two weights between tasks "
            f"{show_labels(tasks[[rows[0], columns[0]]])}. For a neighbour graph A, pass "
            "A.maximum(A.T)."
        )
    upper = sparse.triu(matrix, 1, format="csr")
    upper.eliminate_zeros()
    upper.sort_indices()
    heads, tails = (ends.astype(np.int64) for ends in upper.tocoo().coords)
    return TaskGraph(m, heads, tails, upper.data)


def _weight_matrix(task_graph: Any, tasks: Axis) -> Any:
    """Return a dense or sparse matrix in the order of `tasks_`."""
    if is_networkx(task_graph):
        from networkx import to_scipy_sparse_array

        nodes = Axis.named("the nodes of task_graph", task_graph)
        order = nodes.names[_positions(tasks, nodes)].tolist()
        return to_scipy_sparse_array(task_graph, nodelist=order, dtype=float)
    if is_into_dataframe(task_graph):
        table = Table(task_graph, "task_graph")
        headers = Axis.named("the columns of task_graph", table.labels or ())
        is_text = all(isinstance(header, str) for header in headers.names)
        rows = columns = _positions(tasks.as_text() if is_text else tasks, headers)
        if is_pandas_like_dataframe(task_graph):
            rows = _positions(tasks, Axis.named("the index of task_graph", task_graph.index))
        if table.shape[0] != table.shape[1] and rows is columns:
            raise ValueError(f"task_graph has shape {table.shape}, but must be square.")
        return table.matrix()[np.ix_(rows, columns)]
    return task_graph if sparse.issparse(task_graph) else check_finite("task_graph", task_graph)


def _positions(tasks: Axis, given: Axis) -> Ints:
    """The graph may have tasks that the rows lack, as it does in a fold."""
    way_out = "Label it with the tasks, or pass an array in the order of tasks_."
    return match(tasks, given, way_out, allow_others=True)
