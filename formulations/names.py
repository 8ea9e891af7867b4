"""Reading the labels of data frames and graphs, so that labelled things are paired by name."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.program import column_types

CATEGORICAL = re.compile("categor|enum|dictionary", re.IGNORECASE)  # pandas, polars and pyarrow.
# Data sets use such names both for "the event happened" and for its opposite.
TWO_WAY_FLAG = re.compile(
    r"censor|cnsr|cens(?![a-z])|alive|living|(surviv|free)(?!.*event)", re.IGNORECASE
)


def column_names(table: Any) -> list[Any] | None:
    """The labels of a data frame's columns. The default, 0, 1, 2 and so on, names nothing."""
    labels = table.column_names if hasattr(table, "column_names") else getattr(table, "columns", ())
    return _unless_default(labels)


def index_of(values: Any) -> list[Any] | None:
    """The labels of a pandas object's rows, unless they are the default."""
    return _unless_default(values.index) if hasattr(values, "iloc") else None


def entry_names(values: Any) -> list[Any] | None:
    """The labels of the last axis: a frame's columns, a Series' index or a dictionary's keys."""
    if isinstance(values, Mapping):
        return plain_labels(list(values))
    return column_names(values) if hasattr(values, "columns") else index_of(values)


def positions(
    what: str, labels: Sequence[Any], names: Sequence[Any], *, spare: bool = False
) -> NDArray[np.intp]:
    """Where each of `names` is among `labels`, which may hold others too if `spare` is set.

    They are compared as text, since a file's header turns 7157 into "7157".
    """
    position = {as_text(label): k for k, label in enumerate(labels)}
    if len(position) < len(labels):
        twice = next(label for k, label in enumerate(labels) if position[as_text(label)] != k)
        raise ValueError(f"{what} hold the name {twice!r} twice.")
    wanted = [as_text(name) for name in names]
    if missing := [name for name in wanted if name not in position]:
        alike = [label for label in position if _look(label) == _look(missing[0])]
        hint = f", although {alike[0]!r} looks like it" if alike else ""
        raise ValueError(f"{what} lack the name {missing[0]!r}{hint}.")
    if not spare and (extra := position.keys() - set(wanted)):
        raise ValueError(f"{what} hold the unknown name {min(extra)!r}.")
    return np.array([position[name] for name in wanted], dtype=np.intp)


def check_row_order(**arguments: Any) -> None:
    """Refuse pandas objects that have the same row labels in different orders."""
    indexes = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for k, (name, index) in enumerate(indexes):
        for other, reference in indexes[:k]:
            if not index.equals(reference) and set(index) == set(reference):
                raise ValueError(
                    f"The index of {name} has the labels of {other}'s in another order. Pair them "
                    f"with {name}.loc[{other}.index], or by position with {name}.to_numpy()."
                )


def check_event_name(name: Any) -> None:
    """Refuse an event flag whose name does not say which way it points."""
    if TWO_WAY_FLAG.search(str(name)):
        raise ValueError(
            f"The flag {name!r} could mark either the events or the censored rows. Pass a column "
            "named 'event' that is true where the event happened."
        )


def check_distinct(what: str, labels: Sequence[Any]) -> None:
    """Refuse missing labels, and ones that differ only in type, case or surrounding spaces."""
    seen: dict[str, Any] = {}
    for label in labels:
        if label is None or _look(label) in ("nan", "nat", "<na>"):
            raise ValueError(f"{what} hold a missing value, {label!r}.")
        if (first := seen.setdefault(_look(label), label)) is not label and first != label:
            raise ValueError(
                f"{what} hold {first!r} and {label!r}, which look alike. Make them equal, or "
                "clearly different."
            )


def number_labels(
    name: str, values: Any, *, are_distinct: bool = False
) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct labels in sorted order, and each entry's position among them."""
    entries = plain_labels(values)
    labels, kind = list(dict.fromkeys(entries)), column_types(values)[0]
    # A categorical declares that its levels differ.
    if not are_distinct and not CATEGORICAL.match(str(kind)):
        check_distinct(f"The labels in {name}", labels)
    if floats := [abs(label) for label in labels if isinstance(label, float)]:
        exact_up_to = (
            2 / np.finfo(np.float32 if str(kind).lower() in ("float32", "float") else float).eps
        )
        if max(floats) >= exact_up_to:
            raise ValueError(f"{name} holds ids that a float may have rounded. Pass integers.")
    labels.sort(key=lambda label: (isinstance(label, str), label))
    number = {label: k for k, label in enumerate(labels)}
    return labels, np.array([number[label] for label in entries], dtype=np.intp)


def plain_labels(values: Any) -> list[Any]:
    """Labels as Python values that are equal when they mean the same, whatever held them."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    elif hasattr(values, "to_list"):
        values = values.to_list()
    elif not isinstance(values, list | tuple | range):
        values = np.asarray(values)
        if values.ndim != 1:
            raise ValueError(f"Labels must be a vector, got shape {values.shape}.")
        if values.dtype.kind in "biufU":
            return values.tolist()
    return [plain_label(label) for label in values]


def plain_label(label: Any) -> Any:
    """One label as a Python value, or as a numpy time in nanoseconds."""
    if isinstance(label, datetime.datetime) and label.tzinfo is not None:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(label, datetime.date):
        label = label.isoformat()  # Numpy would drop the nanoseconds of a pandas timestamp.
        return np.datetime64(label, "ns")
    if isinstance(label, np.datetime64):
        return label.astype("datetime64[ns]")
    if isinstance(label, np.timedelta64 | datetime.timedelta):
        return np.timedelta64(label).astype("timedelta64[ns]")
    return label.item() if isinstance(label, np.generic) else label


def as_text(label: Any) -> str:
    """A name as text, in which form 7157, 7157.0 and "7157" agree."""
    if isinstance(label, tuple):
        return str(tuple(map(as_text, label)))
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _look(label: Any) -> str:
    return as_text(label).strip().casefold()


def _unless_default(labels: Any) -> list[Any] | None:
    labels = plain_labels(list(labels))
    is_default = all(str(label) in (f"{k}", f"column_{k}") for k, label in enumerate(labels))
    return None if is_default else labels
