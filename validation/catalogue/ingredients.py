"""Seeded designs, graphs, costs and signals, each in an easy kind and several nasty ones."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator

from fastpath import DAG, Huber
from formulations.program import Floats

DESIGNS = ("gaussian", "correlated", "collinear", "constant", "binary", "uneven", "offset")
UNITS = ("plain", "scales", "offsets", "pair", "powers")
SIZES = ("small",) * 18 + ("wide", "medium")
TASK_GRAPHS = ("all", "weighted", "ring", "disconnected", "decades")
GRAPHS = ("random", "chain", "grid", "tree", "complete", "empty")
COSTS = ("gamma", "random", "ties", "forbidden", "free", "uneven", "decades")
SIGNALS = ("gaussian", "ties", "sparse", "constant", "uneven")
SCALES = (1.0, 1.0, 1.0, 1e-8, 1e-4, 1e4, 1e8)
REGRESSION_LOSSES = ("squared", "huber", "poisson", "gamma")
THRESHOLDS = (0.01, 0.5, 0.5, 5.0)  # Huber's, for noise of size one half.
# Alpha as a share of the one at which the solution becomes trivial.
STRENGTHS = (1e-3, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.99, 1.0, 2.0)


def pick(random: Generator, *options: Any) -> Any:
    """One of the options, as it is. Repeat an option to make it likelier."""
    return options[random.integers(len(options))]


def design(kind: str, n_rows: int, n_columns: int, random: Generator) -> Floats:
    """A matrix whose entries are mostly of size one."""
    X = random.standard_normal((n_rows, n_columns))
    if kind == "correlated":
        X = 0.05 * X + random.standard_normal((n_rows, 1))
    elif kind == "collinear":
        X[:, -1] = X[:, 0]
    elif kind == "constant":
        X[:, -1], X[:, 1:2] = 0.7, 0.0
    elif kind == "binary":
        X = (X > 0.5).astype(float)
    elif kind == "uneven":
        X *= 10 ** random.uniform(-2, 2, n_columns)
    elif kind == "offset":
        X += 100
    return X


def in_units(kind: str, Z: Floats, random: Generator) -> Floats:
    """The columns of Z as a table might record them. A linear model can still recover Z."""
    X, n_columns = Z.copy(), Z.shape[1]
    if kind in ("scales", "offsets"):  # Prices beside dummies; years and timestamps.
        chosen = random.random(n_columns) < min(0.6, 5 / n_columns)
        if kind == "offsets":
            X += chosen * 10 ** random.uniform(0, 7, n_columns)
        X *= 10 ** (chosen * random.uniform(-3, 9, n_columns))
    elif kind == "pair" and n_columns > 1:  # Start and end, in Unix seconds.
        start, end = random.choice(n_columns, 2, replace=False)
        X[:, start] = 1.7e9 + 1e7 * Z[:, start]
        X[:, end] = X[:, start] + 10 ** random.uniform(0, 4) * Z[:, end]
    elif kind == "powers":
        for power, column in enumerate(random.permutation(n_columns)[:3], start=1):
            if power == 1:
                year = np.round(2000 + 10 * Z[:, column])
            X[:, column] = year**power
    return X


def response(
    loss: str, scores: Floats, random: Generator, counts: Floats | float = 1.0
) -> np.ndarray:
    """Noisy targets for scores of shape (n_rows, n_scores). Every class occurs.

    `counts` is the typical size of Poisson or Gamma targets, overall or in each row.
    """
    scores = 2 * (scores - scores.mean()) / (scores.std() or 1.0)
    if loss == "multinomial":
        y = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
        y[: scores.shape[1]] = np.arange(scores.shape[1])
        return y
    if loss == "cox":  # Rounding the times gives ties.
        times = np.ceil(10 * random.exponential(np.exp(-scores[:, 0] / 2)))
        events = (random.random(len(times)) < 0.7) | (np.arange(len(times)) < 2)
        return np.rec.fromarrays([events, times], dtype=[("event", bool), ("time", float)])
    if loss == "squared":
        y = scores + 0.5 * random.standard_normal(scores.shape) + 1
    elif loss == "huber":  # The noise has outliers.
        y = scores + 0.5 * random.standard_t(1.5, scores.shape) + 1
    elif loss == "gamma":
        y = random.gamma(2.0, np.reshape(counts, (-1, 1)) * np.exp(scores / 2))
    elif loss == "poisson":
        y = random.poisson(np.reshape(counts, (-1, 1)) * np.exp(scores / 2)) + np.eye(
            len(scores), 1
        )
    else:
        y = (scores + random.logistic(size=scores.shape) > 0).astype(int)
        y[0], y[1] = 0, 1
    return y[:, 0] if scores.shape[1] == 1 else y


def regression_loss(name: str, threshold: float) -> Any:
    """The `loss` of a regressor."""
    return Huber(threshold) if name == "huber" else name


def exposures(n_rows: int, random: Generator) -> Floats:
    """Factors on the rows' mean counts, whose logarithms are the offsets."""
    return 10 ** random.uniform(-1, 1, n_rows)


