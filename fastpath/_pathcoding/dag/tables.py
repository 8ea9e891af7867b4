"""Graphs in data frames: which columns hold the arcs, and which row goes with which column."""

import re
from itertools import product
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fastpath._pathcoding.dag.names import Names, distinct_names
from fastpath._shared.inputs.labels import objects, show_labels
from fastpath._shared.inputs.match import Axis, as_text, match
from fastpath._shared.inputs.table import Table

HEADERS = ("source", "target"), ("from", "to"), ("regulator", "target")
TWINS = {"1": "2", "a": "b"}  # The endings of a pair such as gene1 and gene2.
# These words never choose a column. They only show that a table has a second reading.
TAIL_WORDS = {"source", "src", "from", "tail", "regulator", "tf", "upstream", "parent", "origin"}
HEAD_WORDS = {"target", "dst", "to", "head", "downstream", "child", "dest", "destination"}
NO_HEADER = re.compile(r"\d*|Unnamed: \d+")  # A node's id, or an empty cell.
NAME_THEM = "Name the two columns that hold the ends of the arcs with source= and target=."


def end_columns(table: Table, source: Any, target: Any) -> tuple[int, int]:
    """Return the positions of the tails and the heads: as given, or else their only reading."""
    if source is not None or target is not None:
        if (tails := table.locate("source", source)) == (heads := table.locate("target", target)):
            raise ValueError("source and target are the same column.")
        return tails, heads
    headers = [name.strip().casefold() for name in table.names or ()]
    place = {header: k for k, header in enumerate(headers)}
    roles = list(product(TAIL_WORDS & place.keys(), HEAD_WORDS & place.keys()))
    pairs = [
        (k, place[twin])
        for k, header in enumerate(headers)
        if header[1:][-1:] in TWINS and (twin := header[:-1] + TWINS[header[-1]]) in place
    ]
    if len(roles) == 1 and not pairs and roles[0] in HEADERS and len(place) == len(headers):
        return place[roles[0][0]], place[roles[0][1]]
    if len(headers) == 2:
        first, second = (set(re.findall(r"[a-z]+", _spaced(name))) for name in table.names or ())
        if not (first & HEAD_WORDS or second & TAIL_WORDS or (1, 0) in pairs):
            _check_header(table)
            return 0, 1
    elif len(pairs) == 1 and not roles and pairs[0][0] < pairs[0][1]:
        text = set(table.text_columns())
        if text.issuperset(pairs[0]) or len(text) < 2:  # Or they could be score1 and score2.
            return pairs[0]
    raise ValueError(
        f"edges has the columns {show_labels(table.labels, 10)}, which do not say in one way where "
        f"arcs start and end. {NAME_THEM} For an adjacency matrix use DAG.from_sparse."
    )


def _spaced(header: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()


def _check_header(table: Table) -> None:
    """Refuse a header that is a title, or the first edge of a file that has none."""
    headers = {label for label in table.labels or () if isinstance(label, str)}
    cells = (as_text(cell) for position in (0, 1) for cell in table.column(position))
    if any(map(NO_HEADER.fullmatch, headers)) or not headers.isdisjoint(cells):
        raise ValueError(
            f"The header of edges, {show_labels(table.labels)}, does not look like one. Read "
            f"a file that has none with header=None, and skip any title. Or else: {NAME_THEM}"
        )


def is_header(row: list[str]) -> bool:
    """Say whether these two names are a header that was read as an edge."""
    first, second = (name.strip().casefold() for name in row)
    return (first, second) in HEADERS or (second, first) in HEADERS


def is_adjacency(table: Table) -> bool:
    """Say whether the frame's rows bear the names of its columns."""
    rows, columns = (axis.as_text() for axis in _axes(table))
    return rows.names is not None and rows.is_named and set(rows.names) == set(columns.names)


def adjacency_values(table: Table) -> tuple[NDArray[Any], Names | None]:
    """Return the matrix with its rows in the order of its columns, and the nodes' names."""
    rows, columns = _axes(table)
    values = table.values(range(table.shape[1])[-columns.size :])
    if rows.is_named and (columns.is_named or is_adjacency(table)):
        way_out = "It needs one row and one column for each node. In R, set check.names=FALSE."
        values = values[match(columns.as_text(), rows.as_text(), way_out)]
    elif rows.is_named:
        return values, distinct_names("adjacency", rows.names)
    elif columns.is_named and set(map(str, columns.names)) == set(map(str, range(rows.size))):
        return values[:, np.argsort([int(name) for name in columns.names])], None
    return values, distinct_names("adjacency", columns.names) if columns.is_named else None


def _axes(table: Table) -> tuple[Axis, Axis]:
    """Return the rows, labelled by the index or by one more column in front, and the columns."""
    n_rows, labels = table.shape[0], table.labels or []
    index: Any
    if len(labels) == n_rows + 1:
        index, labels = table.column(0), labels[1:]
    else:
        index = nw.maybe_get_index(nw.from_native(table.native))
    rows = Axis("the rows of adjacency", n_rows, None if index is None else objects(index))
    return rows, Axis.named("its columns", labels)
