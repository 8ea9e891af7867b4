"""The penalties for cvxpy models of your own, and the oracle that is built from them.

`psi`, `phi` and `fusion` take cvxpy expressions. Every other function states a problem as its paper
does, and returns a `Program`. Solve it as it is, or with constraints of your own.
"""

from formulations.graph import PathGraph
from formulations.modelling import fusion, phi, psi
from formulations.multitask import metag
from formulations.pathfit import phi_fit, psi_fit
from formulations.penalties import (
    phi_flow,
    phi_set_cover,
    psi_dual_norm,
    psi_flow,
    psi_latent_groups,
    psi_path_lp,
)
from formulations.program import Program, Solution
from formulations.proximal import phi_prox, psi_prox
from formulations.solver import OracleError
from formulations.tasktree import factor_tree

__all__ = [
    "OracleError",
    "PathGraph",
    "Program",
    "Solution",
    "factor_tree",
    "fusion",
    "metag",
    "phi",
    "phi_fit",
    "phi_flow",
    "phi_prox",
    "phi_set_cover",
    "psi",
    "psi_dual_norm",
    "psi_fit",
    "psi_flow",
    "psi_latent_groups",
    "psi_path_lp",
    "psi_prox",
]
