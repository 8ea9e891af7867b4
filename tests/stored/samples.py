"""Models of every kind, and what they answer, to be stored by one release and read by the next.

`python tests/stored/samples.py 0.3.0` writes `0.3.0.zip` beside this file with the installed
library. Write each archive once, at its release. Add samples freely, but never change one.
"""

import datetime
import json
import pickle
import sys
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastpath as fp
import formulations
import validation

random = np.random.RandomState(0)  # Unlike a Generator's, its stream is fixed for ever.
X, TASKS = random.standard_normal((180, 6)), np.arange(180) % 6
Y = 2 * X[:, 0] + X[:, 1] + X[:, 2] * (TASKS > 2) * 2 + 0.3 * random.standard_normal(180)
Y_2D = X[:, :3] @ [[2, 2, 2, 2], [1, 1, -1, -1], [0, 0, 1, 1]] + 0.3 * random.randn(180, 4)
YES_NO, GRADES = np.where(Y > 0, "yes", "no"), np.array(["I", "II", "III"])[np.digitize(Y, [-1, 1])]
SHOPS = np.array(["Ayr", "Bath", "Cork", "Derby", "Ely", "Évora"])[TASKS]
DAYS = np.datetime64("2020-01-01") + TASKS
GENES = pd.DataFrame(X, columns=["TP53", "MDM2", "ATM", "EGFR", "KRAS", "age"])
SALES = GENES.iloc[:, :3].assign(shop=SHOPS)[["TP53", "shop", "MDM2", "ATM"]]
GRID = fp.DAG.grid(2, 3)
# With a cycle and a loop, and in another order than the columns.
ARCS = [("KRAS", "EGFR"), ("ATM", "TP53"), ("TP53", "MDM2"), ("MDM2", "ATM"), ("ATM", "ATM")]
NAMED = fp.DAG.orient(ARCS, directed=True)
SEARCH = {"alphas": 4, "cv": 2}


@dataclass
class Sample:
    """An estimator with its data. With no X it is stored unfitted."""

    estimator: object
    X: object = None
    y: object = None
    labels: dict = field(default_factory=dict)  # For both fit and predict.
    fit_only: dict = field(default_factory=dict)
    pickled: bool = True  # Pickles of pandas objects do not load in older versions of pandas.

    def fit(self, model):
        return model.fit(self.X, self.y, **self.labels, **self.fit_only)


def multi_task_samples():
    by_shop = {"task_column": "shop", "unseen_tasks": "common"}
    chain = nx.path_graph(np.unique(SHOPS).tolist())
    regions = {shop: "north" if shop < "D" else "south" for shop in chain}
    links = pd.DataFrame(nx.to_numpy_array(chain), list(chain), list(chain))
    dates = [datetime.date(2020, 1, 1 + task) for task in TASKS]
    weights = {"sample_weight": 1.0 + np.arange(180) % 4}
    return {
        "metag": Sample(fp.MeTaGRegressor(0.01, 2, 1.5), X, Y, {"tasks": TASKS}, weights),
        "metag-frame": Sample(fp.MeTaGRegressor(task_graph=chain, **by_shop), SALES, Y),
        "metag-links": Sample(
            fp.MeTaGRegressor(task_graph=links, **by_shop), SALES, Y, pickled=False
        ),
        "metag-2d": Sample(
            fp.MeTaGRegressor(task_graph=sparse.csr_array(np.eye(4)[::-1]), warm_start=True),
            GENES,
            Y_2D,
        ),
        "metag-single": Sample(fp.MeTaGRegressor(fit_intercept=False), X, Y),
        "metag-days": Sample(fp.MeTaGRegressor(), X, Y, {"tasks": DAYS}),
        "metag-classes": Sample(
            fp.MeTaGClassifier(class_weight={"no": 2}, **by_shop), SALES, YES_NO
        ),
        "metag-classes-squared": Sample(
            fp.MeTaGClassifier(loss="squared"), X, Y > 0, {"tasks": dates}
        ),
        "metag-classes-2d": Sample(fp.MeTaGClassifier(l2=0.01), X, 1 * (Y_2D > 0)),
        "metag-cv": Sample(
            fp.MeTaGRegressorCV(alphas=4, cv=KFold(2), l2=[0, 0.1]), X, Y, {"tasks": SHOPS}
        ),
        "metag-classes-cv": Sample(
            fp.MeTaGClassifierCV(l2=0.01, **SEARCH, **by_shop), SALES, YES_NO
        ),
        "tree": Sample(fp.TaskTreeRegressor(cv=2), X, Y, {"tasks": TASKS}, weights),
        "tree-known": Sample(fp.TaskTreeRegressor(hierarchy=regions, cv=None, **by_shop), SALES, Y),
        "tree-2d": Sample(fp.TaskTreeRegressor(cv=None, fit_intercept=False), X, Y_2D),
        "tree-classes": Sample(
            fp.TaskTreeClassifier(cv=2, class_weight="balanced", **by_shop), SALES, YES_NO
        ),
        "tree-classes-2d": Sample(fp.TaskTreeClassifier(cv=None), X, 1 * (Y_2D > 0)),
    }


