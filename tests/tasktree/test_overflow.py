"""Counts whose scores the rows leave too uncertain for float64."""

import pytest

from validation.catalogue import TaskTree


@pytest.mark.filterwarnings("ignore")
def test_a_loss_that_overflows_is_refused():
    case = TaskTree(
        seed=434037,
        n_tasks=8,
        n_features=6,
        rows=(8, 8),
        design="uneven",
        loss="poisson",
        fit_intercept=False,
        weighted=True,
        counts=3000.0,
        common=True,
    ).build()
    with pytest.raises(ValueError, match="too little about some task"):
        case.model.fit(**case.data)
