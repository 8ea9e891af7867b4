"""Where to draw the nodes of a graph, and their names."""

from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from fastpath._shared.arrays import Floats
from fastpath.plot._canvas import AS_WRITTEN, INCHES_PER_LETTER

FONT = 7.0
CELL = 0.56, 0.36  # The least inches for a node with its name.
MAX_LAYERS, MAX_LAYER_SIZE = 20, 20  # Beyond these, layers would not fit a page.
SEATS_PER_NODE = 2.5  # Spare seats let the graph keep its shape.
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class Layout(NamedTuple):
    """A place for each node of a graph, in its order."""

    places: Floats
    n_cells: Floats  # How many nodes would fit across it, and down.

    def figure_size(self, names: list[str]) -> tuple[float, float]:
        """Return the inches that it needs, with margins and a colour bar."""
        typical = INCHES_PER_LETTER * np.mean([len(name) for name in names] or 0)
        width, height = self.n_cells * (max(CELL[0], 1.2 * typical), CELL[1])
        return max(width + 1.6, 6.4), max(height + 0.8, 4.0)


def in_layers(graph: nx.DiGraph) -> Layout | None:
    """Place each node right of its parents, and near their height, if that fits a page."""
    layers = list(nx.topological_generations(graph))
    shape = np.array([len(layers), max(map(len, layers))])
    if shape[0] > MAX_LAYERS or shape[1] > MAX_LAYER_SIZE:
        return None
    where: dict[int, tuple[float, float]] = {}
    for depth, layer in enumerate(layers):
        heights = [np.mean([where[p][1] for p in graph.pred[v]] or 0.0) for v in layer]
        for rank, k in enumerate(np.argsort(heights, kind="stable")):
            where[layer[k]] = depth, (rank + 0.5) / len(layer)
    return Layout(np.array([where[node] for node in graph]), 1.0 * shape)


def spread_out(graph: nx.DiGraph) -> Layout:
    """Keep nodes as far apart as their "length" along the edges, but never on top of each other.

    Each node then takes a seat on a sunflower spiral. Those are evenly spaced and seldom in line,
    so an edge does not seem to pass through a third node.
    """
    distances = shortest_path(
        nx.to_scipy_sparse_array(graph, weight="length").toarray(), directed=False
    )
    connected = np.isfinite(distances)
    distances[~connected] = max(0.7 * distances[connected].max(), 3.0)
    lengths = {i: dict(enumerate(row)) for i, row in enumerate(distances)}
    wishes = nx.kamada_kawai_layout(
        nx.empty_graph(len(graph)), lengths, dict(enumerate(_sunflower(len(graph))))
    )

    seats = _sunflower(int(SEATS_PER_NODE * len(graph)))
    wanted = np.array(list(wishes.values())) * np.abs(seats).max()
    places = seats[linear_sum_assignment(cdist(wanted, seats, "sqeuclidean"))[1]]
    return Layout(places, np.ptp(places, axis=0))


def _sunflower(n_points: int) -> Floats:
    """Points that fill a disc, with a unit of area for each."""
    k = np.arange(n_points) + 0.5
    return np.sqrt(k / np.pi)[:, None] * np.c_[np.cos(GOLDEN_ANGLE * k), np.sin(GOLDEN_ANGLE * k)]


def write_names(ax: Any, places: Floats, names: list[str], radius: float, priority: Floats) -> int:
    """Write each name beside its node, where it covers no other name or named node, if anywhere.

    Returns how many found no room. `radius` is that of a node, in points.
    """
    from matplotlib import patheffects, textpath

    ax.figure.figure.draw_without_rendering()  # Settles the scale, even of a SubFigure's axes.
    centres = 72 * ax.transData.transform(places.reshape(-1, 2)) / ax.figure.dpi
    taken, halves = centres, np.full(centres.shape, 0.7 * radius)  # Boxes, by centre and half size.
    low, high = 72 * ax.bbox.get_points() / ax.figure.dpi
    font = ax.xaxis.label.get_fontproperties().copy()
    font.set_size(FONT)
    sides = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
    offsets = {}
    for k in np.argsort(-priority, kind="stable"):
        width = textpath.text_to_path.get_text_width_height_descent(names[k], font, False)[0]
        half = np.array([0.53 * width + 0.5, 0.6 * FONT])  # With a margin for hinting.
        for offset in sides * (half + radius + 1.5):
            centre = centres[k] + offset
            is_inside = (low <= centre - half).all() and (centre + half <= high).all()
            if is_inside and (np.abs(taken - centre) >= halves + half).any(axis=1).all():
                taken, halves = np.vstack([taken, centre]), np.vstack([halves, half])
                offsets[k] = offset
                break
    halo = [patheffects.withStroke(linewidth=2, foreground="white")]
    style = {"ha": "center", "va": "center", "size": FONT, "path_effects": halo, "zorder": 4}
    for k, offset in sorted(offsets.items()):
        text = ax.annotate(
            names[k], places[k], offset, textcoords="offset points", **style, **AS_WRITTEN
        )
        text.set_in_layout(False)
    return len(names) - len(offsets)