def path_samples():
    genes, search = {"dag": NAMED, "covariates": ["age"]}, {"gammas": [1, 4], **SEARCH}
    counts, seed = np.round(np.exp(0.4 * Y)), np.random.RandomState(1)
    scaler = StandardScaler().set_output(transform="pandas")
    return {
        "psi": Sample(fp.PathCodingRegressor(GRID, 0.02, 2.0, warm_start=True), X, Y),
        "psi-named": Sample(fp.PathCodingRegressor(**genes), GENES, Y),
        "psi-sparse-2d": Sample(fp.PathCodingRegressor(), sparse.csr_array(X), Y_2D),
        "psi-poisson": Sample(fp.PathCodingRegressor(GRID, loss="poisson"), X, counts),
        "phi": Sample(
            fp.PathCodingRegressor(GRID, convex=False, stop_costs=[1, 1, 1, np.inf, 2, 1]), X, Y
        ),
        "psi-classes": Sample(fp.PathCodingClassifier(**genes), GENES, YES_NO),
        "psi-three-classes": Sample(fp.PathCodingClassifier(GRID, 0.003), X, GRADES),
        "psi-cv": Sample(
            fp.PathCodingRegressorCV(alphas=4, gammas=[1, 4], cv=GroupKFold(2), **genes),
            GENES,
            Y,
            fit_only={"groups": TASKS},
        ),
        "psi-classes-cv": Sample(fp.PathCodingClassifierCV(GRID, **search), X, Y > 0),
        "stability": Sample(
            fp.StabilitySelection(
                fp.PathCodingRegressor(alpha=0.05, **genes),
                n_resamples=3,
                max_false=None,
                threshold=0.5,
                random_state=seed,
            ),
            GENES,
            Y,
        ),
        "pipeline": Sample(make_pipeline(scaler, fp.PathCodingRegressor(**genes)), GENES, Y),
    }


def samples_since_0_2():
    """These need parameters or classes that version 0.1.0 lacks."""
    counts, network = np.round(np.exp(0.4 * Y)), nx.Graph(ARCS[:3])
    survival = np.rec.fromarrays([TASKS > 0, np.exp(-Y)], names="event,time")
    seasons = SALES.assign(season=np.where(X[:, 5] > 0, "wet", "dry"))
    genes, by_shop = {"covariates": ["age"], "gammas": 4, **SEARCH}, {"task_column": "shop"}
    return {
        "metag-poisson": Sample(fp.MeTaGRegressor(loss="poisson"), X, counts, {"tasks": SHOPS}),
        "metag-named-2d": Sample(fp.MeTaGRegressor(), X, pd.DataFrame(Y_2D, columns=list("NESW"))),
        "mixed-text": Sample(
            fp.TaskTreeRegressor(common_features=["MDM2"], cv=None, **by_shop), seasons, Y
        ),
        "mixed-poisson": Sample(
            fp.TaskTreeRegressor(loss="poisson", cv=None, **by_shop), SALES, counts
        ),
        "mixed-three-classes": Sample(fp.TaskTreeClassifier(cv=None, **by_shop), SALES, GRADES),
        "psi-learned": Sample(fp.PathCodingRegressorCV(network, refit=True, **genes), GENES, Y),
        "psi-cox": Sample(fp.PathCodingCox(GRID), X, survival),
        "psi-cox-cv": Sample(fp.PathCodingCoxCV(NAMED, selection="1se", **genes), GENES, survival),
    }


def samples_since_0_3():
    """These need parameters or classes that version 0.2.0 lacks."""
    amounts, by_task = np.exp(0.4 * Y), {"tasks": TASKS}
    return {
        "psi-huber": Sample(fp.PathCodingRegressor(GRID, loss=fp.Huber(0.5)), X, Y),
        "psi-gamma-cv": Sample(fp.PathCodingRegressorCV(GRID, loss="gamma"), X, amounts),
        "stability-limited": Sample(
            fp.StabilitySelection(fp.PathCodingRegressor(), n_resamples=4, random_state=0), X, Y
        ),
        "metag-huber": Sample(fp.MeTaGRegressor(loss=fp.Huber(0.5)), X, Y, by_task),
        "joint": Sample(
            fp.MeTaGRegressor(0.01, feature_graph=GRID, feature_alpha=0.1), X, Y, by_task
        ),
        "joint-classes-cv": Sample(
            fp.MeTaGClassifierCV(feature_graph=GRID, **SEARCH), X, YES_NO, by_task
        ),
    }


