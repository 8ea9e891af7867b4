"""Fast solvers with certificates for multi-level task grouping and path coding."""

from fastpath._metag.cv import MeTaGClassifierCV, MeTaGRegressorCV
from fastpath._metag.estimators import MeTaGClassifier, MeTaGRegressor
from fastpath._metag.penalty import FusionPenalty
from fastpath._metag.theory import theorem1_alpha
from fastpath._pathcoding.cv import PathCodingClassifierCV, PathCodingRegressorCV
from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.denoise import denoise_image
from fastpath._pathcoding.estimators import PathCodingClassifier, PathCodingRegressor
from fastpath._pathcoding.penalty import PathPenalty, WeightedPath
from fastpath._pathcoding.stability import StabilitySelection
from fastpath._pathcoding.survival.estimators import PathCodingCox, PathCodingCoxCV
from fastpath._precompile import precompile
from fastpath._shared.alphas import RegularizationPath
from fastpath._shared.losses import Huber
from fastpath._storage import load, save
from fastpath._tasktree.estimators import TaskTreeClassifier, TaskTreeRegressor

__version__ = "0.3.0"

__all__ = [
    "DAG",
    "FusionPenalty",
    "Huber",
    "MeTaGClassifier",
    "MeTaGClassifierCV",
    "MeTaGRegressor",
    "MeTaGRegressorCV",
    "PathCodingClassifier",
    "PathCodingClassifierCV",
    "PathCodingCox",
    "PathCodingCoxCV",
    "PathCodingRegressor",
    "PathCodingRegressorCV",
    "PathPenalty",
    "RegularizationPath",
    "StabilitySelection",
    "TaskTreeClassifier",
    "TaskTreeRegressor",
    "WeightedPath",
    "__version__",
    "denoise_image",
    "load",
    "precompile",
    "save",
    "theorem1_alpha",
]
