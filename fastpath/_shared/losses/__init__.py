"""Losses, as functions of the scores alone. They know nothing of X, penalties or solvers."""

from collections.abc import Collection

from fastpath._shared.checks import check_choice
from fastpath._shared.losses.base import Loss, RowLoss
from fastpath._shared.losses.classification import Logistic, Multinomial
from fastpath._shared.losses.curvature import Curvature
from fastpath._shared.losses.regression import Gamma, Huber, Poisson, Squared

_REGRESSION_TYPES: tuple[type[RowLoss], ...] = Squared, Huber, Poisson, Gamma
_CLASS_TYPES: tuple[type[RowLoss], ...] = Logistic, Multinomial
LOSS_TYPES = {kind.name: kind for kind in _REGRESSION_TYPES + _CLASS_TYPES}
# A name alone is enough for a loss that has no parameters.
LOSSES = {name: kind() for name, kind in LOSS_TYPES.items() if not kind.parameter_names()}
REGRESSION_LOSSES = tuple(loss for loss in LOSSES.values() if type(loss) in _REGRESSION_TYPES)


def read_loss(loss: object, offered: Collection[RowLoss] = REGRESSION_LOSSES) -> RowLoss:
    """Return the loss that an estimator's parameter names, or that it is."""
    if isinstance(loss, RowLoss) and offered is REGRESSION_LOSSES:
        return loss
    for kind in _REGRESSION_TYPES if offered is REGRESSION_LOSSES else ():
        if kind.name not in LOSSES and (loss is kind or str(loss) == kind.name):
            call = f"fastpath.{kind.__name__}({', '.join(kind.parameter_names())})"
            raise ValueError(f"That loss has parameters to give: pass loss={call}.")
    return LOSSES[check_choice("loss", loss, [each.name for each in offered])]


__all__ = [
    "LOSSES",
    "LOSS_TYPES",
    "REGRESSION_LOSSES",
    "Curvature",
    "Gamma",
    "Huber",
    "Logistic",
    "Loss",
    "Multinomial",
    "Poisson",
    "RowLoss",
    "Squared",
    "read_loss",
]
