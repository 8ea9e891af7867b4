"""From an objective and its bound to a gap, and to the reason for a wide one."""

import numpy as np
import pytest

from fastpath._shared.diagnosis import Evidence, Gap, diagnose
from fastpath._shared.losses import Huber, Logistic, Squared
from fastpath._shared.solution import Stop

Y, WEIGHTS = np.array([[0.0, 1.0, 1.0]]), np.full(3, 1 / 3)
STUCK = Evidence(Squared().on(Y, WEIGHTS), Y, np.ones(2), np.ones(2), is_stuck=True)
SEPARATED = STUCK._replace(loss=Logistic().on(Y, WEIGHTS), scores=100 * Y - 50)
WIDE, ROUNDED = Gap(1.0, 0.1), Gap(1.0, 0.0, rounding=1e-3)


@pytest.mark.parametrize(
    ("excess", "width"), [(0.5, 0.6), (-0.5, 0.6), (np.inf, 2.1), (np.nan, 2.1)]
)
def test_the_width_counts_rounding_and_is_never_clamped_to_zero(excess, width):
    assert Gap(2.0, excess, rounding=0.1).width == pytest.approx(width)


def test_a_met_gap_needs_no_evidence():
    assert diagnose(Gap(1.0, 1e-7), 1e-6, pytest.fail) == (Stop.CONVERGED, ())


@pytest.mark.parametrize(
    ("gap", "evidence", "stop", "columns"),
    [
        (WIDE, STUCK, Stop.POORLY_DETERMINED, ()),
        (WIDE, STUCK._replace(is_stuck=False), Stop.OUT_OF_STEPS, ()),
        (ROUNDED, STUCK._replace(is_stuck=False), Stop.ROUNDING, ()),
        (ROUNDED, STUCK._replace(terms=np.array([1e9, 1.0])), Stop.COLLINEAR, (0,)),
        (WIDE, STUCK._replace(unresolved=np.array([1])), Stop.COLLINEAR, (1,)),
        (WIDE, STUCK._replace(spreads=np.array([1.0, 1e6])), Stop.UNEVEN_UNITS, (1,)),
        (Gap(1e-14, 1e-14), STUCK, Stop.INTERPOLATES, ()),
        (Gap(1e-30, 1e-30, resolution=1e-20), STUCK, Stop.CONVERGED, ()),
        (Gap(1e-30, 1e-30, resolution=1e-20), SEPARATED, Stop.NO_MINIMISER, ()),
        (WIDE, SEPARATED._replace(is_held=True), Stop.POORLY_DETERMINED, ()),
        (WIDE, SEPARATED._replace(loss=Huber(1.0).on(Y, WEIGHTS)), Stop.POORLY_DETERMINED, ()),
    ],
)
def test_the_reason(gap, evidence, stop, columns):
    assert diagnose(gap, 1e-6 * gap.objective, lambda: evidence) == (stop, columns)
