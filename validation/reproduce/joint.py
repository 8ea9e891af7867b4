"""The joint model beside one of its parts, on planted walks and on real cohorts."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from sklearn.preprocessing import scale

from fastpath import MeTaGRegressorCV, PathCodingRegressorCV
from fastpath._shared.arrays import Floats, Ints
from validation.datasets import load_isoprenoid
from validation.datasets.modules import plant_modules
from validation.datasets.scanb import load_scanb
from validation.reproduce.settings import Settings, mean_and_spread, print_table

N_COHORTS, N_TRAIN, N_DRAWS = 8, 200, 3
DIFFERENCES = 0.5, 0.0  # Each group of cohorts has the coefficients times 1 + this or 1 - this.
TARGET_GENE = "ESR1"  # The oestrogen receptor, whose level differs most between the subtypes.
TRAINING_SHARES = 0.2, 0.4, 0.6
HEADER = "method", "test MSE / variance", "over the first's", "features", "seconds"


class Split(NamedTuple):
    """The first `n_train` rows are for training. With no `cohorts`, y has a column a task."""

    X: Floats
    y: Floats
    cohorts: Ints | None
    graph: Any
    n_train: int


def run(settings: Settings) -> None:
    """Print a table for each experiment."""
    expression, clinical, named = load_scanb(settings.data)
    X, network = scale(expression.to_numpy()), nx.convert_node_labels_to_integers(named)
    for difference in DIFFERENCES:
        title = f"Planted walks that differ by {difference:.0%} each way"
        _compare(settings, title, partial(planted, X, network, difference))
    target = expression.columns.get_loc(TARGET_GENE)
    subtypes = np.unique(clinical.pam50_subtype.to_numpy(str), return_inverse=True)[1]
    _compare(
        settings, f"{TARGET_GENE} by subtype", partial(_subtypes, X, network, target, subtypes)
    )
    for share in TRAINING_SHARES:
        title = f"Isoprenoid genes, {share:.0%} to train on"
        _compare(settings, title, partial(_isoprenoid, *load_isoprenoid(settings.data), share))


def planted(X: Floats, network: nx.Graph, difference: float, seed: int) -> Split:
    """Plant two walks, each gene of which is stronger in one half of the cohorts."""
    random = np.random.default_rng(seed)
    X, cohorts = random.permutation(X), np.arange(len(X)) % N_COHORTS
    y, coef, dag = plant_modules(network, X, random)
    deviation = difference * coef * random.choice([-1, 1], len(coef))
    return Split(X, y + np.where(cohorts % 2, 1, -1) * (X @ deviation), cohorts, dag, N_TRAIN)


def _subtypes(X: Floats, network: nx.Graph, target: int, subtypes: Ints, seed: int) -> Split:
    """Predict one gene from the others, with a task for each subtype."""
    order, others = np.random.default_rng(seed).permutation(len(X)), network.copy()
    others.remove_node(target)
    graph = nx.convert_node_labels_to_integers(others, ordering="sorted")
    return Split(np.delete(X, target, 1)[order], X[order, target], subtypes[order], graph, N_TRAIN)


def _isoprenoid(X: Floats, Y: Floats, share: float, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(X))
    return Split(X[order], Y[order], None, None, round(share * len(X)))


def _compare(settings: Settings, title: str, draw: Callable[[int], Split]) -> None:
    draws = settings.repeat(partial(_one_draw, draw), title, N_DRAWS)
    first, rows = np.mean([next(iter(results.values()))[0] for results in draws]), []
    for name in draws[0]:
        errors, sizes, seconds = np.transpose([results[name] for results in draws])
        cells = f"{errors.mean() / first:.2f}", f"{sizes.mean():.0f}", f"{seconds.mean():.1f}"
        rows.append([name, mean_and_spread(errors), *cells])
    print_table(title, HEADER, rows)


def _one_draw(draw: Callable[[int], Split], seed: int) -> dict[str, tuple[float, int, float]]:
    """Each method's test error, its number of features, and the CPU seconds of its fit."""
    X, y, cohorts, graph, n = draw(seed)
    joint = MeTaGRegressorCV(feature_graph=graph, feature_alpha="auto")
    if graph is None:
        models = {"MeTaG": MeTaGRegressorCV(), "joint": joint}
    else:
        models = {"pooled psi": PathCodingRegressorCV(graph), "joint": joint}
    results = {}
    for name, model in models.items():
        train, test = {}, {}
        if cohorts is not None and name != "pooled psi":
            train, test = {"tasks": cohorts[:n]}, {"tasks": cohorts[n:]}
        start = time.process_time()
        model.fit(X[:n], y[:n], **train)
        seconds, size = time.process_time() - start, np.atleast_2d(model.coef_).any(axis=0).sum()
        error = np.mean((y[n:] - model.predict(X[n:], **test)) ** 2) / y[n:].var(axis=0).mean()
        results[name] = float(error), int(size), seconds
    return results
