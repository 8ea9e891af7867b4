"""Three ways to put a value on a path penalty: by the oracle, from above and from below.

The last two start from an answer of fastpath, and hold whatever that answer is.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

import fastpath
import formulations
from formulations.program import Floats
from validation.verification.longest_paths import Cover, Network
from validation.verification.report import ORACLE_ERROR, Check

Valuation = Callable[[Network, Floats], float]

# The prox at this share of w moves it far enough to have digits, and seldom to another face of psi.
SMALL_STEP = 1e-8


@lru_cache(maxsize=1)
def fast_penalty(network: Network) -> fastpath.PathPenalty:
    """Fastpath's psi, as a source of guesses."""
    dag = fastpath.DAG.from_edges(network.edges, n_nodes=network.n_nodes)
    return fastpath.PathPenalty(dag, **network.costs)


def cheapest_cover(network: Network, demand: Floats) -> Cover:
    """Fastpath's paths for as much of the demand as can be covered."""
    return _cover(network, np.where(network.prices < np.inf, demand, 0.0).tobytes())


@lru_cache(maxsize=4)
def _cover(network: Network, demand: bytes) -> Cover:
    return fast_penalty(network).paths(np.frombuffer(demand))


def by_oracle(network: Network, demand: Floats) -> float:
    """Psi by Proposition 2. That of a support's indicator is phi, by Proposition 1."""
    return formulations.psi_flow(network.for_oracle, demand).solve().objective


def from_above(network: Network, demand: Floats) -> float:
    """The cost of a cover, with a path of its own for whatever the cover leaves of a node."""
    flow, cost = network.spend(cheapest_cover(network, demand))
    short = demand > flow
    return cost + float((demand - flow)[short] @ network.prices[short])


def from_below(network: Network, demand: Floats) -> float:
    """``<k, w> / dual_norm(k)``, for a k that is nearly a subgradient at w."""
    if np.any(demand[network.prices == np.inf]):
        return np.inf
    priced = (demand > 0) & (network.prices > 0)
    if not priced.any():
        return 0.0
    prices = network.prices[priced]
    step = SMALL_STEP * (demand[priced] @ prices) / (prices @ prices)
    k = np.where(priced, np.maximum(demand - fast_penalty(network).prox(demand, step), 0), 0.0)
    return float(k @ demand / network.dual_norm(k)) if k.any() else 0.0


def check_paths(
    network: Network, demand: Floats, paths: Cover, value: float, tol: float, names: Sequence[Any]
) -> Check:
    """The paths are allowed, cover the demand, and together cost no more than the penalty."""
    flow, cost = network.spend(paths)
    if np.max(demand - flow) > ORACLE_ERROR * demand.max():
        return Check("paths_", False, f"they do not cover {names[int(np.argmax(demand - flow))]!r}")
    detail = f"they cover the coefficients for {cost:.8g}, and the penalty is {value:.8g}"
    return Check("paths_", bool(cost <= value or cost <= value * (1 + tol)), detail)
