"""The alpha of a fit that is given none."""

from fastpath._shared.penalized import Posed


def default_share(posed: Posed) -> float:
    return 0.1 if posed.problem.convex else 0.02
