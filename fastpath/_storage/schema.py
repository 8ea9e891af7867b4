"""The names that the file format fixes. Nothing else is ever looked up by a name from a file.

A release that adds a type, class, parameter or field of a state needs a new `VERSION`, and a
step in migrations.py. Sample files of every older version are kept in tests/stored.
"""

from typing import Any

import numpy as np
from sklearn import (
    compose,
    decomposition,
    feature_selection,
    impute,
    model_selection,
    pipeline,
    preprocessing,
)

from fastpath._metag import cv as metag_cv
from fastpath._metag import estimators as metag
from fastpath._pathcoding import cv as path_cv
from fastpath._pathcoding import estimators as path
from fastpath._pathcoding import stability
from fastpath._pathcoding.survival import estimators as cox
from fastpath._tasktree import estimators as tree

FORMAT = "fastpath"
MANIFEST = "manifest.json"

MODELS = ("estimator", "step", "dag", "path_penalty")  # The types that a file may hold at its top.


def _by_name(*members: Any) -> dict[str, Any]:
    return {member.__name__: member for member in members}


ESTIMATORS = _by_name(
    metag.MeTaGRegressor,
    metag.MeTaGClassifier,
    metag_cv.MeTaGRegressorCV,
    metag_cv.MeTaGClassifierCV,
    tree.TaskTreeRegressor,
    tree.TaskTreeClassifier,
    path.PathCodingRegressor,
    path.PathCodingClassifier,
    path_cv.PathCodingRegressorCV,
    path_cv.PathCodingClassifierCV,
    cox.PathCodingCox,
    cox.PathCodingCoxCV,
    stability.StabilitySelection,
)
# The parts of pipelines whose fitted state is plain data.
STEPS = _by_name(
    pipeline.Pipeline,
    pipeline.FeatureUnion,
    compose.ColumnTransformer,
    compose.TransformedTargetRegressor,
    compose.make_column_selector,
    impute.SimpleImputer,
    impute.KNNImputer,
    impute.MissingIndicator,
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    preprocessing.Normalizer,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.TargetEncoder,
    preprocessing.KBinsDiscretizer,
    preprocessing.Binarizer,
    preprocessing.PolynomialFeatures,
    preprocessing.FunctionTransformer,
    feature_selection.VarianceThreshold,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    decomposition.PCA,
)
SPLITTERS = _by_name(
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.KFold,
    model_selection.LeaveOneGroupOut,
    model_selection.LeaveOneOut,
    model_selection.LeavePGroupsOut,
    model_selection.LeavePOut,
    model_selection.PredefinedSplit,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.ShuffleSplit,
    model_selection.StratifiedGroupKFold,
    model_selection.StratifiedKFold,
    model_selection.StratifiedShuffleSplit,
    model_selection.TimeSeriesSplit,
)
BIT_GENERATORS = _by_name(
    np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64
)
# The types and functions that steps take as parameters, such as dtype=np.float32 or func=np.log1p.
CONSTANTS = _by_name(
    *(bool, int, float, str, object),
    *(feature_selection.f_classif, feature_selection.f_regression),
) | {
    f"numpy.{value.__name__}": value
    for value in vars(np).values()
    if isinstance(value, np.ufunc) or (isinstance(value, type) and issubclass(value, np.generic))
}
