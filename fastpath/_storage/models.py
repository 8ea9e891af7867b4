"""Our models, scikit-learn's steps around them, and the objects that configure either."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sklearn

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.penalty import PathPenalty, WeightedPath
from fastpath._shared.losses import LOSS_TYPES, Loss
from fastpath._storage import schema
from fastpath._storage.labels import Parts

REQUESTS = "_metadata_request"  # Where scikit-learn keeps what `set_fit_request` was told.
DAG_HISTORY = "reversed_edges", "dropped_edges", "arbitrary_directions"
ROUTED = ("fit", "predict", "predict_proba", "decision_function", "score", "transform")


def take_apart(value: Any) -> Parts | None:
    """Return the type and fields of a model. A subclass has none: it could not be rebuilt."""
    kind, name = type(value), type(value).__name__
    if kind is schema.ESTIMATORS.get(name):
        stored = value.__getstate__()
        requests = _requests(stored["extras"].pop(REQUESTS, None))
        return "estimator", {"name": name, **stored, "requests": requests}
    if kind is schema.STEPS.get(name):
        attributes = dict(value.__getstate__())
        requests = _requests(attributes.pop(REQUESTS, None))
        return "step", {"name": name, "attributes": attributes, "requests": requests}
    if kind is schema.SPLITTERS.get(name):
        known = vars(value) | vars(value).get("cvargs", {})
        parameters = {key: known[key] for key in inspect.signature(kind).parameters}
        return "splitter", {"name": name, "parameters": parameters}
    if kind is DAG:
        keys = "n_nodes", "edges", "names", "topological_order", *DAG_HISTORY
        return "dag", {key: getattr(value, key) for key in keys}
    if isinstance(value, Loss) and kind is LOSS_TYPES.get(value.name):
        parameters = {key: getattr(value, key) for key in value.parameter_names()}
        return "loss", {"name": value.name, "parameters": parameters}
    if kind is PathPenalty:
        names = "dag gamma convex start_costs arc_costs stop_costs"
        return "path_penalty", {key: getattr(value, key) for key in names.split()}
    if kind is WeightedPath:
        return "weighted_path", {"nodes": list(value.nodes), "weight": float(value.weight)}
    return _take_apart_setting(value)


def _take_apart_setting(value: Any) -> Parts | None:
    match value:
        case np.random.RandomState():
            return "random_state", {"state": value.get_state(legacy=False)}
        case np.random.Generator():
            return "generator", {"state": value.bit_generator.state}
        case np.dtype() if not value.names:
            return "dtype", {"code": value.str}
    found = (name for name, constant in schema.CONSTANTS.items() if constant is value)
    return next((("constant", {"name": name}) for name in found), None)


def _requests(request: Any) -> dict[str, Any]:
    """Return, for each method, the metadata that a pipeline should hand to it."""
    asked = {method: getattr(request, method).requests for method in ROUTED} if request else {}
    return {method: names for method, names in asked.items() if names}


def _restore(kind: Any, stored: dict[str, Any], requests: dict[str, Any]) -> Any:
    model = kind.__new__(kind)
    if issubclass(kind, sklearn.base.BaseEstimator):
        model.__setstate__(stored)
    else:
        vars(model).update(stored)
    with sklearn.config_context(enable_metadata_routing=True):
        for method in requests.keys() & ROUTED:
            getattr(model, f"set_{method}_request")(**requests[method])
    return model


def _listed(name: str, table: Mapping[str, Any]) -> Any:
    if name not in table:
        raise ValueError(f"the format has no class {name!r}")
    return table[name]


def _dag(n_nodes: int, edges: Any, names: Any, topological_order: Any = None, **rest: Any) -> DAG:
    history = {key: rest[key] for key in rest.keys() & DAG_HISTORY}
    return DAG._restore(n_nodes, edges, names, topological_order, **history)


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    random = np.random.RandomState(_listed(state["bit_generator"], schema.BIT_GENERATORS)())
    random.set_state(state)
    return random


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = _listed(state["bit_generator"], schema.BIT_GENERATORS)()
    bits.state = state
    return np.random.Generator(bits)


BUILDERS: dict[str, Callable[..., Any]] = {
    "estimator": lambda name, requests, **stored: _restore(
        _listed(name, schema.ESTIMATORS), stored, requests
    ),
    "loss": lambda name, parameters: _listed(name, LOSS_TYPES)(**parameters),
    "step": lambda name, attributes, requests: _restore(
        _listed(name, schema.STEPS), attributes, requests
    ),
    "splitter": lambda name, parameters: _listed(name, schema.SPLITTERS)(**parameters),
    "dag": _dag,
    "path_penalty": PathPenalty,
    "weighted_path": lambda nodes, weight: WeightedPath(tuple(nodes), weight),
    "random_state": _random_state,
    "generator": _generator,
    "dtype": lambda code: np.dtype(code),
    "constant": lambda name: _listed(name, schema.CONSTANTS),
}
