"""Cox models on the SCAN-B tumours: their real survival, and times drawn from a planted path."""

import time
import warnings
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
from sklearn.model_selection import StratifiedKFold

from fastpath import DAG, PathCodingCox, PathCodingCoxCV
from validation.datasets import load_scanb
from validation.reproduce.settings import Settings, mean_and_spread, print_table

AGE, DAYS, EVENT = "age_at_diagnosis", "overall_survival_days", "overall_survival_event"
N_FOLDS = 5
PLANTED_NODES, PLANTED_SIZE = 10, 0.5  # The size is a log hazard ratio for one standard deviation.


def run(settings: Settings) -> None:
    """Print the held-out concordance and the size of each model."""
    expression, clinical, network = load_scanb(settings.data)
    genes = ((expression - expression.mean()) / expression.std()).copy().assign(age=clinical[AGE])
    dag = DAG.orient(network)
    search = partial(
        PathCodingCoxCV, alphas=6, eps=0.15, cv=3, standardize=False, covariates=["age"]
    )
    models = {
        "age alone": PathCodingCox(alpha=1e6, covariates=["age"]),
        "lasso": search(),
        "psi, gamma 4": search(dag, gammas=4),
    }
    real = np.rec.fromarrays([clinical[EVENT] == 1, clinical[DAYS]])
    for title, y in ("Overall survival", real), ("A planted path", _planted(genes, dag, settings)):
        rows = []
        for name, model in models.items():
            results = settings.repeat(partial(_one_fold, model, genes, y), name, N_FOLDS)
            concordance, n_genes, seconds = np.transpose(results)
            sizes = f"{n_genes.mean():.1f}", f"{seconds.mean():.1f}"
            rows.append([name, mean_and_spread(concordance), *sizes])
        header = ["model", "concordance", "genes", "CPU seconds"]
        print_table(f"{title}: {y.f0.sum()} events in {len(y)} tumours", header, rows)


def _planted(genes: Any, dag: DAG, settings: Settings) -> Any:
    """Draw times whose hazard follows the genes of one path, censored at their median."""
    random, arcs = np.random.default_rng(settings.seed), nx.DiGraph(dag.edges.tolist())
    path: list[int] = []
    while len(path) < PLANTED_NODES:
        onward = list(arcs[path[-1]]) if path else []
        path = [*path, random.choice(onward)] if onward else [random.choice(list(arcs))]
    columns = genes[[(dag.names or ())[node] for node in path]].to_numpy()
    times = random.exponential(np.exp(columns @ random.choice([-1, 1], len(path)) * PLANTED_SIZE))
    return np.rec.fromarrays([times < np.median(times), np.minimum(times, np.median(times))])


def _one_fold(model: Any, X: Any, y: Any, seed: int) -> tuple[float, int, float]:
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed // N_FOLDS)
    train, test = list(folds.split(X, y.f0))[seed % N_FOLDS]
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X.iloc[train], y[train])
    seconds = time.process_time() - start
    return model.score(X.iloc[test], y[test]), int(np.count_nonzero(model.coef_[:-1])), seconds
