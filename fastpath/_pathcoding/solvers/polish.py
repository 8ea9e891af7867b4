"""A proximal Newton step that keeps the digits which a Gram matrix loses.

Pivots run on a root of the Hessian, so columns that agree to ten digits are still told apart. The
dual point is refined until each path's gain is its price, even where the last digit of a
coefficient changes the gain by more than that. Nodes that cost nothing need this, and so do columns
in very large units.
"""

from functools import partial

import numpy as np

from fastpath._pathcoding.solvers import active_set
from fastpath._pathcoding.solvers.atoms import Cover
from fastpath._pathcoding.solvers.certificate import duality_gap
from fastpath._pathcoding.solvers.graph_penalty import GraphPenalty
from fastpath._pathcoding.solvers.hessian import BYTES_PER_ENTRY, Hessian, may_form
from fastpath._pathcoding.solvers.iterate import Iterate, Subproblem
from fastpath._pathcoding.solvers.smooth import ROUNDING, Expansion, Smooth
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_memory
from fastpath._shared.design.columns import as_array
from fastpath._shared.design.conditioning import triangle_of
from fastpath._shared.design.span import Span
from fastpath._shared.diagnosis import Gap
from fastpath._shared.losses.curvature import DiagonalCurvature

_NOISE = 4 * ROUNDING  # An atom enters only if it gains clearly more than rounding.
# Coupled scores can move together at no cost, as all classes' do. This keeps rounding from it.
_DAMPING = 1e-7
_SLICE = 1 << 21  # Entries of a root that are decomposed between two chances for Ctrl-C.
_MATTERS = 0.05  # The share of a model's tolerance from which rounding errors matter.
_LEAST_LOOSE = 1e-10  # Of a price. However small the tolerance is, no less is forgiven.
# In roundings: how much of a loose node's gain may be put down to rounding. Sums of sorted terms
# round worse than others, and the gap is charged for whatever is forgiven.
_ALLOWANCES = (1.0, 8.0, 64.0)
_FEW_NODES = 500  # A working set of so few is polished whole.
_MANY_NODES = 2000  # To polish more would take minutes, so only free nodes may be more.


def check_room(smooth: Smooth, penalty: GraphPenalty, alpha: float) -> None:
    """Refuse, before any work, free nodes that are too many to certify."""
    if count := int(np.count_nonzero(_unheld(smooth, penalty, alpha))):
        what = f"Certifying {count} coefficients that cost nothing"
        advice = "Use a larger alpha, positive costs, or l2 > 0"
        check_memory(BYTES_PER_ENTRY * _n_entries(smooth, count), what, advice)


def _delicate_nodes(
    smooth: Smooth, penalty: GraphPenalty, alpha: float, iterate: Iterate, tol: float, is_slow: bool
) -> Bools:
    """Mark the nodes of the working set on which a plain step leaves no dual point.

    Those that nothing holds back always are. If the fit `is_slow`, so are those whose gain the last
    digit of the scores moves by a share of their price that matters.
    """
    if is_slow:
        least = _MATTERS * tol * _prices(smooth, penalty, alpha, iterate.value / tol)
        delicate = Expansion(smooth, iterate.point).noise >= least
        if delicate.any() and _is_within(smooth, everything := np.ones_like(delicate), _FEW_NODES):
            return everything
        if _is_within(smooth, delicate, _MANY_NODES):
            return delicate
    return _unheld(smooth, penalty, alpha)


def polished_gap(
    smooth: Smooth, penalty: GraphPenalty, alpha: float, iterate: Iterate, tol: float
) -> tuple[Gap, Ints]:
    """Return the gap with rounding forgiven on *loose* nodes, and any columns that forbid that.

    Those cost nothing, or less than the error of their gain, so no float is feasible for them.
    An exactly feasible point lies within rounding of the dual point, unless they have a combination
    that is real, but lost in rounding.
    """
    error = ROUNDING * smooth.size(iterate.dual) * smooth.features.norms
    prices = _prices(smooth, penalty, alpha, iterate.value / tol)
    loose = error >= max(_MATTERS * tol, _LEAST_LOOSE) * prices
    loose = loose if _is_within(smooth, loose, _MANY_NODES) else _unheld(smooth, penalty, alpha)
    margins = (np.where(loose, -allowance, 1.0) for allowance in _ALLOWANCES)
    gap = min(
        map(partial(duality_gap, smooth, penalty, alpha, iterate), margins),
        key=lambda gap: gap.width,
    )
    chosen, blamed = smooth.features.on(np.flatnonzero(loose)), []
    design, given = chosen.design, Span.of_basis(smooth.span.basis, smooth.span.weights)
    for output, (block, residual) in enumerate(zip(chosen.blocks, iterate.dual, strict=True)):
        columns = chosen.columns[chosen.outputs == output]
        whole = given.extended(as_array(block), design.norms[columns], design.raw_norms(columns))
        rows = whole.unresolved(residual) - len(given.basis)
        blamed += columns[rows[rows >= 0]].tolist()
    return gap._replace(excess=np.inf) if blamed else gap, np.unique(blamed).astype(np.int64)


