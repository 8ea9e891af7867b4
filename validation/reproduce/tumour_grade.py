"""How much a signature of tumour grade depends on the seed, and on the network's hubs."""

import warnings
from functools import partial
from itertools import combinations

import networkx as nx
import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from fastpath import DAG, PathCodingClassifierCV
from fastpath._shared.arrays import Bools, Floats
from validation.datasets.scanb import load_scanb
from validation.reproduce.settings import Settings, mean_and_spread, print_table

N_SPLITS, N_SEEDS = 4, 3
HEADER = "method", "test AUC", "genes", "Jaccard between seeds", "between splits", "median degree"

_search = partial(
    PathCodingClassifierCV, gammas=4, alphas=10, eps=0.05, standardize=False, tol=1e-4
)


def run(settings: Settings) -> None:
    """Tell grade 3 from grades 1 and 2. A seed draws the directions and the inner folds."""
    expression, clinical, named = load_scanb(settings.data)
    graded, network = clinical.nhg.notna(), nx.convert_node_labels_to_integers(named)
    X, y = expression[graded].to_numpy(), (clinical.nhg[graded] == "G3").to_numpy()
    one_split = partial(_one_split, X, y, network, settings.seed)
    splits = settings.repeat(one_split, "tumour grade", N_SPLITS)
    degrees, rows = np.array([network.degree[node] for node in range(len(network))]), []
    for name in splits[0]:
        aucs = [[auc for auc, _ in split[name]] for split in splits]
        supports = np.array([[support for _, support in split[name]] for split in splits])
        rows.append(
            [
                name,
                mean_and_spread(np.mean(aucs, axis=1)),
                f"{supports.sum(axis=2).mean():.0f}",
                f"{np.mean([_overlap(seeds) for seeds in supports]):.2f}",
                f"{_overlap(supports[:, 0]):.2f}" if len(splits) > 1 else "",
                f"{np.median(degrees[np.nonzero(supports)[2]]):.0f}",
            ]
        )
    title = f"Tumour grade; the network's median degree is {np.median(degrees):.0f}"
    print_table(title, HEADER, rows)


def _overlap(supports: Bools) -> float:
    """The mean Jaccard index over the pairs of rows."""
    pairs = combinations(supports, 2)
    return float(np.mean([(a & b).sum() / max((a | b).sum(), 1) for a, b in pairs]))


def _one_split(
    X: Floats, y: Bools, network: nx.Graph, shuffle: int, number: int
) -> dict[str, list[tuple[float, Bools]]]:
    """Each method's test AUC and selected genes, for each seed."""
    splitter = StratifiedKFold(N_SPLITS, shuffle=True, random_state=shuffle)
    train, test = list(splitter.split(X, y))[number % N_SPLITS]
    X = StandardScaler().fit(X[train]).transform(X)
    results: dict[str, list[tuple[float, Bools]]] = {}
    for seed in range(N_SEEDS):
        dag = DAG.orient(network, random_state=seed)
        models = {
            "lasso": _search(),
            "psi, random directions": _search(dag),
            "psi, learned directions": _search(dag, reorient=True),
            "psi, random, hub costs": _search(dag, arc_costs=dag.hub_costs()),
            "psi, learned, hub costs": _search(dag, reorient=True, arc_costs=dag.hub_costs()),
        }
        for name, model in models.items():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The best .* is at the end of its grid")
                model.set_params(random_state=seed).fit(X[train], y[train])
            auc = roc_auc_score(y[test], model.decision_function(X[test]))
            results.setdefault(name, []).append((auc, model.coef_[0] != 0))
    return results
