"""Running solvers in step, so that one pass over X serves them all."""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from fastpath._shared.arrays import Floats
from fastpath._shared.design.columns import ColumnDesign, transposed_times_together

Result = TypeVar("Result")
# A solver at work. It yields a design and values, and is sent `design.transposed_times(values)`.
Run = Generator[tuple[ColumnDesign, Floats], Floats, Result]


def in_step(runs: Sequence[Run[Result]]) -> list[Result]:
    """Carry the runs through to their results."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(runs)))
    while True:
        requests = {}
        for i, answer in answers.items():
            try:
                requests[i] = runs[i].send(answer)
            except StopIteration as end:
                results[i] = end.value
        if not requests:
            return [results[i] for i in range(len(runs))]
        answers = dict(zip(requests, transposed_times_together([*requests.values()]), strict=True))


def alone(run: Run[Result]) -> Result:
    """Carry one run through to its result."""
    return in_step([run])[0]
