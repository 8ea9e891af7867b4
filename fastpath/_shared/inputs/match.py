"""Pairing two labelled things: columns and nodes, tasks and a graph, rows and their targets."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from fastpath._shared.arrays import Bools, Ints
from fastpath._shared.inputs.labels import find_labels, lookalike_hint, objects, show_labels


class Axis(NamedTuple):
    """Things in a row, which may have names."""

    what: str  # For messages: "the columns of X".
    size: int
    names: Any = None

    @classmethod
    def named(cls, what: str, names: Iterable[Any]) -> "Axis":
        labels = objects(names)
        return cls(what, len(labels), labels)

    def as_text(self) -> "Axis":
        """Files hold headers as text, so there 7157 and "7157" are one name."""
        return self if self.names is None else Axis.named(self.what, map(as_text, self.names))

    @property
    def is_named(self) -> bool:
        """Whether the names say more than the positions, which pandas and polars fill in."""
        return self.names is not None and not all(
            str(name) in (f"{k}", f"column_{k}") for k, name in enumerate(self.names)
        )


def as_text(label: Any) -> str:
    """Return a label as a header would hold it."""
    return str(tuple(map(as_text, label))) if isinstance(label, tuple) else str(label)


def match(
    wanted: Axis,
    given: Axis,
    way_out: str = "",
    *,
    needed: Bools | None = None,
    allow_others: bool = False,
) -> Ints:
    """Return the position in `given` of each of `wanted`, or raise an error that ends in `way_out`.

    If both have names, names decide, and what is absent but not `needed` gets -1. If neither has,
    positions do. If only one has, nothing says which order the other is in.
    """
    if wanted.names is not None and given.names is not None and (wanted.is_named or given.is_named):
        return _by_name(wanted, given, way_out, needed, allow_others)
    if wanted.size > given.size or (wanted.size < given.size and not allow_others):
        raise ValueError(
            f"Cannot match {given.what} to {wanted.what}: there are {given.size} for "
            f"{wanted.size}. {way_out}"
        )
    for named, other in (wanted, given), (given, wanted):
        if named.is_named and named.size > 1:
            raise ValueError(
                f"Cannot match {given.what} to {wanted.what}: {other.what} have no names, so "
                f"they may not be in the order {show_labels(named.names, 3)}. {way_out}"
            )
    return np.arange(wanted.size)


def _by_name(
    wanted: Axis, given: Axis, way_out: str, needed: Bools | None, allow_others: bool
) -> Ints:
    for axis in wanted, given:
        if len(set(axis.names)) < axis.size:
            repeated = [name for name, count in Counter(axis.names).items() if count > 1]
            raise ValueError(f"Names are repeated among {axis.what}: {show_labels(repeated)}.")
    positions = find_labels(wanted.names, given.names)
    absent, others = (
        objects(wanted.names),
        np.delete(objects(given.names), positions[positions >= 0]),
    )
    lacking = absent[(positions < 0) & (True if needed is None else needed)]
    faults = [f"lack {show_labels(lacking)}"] if len(lacking) else []
    if len(others) and (faults or not allow_others):
        faults.append(f"{'have' if faults else 'also have'} {show_labels(others)}")
    if faults:
        raise ValueError(
            f"Cannot match {given.what} to {wanted.what} by their names: they "
            f"{', and '.join(faults)}.{lookalike_hint(others, absent[positions < 0])} {way_out}"
        )
    return positions


def match_rows(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes say that their rows are in different orders."""
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if is_pandas_like_dataframe(value) or is_pandas_like_series(value)
    }
    for first, second in combinations(indexes, 2):
        if _is_reordered(indexes[first], indexes[second]):
            raise ValueError(
                f"The index of {second} has the labels of that of {first}, in another order. Pass "
                f"{second}.loc[{first}.index] to pair rows by label, or {second}.to_numpy() to "
                "pair them by position."
            )


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    if not (first.is_unique and second.is_unique):
        return Counter(first) == Counter(second)
    places = second.get_indexer(first)
    shared = places[places >= 0]
    # A fresh 0, 1, 2, ... shares labels with any sample of rows by accident.
    is_fresh = any(np.array_equal(index, np.arange(len(index))) for index in (first, second))
    is_related = len(shared) == len(first) if is_fresh else 2 * len(shared) > len(first)
    return is_related and bool((np.diff(shared) < 0).any())  # A lag keeps the order.
