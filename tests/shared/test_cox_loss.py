"""The Cox loss, against its definition, numerical derivatives and a numerical conjugate."""

import numpy as np
import pytest
from scipy import optimize, sparse

from fastpath._shared.losses.cox import Cox

# Ties among events and with a censored time, and a sample that is in no risk set.
TIMES = np.array([3.0, 1, 5, 3, 2, 7, 3, 5, 9])
EVENTS = np.array([1.0, 0, 1, 1, 1, 0, 0, 1, 0])
WEIGHTS, OFFSET = np.random.default_rng(0).uniform(0.5, 2, (2, 9))
LOSS = Cox(times=TIMES).on(EVENTS[None], WEIGHTS, OFFSET)
Z, OTHER = np.random.default_rng(1).normal(size=(2, 1, 9))


def minus_log_likelihood(z, rows=slice(None)):
    times, weights, z = TIMES[rows], WEIGHTS[rows], (z[0] + OFFSET)[rows]
    sizes = (times >= times[:, None]) @ (weights * np.exp(z))
    return (weights * EVENTS[rows]) @ (np.log(sizes) - z)


def test_the_value_is_breslows_likelihood_less_its_infimum():
    assert LOSS.value(Z) + LOSS.infimum() == pytest.approx(minus_log_likelihood(Z))
    perfect = (-1e3 * (TIMES + 0.5 * (1 - EVENTS)) - OFFSET)[None]
    assert LOSS.value(perfect) == pytest.approx(0, abs=1e-10)
    assert LOSS.gradient(perfect) == pytest.approx(np.zeros((1, 9)), abs=1e-10)
    assert np.isfinite(LOSS.curvature(-perfect).times(Z)).all()


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_derivatives_match_finite_differences(kind):
    steps = 1e-5 * np.eye(9)
    slopes = [LOSS.value(Z + step) - LOSS.value(Z - step) for step in steps]
    assert LOSS.gradient(Z)[0] == pytest.approx(np.array(slopes) / 2e-5, abs=1e-8)
    hessian = np.vstack([LOSS.gradient(Z + s) - LOSS.gradient(Z - s) for s in steps]) / 2e-5
    curvature = LOSS.curvature(Z)
    assert curvature.gram([kind(np.eye(9))]) == pytest.approx(hessian, abs=1e-8)
    assert curvature.diagonal[0] == pytest.approx(hessian.diagonal(), abs=1e-8)
    assert curvature.times(OTHER) == pytest.approx(OTHER @ hessian, abs=1e-8)


@pytest.mark.parametrize("scale", [0.0, 0.7, 1.0])
def test_the_fenchel_gap_is_the_error_of_a_tilted_loss(scale):
    dual = scale * LOSS.gradient(OTHER)

    def tilted(z):
        return minus_log_likelihood(z[None]) - dual[0] @ z

    error = tilted(Z[0]) - optimize.minimize(tilted, Z[0], tol=1e-7).fun
    assert LOSS.fenchel_gap(Z, dual) == pytest.approx(error, rel=1e-5)


@pytest.mark.parametrize("change", [{8: 1e-9}, {4: 1e-9, 7: -1e-9}, {5: -1e-9, 8: 1e-9}])
def test_a_dual_point_outside_the_domain_has_no_gap(change):
    dual = np.zeros((1, 9))
    dual[0, list(change)] = list(change.values())
    assert LOSS.fenchel_gap(Z, dual) == np.inf


def test_the_held_out_loss_is_what_those_rows_add():
    train, test = np.arange(6), np.arange(6, 8)
    added = [
        minus_log_likelihood(z, np.arange(8)) - minus_log_likelihood(z, train) for z in (Z, OTHER)
    ]
    change = LOSS.held_out(Z, train, test) - LOSS.held_out(OTHER, train, test)
    assert change == pytest.approx((added[0] - added[1]) / WEIGHTS[test].sum())
