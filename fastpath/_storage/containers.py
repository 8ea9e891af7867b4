"""Collections: Python's own, and the arrays, graphs and frames of other libraries."""

from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas
from scipy import sparse
from sklearn.utils import Bunch

from fastpath._pathcoding.dag import is_networkx
from fastpath._storage.labels import Parts, pandas

BACKENDS: dict[str, Any] = {
    "polars": nw.Implementation.POLARS,
    "pyarrow": nw.Implementation.PYARROW,
}


def take_apart(value: Any) -> Parts | None:
    """Return the type and fields of a collection."""
    match value:
        case tuple():
            return "tuple", {"items": list(value)}
        case set() | frozenset():
            return "set" if isinstance(value, set) else "frozenset", {"items": list(value)}
        case range() | slice():
            fields = {"start": value.start, "stop": value.stop, "step": value.step}
            return type(value).__name__, fields
        case Mapping():
            kind = "bunch" if isinstance(value, Bunch) else "dict"
            return kind, {"keys": list(value), "values": list(value.values())}
        case np.ma.MaskedArray():
            return "masked", {"data": value.data, "mask": np.ma.getmaskarray(value)}
        case np.ndarray() if not value.dtype.names:
            return "objects", {"shape": list(value.shape), "items": value.ravel().tolist()}
        case _ if is_networkx(value):
            return "graph", {
                "directed": value.is_directed(),
                "multigraph": value.is_multigraph(),
                "nodes": list(value),
                "edges": [list(edge) for edge in value.edges(data="weight")],
            }
    if sparse.issparse(value):
        coo = value.tocoo()
        fields = {"shape": list(coo.shape), "coordinates": np.array(coo.coords), "data": coo.data}
        return "sparse", fields
    return _take_apart_pandas(value) or _take_apart_arrow(value)


def _take_apart_pandas(value: Any) -> Parts | None:
    if (pd := get_pandas()) is None:
        return None
    match value:
        case pd.DataFrame():  # By column, or large ids beside weights would become floats.
            data = [_column(column) for _, column in value.items()]
            return "table", {"index": list(value.index), "columns": list(value), "data": data}
        case pd.Series():
            return "series", {
                "index": list(value.index),
                "data": _column(value),
                "name": value.name,
            }
        case pd.Index() | pd.api.extensions.ExtensionArray():
            return "objects", {"shape": [len(value)], "items": list(value)}
    return None


def _column(series: Any) -> np.ndarray:
    return series.to_numpy(None if isinstance(series.dtype, np.dtype) else object)


def _take_apart_arrow(value: Any) -> Parts | None:
    """Polars and pyarrow."""
    found = nw.from_native(value, eager_only=True, allow_series=True, pass_through=True)
    if found is value or (library := found.implementation.value) not in BACKENDS:
        return None
    if isinstance(found, nw.Series):
        return "arrow_series", {"library": library, "name": found.name, "items": found.to_list()}
    return "arrow_table", {"library": library, "columns": found.to_dict(as_series=False)}


def _graph(directed: bool, multigraph: bool, nodes: list[Any], edges: list[Any]) -> Any:
    import networkx as nx  # Most models do without it.

    graph = [[nx.Graph, nx.MultiGraph], [nx.DiGraph, nx.MultiDiGraph]][directed][multigraph]()
    graph.add_nodes_from(nodes)
    graph.add_edges_from((u, v, {} if w is None else {"weight": w}) for u, v, w in edges)
    return graph


def _table(data: list[Any], index: list[Any], columns: list[Any]) -> Any:
    frame = pandas().DataFrame(dict(enumerate(data)), pandas().Index(index))
    return frame.set_axis(pandas().Index(columns), axis=1)


BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda items: tuple(items),
    "set": lambda items: set(items),
    "frozenset": lambda items: frozenset(items),
    "range": lambda start, stop, step: range(start, stop, step),
    "slice": lambda start, stop, step: slice(start, stop, step),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "bunch": lambda keys, values: Bunch(**dict(zip(keys, values, strict=True))),
    "masked": lambda data, mask: np.ma.masked_array(data, mask),
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "graph": _graph,
    "sparse": lambda shape, coordinates, data: sparse.csr_array((data, tuple(coordinates)), shape),
    "table": _table,
    "series": lambda data, index, name=None: pandas().Series(
        data, pandas().Index(index), name=name
    ),
    "arrow_series": lambda library, name, items: nw.new_series(
        name, items, backend=BACKENDS[library]
    ).to_native(),
    "arrow_table": lambda library, columns: nw.from_dict(
        columns, backend=BACKENDS[library]
    ).to_native(),
}