def polish(
    smooth: Smooth, penalty: GraphPenalty, alpha: float, now: Iterate, tol: float, is_slow: bool
) -> bool:
    """Step on the delicate nodes and on the atoms through them, and say whether there are any."""
    if not (chosen := _delicate_nodes(smooth, penalty, alpha, now, tol, is_slow)).any():
        return False
    atoms, size = penalty.with_atoms(now.cover).atoms, len(chosen)
    assert atoms
    moving = atoms.through(chosen)
    nodes = np.union1d(np.flatnonzero(chosen), atoms.only(moving).nodes)
    features, cover = smooth.features.on(nodes), Cover.of(atoms.only(moving), size).on(nodes)
    model = Expansion(smooth, now.point, now.damping)
    problem = Subproblem(model, penalty.on(nodes), alpha, now.objective(alpha), tol)
    hessian, dual, fixed = model.hessian, model.dual, now.point.w[nodes] - cover.w
    root = _narrowed(hessian.root(features))
    if not hessian.curvature.is_diagonal:
        uncoupled = Hessian(hessian.basis, DiagonalCurvature(hessian.curvature.diagonal))
        root = np.hstack([root, _DAMPING * _narrowed(uncoupled.root(features))])
    if smooth.l2:
        root = np.hstack([root, np.sqrt(smooth.l2) * np.eye(len(nodes))])
    quadratic = active_set.quadratic_of(problem, root, is_root=True)
    quadratic = quadratic._replace(l2=0.0, diagonal=np.vecdot(root, root))  # The root has it.
    # Each refinement starts from the gradient that the last one left in the data. Pivots add
    # rounding errors of their own, so the last only moves the weights, and is damped: along nearly
    # dependent columns it would chase rounding with a large move, and bring in more.
    for n_new in len(nodes) + 1, len(nodes) + 1, 0:
        gradient = features.transposed_times(dual) + smooth.l2 * (fixed + cover.w)
        noise = _NOISE * smooth.size(dual) * features.norms
        quadratic = quadratic._replace(noise=noise, is_careful=n_new > 0)
        cover, change, _ = active_set.minimize(problem, quadratic, cover, gradient, n_new)
        dual = hessian.reduced(dual + hessian.curvature.times(features.times(change)))[0]
    found = cover.among(nodes, size).atoms
    assert found
    new = Cover.of(atoms.only(~moving).joined(found), size)
    rise = alpha * (new.psi - now.cover.psi)
    now.move(
        problem,
        new,
        dual,
        model.line_search(model.at(new.w)[0], now.value, problem.objective, rise),
    )
    return True


def _unheld(smooth: Smooth, penalty: GraphPenalty, alpha: float) -> Bools:
    return np.zeros_like(penalty.free) if smooth.l2 else penalty.free_nodes(alpha)


def _prices(smooth: Smooth, penalty: GraphPenalty, alpha: float, stake: float) -> Floats:
    """A ridge absorbs the square of a gain, which gives even a free node a price."""
    return alpha * penalty.own_costs + np.sqrt(smooth.l2 * stake) * penalty.free_nodes(alpha)


def _n_entries(smooth: Smooth, n_nodes: int) -> int:
    return n_nodes * (smooth.loss.targets.size + n_nodes)


def _is_within(smooth: Smooth, marked: Bools, limit: int) -> bool:
    count = int(np.count_nonzero(marked))
    return count <= limit and may_form(_n_entries(smooth, count), np.inf)


def _narrowed(root: Floats) -> Floats:
    """Return a root of the same matrix that is no wider than it is high."""
    height, width = root.shape
    if width <= height:
        return root
    blocks = np.array_split(root.T, 1 + width // max(_SLICE // height, height))
    return np.ascontiguousarray(triangle_of(blocks, height).T)