def sample_weights(n_rows: int, random: Generator) -> Floats:
    """Uneven weights, of which some are zero, but none of the first four."""
    weights = random.exponential(size=n_rows) + 0.01
    weights[4:] *= random.random(n_rows)[4:] > 0.15
    return weights


def task_graph(kind: str, n_tasks: int, random: Generator) -> Floats | None:
    """Symmetric weights on pairs of tasks; None for "all", which is the paper's choice."""
    if kind == "all":
        return None
    i, j = np.indices((n_tasks, n_tasks))
    linked = {
        "weighted": True,
        "ring": np.isin(j - i, (1, n_tasks - 1)),
        "disconnected": i % 3 == j % 3,
        "decades": np.isin(j - i, (1, 2, 5)),
    }
    exponents = random.uniform(*((-12, 3) if kind == "decades" else (-1, 1)), i.shape)
    weights = np.triu(10**exponents * linked[kind], k=1)
    return weights + weights.T


def graph(kind: str, n_nodes: int, random: Generator) -> DAG:
    """A DAG whose node ids are not in topological order."""
    nodes, width = range(n_nodes), int(np.sqrt(n_nodes))
    if kind == "random":
        ends = np.sort(random.integers(n_nodes, size=(2 * n_nodes, 2)))
        arcs = sorted({(i, j) for i, j in ends.tolist() if i < j})
    elif kind == "chain":
        arcs = [(j - 1, j) for j in nodes[1:]]
    elif kind == "grid":
        arcs = [(j - 1, j) for j in nodes if j % width] + [(j - width, j) for j in nodes[width:]]
    elif kind == "tree":
        arcs = [(int(random.integers(j)), j) for j in nodes[1:]]
    else:
        arcs = list(combinations(nodes, 2)) if kind == "complete" else []
    edges = random.permutation(n_nodes)[np.array(arcs, dtype=int).reshape(-1, 2)]
    return DAG.from_edges(random.permutation(edges), n_nodes=n_nodes)


def costs(kind: str, dag: DAG, random: Generator) -> dict[str, Floats]:
    """Start, arc and stop costs as keyword arguments. Only "free" has paths that cost nothing."""
    if kind == "gamma":
        return {}
    p = dag.n_nodes
    size = 2 * p + dag.n_arcs
    if kind in ("ties", "free"):
        values = random.integers(3, size=size).astype(float)
    elif kind == "uneven":
        values = 10 ** random.uniform(-2, 2, size)
    elif kind == "decades":
        values = 10 ** (random.uniform(-6, 12, size) * (random.random(size) < 0.4))
    else:
        values = random.exponential(size=size)
    start, stop, arc = np.split(values, [p, 2 * p])
    if kind == "ties":
        start += 1
    if kind == "forbidden":
        start[1:][random.random(p - 1) < 0.6] = np.inf
        stop[1:][random.random(p - 1) < 0.4] = np.inf
    return {"start_costs": start, "arc_costs": arc, "stop_costs": stop}


def signal(kind: str, n_nodes: int, random: Generator) -> Floats:
    """A vector whose entries are mostly of size one."""
    u = random.standard_normal(n_nodes)
    if kind == "ties":
        return np.round(1.5 * u)
    if kind == "sparse":
        return u * (random.random(n_nodes) < 0.3)
    if kind == "uneven":
        return u * 10 ** random.uniform(-4, 1, n_nodes)
    return np.sign(u) if kind == "constant" else u
