"""An event flag and a time are read in one way, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastpath._pathcoding.survival.outcomes import Outcomes

EVENTS, TIMES = np.array([1, 0, 1, 1]), np.array([5.0, 2, 2, 9])
HOLDERS = pytest.mark.parametrize(
    "hold",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
    ],
)


@HOLDERS
@pytest.mark.parametrize("flag", ["event", "status", "DEATH", "relapse_free_survival_event"])
def test_the_flag_is_found_in_either_place(hold, flag):
    for columns in {flag: EVENTS, "survival": TIMES}, {"survival": TIMES, flag: EVENTS}:
        events, times = Outcomes.read(hold(columns), 4)
        assert (events.tolist(), times.tolist()) == (EVENTS.tolist(), TIMES.tolist())


@HOLDERS
@pytest.mark.parametrize(
    ("name", "flag", "times", "message"),
    [
        *(
            (name, EVENTS, TIMES, f"'{name}' may mark either")
            for name in ("CNSR", "cens", "is_censored", "Alive", "survived", "event_free")
        ),
        ("s", np.where(EVENTS, "1:DECEASED", "0:LIVING"), TIMES, r"y\['s'\] == '1:DECEASED'"),
        ("s", np.where(EVENTS, "Dead", "Living"), TIMES, r"y\['s'\] == 'Dead'"),
        ("s", np.array(["Dead", "Alive", "Lost", "Dead"]), TIMES, r"y\['s'\] == 'Dead'"),
        ("s", EVENTS + 1, TIMES, r"y\['s'\] == 2"),
        ("s", EVENTS, 1 - EVENTS, "Make the event flag a boolean"),
        ("s", EVENTS, TIMES.astype("m8[ns]"), "durations in the rows of column 'time'"),
    ],
)
def test_what_could_be_misread_is_refused(hold, name, flag, times, message):
    with pytest.raises(ValueError, match=message):
        Outcomes.read(hold({name: flag, "time": times}), 4)


def test_only_rounding_ties_times():
    random = np.random.default_rng(0)
    years, start = random.integers(1, 30, 500) / 365.25, random.uniform(1990, 2020, 500)
    seconds = 1.7e9 + random.integers(0, 99, 500)
    for given, exact in (start + years - start, years), (seconds, seconds):
        times = Outcomes.read(np.c_[np.arange(500) % 2, given], 500).times
        assert len(np.unique(times)) == len(np.unique(exact))
        np.testing.assert_allclose(times, exact, rtol=1e-9)
