"""The names of nodes: checking them, and finding them among other labels."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series, is_pandas_like_series

from fastpath._shared.arrays import Ints
from fastpath._shared.inputs.labels import (
    MISSING_AS_TEXT,
    check_labels,
    declared_levels,
    find_labels,
    is_missing,
    pack_labels,
)
from fastpath._shared.inputs.match import Axis, as_text, match

Names = tuple[Hashable, ...]

# How databases write a missing name. As a node, it would link nodes that are not related.
PLACEHOLDERS = MISSING_AS_TEXT | {"NA", "N/A", "None", "null", "NULL", "-"}


def is_blank(name: Any) -> bool:
    """Say whether this is an empty cell of a table."""
    return not name.strip() if isinstance(name, str) else is_missing(name)


def distinct_names(argument: str, names: Iterable[Hashable]) -> Names:
    """Return the names as plain Python values, unless one is repeated or missing."""
    names = names.to_pylist() if hasattr(names, "to_pylist") else names
    labels = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    if blank := [name for name in labels if is_blank(name)]:
        raise ValueError(f"{argument} has a missing or empty name, {blank[0]!r}. Remove it.")
    if len(set(labels)) < len(labels):
        raise ValueError(f"{argument} repeats {Counter(labels).most_common(1)[0][0]!r}.")
    return labels


def check_names(names: Names, *sources: Any) -> None:
    """Refuse one node written in two ways, or no node at all, unless a source declares them."""
    declared = [level for source in sources for level in declared_levels(source)]
    check_labels("The graph", pack_labels(list(names)), declared, gaps=PLACEHOLDERS)


def find_nodes(nodes: Iterable[Hashable], wanted: Iterable[Hashable]) -> Ints:
    """Return the id of the node with each wanted name, compared as text, or else -1."""
    return find_labels(map(as_text, wanted), map(as_text, nodes))


def match_nodes(nodes: Axis, given: Axis, way_out: str) -> Ints:
    """Return the position of each node in `given`. Nodes without names are positions themselves."""
    nodes, given = nodes.as_text(), given.as_text()
    if nodes.names is not None:
        return match(nodes, given, way_out)
    if given.is_named and set(given.names) == set(map(str, range(nodes.size))):
        raise ValueError(
            f"The graph has no names, and {given.what} are labelled by node id but are out of "
            "order. Sort them, or pass an array to go by position."
        )
    return match(nodes, given._replace(names=None), way_out)


def node_positions(argument: str, values: Any, n_nodes: int, names: Names | None) -> Ints | None:
    """Return where each node is in a series, or among a frame's columns; None for an array."""
    if isinstance(values, np.ndarray):
        return None
    if is_into_dataframe(values):
        given = Axis.named(f"the columns of {argument}", nw.from_native(values).columns)
    elif is_into_series(values):
        labels = values.index if is_pandas_like_series(values) else None
        given = Axis(f"the entries of {argument}", len(values), labels)
    else:
        return None
    way_out = "Label them with dag.names, or pass an array in that order."
    return match_nodes(Axis("the nodes of dag", n_nodes, names), given, way_out)


def numbering_hint(edges: Ints, n_expected: int) -> str:
    """Return a sentence on why the ids in `edges` run past `n_expected` nodes, if they do."""
    if not edges.size or edges.max() < n_expected:
        return ""
    if edges.min() >= 1 and edges.max() == n_expected:
        return " The ids look 1-based, as in R or MATLAB: subtract 1 from them."
    return (
        f" Numbers in an edge list are positions, from 0. If ids such as {int(edges.max())} are "
        "labels, pass them as strings, as in edges.astype(str)."
    )
