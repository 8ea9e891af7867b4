"""Right-censored times: reading them, and scoring a ranking of risks against them."""

import re
from typing import Any, NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.inputs.labels import Labels, read_values, show_labels
from fastpath._shared.inputs.table import read_numbers
from fastpath._shared.inputs.targets import Targets
from fastpath._shared.warn import warn

_FORMS = (
    "y must hold an event flag and a time for each row: a record array, a data frame or an array "
    "with those two columns, such as np.rec.fromarrays([event, time])"
)

# Data sets use such names both ways: CNSR is 1 for the censored, and "cens" often 1 for the event.
_TWO_WAY_NAME = re.compile(r"censor|cnsr|cens(?![a-z])|alive|living|(surviv|free)(?!.*event)")
_EVENT_WORD = re.compile(r"^1|dead|death|died|deceased|yes")
MOST_STATUSES = 5  # Text with more values than this is no status code.
ROUNDING = 1e-9  # Relative. A day, as the difference of two decimal years, is off by 1e-10.


class Outcomes(NamedTuple):
    """How long each sample was followed, and whether that ended in the event."""

    events: Bools
    times: Floats

    @classmethod
    def read(cls, y: Any, n_rows: int) -> "Outcomes":
        """Take the two columns in either order: the flag is the one that has only 0 and 1."""
        names, columns = _two_columns(y, n_rows)
        places = [f" of column {show_labels([name])}" for name in names]
        numbers = [_numbers(*column) for column in zip(columns, names, places, strict=True)]
        flag = _find_flag(names, columns, numbers)
        if _TWO_WAY_NAME.search(str(names[flag]).casefold()):
            raise ValueError(
                f"y's column {show_labels([names[flag]])} may mark either the events or the "
                "censored times: data sets use such a name both ways. Make it 1 or True at an "
                'event, and name it "event".'
            )
        if (times := numbers[1 - flag]).min() < 0:
            raise ValueError(f"y has a negative time in row {times.argmin()}{places[1 - flag]}.")
        return cls(numbers[flag] == 1, _tied(times))

    def concordance(self, risks: Floats, weights: Floats) -> float:
        """Return Harrell's index: the share of comparable pairs in which the riskier fails first.

        A pair is comparable if one has its event while the other is still followed and has none.
        Equal risks count a half. The time is of order `n log(n)^2`.
        """
        exits = 2 * np.unique(self.times, return_inverse=True)[1] + ~self.events
        ranks, n_rows = np.unique(risks, return_inverse=True)[1], len(risks)
        weights, concordant, comparable = weights / weights.max(), 0.0, 0.0
        # A pair is counted at the highest bit in which its exits differ.
        for bit in range(int(exits.max()).bit_length()):
            block, is_later = (exits >> (bit + 1)) * n_rows, (exits >> bit) % 2 == 1
            keys, first = block + ranks, self.events & ~is_later
            order = np.argsort(keys[is_later])
            later, totals = keys[is_later][order], np.append(0, weights[is_later][order].cumsum())
            bounds = np.array([block, keys, keys + 1, block + n_rows])[:, first]
            start, below, up_to, end = totals[np.searchsorted(later, bounds)]
            concordant += weights[first] @ ((below + up_to) / 2 - start)
            comparable += weights[first] @ (end - start)
        if not comparable:
            warn("The concordance index is undefined: no event comes before another row's time.")
            return np.nan
        return float(concordant / comparable)


def _two_columns(y: Any, n_rows: int) -> tuple[list[Any], list[Labels]]:
    if isinstance(y, list | tuple) and len(y) == 2 != n_rows:
        raise ValueError(f"{_FORMS}; got a pair of sequences.")
    values, labels, _ = Targets.read(y, n_rows)
    names: list[Any]
    if fields := values.dtype.names:
        names, columns = list(fields), [read_values(values[field]) for field in fields]
    else:
        columns = list(np.atleast_2d(values.T))
        names = list(range(len(columns)) if labels is None else labels)
    if len(columns) != 2 or columns[0].ndim != 1:
        raise ValueError(f"{_FORMS}; got {len(columns)} column(s).")
    return names, columns


def _numbers(column: Labels, name: Any, place: str) -> Floats:
    words = sorted({str(x) for x in column}) if column.dtype.kind in "OU" else []
    if 0 < len(words) <= MOST_STATUSES and any(
        isinstance(x, str) and re.search("[A-Za-z]", x) for x in column
    ):
        example = max(words[::-1], key=lambda word: bool(_EVENT_WORD.search(word.casefold())))
        raise ValueError(
            f"y has {show_labels(words)} in the rows{place}. Say which is the event by comparing "
            f"the column with it, as in y[{show_labels([name])}] == {example!r}."
        )
    return read_numbers("y", column, place)


def _find_flag(names: list[Any], columns: list[Labels], numbers: list[Floats]) -> int:
    flags = [k for k in (0, 1) if np.isin(numbers[k], (0, 1)).all()]
    if not flags:
        k = min((0, 1), key=lambda k: len(np.unique(numbers[k])))
        codes = np.unique(numbers[k])
        raise ValueError(
            "y has no event flag: one column must be 1 or True at an event, and 0 or False where "
            f"the time is censored. The nearest has the values {show_labels(codes)}. Compare it "
            f"with the code of the event, as in y[{show_labels([names[k]])}] == {codes[-1]:g}."
        )
    flags = [k for k in flags if isinstance(columns[k][0], bool | np.bool_)] or flags
    flags = [k for k in flags if not numbers[k].all()] or flags[:1]  # All at time 1.
    if len(flags) > 1:
        raise ValueError("Both columns of y hold only 0 and 1. Make the event flag a boolean.")
    return flags[0]


def _tied(times: Floats) -> Floats:
    """Replace each run of times that differ only by rounding with its first."""
    distinct, codes = np.unique(times, return_inverse=True)
    gaps = np.diff(distinct, prepend=-np.inf)
    starts = (gaps > ROUNDING * distinct) | (gaps >= 1)  # Whole seconds since 1970 are exact.
    return distinct[starts][np.cumsum(starts) - 1][codes]
