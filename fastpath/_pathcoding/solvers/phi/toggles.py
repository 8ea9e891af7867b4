"""The kernels of phi's search: descent by *toggles*, each of which adds or drops one node.

A toggle is priced in two parts. The smooth part is a quadratic, whose change with all other
coefficients refitted is read from a `Tableau`. The change of phi is read from `Links`.
"""

from typing import NamedTuple

import numpy as np

from fastpath._pathcoding.flow.network import Network
from fastpath._shared.arrays import Bools, Floats, Ints, as_int
from fastpath._shared.jit import bare_kernel, inner_kernel

MIN_PIVOT = 1e-9  # A node with a smaller share of its curvature left only repeats the members.


class Tableau(NamedTuple):
    """The Hessian, scaled to a unit diagonal, after Goodnight's sweep on each member.

    Toggling node j changes the smooth part by `-slopes[j]**2 / (2 * pivots[j])`.
    """

    rows: Floats  # Its diagonal is not read.
    pivots: Floats  # The diagonal, which is negative exactly at the members.
    slopes: Floats  # A member's coefficient; minus the gradient at any other node.


class Links(NamedTuple):
    """A cover of the members. Each pays for a path of its own, less what its links save.

    Costs include alpha. One more node, the last, stands for no neighbour and saves nothing.
    """

    own_costs: Floats
    savings: Floats  # Of one path for two nodes. Symmetric: the lower number comes first.
    before: Ints
    after: Ints


class Trial(NamedTuple):
    """What a descent changes. It leaves the tableau's rows as they are, so undoing it is free."""

    pivots: Floats
    slopes: Floats
    before: Ints
    after: Ints
    members: Ints
    locked: Bools
    toggled: Ints  # One for each step, like the next two.
    updates: Floats  # Step t takes `outer(updates[t], updates[t]) / divisors[t]` from the rows.
    divisors: Floats


@bare_kernel
def fill_distances(network: Network, distances: Floats) -> None:
    """Lower `distances[j, i]` from infinity, or zero if i = j, to the cost from i to j."""
    for arc in range(len(network.cost)):
        tail, head = network.tail[arc], network.head[arc]
        for i in range(head):
            distances[head, i] = min(distances[head, i], distances[tail, i] + network.cost[arc])


@bare_kernel
def descend(
    tableau: Tableau, links: Links, trial: Trial, forced: Ints, positive: bool
) -> tuple[int, float]:
    """Toggle the nodes of `forced` for good, and then the best node for as long as one gains.

    Returns the number of steps taken and the change of the objective, which is infinite if the
    steps end at a negative coefficient that `positive` forbids.
    """
    for j in range(len(trial.pivots)):
        trial.pivots[j], trial.slopes[j] = tableau.pivots[j], tableau.slopes[j]
        trial.before[j], trial.after[j], trial.locked[j] = links.before[j], links.after[j], False
    change, step = 0.0, as_int(0)
    while True:
        n_members, negative = as_int(0), as_int(-1)
        for j in range(len(trial.pivots)):
            if trial.pivots[j] < 0:
                trial.members[n_members] = j
                n_members += 1
                if positive and trial.slopes[j] < 0:
                    negative = j
        if step == len(trial.toggled):
            return step, change if negative < 0 else np.inf
        if step < len(forced):
            node = forced[step]
            trial.locked[node] = True
        else:
            node = negative if negative >= 0 else _best_toggle(links, trial, n_members, positive)
        if node < 0 or 0 <= trial.pivots[node] < MIN_PIVOT:
            return step, change if negative < 0 else np.inf
        price, before, after = _price(links, trial, n_members, node)
        change += price
        _relink(trial, node, before, after)
        _sweep(tableau, trial, step, node)
        step += 1


@inner_kernel
def _best_toggle(links: Links, trial: Trial, n_members: int, positive: bool) -> int:
    """Return the node whose toggle lowers the objective most, or -1 if none does."""
    best, lowest = -1, 0.0
    for j in range(len(trial.pivots)):
        pivot, slope = trial.pivots[j], trial.slopes[j]
        if trial.locked[j] or 0 <= pivot < MIN_PIVOT or (positive and slope <= 0):
            continue
        if pivot < 0 or -0.5 * slope**2 / pivot < lowest:  # Covering more never costs less.
            price = _price(links, trial, n_members, j)[0]
            if price < lowest:
                best, lowest = j, price
    return best


@inner_kernel
def _price(links: Links, trial: Trial, n_members: int, j: int) -> tuple[float, int, int]:
    """Return what toggling j adds to the objective, and its neighbours on its path."""
    savings, smooth = links.savings, -0.5 * trial.slopes[j] ** 2 / trial.pivots[j]
    if trial.pivots[j] < 0:
        before, after = trial.before[j], trial.after[j]
        lost = savings[j, before] + savings[j, after] - savings[before, after]
        return smooth - links.own_costs[j] + lost, before, after

    # Linking j to a member cuts that member's link on the same side, unless j is spliced into it.
    before = after = host = len(trial.pivots)
    saved_before = saved_after = spliced = 0.0
    for k in range(n_members):
        i = trial.members[k]
        if savings[j, i] == 0:
            continue
        other = trial.after[i] if i < j else trial.before[i]
        saved = savings[j, i] - savings[i, other]
        if i > j and saved > saved_after:
            after, saved_after = i, saved
        if i < j and saved > saved_before:
            before, saved_before = i, saved
        if i < j < other and saved + savings[j, other] > spliced:
            host, spliced = i, saved + savings[j, other]
    if spliced > saved_before + saved_after:
        return smooth + links.own_costs[j] - spliced, host, trial.after[host]
    return smooth + links.own_costs[j] - saved_before - saved_after, before, after


@inner_kernel
def _relink(trial: Trial, node: int, before: int, after: int) -> None:
    nobody = len(trial.pivots)
    if trial.pivots[node] < 0:
        trial.after[before], trial.before[after] = after, before
    else:
        trial.before[trial.after[before]] = trial.after[trial.before[after]] = nobody
        trial.after[before] = trial.before[after] = node
        trial.before[node], trial.after[node] = before, after
    trial.before[nobody] = trial.after[nobody] = nobody


@inner_kernel
def _sweep(tableau: Tableau, trial: Trial, step: int, node: int) -> None:
    """Sweep the tableau on `node`, or back again, as an update of rank one."""
    update, pivot, slope = trial.updates[step], trial.pivots[node], trial.slopes[node]
    for j in range(len(update)):
        update[j] = tableau.rows[node, j]
    for earlier in range(step):
        factor = trial.updates[earlier, node] / trial.divisors[earlier]
        for j in range(len(update)):
            update[j] -= factor * trial.updates[earlier, j]
    update[node] = pivot - np.sign(pivot)
    for j in range(len(update)):
        lowered = trial.pivots[j] - update[j] ** 2 / pivot
        # Rounding must not change a pivot's sign, which says whether the node is a member.
        trial.pivots[j] = min(lowered, -1.0) if trial.pivots[j] < 0 else max(lowered, 0.0)
        trial.slopes[j] -= update[j] * (slope / pivot)
    trial.pivots[node], trial.slopes[node] = -1 / pivot, slope / abs(pivot)
    trial.toggled[step], trial.divisors[step] = node, pivot
