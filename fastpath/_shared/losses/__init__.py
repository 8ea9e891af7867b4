"""Losses, as functions of the scores alone. They know nothing of X, penalties or solvers."""

from collections.abc import Collection

from fastpath._shared.checks import check_choice
from fastpath._shared.losses.base import Loss, RowLoss
from fastpath._shared.losses.classification import Logistic, Multinomial
from fastpath._shared.losses.curvature import Curvature
from fastpath._shared.losses.regression import Gamma, Huber, Poisson, Squared

REGRESSION_LOSSES: tuple[RowLoss, ...] = Squared(), Poisson(), Gamma()  # Those without parameters.
LOSSES = {loss.name: loss for loss in (*REGRESSION_LOSSES, Logistic(), Multinomial())}


def read_loss(loss: object, offered: Collection[RowLoss] = REGRESSION_LOSSES) -> RowLoss:
    """Return the loss that an estimator's parameter names, or that it is."""
    if isinstance(loss, RowLoss) and offered is REGRESSION_LOSSES:
        return loss
    return LOSSES[check_choice("loss", loss, [each.name for each in offered])]


__all__ = [
    "LOSSES",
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
