"""Labels of tasks, classes, groups and nodes. They become codes, and never change their type."""

import datetime
import enum
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import NDArray

from fastpath._shared.arrays import Ints

Labels = NDArray[Any]

MISSING_AS_TEXT = frozenset({"", "nan", "NaN", "NaT", "<NA>"})  # What astype(str) makes of a gap.
DECLARE = "If they are meant so, declare them as a categorical."


def read_values(values: Any) -> Labels:
    """Return a list, an array or any library's series as an array of the same values."""
    if isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # Or numpy would pick one type for all.
    if np.ma.is_masked(values):
        return np.array(values.tolist(), dtype=object)
    if hasattr(values, "divisions"):
        raise TypeError(
            "A Dask series needs X to be a Dask frame, since its rows can come in any order. "
            "Compute the whole frame once, and take every argument from the result."
        )
    if not is_into_series(values):
        return np.asarray(values)
    series = nw.from_native(values, series_only=True)
    is_zoned = isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone is not None
    if is_zoned or series.dtype in (nw.Int128, nw.UInt128) or series.null_count():
        return objects(series.to_list())
    return np.asarray(values)


def declared_levels(values: Any) -> list[Any]:
    """Return the levels of any library's categorical, in order; nothing for other values."""
    levels = getattr(getattr(values, "dtype", None), "categories", None)
    if hasattr(levels, "dtype"):  # pandas, and polars' Enum.
        return list(levels)  # type: ignore[arg-type]
    if hasattr(values, "dictionary_decode"):  # pyarrow.
        return values.dictionary.to_pylist()
    series = nw.from_native(values, series_only=True) if is_into_series(values) else None
    if series is None or series.dtype != nw.Categorical:
        return []
    if series.implementation.is_polars():  # Its levels have no order, and are shared by columns.
        return sorted(series.drop_nulls().unique())
    return declared_levels(series.to_arrow())


def objects(items: Iterable[Any]) -> Labels:
    """Return the items as they are, in a 1-D array."""
    return np.fromiter(items, dtype=object)


def pack_labels(labels: list[Any]) -> Labels:
    """Return an array of numbers, strings or times if that changes no label, else of objects."""
    if all(type(x) in (bool, int, float, str, bytes) or isinstance(x, np.generic) for x in labels):
        kinds = {np.dtype(kind).kind for kind in set(map(type, labels))}
        if len(kinds) == 1 or kinds <= set("biuf"):
            packed = np.array(labels)
            if _keys(packed) == _keys(labels):
                return packed
    return objects(labels)


def is_missing(label: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas.NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value.
        return True


def encode_labels(
    name: str, labels: Any, n_rows: int, known: Iterable[Any] = ()
) -> tuple[Labels, Ints]:
    """Return the sorted distinct labels and each row's position among them, if none is in doubt."""
    values = read_values(labels)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} has shape {values.shape}, expected one label a row: ({n_rows},).")
    distinct, codes = number_labels(name, values)
    check_labels(name, distinct, declared_levels(labels), known)
    return distinct, codes


def number_labels(name: str, values: Labels) -> tuple[Labels, Ints]:
    """Return the sorted distinct values, and the position of each value among them."""
    if values.dtype != object:
        if (missing := values != values).any():
            raise ValueError(f"{name} has a missing label at row {missing.argmax()}.")
        return np.unique(values, return_inverse=True)
    try:
        seen = list(dict.fromkeys(values))
    except TypeError as error:
        raise ValueError(f"{name} must hold single values, such as strings or numbers.") from error
    if any(map(is_missing, seen)):
        row = next(row for row, label in enumerate(values) if is_missing(label))
        raise ValueError(f"{name} has a missing label at row {row}.")
    # Python takes the two readings of the hour that a clock change repeats to be equal.
    is_zoned = any(getattr(label, "tzinfo", None) for label in seen)
    seen = list(values) if is_zoned else seen
    distinct = list(dict(zip(_keys(seen), seen, strict=True)).values())
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=lambda label: (type(label).__name__, str(label)))
    codes = find_labels(seen, distinct)
    if not is_zoned:
        code_of = dict(zip(seen, codes.tolist(), strict=True))
        codes = np.fromiter(map(code_of.get, values), np.int64, len(values))
    return pack_labels(distinct), codes


