"""The least strength at which all tasks fuse.

That is the least possible `max_e ||u_e|| / c_e` over forces that cancel the tasks' gradients.
Lawson's algorithm finds it: solve for the electrical flow, and weaken the pairs that carry most.
Each flow is an upper bound, and its potentials give a lower one.
"""

import numpy as np

from fastpath._metag.fusion.forces import PairForces
from fastpath._metag.solvers.linear_system import LinearSystem
from fastpath._shared.arrays import Floats

PRECISION = 1e-4  # Far finer than any grid of alphas.
MAX_ROUNDS = 200  # The bracket closes slowly, and its upper end is a true bound at any time.
# Lawson's own update has the exponent 1 and no momentum. These halve the rounds and stay stable.
EXPONENT, MOMENTUM = 1.3, 0.5
LEAST_LOAD = 1e-3  # Limits what an idle pair gains in one round,
MOST_LOG_GAIN = 16.0  # and in all, so that the Laplacian stays solvable.
FLOW_ACCURACY = 1e-3  # Of each correction to the potentials.


def lightest_forces(best: PairForces, upper: float, supply: Floats) -> tuple[PairForces, float]:
    """Improve on forces whose load is `upper`. Return the best, and its load."""
    graph, weights = best.graph, best.graph.weights
    lower = (np.linalg.norm(supply, axis=1) / graph.degrees(weights)).max()
    potentials, previous = np.zeros_like(supply), 0.0
    log_gain, velocity = np.zeros((2, len(weights)))
    for _ in range(MAX_ROUNDS):
        if upper <= lower * (1.0 + PRECISION):
            break
        conductance = weights * np.exp(log_gain)
        imbalance = supply - graph.net_forces(conductance, potentials)
        system = LinearSystem(None, graph, conductance)
        imbalance -= imbalance[0]  # Or the rounding of the mean could be all that is left.
        potentials = potentials + system.solve(imbalance - imbalance.mean(axis=0), FLOW_ACCURACY)
        flow = PairForces(graph, weights, potentials, graph.lengths(potentials), conductance)
        if not flow.penalty > 0.0:  # The gradients are rounding errors.
            break
        ratio = float(np.vdot(supply, potentials)) / flow.penalty
        lower = max(lower, ratio)
        loads = flow.sizes / weights
        if loads.max() < upper and (load := flow.load(supply - flow.net_forces, weights)) < upper:
            best, upper = flow, load
        loads /= abs(ratio)
        velocity *= MOMENTUM if ratio >= previous else 0.0
        velocity -= EXPONENT * np.log(np.maximum(loads, LEAST_LOAD))
        log_gain += velocity
        weakest, previous = log_gain.min(), ratio
        log_gain = np.minimum(log_gain - weakest, MOST_LOG_GAIN)
        potentials = potentials * np.exp(weakest)
    return best, upper