def samples():
    kinds = [getattr(fp, name) for name in fp.__all__ if hasattr(getattr(fp, name), "predict")]
    unfitted = [*(kind() for kind in kinds), fp.StabilitySelection(fp.PathCodingClassifier(GRID))]
    bare = {f"unfitted-{type(model).__name__}": Sample(model) for model in unfitted}
    later = samples_since_0_2() | samples_since_0_3()
    return multi_task_samples() | path_samples() | later | bare


def other_objects():
    penalty = fp.PathPenalty(NAMED, 2.0)
    graph = formulations.PathGraph(GRID.edges, 6, gamma=2)
    fit = fp.PathCodingRegressor(GRID).fit(X, Y)
    return {
        "dag": NAMED,
        "dag-mixed-names": fp.DAG.from_networkx(nx.DiGraph([("a", 7157), (7157, (1, 2))])),
        "psi-penalty": penalty,
        "phi-penalty": fp.PathPenalty(GRID, convex=False, stop_costs=[0, np.inf, 2, 1, 1, 1]),
        "weighted-paths": penalty.paths(X[0, :5]),
        "metag-path": fp.MeTaGRegressor().fit_path(X, Y, TASKS, alphas=3),
        "psi-path": fit.fit_path(X, Y, alphas=3),
        "path-graph": graph,
        "solution": formulations.psi_flow(graph, X[0]).solve(),
        "report": validation.verify(fit, X, Y),
    }


FIELDS = {
    "DAG": "n_nodes edges names topological_order reversed_edges dropped_edges",
    "PathPenalty": "dag gamma convex start_costs arc_costs stop_costs",
    "RegularizationPath": "alphas coefs intercepts objectives dual_gaps n_iters",
    "WeightedPath": "nodes weight",
    "PathGraph": "n_nodes coverable",
    "Solution": "objective values solve_time",
    "Report": "ok problem checks objective oracle_objective dual_gap notes",
}


def plain(value):
    """Return all that is public about a value, as JSON."""
    kind = type(value).__name__
    if kind in FIELDS:
        return {name: plain(getattr(value, name)) for name in FIELDS[kind].split()}
    if isinstance(value, Pipeline):
        return {name: plain(step) for name, step in value.steps}
    if hasattr(value, "get_params"):
        fitted = [name for name in dir(value) if name.endswith("_") and not name.startswith("_")]
        attributes = {name: getattr(value, name) for name in fitted if hasattr(value, name)}
        return plain({"class": kind} | value.get_params(deep=False) | attributes)
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, nx.Graph):
        return plain(nx.to_dict_of_dicts(value))
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict())
    if sparse.issparse(value):
        return plain(value.toarray())
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.random.RandomState):
        return plain(value.get_state()[1][:4])
    if hasattr(value, "get_n_splits"):
        return [kind, value.n_splits]
    return value if isinstance(value, bool | int | float | str | None) else repr(value)


def answers(value, sample=None):
    """Return what a stored object holds and computes."""
    found = {"holds": value}
    if isinstance(value, fp.PathPenalty):
        u = 3 * X[0, : value.dag.n_nodes]
        found |= {"value": value.value(u), "prox": value.prox(u, 0.3)}
    if isinstance(value, formulations.PathGraph):
        found["psi"] = round(formulations.psi_flow(value, X[0]).solve().objective, 6)
    if sample is not None and sample.X is not None:
        for method in ("predict", "predict_proba", "decision_function", "transform"):
            if hasattr(value, method):
                found[method] = np.asarray(getattr(value, method)(sample.X, **sample.labels))[:12]
        if np.isfinite(vars(value).get("coef_std_", np.nan)).all():
            found["coef_interval"] = value.coef_interval()
        if sample.X is SALES and value.unseen_tasks == "common":
            found["unseen"] = value.predict(SALES[:12].assign(shop="York"))
        if sample.X is GENES and hasattr(value, "dag_"):
            found["reordered"] = value.predict(GENES.iloc[:12, ::-1])
    return plain(found)


def write(release):
    entries = {name: (value, None) for name, value in other_objects().items()}
    for name, sample in samples().items():
        model = sample.estimator
        entries[name] = (model if sample.X is None else sample.fit(model)), sample
    target = Path(__file__).with_name(f"{release}.zip")
    with (
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, (value, sample) in entries.items():
            if sample is None or sample.pickled:
                archive.writestr(f"{name}.pickle", pickle.dumps(value, protocol=4))
            archive.writestr(f"{name}.json", json.dumps(answers(value, sample)))
            try:
                fp.save(value, Path(folder, name))
            except TypeError:
                print(f"{name} is stored as a pickle only.")
            else:
                archive.write(Path(folder, name), f"{name}.fastpath")


if __name__ == "__main__":
    write(sys.argv[1])
