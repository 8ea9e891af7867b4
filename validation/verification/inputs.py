"""A second reading of an estimator's input and output, which shares no code with its own."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from formulations.losses import tied_times
from formulations.names import (
    check_event_name,
    check_row_order,
    column_names,
    number_labels,
    plain_label,
    plain_labels,
)
from formulations.program import Floats, check_non_negative, finite_array

# At these sizes the oracle takes minutes, and its time grows with about their cube.
LIMITS = {
    "entries of the design matrix": 2_000_000,
    "coefficients": 6_000,
    "coefficients of a tree": 100_000,
    "entries of pairwise differences": 500_000,
    "arcs and nodes": 100_000,
}


# Up to these sizes it takes about a second, and is asked first.
QUICK = {
    "entries of the design matrix": 30_000,
    "coefficients": 400,
    "entries of pairwise differences": 10_000,
    "arcs and nodes": 5_000,
}


def check_size(force: bool, sizes: dict[str, int]) -> None:
    """Refuse a problem that is too large for the oracle, before anything is built."""
    for what, size in sizes.items():
        if size > LIMITS[what] and not force:
            raise ValueError(
                f"The problem is too large for the oracle: it has {size:,} {what}, and the limit "
                f"is {LIMITS[what]:,}. Pass force=True and wait."
            )


@dataclass(frozen=True)
class Answer:
    """A solution under the names of an estimator's attributes. None and NaN claim nothing."""

    coef_: Any
    intercept_: Any
    objective_: float = np.nan
    dual_gap_: float = np.nan
    components_: Any = None
    groups_: Any = None
    tasks_: Any = None
    classes_: Any = None
    paths_: Any = None
    dag_: Any = None
    refit: "Answer | None" = None  # The fit without the path penalty on this one's support.


@dataclass(frozen=True)
class Data:
    """The arguments of `fit`, as the user gave them."""

    X: Any
    y: Any
    tasks: Any = None
    sample_weight: ArrayLike | None = None
    offset: ArrayLike | None = None
    names: list[Any] | None = None  # What a report calls the columns, if X does not say.

    def __post_init__(self) -> None:
        check_row_order(**vars(self))

    @property
    def keywords(self) -> dict[str, Any]:
        """The optional arguments of `fit` that were given."""
        given = {"tasks": self.tasks, "sample_weight": self.sample_weight, "offset": self.offset}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def feature_names(self) -> list[Any]:
        return self.names or column_names(self.X) or list(range(self.shape[1]))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of X."""
        shape = np.shape(self.X) if _frame(self.X) is None else _frame(self.X).shape
        if len(shape) != 2 or not shape[0]:
            raise ValueError(f"X must be a table with rows and columns, but has shape {shape}.")
        return shape

    def targets(self) -> np.ndarray:
        """y, with the types that it came in."""
        if (frame := _frame(self.y)) is not None:
            y = np.array([column.to_list() for column in frame.iter_columns()], dtype=object).T
        else:
            y = np.asarray(self.y, dtype=object if isinstance(self.y, list) else None)
        if y.ndim not in (1, 2) or len(y) != self.shape[0]:
            found = f"{len(y)} rows" if y.ndim in (1, 2) else f"shape {y.shape}"
            raise ValueError(f"y has {found}, but X has {self.shape[0]} rows.")
        return y

    def outcomes(self) -> Floats:
        """A survival y as a column of events and one of times, whichever came first."""
        y = self.targets()
        columns = [y[field] for field in y.dtype.names] if y.dtype.names else list(y.T)
        flags = [k for k, column in enumerate(columns) if np.isin(column, (0, 1)).all()]
        if len(columns) != 2 or not flags:
            raise ValueError("y must have two columns: an event flag of 0 or 1, and a time.")
        flag = max(flags, key=lambda k: isinstance(columns[k][0], bool | np.bool_))
        check_event_name((y.dtype.names or column_labels(self.y) or ["event"] * 2)[flag])
        times = finite_array("y", np.array(list(columns[1 - flag])), (None,))
        return np.c_[columns[flag].astype(float), tied_times(times)]

    def weights(self) -> Floats:
        """The sample weights, which are one by default."""
        n_rows, weights = self.shape[0], 1 if self.sample_weight is None else self.sample_weight
        weights = np.full(n_rows, weights) if isinstance(weights, Real) else weights
        weights = finite_array("sample_weight", weights, (n_rows,))
        check_non_negative(sample_weight=weights)
        if not weights.any():
            raise ValueError("sample_weight is zero in every row.")
        return weights

    def offsets(self) -> Floats:
        """The offsets of the scores, which are zero by default."""
        if self.offset is None:
            return np.zeros(self.shape[0])
        return finite_array("offset", self.offset, self.shape[:1])


def _frame(X: Any) -> Any:
    """X as a narwhals frame, or None if it is no data frame."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def column_labels(X: Any) -> list[Any] | None:
    """The labels of a data frame's columns."""
    return None if (frame := _frame(X)) is None else list(frame.columns)