def check_labels(
    name: str,
    distinct: Labels,
    declared: Iterable[Any] = (),
    known: Iterable[Any] = (),
    gaps: frozenset[str] = MISSING_AS_TEXT,
) -> None:
    """Refuse labels that may be one label, or none, unless a categorical or a fit has them all."""
    if distinct.dtype.kind == "f" and np.spacing(np.abs(distinct).max(initial=0)) > 1:
        raise ValueError(
            f"{name} holds ids as {distinct.dtype}, which is too coarse at this size: different "
            "ids may have become one. Keep them as integers or strings."
        )
    known = objects(known)
    new = distinct[find_labels(distinct, known) < 0] if len(known) else distinct
    if not len(new) or (new.dtype.kind not in "OUST" and not len(known)):
        return
    vouched = set(_keys(declared))
    families: dict[str, list[Any]] = {}
    for label in new:
        if isinstance(label, str) and label.strip() in gaps and label not in vouched:
            raise ValueError(
                f"{name} has {show_labels([label])}, which looks like a missing value turned "
                f"into text. Drop or fill those rows. {DECLARE}"
            )
        families.setdefault(_spelling(label), []).append(label)
    for label in known:
        families.get(_spelling(label), []).append(label)
    for family in families.values():
        if len(family) > 1 and not vouched.issuperset(_keys(family)) and _may_be_one(family):
            raise ValueError(
                f"{name} has labels that differ only in type, case or spaces"
                f"{' from those seen in fit' if len(known) else ''}: {show_labels(family)}. Make "
                f"them equal if they mean the same. {DECLARE}"
            )


def find_labels(labels: Iterable[Any], known: Iterable[Any]) -> Ints:
    """Return each label's position in `known`, or -1. 7 matches 7.0, but not "7"."""
    position = {key: k for k, key in enumerate(_keys(known))}
    return np.array([position.get(key, -1) for key in _keys(labels)], dtype=np.int64)


def lookalike_hint(strangers: Iterable[Any], known: Iterable[Any]) -> str:
    """Return a sentence about a label that nearly matches a known one, or nothing."""
    spelled = {_spelling(label): label for label in known}
    for label in strangers:
        if (spelling := _spelling(label)) in spelled and _may_be_one([label, spelled[spelling]]):
            pair = show_labels([label]), show_labels([spelled[spelling]])
            return " {} differs from {} only in type, case or spaces.".format(*pair)
    return ""


def show_labels(labels: Any, limit: int = 5) -> str:
    """Quote the first few labels for a message, so that their type shows."""
    shown = ", ".join(repr(_plain(label)) for label in labels[:limit])
    return shown if len(labels) <= limit else f"{shown} and {len(labels) - limit} more"


def _plain(label: Any) -> Any:
    is_time = isinstance(label, np.datetime64 | np.timedelta64)  # Its item can be a bare integer.
    return label.item() if isinstance(label, np.generic) and not is_time else label


def _keys(labels: Iterable[Any]) -> list[Hashable]:
    """Return keys that are equal, and hash alike, exactly where the labels are equal."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind not in "OmM":
        return labels.tolist()
    return [label if type(label) in (str, int) else _key(label) for label in labels]


def _key(label: Any) -> Hashable:
    if isinstance(label, datetime.timedelta | np.timedelta64):
        return "duration", int(np.timedelta64(label, "ns").astype(np.int64))
    if isinstance(label, datetime.datetime) and label.tzinfo:
        return "UTC", _time_text(label.astimezone(datetime.UTC))
    if isinstance(label, datetime.date | np.datetime64):
        return "local", _time_text(label)
    return _plain(label)


def _time_text(time: datetime.date | np.datetime64) -> str:
    """Write a clock reading in its shortest exact form, whatever unit held it."""
    if isinstance(time, datetime.datetime):
        time = time.replace(tzinfo=None)
    exact = time if isinstance(time, np.datetime64) else np.datetime64(time.isoformat())
    return str(np.datetime_as_string(exact, unit="auto"))


def _bare_text(label: Any) -> str:
    """Return a label without its type, case and surrounding spaces, invisible ones included."""
    if isinstance(label, enum.Enum):
        return _bare_text(label.value)
    if isinstance(label, datetime.date | np.datetime64):
        label = _time_text(label)
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFKC", text).casefold().strip(" \t\r\n\u200b\ufeff")
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def _spelling(label: Any) -> str:
    """Return the bare text, without the leading zeros that a cast to a number would drop."""
    text = _bare_text(label)
    return text.lstrip("0") if text.isdigit() else text


def _may_be_one(family: list[Any]) -> bool:
    """Of labels with one spelling, "007" and "7" differ for sure, as do two zoned moments."""
    if all(isinstance(label, str) for label in family):
        return len(set(map(_bare_text, family))) < len(family)
    return not all(getattr(label, "tzinfo", None) for label in family)
