"""All that is known of older formats. Each step takes a stored estimator one version on.

Version 1 stored `vars(estimator)`. Later ones store its `parameters`, the fields of its `state`
(None if it is unfitted) and any `extras`; from version 3 on, they say their `version`.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from fastpath._shared.estimator import VERSION
from fastpath._shared.inputs.labels import objects
from fastpath._shared.warn import warn

Values = dict[str, Any]
Step = Callable[[Values, Values], None]  # Changes a fitted estimator's state and parameters.


def migrate(kind: Any, stored: Values) -> Values:
    """Return what an estimator of class `kind` stored, in the current version."""
    if (version := stored.get("version", 2) if "parameters" in stored else 1) == VERSION:
        return stored
    if version > VERSION:
        raise ValueError(f"This model is in version {version} of the format. Upgrade the library.")
    signature = inspect.signature(kind).parameters
    stored = _split_attributes(stored, set(signature)) if version == 1 else stored
    parameters, state, extras = (stored[part] for part in ("parameters", "state", "extras"))
    if state is not None:
        family = next(base.__name__ for base in kind.__mro__ if base.__name__ in _STEPS)
        for step in _STEPS[family][version - 1 :]:
            step(state, parameters)
        # What is no longer learned stays readable, as a plain attribute.
        known = {field.name for field in fields(kind._state_type)}
        retired = {name: state.pop(name) for name in state.keys() - known}
        extras |= {name: value for name, value in retired.items() if name.endswith("_")}
    parameters = {name: parameters.get(name, own.default) for name, own in signature.items()}
    return {"parameters": parameters, "state": state, "extras": extras}


def migrate_node(kind: str, node: Values) -> tuple[str, Values]:
    """Return the current type and fields of a value in a saved file."""
    if kind == "estimator" and "extras" not in node:
        stored = node["parameters"] | node["state"]
        return kind, {"name": node["name"], "requests": {}, **stored}
    if kind == "frame":  # Version 1's table, with one array for all columns.
        return "table", node | {"data": list(node["data"].T)}
    if kind == "random_state" and not isinstance(node["state"], dict):
        random = np.random.RandomState(0)
        if node["state"][0] == "MT19937":
            random.set_state(tuple(node["state"]))
        else:  # Version 1 lost the state of every other generator.
            warn("The file lacks the state of the model's random_state, so that is seeded with 0.")
        return kind, {"state": random.get_state(legacy=False)}
    return kind, node


def _split_attributes(attributes: Values, names: set[str]) -> Values:
    """In version 1, the private field `name` of a state was the attribute `_name`."""
    private = "column_names layout task_position class_pair class_factors log_link single_target"
    private += " total_weight"
    extras, state = dict(attributes), None
    parameters = {name: extras.pop(name) for name in names & extras.keys()}
    if "n_features_in_" in extras:
        state = {name: extras.pop(name) for name in list(extras) if name.endswith("_")}
        state |= {name: extras.pop(f"_{name}") for name in private.split() if f"_{name}" in extras}
        if state.get("column_names") is None and "feature_names_in_" in state:
            state["column_names"] = list(state["feature_names_in_"])
    return {"parameters": parameters, "state": state, "extras": extras}


def _coef_names(state: Values) -> Any:
    names = state.get("column_names") or [f"x{k}" for k in range(state["n_features_in_"])]
    return objects([name for k, name in enumerate(names) if k != state.get("task_position")])


def _tasks_to_2(state: Values) -> None:
    state.update(coef_names_=_coef_names(state), class_labels=state.pop("class_pair", None))


def _metag_to_2(state: Values, parameters: Values) -> None:
    _tasks_to_2(state)
    state.update(
        loss=parameters.get("loss", "squared"),
        common_coef=state["coef_"].mean(axis=0),
        common_intercept=float(state["intercept_"].mean()),
    )


def _paths_to_2(state: Values, parameters: Values) -> None:
    state["coef_names_"] = _coef_names(state)
    state["costs_"] = {
        f"{end}_costs": parameters[f"{end}_costs"] for end in ("start", "arc", "stop")
    }
    if "classes_" in state:
        state["loss"] = "logistic" if len(state["classes_"]) == 2 else "multinomial"
    else:
        state["loss"] = "poisson" if state.pop("log_link") else "squared"


def _tree_to_2(state: Values, parameters: Values) -> None:
    _tasks_to_2(state)
    groups, offset, scale = (state[f"{n}_"] for n in ("groups", "feature_offset", "feature_scale"))
    (n_levels, m), d, root = groups.shape, len(scale), state["components_"][0, 0]
    depths = n_levels + (n_levels == 1 or groups[-1].max() < m - 1)
    heights = state["intercept_"] + state["coef_"] @ offset
    by_depth = np.zeros((depths, m))
    by_depth[0], by_depth[-1] = heights.mean(), heights - heights.mean()
    unit, has_intercept = state["noise_variance_"] / state["total_weight"], bool(heights.any())
    spreads = np.zeros((depths, 1 + d))
    spreads[:n_levels, 1:] = np.sqrt(unit / state["penalties_"][:, None]) / scale
    spreads[-1, 0] = np.sqrt(unit / state["intercept_penalty_"]) * has_intercept
    state.update(
        intercept_components_=by_depth,
        coef_std_=np.full((m, d), np.nan),
        intercept_std_=np.full(m, np.nan),
        membership_=np.full(groups.shape, np.nan),
        prior_factors_=(spreads[:, None] * np.eye(1 + d))[:, 1 - has_intercept :],
        common_features_=np.zeros(d, dtype=bool),
        noise_variances_=np.full(m, state["noise_variance_"]),
        loss="logistic" if "classes_" in state else "squared",
        common_coef=root,
        common_intercept=float(heights.mean() - root @ offset),
        basis=np.diag(1 / scale),
        has_intercept=has_intercept,
        noise_freedom=np.full(m, state["total_weight"] / m),
    )


def _record_what_was_solved(state: Values, parameters: Values, *names: str) -> None:
    """Nothing was standardised, and only a search recorded its parameters."""
    state.update(scale_=np.ones(state["coef_"].shape[-1]), standardized=False)
    parameters["standardize"] = False
    for name in names:
        if state.get(f"{name}_") is None:
            state[f"{name}_"] = float(parameters[name])


def _metag_to_3(state: Values, parameters: Values) -> None:
    parameters.setdefault("intercept_l2", 0.0)
    _record_what_was_solved(state, parameters, "alpha", "l2", "intercept_l2")


def _paths_to_3(state: Values, parameters: Values) -> None:
    _record_what_was_solved(state, parameters, "alpha", "l2", "gamma")
    parameters["ties"] = "breslow"
    if state.get("shrunk_coef_") is not None:
        state["shrunk_l2_"] = state["l2_"]


def _tree_to_3(state: Values, parameters: Values) -> None:
    """The root's height was free, so a prior that holds it at its value has the same optimum."""
    height = state["intercept_components_"][0, 0]
    state["prior_mean_"] = np.zeros((*height.shape, 1 + len(state["basis"])))
    state["prior_mean_"][..., 0] = height
    state.update(total_weight_=state.pop("total_weight"), is_averaged=False)
    state.setdefault("noise_strength", 1e5)  # In version 1, all tasks had the same noise.
    del state["linkage_"]  # It is derived from the components.


def _stability_to_3(state: Values, parameters: Values) -> None:
    parameters["max_false"] = None
    if state.get("coef_names_") is None:
        state["coef_names_"] = _coef_names(state)


def _unchanged(state: Values, parameters: Values) -> None:
    """The step for a family whose state a version left as it was."""


# By the name of a family's base class: the steps from version 1 and from version 2.
_STEPS: dict[str, tuple[Step, Step]] = {
    "MeTaGModel": (_metag_to_2, _metag_to_3),
    "PathCodingModel": (_paths_to_2, _paths_to_3),
    "TaskTreeRegressor": (_tree_to_2, _tree_to_3),
    "TaskTreeClassifier": (_tree_to_2, _tree_to_3),
    "StabilitySelection": (_unchanged, _stability_to_3),
}