def with_columns(X: Any, order: NDArray[np.intp]) -> Any:
    """A data frame with its columns in this order."""
    return X if np.all(np.diff(order) == 1) else _frame(X)[:, order.tolist()].to_native()


def column_position(X: Any, column: Any) -> int:
    """Where the column with this name or position is."""
    n_columns, names = Data(X, None).shape[1], [str(label) for label in column_labels(X) or []]
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, str) or not -n_columns <= column < n_columns:
        raise ValueError(f"X has no column {column!r}: pass the X that fit was given.")
    return column % n_columns


def read_column(X: Any, position: int) -> Any:
    """One column, with its own type."""
    if (frame := _frame(X)) is not None:
        return frame[:, position].to_native()
    if sparse.issparse(X):
        return sparse.csc_array(X)[:, [position]].toarray()[:, 0]
    return np.asarray(X, dtype=object)[:, position]


def declared_levels(column: Any) -> list[Any] | None:
    """The levels of a categorical column that gives them an order."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype not in (nw.Categorical, nw.Enum):
        return None
    if series.implementation.is_polars() and series.dtype == nw.Categorical:  # Its order is chance.
        return sorted(set(series.to_list()))
    return plain_labels(series.cat.get_categories().to_list())


def read_numbers(X: Any, positions: NDArray[np.intp]) -> Floats:
    """Some columns as a dense array of finite floats."""
    if (frame := _frame(X)) is None:
        table = X.toarray() if sparse.issparse(X) else np.asarray(X)
        whole = np.array_equal(positions, np.arange(table.shape[1]))
        return finite_array("X", table if whole else table[:, positions], (None, None))
    frame = frame[:, positions.tolist()]
    for name, kind in frame.schema.items():
        if kind.is_temporal() or kind in (nw.Categorical, nw.Enum, nw.String):
            raise ValueError(f"X must hold numbers, but its column {name!r} is of type {kind}.")
    return finite_array("X", frame.to_numpy(), (None, None))


def read_matrix(X: Any) -> Any:
    """All columns as finite floats, which stay sparse if they are."""
    if not sparse.issparse(X):
        return read_numbers(X, np.arange(Data(X, None).shape[1]))
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    finite_array("X", X.data, (None,))
    return X


def label_numbers(what: str, row_labels: list[Any], labels: list[Any]) -> NDArray[np.intp]:
    """Each row's position in `labels`, all of which must occur."""
    if odd := set(labels) ^ set(row_labels):
        raise ValueError(
            f"These are not the model's {what} ({odd.pop()!r} is in only one of the two): pass "
            "the arguments that fit was given."
        )
    number = {label: i for i, label in enumerate(labels)}
    return np.array([number[label] for label in row_labels])


def encode_classes(
    class_weight: Any, classes: Any, y: Any, weights: Floats
) -> tuple[list[Any], Floats, Floats]:
    """Return the classes, by default in sorted order, each row's number, and its whole weight."""
    classes = number_labels("y", y)[0] if classes is None else plain_labels(classes)
    codes = label_numbers("classes", plain_labels(y), classes)
    if isinstance(class_weight, str):
        factors = weights.sum() / (len(classes) * np.bincount(codes, weights))
    else:
        given = {plain_label(label): factor for label, factor in (class_weight or {}).items()}
        factors = np.array([given.get(label, 1.0) for label in classes])
    return classes, codes.astype(float), weights * factors[codes]
