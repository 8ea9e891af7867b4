"""The rules of input hold at each door: every estimator's `fit`, `predict` and `score`."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastpath
from fastpath import DAG, MeTaGRegressor, PathCodingRegressor, TaskTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The best")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(60, 4)), [f"p{k}" for k in range(60)], [*"dcba"])
TASKS = pd.Series(np.arange(60) % 3, X.index)
SIGNAL = X.a + X.b + 0.3 * RANDOM.normal(size=60)
NAMES = [name for name in fastpath.__all__ if name.startswith(("MeTaG", "PathCoding", "TaskTree"))]


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    """A fitted estimator, with the arguments that it was given beside X."""
    name, arguments = request.param, {"y": SIGNAL, "sample_weight": 1 + TASKS % 2}
    model = getattr(fastpath, name)(**{"alphas": 3, "cv": 2} if name.endswith("CV") else {})
    if "Classifier" in name:
        arguments["y"] = SIGNAL > 0
    if name == "TaskTreeRegressor":
        model.loss, arguments["y"] = "poisson", np.exp(SIGNAL).round()
    if "Cox" in name:
        arguments["y"] = pd.DataFrame({"time": np.exp(-SIGNAL), "event": TASKS > 0})
    if not name.startswith("PathCoding"):
        arguments["tasks"] = TASKS
    if "offset" in inspect.signature(model.fit).parameters:
        arguments["offset"] = 0.1 * X.c
    return model.fit(X, **arguments), arguments


def predict(fitted, X, **changes):
    model, arguments = fitted
    known = {name: arguments[name] for name in ("tasks", "offset") if name in arguments}
    return getattr(model, "predict_proba", model.predict)(X, **known | changes)


def test_an_index_in_another_order_is_refused(fitted):
    model, arguments = fitted
    for name, values in arguments.items():
        for method in clone(model).fit, model.score:
            with pytest.raises(ValueError, match=f"index of {name}"):
                method(X, **arguments | {name: values.sort_index()})
        if name in ("tasks", "offset"):
            with pytest.raises(ValueError, match=f"index of {name}"):
                predict(fitted, X, **{name: values.sort_index()})
    if "groups" in inspect.signature(model.fit).parameters:
        with pytest.raises(ValueError, match="index of groups"):
            clone(model).fit(X, **arguments, groups=TASKS.sort_index())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_found_by_name(fitted, frame):
    shuffled = frame({name: X[name].to_numpy() for name in "bdac"})
    assert_allclose(predict(fitted, shuffled), predict(fitted, X))


def test_what_fit_had_must_not_be_lost(fitted):
    with pytest.raises(ValueError, match="have no names"):
        predict(fitted, X.to_numpy())
    with pytest.raises(ValueError, match="lack 'a'"):
        predict(fitted, X.drop(columns="a"))
    if "offset" in fitted[1]:
        with pytest.raises(ValueError, match="fitted with an offset"):
            predict(fitted, X, offset=None)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_signature_predicts_from_its_own_columns(frame):
    genes = pd.DataFrame(RANDOM.normal(size=(80, 300))).add_prefix("g")
    dag = DAG.from_edges(DAG.grid(1, 300).edges, names=genes.columns)
    model = PathCodingRegressor(dag, 0.01, convex=False).fit(
        genes, genes.iloc[:, 40:60].sum(axis=1)
    )
    signature = RANDOM.permutation(genes.columns[model.coef_ != 0])
    assert 10 < len(signature) < 100
    assert_allclose(model.predict(frame(genes[signature].to_dict("list"))), model.predict(genes))


@pytest.mark.parametrize("kind", [MeTaGRegressor, TaskTreeRegressor])
@pytest.mark.parametrize(
    ("known", "given"), [([0, 1, 2], "1"), (["007", "8", "9"], 7), (["York", "b", "c"], "york ")]
)
def test_a_known_task_in_disguise_is_no_new_task(kind, known, given):
    model = kind(unseen_tasks="common").fit(X, SIGNAL, np.array(known)[TASKS])
    for tasks in [given], pd.Categorical([given]):
        with pytest.raises(ValueError, match="type, case or spaces from those seen in fit"):
            model.predict(X[:1], tasks)


def test_the_joint_model_predicts_from_its_own_columns_and_the_task():
    genes = pd.DataFrame(RANDOM.normal(size=(60, 30)), X.index).add_prefix("g")
    table = genes.assign(site=TASKS).iloc[:, ::-1]
    model = MeTaGRegressor(feature_alpha="auto", task_column="site").fit(table, genes.g3 + genes.g9)
    signature = ["site", *sorted(model.coef_names_[model.coef_.any(axis=0)])]
    assert 2 < len(signature) < 20
    assert_allclose(model.predict(table[signature]), model.predict(table))
