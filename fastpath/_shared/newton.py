"""The backtracking line search of every damped Newton method."""

from collections.abc import Iterator

SUFFICIENT_DECREASE = 1e-4  # Armijo's share of the decrease that the slope promises.
MAX_HALVINGS = 60  # By then a step is below the last digit of the point that it starts from.


def armijo_steps(value: float, decrement: float, slack: float) -> Iterator[tuple[float, float]]:
    """Yield ever shorter lengths of step, each with the objective that it must not exceed.

    The objective starts at `value`, with the slope `-decrement`. `slack` is its rounding error:
    near the optimum, a step still narrows the duality gap when its effect is smaller than that.
    """
    promised = SUFFICIENT_DECREASE * max(decrement, 0.0)
    for halvings in range(MAX_HALVINGS):
        length = 0.5**halvings
        yield length, value - length * promised + slack
