"""Passes up and down a `RiskTree`, each in time linear in its size.

They work with the probabilities of going left and right, so that nothing overflows however far
apart the scores are, and with sums of non-negative terms, so that nothing cancels.
"""

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats
from fastpath._shared.jit import inner_kernel, kernel
from fastpath._shared.losses.risk_tree import RiskTree

# The rows of `choices`. A node's size, the sum of `weight * exp(z)` under it, is `SUM * exp(TOP)`.
# Log odds beyond `_LARGEST_ODDS` are cut to it, and EXCESS is what was cut from those of the left.
LEFT, RIGHT, EXCESS, TOP, SUM = range(5)
_LARGEST_ODDS = 300.0  # Such a probability is far below rounding, and its square is still a float.
_NEWTON_STEPS, _NEWTON_TOL = 50, 1e-9  # The last step squares that relative error.


@kernel
def choose(tree: RiskTree, z: Floats) -> Floats:
    """Return the `choices` of a whole draw at each node."""
    n, n_nodes = len(z), len(tree.left)
    choices = np.empty((SUM + 1, n_nodes))
    tops, sums = np.empty(n + 1 + n_nodes), np.empty(n + 1 + n_nodes)
    for i in range(n):
        tops[i], sums[i] = z[i] + tree.log_weights[i], 1.0
    tops[n], sums[n] = -np.inf, 0.0
    for k in range(n_nodes):
        left, right = tree.left[k], tree.right[k]
        lead = tops[left] - tops[right]
        cut = min(max(lead, -_LARGEST_ODDS), _LARGEST_ODDS)
        lesser = np.exp(-abs(cut))
        a = sums[left] * (1.0 if lead > 0 else lesser)
        b = sums[right] * (lesser if lead > 0 else 1.0)
        choices[LEFT, k], choices[RIGHT, k] = a / (a + b), b / (a + b)
        choices[EXCESS, k] = lead - cut
        choices[TOP, k] = tops[n + 1 + k] = max(tops[left], tops[right])
        choices[SUM, k] = sums[n + 1 + k] = a + b
    return choices


@kernel
def descend(tree: RiskTree, choices: Floats) -> tuple[Floats, Floats]:
    """Send all draws down. Return the gradient, and the variance of the choices at each node."""
    n, n_nodes = len(tree.log_weights), len(tree.left)
    arriving, variances = np.zeros(n + 1 + n_nodes), np.empty(n_nodes)
    for k in range(n_nodes - 1, -1, -1):
        p, q, mass = choices[LEFT, k], choices[RIGHT, k], arriving[n + 1 + k] + tree.whole[k]
        left, right, variance = mass * p, mass * q, mass * p * q
        for j in range(tree.starts[k], tree.starts[k + 1]):
            mass, size = tree.masses[j], tree.fractions[j] * p + q
            a, b = tree.fractions[j] * p / size, q / size
            left, right, variance = left + mass * a, right + mass * b, variance + mass * a * b
        arriving[tree.left[k]], arriving[tree.right[k]], variances[k] = left, right, variance
    gradient, drift, total = np.empty(n), 0.0, 0.0
    for i in range(n):
        gradient[i] = arriving[i] - tree.events[i]
        drift, total = drift + gradient[i], total + arriving[i]
    if total > 0:  # Along a long spine, rounding takes the gradient's sum away from zero.
        for i in range(n):
            gradient[i] -= arriving[i] * (drift / total)
    return gradient, variances


@kernel
def contrast(tree: RiskTree, choices: Floats, scales: Floats, rows: Floats) -> Floats:
    """For each row and node, return the scale times the left's mean of the row less the right's."""
    n, n_nodes = len(tree.log_weights), len(tree.left)
    contrasts, means = np.zeros((len(rows), n)), np.zeros(n + 1 + n_nodes)
    for r in range(len(rows)):
        for i in range(n):
            means[i] = rows[r, i]
        for k in range(n_nodes):
            difference = means[tree.left[k]] - means[tree.right[k]]
            means[n + 1 + k] = means[tree.right[k]] + choices[LEFT, k] * difference
            contrasts[r, k] = scales[k] * difference
    return contrasts


