"""A 2-D argument: an array, a sparse matrix, or the data frame of any library."""

import datetime
import sys
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_dask_dataframe, is_into_dataframe, is_polars_lazyframe
from scipy import sparse
from sklearn.utils import check_array

from fastpath._shared.arrays import Floats, Ints, Matrix
from fastpath._shared.checks import check_memory
from fastpath._shared.inputs.labels import (
    Labels,
    declared_levels,
    is_missing,
    lookalike_hint,
    objects,
    read_values,
    show_labels,
)
from fastpath._shared.inputs.match import as_text

BLOCK_ENTRIES = 1 << 20  # 8 MB: a block of rows that stays in the cache.
KEEP_NAMES = 'In a Pipeline, keep the names with set_output(transform="pandas").'
TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Cut rows into blocks of about 8 MB, so that no temporary array grows with the data."""
    step = max(1, BLOCK_ENTRIES // max(n_columns, 1))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def is_networkx(graph: Any) -> bool:
    """Whether this is a networkx graph, without the slow import if nobody has made one."""
    return "networkx" in sys.modules and isinstance(graph, sys.modules["networkx"].Graph)


class Table:
    """Columns that keep their own types until they are asked for as numbers.

    Attributes
    ----------
    native : the user's frame, or else an array or a sparse matrix.
    labels : a frame's column labels, as they were given; otherwise None.
    """

    def __init__(
        self, X: Any, name: str = "X", *, accept_sparse: bool = False, allow_empty: bool = False
    ) -> None:
        self.name, self._given = name, X
        if is_dask_dataframe(X) or is_polars_lazyframe(X):
            raise TypeError(
                f"{name} is a lazy frame. Only MeTaGRegressor, its CV variant and "
                "TaskTreeRegressor take a Dask frame, with the squared loss and a task_column. "
                "Here, call its compute() or collect() first."
            )
        self._frame: Any = None
        self.labels: list[Any] | None = None
        if is_into_dataframe(X) and min(X.shape):
            self._frame = nw.from_native(X, eager_only=True)
            self.native, self.labels = X, list(self._frame.columns)
        else:
            self.native = _read_array(X, name, accept_sparse, allow_empty)
        self.shape: tuple[int, int] = self.native.shape

    @cached_property
    def names(self) -> list[str] | None:
        """The labels as text."""
        return None if self.labels is None else [as_text(label) for label in self.labels]

    def show_columns(self, positions: Sequence[int] | Ints) -> str:
        """Name these columns for a message."""
        return show_labels([p if self.labels is None else self.labels[p] for p in positions])

    def describe_column(self, position: int) -> str:
        """Name one column as the subject of a message."""
        return f"Column {self.show_columns([position])} of {self.name}"

    def locate(self, argument: str, column: object) -> int:
        """Return the position of a column that `argument` gives by name or by position."""
        n_columns = self.shape[1]
        if isinstance(column, str):
            if self.names is None:
                raise ValueError(
                    f"{argument} names {column!r}, but {self.name} has no column names. Give a "
                    f"position. {KEEP_NAMES}"
                )
            if column not in self.names:
                raise ValueError(
                    f"{argument} names {column!r}, which is not a column of {self.name}: "
                    f"{show_labels(self.names, 10)}.{lookalike_hint([column], self.names)}"
                )
            return self.names.index(column)
        if isinstance(column, bool | np.bool_) or not isinstance(column, Integral):
            raise TypeError(f"{argument} takes column names or positions, got {column!r}.")
        if self.labels and column in self.labels and self.labels.index(column) != column:
            raise ValueError(
                f"{argument} has {column}, which could be a position or the label of another "
                f"column of {self.name}. Give the label as text, such as '{column}'."
            )
        if not -n_columns <= int(column) < n_columns:
            raise ValueError(
                f"{argument} has position {column}, which is out of range for {n_columns} columns."
            )
        return int(column) % n_columns

    def locate_all(self, argument: str, columns: Any) -> Ints:
        """Return the positions of no column, one, or several."""
        listed: Any = [] if columns is None else np.atleast_1d(read_values(columns))
        positions = [self.locate(argument, column) for column in listed]
        if len(set(positions)) < len(positions):
            raise ValueError(f"{argument} lists a column twice: {columns!r}.")
        return np.array(positions, dtype=np.int64)

    def series(self, position: int) -> Any:
        """Return one column as its library holds it."""
        if self._frame is not None:
            return self._frame[:, int(position)].to_native()
        if isinstance(self._given, list | tuple):
            return objects(row[position] for row in self._given)
        return self.native[:, position]

    def column(self, position: int) -> Labels:
        """Return one column with its values unchanged."""
        return read_values(self.series(position))

    def values(self, positions: Sequence[int]) -> Labels:
        """Return some columns side by side, each value in its own type."""
        columns = [self.column(position) for position in positions]
        if len({column.dtype for column in columns}) > 1:  # astype would turn times into ticks.
            columns = [objects(x) if x.dtype.kind in "mM" else x.astype(object) for x in columns]
        return np.column_stack(columns)

    def declared(self, position: int) -> list[Any]:
        """Return the levels of a categorical column, and nothing for any other."""
        return declared_levels(self.series(position))

    def text_columns(self, skip: int | None = None) -> list[int]:
        """Return the positions of the columns that are categoricals or hold any text."""
        return [
            position
            for position in self._not_numeric
            if position != skip
            and (self.declared(position) or _holds(self.column(position), (str, bytes)))
        ]

    def refuse_text(self, skip: int | None = None) -> None:
        """Refuse what only a task tree can code, even if its values would cast to numbers."""
        for position in self.text_columns(skip):
            if not (is_declared := self.declared(position)):
                self._read_column(position)  # Names a value that is no number, if there is one.
            raise ValueError(
                f"{self.describe_column(position)} is "
                f"{'a categorical' if is_declared else 'text'}, which only a task tree takes. "
                "Convert it to numbers if its values are amounts, or else to indicator columns."
            )

    def matrix(self) -> Matrix:
        """Return `floats()` to fit on, which no text or categorical may stand behind."""
        self.refuse_text()
        return self.floats()

    def floats(self) -> Matrix:
        """Return every column as finite floats, sparse if the table is, copied only if need be."""
        if not sparse.issparse(self.native) and not hasattr(self.native, "sparse"):
            n_bytes = 8.0 * self.shape[0] * self.shape[1]
            check_memory(n_bytes, f"A float64 copy of {self.name}", f"Pass a sparse {self.name}")
        return self._finite(self.native, np.arange(self.shape[1]), ("csr", "csc"))

    def numbers(self, rows: slice, columns: Ints) -> Floats:
        """Return these rows and columns as finite floats."""
        block = self.native[rows] if self._frame is None else self._frame[rows]
        if not np.array_equal(columns, np.arange(self.shape[1])):
            block = block[:, columns.tolist()]
        block = block if self._frame is None else block.to_native()
        floats = self._finite(block, columns, "csr")
        return floats.toarray() if sparse.issparse(floats) else floats

    @cached_property
    def _not_numeric(self) -> list[int]:
        if self._frame is None:
            return [] if self.native.dtype.kind in "biufc" else list(range(self.shape[1]))
        if self._frame.implementation.is_pandas():  # Its own types are far quicker to read.
            return [k for k, kind in enumerate(self.native.dtypes) if kind.kind not in "biufc"]
        kinds = self._frame.schema.values()
        return [k for k, kind in enumerate(kinds) if not (kind.is_numeric() or kind == nw.Boolean)]

    @cached_property
    def _times(self) -> set[int]:
        """The columns that would cast to counts of whatever unit they happen to be kept in."""
        return {k for k in self._not_numeric if _holds(self.column(k), TIMES)}

    def _read_column(self, position: int) -> Floats:
        where = f" of column {self.show_columns([position])}"
        return read_numbers(self.name, self.column(position), where)

    def _finite(self, block: Any, columns: Ints, sparse_formats: Any) -> Matrix:
        for position in self._times.intersection(columns.tolist()):
            self._read_column(position)
        try:
            return check_array(block, accept_sparse=sparse_formats, dtype=np.float64)
        except (TypeError, ValueError) as error:
            if sparse.issparse(block):
                entries = block.tocoo()
                columns = np.unique(entries.col[~np.isfinite(entries.data)])
                where = self.show_columns(columns)
                raise ValueError(
                    f"{self.name} contains NaN or infinity in column {where}."
                ) from error
            for column in columns:
                self._read_column(column)
            raise


def _holds(values: Labels, types: tuple[type, ...]) -> bool:
    kinds = set(map(type, values)) if values.dtype == object else map(type, values[:1])
    return any(issubclass(kind, types) for kind in kinds)


def read_numbers(name: str, values: Labels, where: str = "") -> Floats:
    """Return a 1-D array as finite floats, or say which value is not one and why."""
    if _holds(values, TIMES):
        raise ValueError(
            f"{name} has dates, times or durations in the rows{where}. Turn them into numbers in "
            "a unit of your choice, such as days since the first."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError):
        numbers = np.array([_number(name, value, row, where) for row, value in enumerate(values)])
    if not (finite := np.isfinite(numbers)).all():
        row = finite.argmin()
        what = "NaN or a missing value" if np.isnan(numbers[row]) else "infinity"
        raise ValueError(f"{name} contains {what}, first in row {row}{where}.")
    return numbers


def _number(name: str, value: Any, row: int, where: str) -> float:
    try:
        return np.nan if is_missing(value) else float(value)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must be numeric, but has {show_labels([value])} in row {row}{where}: {error}."
        ) from error


def _read_array(X: Any, name: str, accept_sparse: bool, allow_empty: bool) -> Matrix:
    if np.ma.is_masked(X):
        row, column = np.argwhere(np.atleast_2d(X.mask))[0][:2]
        raise ValueError(f"{name} has a masked value, first in row {row} of column {column}.")
    if sparse.issparse(X) and accept_sparse:
        check_memory(36.0 * X.nnz, f"The solver's copy of {name}", "Pass fewer rows or columns")
        if X.format in ("csr", "csc"):
            try:
                type(X)(X).check_format()  # scipy's products trust the indices.
            except ValueError as error:
                raise ValueError(f"{name} is not a valid sparse matrix: {error}.") from error
    formats = accept_sparse and ("csr", "csc")
    if allow_empty and is_into_dataframe(X):
        X = np.empty(X.shape)
    options = {"ensure_all_finite": False, "ensure_min_features": 0 if allow_empty else 1}
    return check_array(X, formats, dtype=None, input_name=name, **options)
