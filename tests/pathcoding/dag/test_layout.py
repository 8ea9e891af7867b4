"""Data frames, awkward arrays, and input that must be refused."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastpath import DAG, PathCodingClassifier, PathCodingRegressor, PathCodingRegressorCV

GENES = [7157, 672, 675, 1956, 2064]
ARCS = [(0, 1), (1, 2), (2, 3), (0, 4)]
PLAIN, NAMED = DAG.from_edges(ARCS), DAG.from_edges(ARCS, names=GENES)
X = np.random.default_rng(0).normal(size=(30, 5))
Y = X @ [1, 2, -1, 0, 0] + 3


def fit(dag, X, y=Y, **options):
    return PathCodingRegressor(dag, **{"alpha": 0.05} | options).fit(X, y)


@pytest.mark.parametrize("label", [int, str])
def test_columns_are_matched_to_nodes_by_name(label):
    frame, order = pd.DataFrame(X, columns=map(label, GENES)), [3, 0, 4, 2, 1]
    expected, model = fit(PLAIN, X), fit(NAMED, frame.iloc[:, order])
    assert 0 < np.count_nonzero(expected.coef_) < 5
    np.testing.assert_allclose(model.coef_, expected.coef_[order])
    np.testing.assert_allclose(model.coef_[model.node_columns_], expected.coef_)
    assert [path.nodes for path in model.paths_] == [path.nodes for path in expected.paths_]
    np.testing.assert_allclose(model.predict(frame), expected.predict(X))
    with pytest.raises(ValueError, match=r"seen in fit.*lack '672'"):
        model.predict(frame.drop(columns=label(672)))


def test_a_covariate_is_not_penalised():
    frame = pd.DataFrame(X, columns=map(str, GENES))
    frame.insert(2, "age", np.arange(30.0) + 40)
    model = fit(NAMED, frame, Y - 0.01 * frame["age"], covariates="age", positive=True, l2=1.0)
    residual = Y - 0.01 * frame["age"] - model.predict(frame)
    assert model.coef_[0] > 0
    assert residual @ frame["age"] == pytest.approx(0, abs=1e-6)
    assert residual.sum() == pytest.approx(0, abs=1e-8)


def test_collinear_and_constant_covariates_work():
    extra = np.column_stack([X, X[:, 0] ** 2, 3 * X[:, 0] ** 2, np.ones(30)])
    once, thrice = (
        fit(PLAIN, extra[:, :6], covariates=[5]),
        fit(PLAIN, extra, covariates=[5, 6, -1]),
    )
    np.testing.assert_allclose(thrice.predict(extra), once.predict(extra[:, :6]))


@pytest.mark.parametrize(
    ("dag", "columns", "message"),
    [
        (NAMED, [*GENES[:4], 1], "lack '2064', and have '1'"),
        (NAMED, range(5), "set_output"),
        (NAMED, [*GENES[:4], 672], "(?i)repeated|unique"),
        (PLAIN, [1, 0, 2, 3, 4], "out of order"),
    ],
)
def test_columns_that_do_not_match_are_named(dag, columns, message):
    with pytest.raises(ValueError, match=message):
        fit(dag, pd.DataFrame(X, columns=columns))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int8),
        lambda X: X.astype(np.float32),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.tolist(),
        np.asfortranarray,
        sparse.lil_array,
        sparse.csc_matrix,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    ],
)
def test_any_kind_of_array_gives_the_same_fit(convert):
    whole = np.round(3 * X)
    whole[:, 3] = 2.0
    model = fit(PLAIN, convert(whole), tol=1e-12)
    np.testing.assert_allclose(model.coef_, fit(PLAIN, whole, tol=1e-12).coef_, atol=1e-7)
    assert model.coef_[1] > 0
    assert model.coef_[3] == 0


@pytest.mark.parametrize("convex", [True, False])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_a_constant_target_needs_only_the_intercept(n_rows, value, loss, convex):
    model = fit(PLAIN, X[:n_rows], np.full(n_rows, value), loss=loss, convex=convex)
    assert not model.coef_.any()
    np.testing.assert_allclose(model.predict(X), value, atol=1e-11)


def broken_sparse():
    matrix = sparse.csr_array(X)
    matrix.indices[3] = 10**6
    return matrix


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"alpha": -1}, {}, "alpha must be"),
        ({"alpha": np.nan}, {}, "alpha must be"),
        ({"gamma": -1}, {}, "gamma must be"),
        ({"l2": "0.1"}, {}, "l2 must be"),
        ({"tol": 0}, {}, "tol must be"),
        ({"max_iter": 0}, {}, "max_iter must be"),
        ({"convex": "False"}, {}, "convex must be"),
        ({"loss": "hinge"}, {}, "loss must be"),
        ({"loss": "poisson"}, {"y": -Y}, "y must not be negative"),
        ({"dag": nx.DiGraph(ARCS)}, {}, "dag must be a fastpath.DAG"),
        ({"arc_costs": [1, 1]}, {}, "arc_costs must be"),
        ({"stop_costs": -1}, {}, "stop_costs must not be negative"),
        ({"covariates": [7]}, {}, "covariates has position 7"),
        ({"covariates": ["age"]}, {}, "X has no column names"),
        ({"covariates": [0, -5]}, {}, "twice"),
        ({"covariates": [True] * 5}, {}, "names or positions"),
        ({}, {"X": X[:, :4]}, "there are 4 for 5"),
        ({}, {"X": X * [1, 1, np.nan, 1, 1]}, "X contains NaN"),
        ({}, {"X": X * 1e200}, "largest entry of X"),
        ({}, {"X": broken_sparse()}, "X is not a valid sparse matrix"),
        ({}, {"y": Y * np.inf}, "y contains inf"),
        ({}, {"y": Y[1:]}, "y has 29 rows, but X has 30"),
        ({}, {"sample_weight": -np.ones(30)}, "sample_weight is negative"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit(parameters, data, message):
    model = fit(PLAIN, X)
    before = model.predict(X)
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**parameters).fit(**{"X": X, "y": Y} | data)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (PathCodingClassifier(), np.ones(30), "only one class"),
        (PathCodingClassifier(), Y, "continuous"),
        (PathCodingClassifier(), ["a", "b"] * 14 + ["a", None], "missing label at row 29"),
        (PathCodingClassifier(), ["a", "b"] * 14 + ["a", np.nan], "NaN|missing label"),
        (PathCodingClassifier(class_weight={"x": 2}), Y > 3, "class_weight names"),
        (PathCodingRegressorCV(gammas=[]), Y, "gammas must"),
        (PathCodingRegressorCV(alphas=[1, -1]), Y, "alphas must"),
        (PathCodingRegressorCV(cv=1), Y, "cv must"),
        (PathCodingRegressorCV(cv=[]), Y, "cv gave no fold"),
    ],
)
def test_bad_classes_and_searches_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_too_large_a_problem_is_refused_before_it_allocates():
    huge = np.broadcast_to(np.float32(1), (10**6, 10**6))
    with pytest.raises(MemoryError, match=r"limit of 8 GB\. Pass a sparse X"):
        fit(None, huge)
    with pytest.raises(MemoryError, match="Use fewer alphas"):
        PathCodingRegressor().fit_path(X, Y, alphas=10**12)
    with pytest.raises(MemoryError, match="Use fewer alphas"):
        PathCodingRegressorCV(alphas=10**12).fit(X, Y)
