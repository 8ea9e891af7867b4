"""The Cox loss, against its definition, numerical derivatives and a numerical conjugate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse

from fastpath._shared.losses.cox import Cox

# Ties among events and with a censored time, and a sample that is in no risk set.
TIMES = np.array([3.0, 1, 5, 3, 2, 7, 3, 5, 9])
EVENTS = np.array([1.0, 0, 1, 1, 1, 0, 0, 1, 0])
WEIGHTS, OFFSET = np.random.default_rng(0).uniform(0.5, 2, (2, 9))
Z, OTHER = np.random.default_rng(1).normal(size=(2, 1, 9))
RULES = ["efron", "breslow"]


@pytest.fixture(params=[("breslow", 1), ("efron", 1), ("efron", 40)], ids=str)
def loss(request):
    ties, scale = request.param
    return Cox(ties, scale, times=TIMES).on(EVENTS[None], WEIGHTS, OFFSET)


def terms(loss, z):
    """Yield each event time with its draws' numbers and denominators, as in the definition."""
    weights = loss.weights * loss.n_copies
    sizes = weights * np.exp(loss.shifted(z)[0])
    for time in np.unique(loss.times[loss.targets[0] > 0]):
        tied = (loss.times == time) & (loss.targets[0] > 0)
        d, others = weights[tied].sum(), sizes[(loss.times >= time) & ~tied].sum()
        ranks = np.arange(1, np.ceil(d)) if loss.ties == "efron" else np.empty(0)
        numbers = np.append(np.ones(len(ranks)), d - len(ranks))
        yield time, numbers, others + np.append(ranks / d, 1) * sizes[tied].sum()


def minus_log_likelihood(loss, z):
    logs = sum(numbers @ np.log(sizes) for _, numbers, sizes in terms(loss, z))
    return logs / loss.n_copies - (loss.weights * loss.targets[0]) @ loss.shifted(z)[0]


def test_the_value_is_the_likelihood_less_its_infimum(loss):
    assert loss.value(Z) + loss.infimum() == pytest.approx(minus_log_likelihood(loss, Z), rel=1e-13)
    perfect = (-1e3 * (TIMES + 0.5 * (1 - EVENTS)) - OFFSET)[None]
    assert loss.value(perfect) == pytest.approx(0, abs=1e-10)
    assert loss.gradient(perfect) == pytest.approx(np.zeros((1, 9)), abs=1e-10)


def test_scores_far_in_the_wrong_order_have_a_linear_loss(loss):
    wrong = 1e3 * TIMES[None]
    rise = 1e3 * (WEIGHTS * EVENTS) @ (TIMES.max() - TIMES)
    assert loss.value(2 * wrong) - loss.value(wrong) == pytest.approx(rise)
    assert np.isfinite(loss.curvature(wrong).times(Z)).all()


@pytest.mark.parametrize("row", [0, 8])
@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_a_score_that_has_overflowed_has_no_loss(loss, row, score):
    assert loss.value(np.where(np.arange(9) == row, score, Z)) == np.inf


@pytest.mark.parametrize("ties", RULES)
def test_whole_weights_are_copies_of_rows(ties):
    counts = np.array([3, 1, 0, 700, 2, 0, 1, 15, 1])
    rows = np.repeat(np.arange(9), counts)
    weighted = Cox(ties, times=TIMES).on(EVENTS[None], 1.0 * counts).normalized()
    copied = Cox(ties, times=TIMES).on(EVENTS[None], np.ones(9)).on_rows(rows).normalized()
    assert weighted.infimum() == pytest.approx(copied.infimum(), rel=1e-12)
    assert weighted.value(Z) == pytest.approx(copied.value(Z[:, rows]), rel=1e-12)
    gradient = np.bincount(rows, copied.gradient(Z[:, rows])[0])
    assert weighted.gradient(Z)[0] == pytest.approx(gradient, abs=1e-14)


