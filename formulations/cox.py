"""Cox's partial likelihood as a cone program."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from formulations.losses import Rows
from formulations.program import Floats, sums_by

# Efron's rule has a term for each unit of weight on an event, and more would exhaust the memory.
MOST_TERMS = 20_000_000


def tie_terms(tied: Floats, ties: str) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The time k, fraction f and factor c of each term ``c log(B_k + f A_k)`` of the likelihood.

    The events of time k have the total weight d = tied[k]. A_k sums weight * exp(score) over them,
    and B_k over the rest of the risk set. Breslow has one term, with f = 1 and c = d. Efron takes
    weights for copies of rows, and has f = 1/d, 2/d, ..., 1.
    """
    if ties not in ("efron", "breslow"):
        raise ValueError(f"ties must be 'efron' or 'breslow', got {ties!r}.")
    counts = np.ceil(tied) if ties == "efron" else np.ones(len(tied))
    if counts.sum() > MOST_TERMS:
        raise ValueError(
            f"The events' weights add up to over {MOST_TERMS:,}, too many copies to list for "
            "Efron's rule. If the weights are not counts, scale them to a mean of one."
        )
    time = np.repeat(np.arange(len(tied)), counts.astype(int))
    j, d = np.arange(len(time)) - np.searchsorted(time, time) + 1, tied[time]
    is_last = j == counts[time]
    return time, np.where(is_last, 1.0, j / d), np.where(is_last, d - (j - 1), 1.0)


def cox_loss(
    rows: Rows, scores: cp.Expression, ties: str
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """Minus the log partial likelihood over the total weight, for a vector of scores.

    Each sum has a variable above its logarithm. B_k is the next time's whole risk set and the rows
    that leave in between, so about n cones do the work of n^2 terms.
    """
    happened, times = rows.y[:, 0] > 0, rows.y[:, 1]
    event_times = np.unique(times[happened])
    last = np.searchsorted(event_times, times, side="right") - 1  # Where each row is at risk.
    scores, given = scores + rows.offset[:, 0], rows.given_weights
    logs = scores + np.log(rows.weights)
    time, fractions, factors = tie_terms(sums_by(last[happened], given[happened]), ties)

    def sums(members: NDArray[np.bool_], units: cp.Expression) -> cp.Expression | Floats:
        """For each time, the sum over these rows that are last at risk then, in its own unit."""
        if not len(own := np.flatnonzero(members & (last >= 0))):
            return np.zeros(len(event_times))
        by_time = sparse.eye_array(len(event_times), format="csc")[:, last[own]]
        return by_time @ cp.exp(logs[own] - units[last[own]])

    def later(units: cp.Expression) -> cp.Expression | float:
        """For each time, the next one's risk set."""
        if len(event_times) == 1:
            return 0.0
        return cp.hstack([cp.exp(log_sets[1:] - units[:-1]), np.zeros(1)])

    log_sets = cp.Variable(len(event_times))  # Above log(A + B).
    constraints: list[Any] = [sums(np.ones_like(happened), log_sets) + later(log_sets) <= 1]
    total = factors[fractions == 1] @ log_sets
    # The other terms are mixtures f (A + B) + (1 - f) B, each with a factor of one.
    k, f = time[fractions < 1], fractions[fractions < 1]
    has_rest = (k < last.max()) | np.any(~happened & (last == last.max()))
    total += np.sum(~has_rest) * log_sets[-1] + np.log(f[~has_rest]).sum()
    if has_rest.any():
        k, f = k[has_rest], f[has_rest]
        log_rests, log_terms = cp.Variable(len(event_times)), cp.Variable(len(k))
        whole, rest = log_sets[k] + np.log(f), log_rests[k] + np.log1p(-f)
        constraints += [
            sums(~happened, log_rests) + later(log_rests) <= 1,
            log_rests <= log_sets,  # This holds at the optimum, and bounds those without a term.
            cp.exp(whole - log_terms) + cp.exp(rest - log_terms) <= 1,
        ]
        total += cp.sum(log_terms)
    # Risk sets add up the weights as they were given.
    own = (rows.weights * happened) @ (scores - np.log(given.sum()))
    return total / given.sum() - own, constraints
