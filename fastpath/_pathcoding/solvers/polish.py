"""A proximal Newton step that keeps the digits which a Gram matrix loses.

Pivots run on a root of the Hessian, so columns that agree to ten digits are still told apart. The
dual point is refined until each path's gain is its price, even where the last digit of a
coefficient changes the gain by more than that.
"""

import numpy as np

from fastpath._pathcoding.solvers import active_set
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.pivots import Quadratic
from fastpath._pathcoding.solvers.smooth import ROUNDING, Expansion
from fastpath._pathcoding.solvers.steps import Iterate, NewtonSteps
from fastpath._shared.arrays import Bools, Floats
from fastpath._shared.design.conditioning import triangle_of

_NOISE = 4 * ROUNDING  # An atom enters only if it gains clearly more than rounding.
# Coupled scores can move together at no cost, as all classes' do. This keeps rounding from it.
_DAMPING = 1e-7
_SLICE = 1 << 21  # Entries of a root that are decomposed between two chances for Ctrl-C.


def polished(steps: NewtonSteps, start: Iterate, chosen: Bools) -> Iterate:
    """Step on the `chosen` nodes of the working set, and on the atoms through them."""
    smooth, alpha, size = steps.smooth, steps.alpha, len(chosen)
    atoms = steps.penalty.with_atoms(start.cover).atoms
    assert atoms
    moving = atoms.through(chosen)
    nodes = np.union1d(np.flatnonzero(chosen), atoms.only(moving).nodes)
    features = smooth.features if len(nodes) == size else smooth.features.on(nodes)
    penalty, cover = steps.penalty.on(nodes), Cover.of(atoms.only(moving), size).on(nodes)
    model = Expansion(smooth, start.point, start.damping)
    root = _narrowed(model.hessian.root(features))
    if not model.hessian.curvature.is_diagonal:
        root = np.hstack([root, _DAMPING * _narrowed(model.hessian.uncoupled().root(features))])
    if smooth.l2:
        root = np.hstack([root, np.sqrt(smooth.l2) * np.eye(len(nodes))])
    problem = Quadratic(
        rows=root,
        is_root=True,
        is_careful=True,
        l2=0.0,
        diagonal=np.vecdot(root, root),
        alpha=alpha,
        positive=penalty.positive,
        free=penalty.free_nodes(alpha),
        noise=features.norms,
        tol=steps.tol / 2,
    )
    dual, fixed = model.dual, start.point.w[nodes] - cover.w
    objective = start.objective(alpha)
    # Each refinement starts from the gradient that the last one left in the data. Pivots add
    # rounding errors of their own, so the last only moves the weights.
    for n_new in len(nodes) + 1, len(nodes) + 1, 0:
        gradient = features.transposed_times(dual) + smooth.l2 * (fixed + cover.w)
        problem = problem._replace(noise=_NOISE * smooth.size(dual) * features.norms)
        cover, change, _ = active_set.minimize(
            problem, penalty.network, cover, gradient, n_new, objective
        )
        dual = model.hessian.reduced(dual + model.hessian.curvature.times(features.times(change)))[
            0
        ]
    found = cover.among(nodes, size).atoms
    assert found
    return steps.moved(model, start, Cover.of(atoms.only(~moving).joined(found), size), dual)


def _narrowed(root: Floats) -> Floats:
    """Return a root of the same matrix that is no wider than it is high."""
    height, width = root.shape
    if width <= height:
        return root
    blocks = np.array_split(root.T, 1 + width // max(_SLICE // height, height))
    return np.ascontiguousarray(triangle_of(blocks, height).T)