def test_efrons_sum_becomes_an_integral_under_huge_weights():
    loss = Cox("efron", 1e200, times=np.array([1.0, 2])).on(np.array([[1.0, 0]]), np.ones(2))
    assert loss.value(np.zeros((1, 2))) == pytest.approx(2 * np.log(2), rel=1e-12)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_derivatives_match_finite_differences(loss, kind):
    steps = 1e-5 * np.eye(9)
    slopes = [loss.value(Z + step) - loss.value(Z - step) for step in steps]
    assert loss.gradient(Z)[0] == pytest.approx(np.array(slopes) / 2e-5, abs=1e-8)
    hessian = np.vstack([loss.gradient(Z + s) - loss.gradient(Z - s) for s in steps]) / 2e-5
    curvature = loss.curvature(Z)
    assert curvature.gram([kind(np.eye(9))]) == pytest.approx(hessian, abs=1e-8)
    assert curvature.diagonal[0] == pytest.approx(hessian.diagonal(), abs=1e-8)
    assert curvature.times(OTHER) == pytest.approx(OTHER @ hessian, abs=1e-8)


@pytest.mark.parametrize("scale", [0.0, 0.7, 1.0])
def test_the_fenchel_gap_is_the_error_of_a_tilted_loss(loss, scale):
    dual = scale * loss.gradient(OTHER)

    def tilted(z):
        return loss.value(z[None]) - dual[0] @ z, (loss.gradient(z[None]) - dual)[0]

    error = tilted(Z[0])[0] - optimize.minimize(tilted, Z[0], jac=True, tol=1e-10).fun
    assert loss.fenchel_gap(Z, dual) == pytest.approx(error, rel=1e-7)


@pytest.mark.parametrize("change", [{8: 1e-9}, {4: 1e-9, 7: -1e-9}, {5: -1e-9, 8: 1e-9}])
def test_a_dual_point_outside_the_domain_has_no_gap(loss, change):
    dual = np.zeros((1, 9))
    dual[0, list(change)] = list(change.values())
    assert loss.fenchel_gap(Z, dual) == np.inf


def test_a_sample_of_no_weight_has_no_dual(loss):
    loss = replace(loss, weights=WEIGHTS * (TIMES != 7))
    assert loss.fenchel_gap(Z, 1e-9 * (TIMES == 7)[None]) == np.inf


@pytest.mark.parametrize("ties", RULES)
@pytest.mark.parametrize("spread", [0, 1])
def test_the_gap_at_the_gradient_vanishes_on_many_tied_rows(ties, spread):
    random = np.random.default_rng(0)
    z = spread * random.standard_normal((1, 200_000))
    times = np.sort(np.ceil(random.exponential(size=200_000)))
    loss = Cox(ties, times=np.minimum(times, 4)).on(1.0 * (times <= 4)[None], np.ones(200_000))
    loss = loss.normalized()
    assert 0 <= loss.fenchel_gap(z, loss.gradient(z)) < 1e-10


def test_the_baseline_hazard_has_a_term_for_each_draw(loss):
    times, jumps = zip(*((t, n @ (1 / sizes)) for t, n, sizes in terms(loss, Z)), strict=True)
    found_times, log_hazard = loss.log_baseline(Z)
    assert tuple(found_times) == times
    assert np.exp(log_hazard) == pytest.approx(np.cumsum(jumps), rel=1e-12)


def test_the_held_out_loss_is_what_those_rows_add(loss):
    for train, test in [(np.arange(6), np.arange(6, 8)), (np.arange(2, 8), np.arange(2))]:
        added = [
            minus_log_likelihood(loss.on_rows(slice(8)), z[:, :8])
            - minus_log_likelihood(loss.on_rows(train), z[:, train])
            for z in (Z, OTHER)
        ]
        change = loss.held_out(Z, train, test) - loss.held_out(OTHER, train, test)
        assert change == pytest.approx((added[0] - added[1]) / WEIGHTS[test].sum())
