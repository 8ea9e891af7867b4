"""Cox's risk sets, as the nodes of one binary tree whose leaves are the samples.

The *risk set* of a time holds the samples that are followed at least that long. Each event *draws*
one of them, in proportion to `weight * exp(z)`. Risk sets are nested, so they lie along one spine,
and a draw is a series of choices between left and right. At the node of an event time, the events
of that time are on the left, and the rest of its risk set is on the right.

Under Efron's rule, draw j of d tied events counts the left at only the fraction `j / d` of its
size. Under Breslow's rule every draw is *whole*: its fraction is one.
"""

from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import EPSILON, Floats, Ints, sum_by

# Gauss's rule of this order sums `log(c + j)` over j from m to 2m to rounding, for any c >= 0.
_ORDER = 10
_WHOLE = 1 - 1e-12  # A count that rounding has taken just past a whole number adds no draw.


class RiskTree(NamedTuple):
    """With n samples, vertex i < n is a sample, vertex n is empty, and node k is vertex n + 1 + k.

    Children come before their parents. Samples of no weight are not in the tree.
    """

    left: Ints
    right: Ints
    log_weights: Floats  # Of the samples, less the largest.
    events: Floats  # By vertex: the weight of the events under it whose draws start above it.
    whole: Floats  # By node: the weight of the whole draws that start there.
    starts: Ints  # Node k's other draws are `starts[k]:starts[k + 1]` of the next two.
    masses: Floats
    fractions: Floats
    owners: Ints  # The node of each of those draws.
    times: Floats  # Of the nodes.


def build_tree(times: Floats, weights: Floats, events: Floats, n_copies: float) -> RiskTree:
    """Arrange the samples by time. `n_copies=0` gives Breslow's rule."""
    n, leaves = len(times), np.flatnonzero(weights)
    leaves = leaves[np.lexsort((events[leaves] > 0, -times[leaves]))]
    times, own, nodes = times[leaves], events[leaves], np.arange(len(leaves))
    # A run is one censored sample, or the events of one time. Its last node joins it to the spine.
    is_first = np.append(True, (times[1:] != times[:-1]) | (own[:-1] == 0))
    is_last, run = np.append(is_first[1:], True), is_first.cumsum() - 1
    left = np.where(is_first, leaves, n + nodes)
    right = np.where(is_last, n + nodes[is_first][run], np.roll(leaves, -1))

    totals = np.add.reduceat(own, nodes[is_first])[run] * is_last
    so_far = own.cumsum() - (own.cumsum() - own)[is_first][run]
    within_runs = np.where(is_last, 0.0, so_far + np.roll(own, -1))
    counts = np.minimum(totals * n_copies, 1 / EPSILON)  # More copies would change no digit.
    n_partial = np.maximum(np.ceil(counts * _WHOLE) - 1, 0.0)
    owners, ranks, multiplicities = _summation_rule(n_partial)
    masses = multiplicities * totals[owners] / counts[owners]
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights / weights.max())
    return RiskTree(
        left,
        right,
        log_weights,
        events=np.concatenate([events, [0.0], within_runs]),
        whole=np.maximum(totals - sum_by(owners, masses, len(nodes)), 0.0),
        starts=np.searchsorted(owners, np.arange(len(nodes) + 1)),
        masses=masses,
        fractions=ranks / counts[owners],
        owners=owners,
        times=times,
    )


def _summation_rule(lengths: Floats) -> tuple[Ints, Floats, Floats]:
    """Return owners k, points and weights that stand for sums over `j = 1, ..., lengths[k]`.

    Beyond its first terms a sum is cut into blocks that double, and each takes Gauss's rule. So a
    time costs the logarithm of its number of events, however large the sample weights are.
    """
    owners = np.repeat(np.arange(len(lengths)), np.minimum(lengths, _ORDER).astype(np.int64))
    ranks = 1.0 + np.arange(len(owners)) - np.searchsorted(owners, owners)
    parts, done = [(owners, ranks, np.ones(len(owners)))], float(_ORDER)
    while len(longer := np.flatnonzero(lengths > done)):
        sizes, kinds = np.unique(np.minimum(lengths[longer] - done, done), return_inverse=True)
        points, weights = _gauss_rules(sizes)
        parts.append((longer.repeat(_ORDER), done + points[kinds].ravel(), weights[kinds].ravel()))
        done *= 2
    owners, ranks, multiplicities = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    return owners[order], ranks[order], multiplicities[order]


def _gauss_rules(sizes: Floats) -> tuple[Floats, Floats]:
    """Return a row of points and of weights for each sum over `1, ..., size`.

    This is Golub and Welsch's method, with the recurrence of the discrete Chebyshev polynomials.
    """
    sizes, k = sizes[:, None], np.arange(1, _ORDER)
    jacobi = np.zeros((len(sizes), _ORDER, _ORDER))
    jacobi[:, k, k - 1] = k / 2 * np.sqrt(np.maximum(sizes**2 - k**2, 0.0) / (4 * k**2 - 1))
    points, vectors = np.linalg.eigh(jacobi)
    return points + (sizes + 1) / 2, sizes * vectors[:, 0] ** 2
