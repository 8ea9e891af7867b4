"""Time and memory at scale. Each size of each case runs in a process of its own."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from validation.bench import large_cases
from validation.bench.large_cases import Case
from validation.bench.options import Options
from validation.bench.penalties import penalty_name
from validation.bench.report import Cells, Figure, Row, duration
from validation.bench.timing import fastest, in_fresh_process, once, peak_bytes

Maker = Callable[[int], Case]


class Measurement(NamedTuple):
    """`peak_bytes` is the whole process, data included. `copies` of X are what the solver adds."""

    seconds: float
    peak_bytes: int
    copies: float | None
    error: float
    description: str
    tol: float

    @property
    def cells(self) -> Cells:
        peak = Figure(self.peak_bytes / 1e9, " GB")
        return {"time": duration(self.seconds), "peak": peak}


def all_pairs(_: Options) -> Iterator[Row]:
    """2,000 tasks with 50 features and every pair, where few tasks fuse and where most do."""
    for strength in (1.0, 4.0):
        make = partial(large_cases.all_pairs, strength)
        yield _growth("MeTaG, all pairs of 2,000 tasks x 50", make, 633, 2000)


def neighbours(_: Options) -> Iterator[Row]:
    """250,000 tasks with 10 features and a 10-neighbour task graph, likewise."""
    for strength in (0.05, 2.0):
        make = partial(large_cases.neighbours, strength)
        yield _growth("MeTaG, 250,000 tasks x 10, 10 neighbours", make, 25_000, 250_000)


def large_tree(_: Options) -> Iterator[Row]:
    """A default task tree on 50,000 tasks."""
    yield _growth("task tree, 50,000 tasks x 5", large_cases.large_tree, 5000, 50_000)


def million_nodes(_: Options) -> Iterator[Row]:
    """Both proxes on a million nodes and five million arcs, building the penalty included."""
    for convex in (True, False):
        work = f"{penalty_name(convex)} prox, 1,000,000 nodes, scale-free"
        yield _growth(work, partial(large_cases.large_prox, convex), 10**5, 10**6)


def chain(_: Options) -> Iterator[Row]:
    """Both proxes on a chain of 100,000 nodes."""
    for convex in (True, False):
        work = f"{penalty_name(convex)} prox, chain of 100,000"
        yield _growth(work, partial(large_cases.chain_prox, convex), 10**4, 10**5)


def large_grid(_: Options) -> Iterator[Row]:
    """The prox of psi on a grid of 90,000 nodes."""
    yield _growth("psi prox, 300 x 300 grid", large_cases.grid_prox, 95, 300)


def psi_fit(_: Options) -> Iterator[Row]:
    """A psi fit with thousands of non-zeros."""
    yield _growth("psi fit, 1,000 rows, 100 x 100 grid", large_cases.dense_fit, 32, 100)


def many_rows(_: Options) -> Iterator[Row]:
    """Ten million rows."""
    yield _allocation("MeTaG, 10,000,000 interleaved rows x 20", large_cases.many_rows, 10**7)


def many_features(_: Options) -> Iterator[Row]:
    """Far more features than a task has rows."""
    yield _allocation("MeTaG, 100 tasks x 30 rows x 2,000", large_cases.many_features, 2000)


def ontology(options: Options) -> Iterator[Row]:
    """A psi fit on the Gene Ontology's 42,442 terms."""
    make = partial(large_cases.ontology_fit, options.data)
    yield _allocation("psi fit, Gene Ontology, 10,000 sparse rows", make, 10_000)


def _growth(work: str, make: Maker, tenth: int, full: int) -> Row:
    """Compare with a problem that has a tenth of the nodes, tasks or task pairs."""
    small, large = (in_fresh_process(_measure, make, size, tenth // 2) for size in (tenth, full))
    work = f"{work} ({large.description})"
    cells: Cells = large.cells | {
        "a tenth of the size": duration(small.seconds),
        "growth": Figure(large.seconds / small.seconds),
    }
    return Row(work, cells, float(np.max([small.error, large.error])), large.tol)


def _allocation(work: str, make: Maker, size: int) -> Row:
    result = in_fresh_process(_measure, make, size, size // 10, True)
    cells = result.cells | {"allocated, in copies of X": f"{result.copies:.2g}"}
    return Row(f"{work} ({result.description})", cells, result.error, result.tol)


def _measure(make: Maker, size: int, warm_up_size: int, trace: bool = False) -> Measurement:
    make(warm_up_size).solve()
    case = make(size)
    seconds, answer = fastest(lambda: once(case.solve))
    peak, copies = peak_bytes(), None
    if trace:
        tracemalloc.start()  # It sees numpy's and numba's arrays, but is too slow to time under.
        case.solve()
        copies = tracemalloc.get_traced_memory()[1] / case.input_bytes
        tracemalloc.stop()
    return Measurement(seconds, peak, copies, *case.check(answer), case.tol)
