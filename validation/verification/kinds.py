"""Which estimator is which, and where each keeps its settings and its answer."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

import fastpath
from formulations.losses import read_loss
from validation.verification.inputs import Answer
from validation.verification.losses import Loss

METAG_CV = (fastpath.MeTaGRegressorCV, fastpath.MeTaGClassifierCV)
METAG = (fastpath.MeTaGRegressor, fastpath.MeTaGClassifier, *METAG_CV)
TREES = (fastpath.TaskTreeRegressor, fastpath.TaskTreeClassifier)
COX = (fastpath.PathCodingCox, fastpath.PathCodingCoxCV)
PATH_CV = (
    fastpath.PathCodingRegressorCV,
    fastpath.PathCodingClassifierCV,
    fastpath.PathCodingCoxCV,
)
PATH_CODING = (fastpath.PathCodingRegressor, fastpath.PathCodingClassifier, *COX, *PATH_CV)
CROSS_VALIDATED = METAG_CV + PATH_CV


def check_kind(model: object) -> None:
    """Refuse anything but an estimator that the oracle knows."""
    if not isinstance(model, METAG + TREES + PATH_CODING):
        found = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise TypeError(
            f"model must be a MeTaG, task-tree or path-coding estimator, got {found}. For a "
            "Pipeline, pass its last step and the transformed X; for a search, its "
            "best_estimator_; for a PathPenalty, use verify_prox."
        )


class Settings(NamedTuple):
    """The values that a fit used, whether the user gave them or the library chose them."""

    alpha: float
    l2: float
    gamma: float
    intercept_l2: float
    feature_alpha: float
    standardize: bool


def settings_of(model: Any) -> Settings:
    """Take each value from the parameters if it is there, and else from what the fit recorded."""
    given, is_metag = model.get_params(deep=False), isinstance(model, METAG)

    def setting(name: str) -> float:
        if isinstance(given.get(name), Real):
            return float(given[name])
        # With a refit, `l2_` is the refit's.
        return getattr(model, "shrunk_l2_" if name == "l2" and given.get("refit") else f"{name}_")

    alphas = given.get("alphas", given.get("alpha"))
    is_chosen = alphas is None or ("alphas" in given and isinstance(alphas, Integral))
    if is_metag:
        is_chosen &= not np.any(0 if leaves_feature_alpha_open(model) else model.feature_alpha)
    else:  # Phi has no units, but its ridge has.
        is_chosen |= needs_ridge(model)
    is_joint = is_metag and (leaves_feature_alpha_open(model) or model.feature_alpha is not None)
    feature_alpha = setting("feature_alpha") if is_joint else 0.0
    has_paths = not is_metag or (feature_alpha > 0 and model.feature_graph is not None)
    return Settings(
        setting("alpha"),
        setting("l2"),
        setting("gamma") if has_paths else 0.0,
        setting("intercept_l2") if is_metag and model.fit_intercept else 0.0,
        feature_alpha,
        is_chosen if model.standardize == "auto" else bool(model.standardize),
    )


def leaves_feature_alpha_open(model: Any) -> bool:
    """Whether a MeTaG model selects features at a strength that the library chooses."""
    if model.feature_alpha is None:
        return model.feature_graph is not None
    return isinstance(model.feature_alpha, str)


def needs_ridge(model: Any) -> bool:
    """Whether a ridge term is left open where the optimum could be infinite without one."""
    if loss_of(model)[0] in ("squared", "huber", "gamma"):
        return False
    if isinstance(model, METAG):
        return model.l2 is None or (model.intercept_l2 is None and model.fit_intercept)
    return model.l2 is None and not model.convex


def loss_of(model: Any) -> tuple[str, float]:
    """The loss's name and threshold. With more than two classes, "logistic" means multinomial."""
    if isinstance(model, COX):
        return "cox", np.inf
    if is_classifier(model) and not isinstance(model, METAG):
        return "logistic", np.inf
    return read_loss(model.loss)


def loss_parameter(loss: Loss) -> Any:
    """The `loss` of a regressor."""
    return fastpath.Huber(loss.threshold) if loss.name == "huber" else loss.name


def uses_spg(model: Any) -> bool:
    """Whether the solver is the first-order method of Han and Zhang."""
    return isinstance(model, METAG) and not isinstance(model, METAG_CV) and model.solver == "spg"


def fits_intercept(model: Any) -> bool:
    """Whether the scores have an intercept."""
    return not isinstance(model, COX) and bool(model.fit_intercept)


def is_convex(model: Any) -> bool:
    """Whether the whole fit is one convex problem, with no tree, support or arcs to choose."""
    if isinstance(model, PATH_CODING):
        return model.convex and not model.reorient
    return isinstance(model, METAG)


def answer_of(model: Any) -> Answer:
    """What a fitted model claims."""
    if isinstance(model, PATH_CODING):
        structure = {"paths_": model.paths_, "dag_": model.dag_}
    else:
        structure = {
            "components_": model.components_,
            "groups_": model.groups_,
            "tasks_": model.tasks_,
        }
    if isinstance(model, METAG) and model.feature_graph is not None and model.feature_alpha_:
        structure |= {"paths_": model.paths_, "dag_": model.dag_}
    coef, intercept = model.coef_, None if isinstance(model, COX) else model.intercept_
    if isinstance(model, PATH_CODING) and model.refit:
        structure["refit"] = Answer(coef, intercept)
        coef, intercept = (
            model.shrunk_coef_,
            None if isinstance(model, COX) else model.shrunk_intercept_,
        )
    return Answer(
        coef,
        intercept,
        model.objective_,
        model.dual_gap_,
        classes_=model.classes_ if is_classifier(model) else None,
        **structure,
    )
