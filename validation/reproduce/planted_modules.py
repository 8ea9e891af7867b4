"""What learning the directions recovers, of modules planted in the gene network."""

import warnings
from functools import partial

import networkx as nx
import numpy as np
from sklearn.preprocessing import scale

from fastpath import DAG, PathCodingRegressorCV
from fastpath._shared.arrays import Floats
from validation.datasets.modules import plant_modules
from validation.datasets.scanb import load_scanb
from validation.reproduce.settings import Settings, mean_and_spread, print_table

N_TRAIN = 180
N_DRAWS = {"walks": 6, "walks, independent columns": 3, "pure noise": 3, "branching modules": 3}
HEADER = "method", "test MSE / variance", "over the lasso's", "F1", "genes"

_search = partial(PathCodingRegressorCV, gammas=4, alphas=15, standardize=False, tol=1e-4)


def run(settings: Settings) -> None:
    """Print a table for each scenario."""
    expression, _, named = load_scanb(settings.data)
    X, network = scale(expression.to_numpy()), nx.convert_node_labels_to_integers(named)
    for scenario, n_draws in N_DRAWS.items():
        draws = settings.repeat(partial(_one_draw, X, network, scenario), scenario, n_draws)
        lasso = np.mean([draw["lasso"][0] for draw in draws])
        rows = []
        for name in draws[0]:
            errors, f1, sizes = np.transpose([draw[name] for draw in draws])
            cells = f"{errors.mean() / lasso:.2f}", f"{f1.mean():.2f}", f"{sizes.mean():.0f}"
            rows.append([name, mean_and_spread(errors), *cells])
        print_table(f"Planted: {scenario}", HEADER, rows)


def _one_draw(
    X: Floats, network: nx.Graph, scenario: str, seed: int
) -> dict[str, tuple[float, float, int]]:
    """Each method's test error, the F1 of its support, and its size."""
    random = np.random.default_rng(seed)
    X = random.standard_normal(X.shape) if "independent" in scenario else random.permutation(X)
    y, coef, true_dag = plant_modules(network, X, random, branching="branching" in scenario)
    models = {
        "lasso": _search(),
        "phi, learned directions": _search(network, convex=False),
        "psi, learned directions": _search(network),
    }
    if scenario == "walks":
        models |= {
            "psi, learned, 24 genes refitted": _search(network, max_features=24, refit=True),
            "phi, random directions": _search(DAG.orient(network, random_state=seed), convex=False),
            "phi, true directions": _search(true_dag, convex=False),
        }
    if scenario == "pure noise":
        y, coef = y - X @ coef, 0 * coef
        models["phi, learned directions"].set_params(eps=0.2)  # It has fitted the noise by then.

    results = {}
    for name, model in models.items():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The best .* is at the end of its grid")
            model.fit(X[:N_TRAIN], y[:N_TRAIN])
        error = np.mean((y[N_TRAIN:] - model.predict(X[N_TRAIN:])) ** 2) / y[N_TRAIN:].var()
        size, hits, n_true = (int(np.sum(w != 0)) for w in (model.coef_, model.coef_ * coef, coef))
        results[name] = error, 2 * hits / max(size + n_true, 1), size
    return results
