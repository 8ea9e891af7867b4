"""From Python values to the JSON of the manifest, and back."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastpath._storage import containers, labels, models
from fastpath._storage.migrations import migrate_node

BUILDERS = models.BUILDERS | labels.BUILDERS | containers.BUILDERS
# In these types, a field that maps names to values is a plain JSON object.
WITH_NAMED_VALUES = ("estimator", "step")


def encode(value: Any, where: str, arrays: dict[str, Any]) -> Any:
    """Return `value` as JSON, and add the arrays that it refers to. `where` names it in errors."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [encode(item, where, arrays) for item in value]
    if isinstance(value, np.ndarray | np.generic) and not (
        value.dtype.hasobject or np.ma.isMaskedArray(value)
    ):
        arrays[member := f"arrays/{len(arrays)}.npy"] = np.asarray(value)
        return {"type": "array" if isinstance(value, np.ndarray) else "scalar", "member": member}

    parts = models.take_apart(value) or labels.take_apart(value) or containers.take_apart(value)
    if parts is None:
        raise TypeError(
            f"{where} holds a {type(value).__name__}, {value!r:.80}, which cannot be saved "
            "without pickle. Use numbers, strings, arrays or lists in its place (for cv, a number "
            "will do), or pickle the model. Subclasses and functions need pickle."
        )
    kind, fields = parts
    node: dict[str, Any] = {"type": kind}
    for name, field in fields.items():
        if kind in WITH_NAMED_VALUES and isinstance(field, dict):
            node[name] = {
                key: encode(item, f"{where}.{key}", arrays) for key, item in field.items()
            }
        else:
            node[name] = encode(field, where, arrays)
    return node


def decode(node: Any, read_array: Callable[[str], Any]) -> Any:
    """Rebuild a value, reading the members that it refers to with `read_array`."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    fields = dict(node)
    if (kind := fields.pop("type")) in ("array", "scalar"):
        array = read_array(node["member"])
        return array if kind == "array" else array[()]
    for name, field in fields.items():
        if kind in WITH_NAMED_VALUES and isinstance(field, dict):
            fields[name] = {key: decode(item, read_array) for key, item in field.items()}
        else:
            fields[name] = decode(field, read_array)
    kind, fields = migrate_node(kind, fields)
    return BUILDERS[kind](**fields)
