"""What the estimators and the search may ask of a model's solver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, Self

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.losses import Loss
from fastpath._shared.solution import Solution

SEPARATING = 1e3  # Scores times this have less loss only if no row is on the wrong side.


class Penalty(ABC):
    """A function of the coefficients, without its factor alpha."""

    @abstractmethod
    def value(self, w: Any) -> Any:
        """Return the penalty at w."""

    @abstractmethod
    def prox(self, u: Any, alpha: Any) -> Any:
        """Return the w that minimises `||w - u||^2 / 2 + alpha * value(w)`."""

    @abstractmethod
    def dual_norm(self, v: Any) -> Any:
        """Return the least alpha at which `<v, w> <= alpha * value(w)` for every w."""


class Problem(ABC):
    """A design, a loss and a penalty: all that defines a fit but alpha.

    An *entry* is a row of X with its targets, or with its target in one task. A problem never
    warns, since it may run in a worker; its solutions say why they stopped.
    """

    loss: Loss  # Of this problem's entries.
    tol: float

    @property
    @abstractmethod
    def spreads(self) -> Floats:
        """What standardising divides each column by, whether or not this problem does so."""

    @property
    @abstractmethod
    def scale(self) -> Floats:
        """What this problem divides each column by: `spreads`, or ones."""

    @abstractmethod
    def alpha_max(self) -> float:
        """Return the least alpha beyond which the solution no longer changes."""

    @abstractmethod
    def solve(self, alpha: float, start: Solution | None = None) -> Solution:
        """Minimise until the gap is within `tol`.

        `start` is a hint. It may come from another alpha, other options or other rows. The result
        does not depend on what the problem solved before.
        """

    @abstractmethod
    def on_rows(self, rows: Ints) -> Self:
        """Return the problem on these sorted entries, which may repeat, without copying X.

        Its centres and scales come from them alone. Its solutions keep this problem's shape.
        """

    @abstractmethod
    def with_options(self, **options: Any) -> Self:
        """Return the problem with another `tol`, `l2` and so on, sharing what it has computed."""

    @abstractmethod
    def scores(self, solution: Solution) -> Floats:
        """Return the scores of this problem's entries, without any offset."""

    def held_out(self, solution: Solution, train: Ints, test: Ints) -> float:
        """Return the mean loss on the `test` entries of a solution of `on_rows(train)`."""
        return self.loss.held_out(self.scores(solution), train, test)

    def separates(self, solution: Solution) -> bool:
        """Whether it separates the rows, so that a smaller alpha would only inflate it."""
        if self.loss.is_coercive:
            return False
        scores = self.scores(solution)
        return self.loss.value(SEPARATING * scores) < self.loss.value(scores)

    @classmethod
    def solve_together(
        cls, problems: Sequence[Self], alpha: float, starts: Sequence[Solution | None]
    ) -> list[Solution]:
        """Solve problems on other rows of one X. A solver may serve all by one pass over it."""
        return list(map(cls.solve, problems, repeat(alpha), starts))

    def path(self, alphas: Floats) -> Iterator[Solution]:
        """Solve at each alpha in turn, starting from the solution before."""
        solution = None
        for alpha in alphas.tolist():
            yield (solution := self.solve(alpha, solution))