@kernel
def spread(tree: RiskTree, shares: Floats, sign: float, rows: Floats) -> Floats:
    """Give each node's entry to its left, and `sign` times it to its right. Pass it on by shares.

    With the choices and a sign of -1, this is the transpose of `contrast`.
    """
    n, n_nodes = len(tree.log_weights), len(tree.left)
    results, held = np.empty((len(rows), n)), np.zeros(n + 1 + n_nodes)
    for r in range(len(rows)):
        for k in range(n_nodes - 1, -1, -1):
            held[tree.left[k]] = shares[LEFT, k] * held[n + 1 + k] + rows[r, k]
            held[tree.right[k]] = shares[RIGHT, k] * held[n + 1 + k] + sign * rows[r, k]
        for i in range(n):
            results[r, i] = held[i]
    return results


@kernel
def relative_entropy(tree: RiskTree, choices: Floats, dual: Floats) -> tuple[float, float]:
    """Return the divergence of `dual`'s draws from the choices, and how far it is from the domain.

    A dual point says what weight of draws ends at each sample, and so what passes each vertex. It
    is in the domain if none of those is negative, and nothing enters the root from above.
    """
    n, n_nodes = len(dual), len(tree.left)
    sums, entropy, outside = np.zeros(n + 1 + n_nodes), 0.0, 0.0
    for i in range(n):
        sums[i] = dual[i]
        if tree.log_weights[i] == -np.inf:
            outside = max(outside, abs(dual[i]))
    for k in range(n_nodes):
        sums[n + 1 + k] = sums[tree.left[k]] + sums[tree.right[k]]
        left = sums[tree.left[k]] + tree.events[tree.left[k]]
        right = sums[tree.right[k]] + tree.events[tree.right[k]]
        outside = max(outside, max(-left, -right))
        left, right = max(left, 0.0), max(right, 0.0)
        p, q, excess = choices[LEFT, k], choices[RIGHT, k], choices[EXCESS, k]
        whole = left + right
        if whole == 0:
            continue
        if excess < 0 < left or (excess > 0 and right > 0):
            entropy += abs(excess) * (left if excess < 0 else right)
        if tree.starts[k] < tree.starts[k + 1]:
            whole = max(sums[n + 1 + k], 0.0) + tree.whole[k]
            if min(left, right) > EPSILON**2 * max(left, right):
                left, right = _whole_odds(tree, k, whole, left / right), 1.0
            for j in range(tree.starts[k], tree.starts[k + 1]):
                fraction = tree.fractions[j]
                entropy += tree.masses[j] * _divergence(fraction * left, right, fraction * p, q)
        entropy += whole * _divergence(left, right, p, q)
    return entropy, outside + abs(sums[-1])


@inner_kernel
def _whole_odds(tree: RiskTree, k: int, whole: float, wanted: float) -> float:
    """Return the odds of a whole draw at which node k's draws together go left at `wanted` odds.

    Of all ways to share out what goes left, that has the least divergence. The joint odds are
    concave in the whole odds and no larger, so Newton's method rises to the answer.
    """
    odds = wanted
    for _ in range(_NEWTON_STEPS):
        right = whole / (1 + odds)
        left, slope = right * odds, right / (1 + odds)
        for j in range(tree.starts[k], tree.starts[k + 1]):
            own = tree.fractions[j] * odds
            part = tree.masses[j] / (1 + own)
            left, right = left + part * own, right + part
            slope += part * tree.fractions[j] / (1 + own)
        step = (wanted * right - left) * right / (slope * (left + right))
        odds += step
        if step <= _NEWTON_TOL * odds:
            break
    return odds


@inner_kernel
def _divergence(a: float, b: float, p: float, q: float) -> float:
    """Return the relative entropy of a choice at the odds a : b from one at p : q."""
    return _deviance(a / (a + b), p / (p + q)) + _deviance(b / (a + b), q / (p + q))


@inner_kernel
def _deviance(seen: float, expected: float) -> float:
    """Return `seen * log(seen / expected) - seen + expected`, which rounding moves only squared."""
    if seen <= EPSILON**2 * expected:
        return expected
    ratio = expected / seen
    return seen * (ratio - 1 - np.log(ratio))
