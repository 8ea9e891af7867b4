"""What every plot needs: a model of the right kind, axes, and labels that stay legible."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastpath._shared.inputs.labels import find_labels, lookalike_hint, show_labels
from fastpath._shared.inputs.match import as_text
from fastpath._tasktree.estimators import TaskTreeClassifier, TaskTreeRegressor

TREES = TaskTreeRegressor, TaskTreeClassifier

AS_WRITTEN = {"parse_math": False, "usetex": False}  # Or text between two $ would be maths.
LONGEST_NAME = 32  # Characters. A longer one would squeeze the picture itself.
MAX_NAMES = 120  # Along one axis of a new figure, which is then about as long as a page.
SMALLEST_FONT, LARGEST_FONT, LINE_SPACING = 5.5, 9.0, 1.15
INCHES_PER_NAME, INCHES_PER_LETTER = 0.125, 0.065


def fitted(model: Any, kinds: Any, description: str) -> Any:
    """Return the fitted model, or the last step of a pipeline, if it is of one of these kinds."""
    while isinstance(model, Pipeline):
        model = model[-1]
    if not isinstance(model, kinds):
        raise TypeError(f"model must be {description}, got {type(model).__name__}.")
    check_is_fitted(model)
    return model


def locate_feature(feature: object, names: Any) -> int:
    """Return the position of a feature that is given by name or by position."""
    if isinstance(feature, Integral) and -len(names) <= int(feature) < len(names):
        return int(feature)
    if (position := int(find_labels([feature], names)[0])) < 0:
        raise ValueError(
            f"feature must be a name or a position in coef_names_, {show_labels(names, 10)}; got "
            f"{feature!r}.{lookalike_hint([feature], names)}"
        )
    return position


def new_axes(n_panels: int = 1, size: tuple[float, float] = (6.4, 4.0)) -> list[Any]:
    """Return the panels of a new figure, side by side."""
    import matplotlib.pyplot as plt

    return list(plt.subplots(1, n_panels, figsize=size, layout="constrained", squeeze=False)[1][0])


def say(ax: Any, message: str) -> Any:
    """Write why there is nothing to draw, and return the axes."""
    ax = ax or new_axes(1, (4.8, 1.2))[0]
    ax.text(0.5, 0.5, message, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def room_for(n_names: int, least: float) -> float:
    """Return the inches that a new figure needs along an axis with these many names."""
    return max(least, 2.0 + INCHES_PER_NAME * (n_names if n_names <= MAX_NAMES else 30))


def room_across(labels: Any) -> float:
    """Return the inches that the longest of these names needs."""
    return INCHES_PER_LETTER * max(len(name_of(label)) for label in labels[:MAX_NAMES])


def name_of(label: Any) -> str:
    """Return a label as one line of text, without its middle if it is very long."""
    is_time = isinstance(label, np.datetime64)
    text = str(np.datetime_as_string(label, "auto")) if is_time else as_text(label)
    text, half = " ".join(text.splitlines()), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def counted(count: int, noun: str) -> str:
    """Return "1 task" or "1,000 tasks"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length_in_points(axis: Any) -> float:
    """Return the length of an axis."""
    box = axis.axes.bbox
    return 72 * (box.width if axis.axis_name == "x" else box.height) / axis.figure.dpi


def capacity(axis: Any) -> int:
    """Return how many names fit along an axis."""
    return max(int(length_in_points(axis) / (SMALLEST_FONT * LINE_SPACING)), 1)


def name_ticks(axis: Any, places: np.ndarray, labels: Sequence[Any]) -> None:
    """Write as many labels as fit at these increasing places, within the axis' present limits."""
    scale = length_in_points(axis) / abs(np.diff(axis.get_view_interval())[0])
    kept: list[int] = []
    for k, place in enumerate(places):
        if not kept or scale * (place - places[kept[-1]]) >= SMALLEST_FONT * LINE_SPACING:
            kept.append(k)
    gap = np.diff(scale * places[kept]).min(initial=np.inf)
    size, names = min(gap / LINE_SPACING, LARGEST_FONT), [name_of(labels[k]) for k in kept]
    is_upright = axis.axis_name == "x" and 0.7 * size * max(map(len, names), default=0) > gap
    axis.set_ticks(places[kept], names, fontsize=size, rotation=90 * is_upright, **AS_WRITTEN)


def add_colour_bar(drawn: Any, panels: list[Any], quantity: str = "coefficient") -> None:
    """Explain the colours, in a bar whose size does not grow with the figure."""
    width, height = (
        sum(length_in_points(ax.xaxis) for ax in panels),
        length_in_points(panels[0].yaxis),
    )
    style = {"shrink": min(200 / height, 1.0), "fraction": min(30 / width, 0.15), "pad": 8 / width}
    panels[0].figure.colorbar(drawn, ax=panels, label=quantity, **style)
