"""The paths that a path-coding model selected, on their graph."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from fastpath._pathcoding.dag import DAG
from fastpath._pathcoding.penalty import WeightedPath
from fastpath._shared.arrays import Floats
from fastpath._shared.checks import check_finite
from fastpath._shared.multitask import MultiTaskModel
from fastpath._shared.penalized import PenalizedModel
from fastpath.plot._canvas import add_colour_bar, fitted, name_of, new_axes
from fastpath.plot._layout import Layout, in_layers, spread_out, write_names

WHOLE_GRAPH_UP_TO = 150
MAX_NODES = 300  # Laying out more takes long, and nobody could read the result.
LINK_LENGTH = 3.0  # Of an edge on no path, beside 1 on a path: so paths stay together.
MARGIN = 0.3  # Inches around the outermost nodes, for their names.
PATH_COLOURS = [f"C{k}" for k in range(10) if k != 7]  # Grey is for the edges on no path.


def paths(
    model: Any, *, positions: ArrayLike | None = None, output: int = 0, ax: Any = None
) -> Any:
    """Draw the selected paths on their graph. A node's colour is its coefficient.

    Each path has a colour, and a width that grows with its weight. A path of one node is a ring.
    Paths have arrows unless the graph's directions are arbitrary or learned.

    Parameters
    ----------
    model : estimator
        A fitted path-coding estimator, MeTaG with a `feature_graph`, or a pipeline that ends in
        one. For MeTaG a node's colour is the root mean square of its coefficients over the tasks.
    positions : array-like of shape (n_nodes, 2), optional
        Where to draw each node. By default, of a graph with more than 150 nodes only those on the
        paths are drawn, and of more than 300 such nodes only those on the heaviest paths.
    output : int, default=0
        The row of `coef_`, if there are several targets or classes.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure, as large as its names need. Where not all names fit,
        those of the largest coefficients come first.

    Returns
    -------
    matplotlib.axes.Axes
    """
    kinds = "a path-coding estimator, or MeTaG with a feature_graph"
    if not hasattr(model := fitted(model, PenalizedModel, kinds), "paths_"):
        raise TypeError(f"model must be {kinds}.")
    dag: DAG = model.dag_
    coef, quantity = np.atleast_2d(model.coef_)[:, model.node_columns_], "coefficient"
    w = coef[output]
    if isinstance(model, MultiTaskModel):
        w, quantity = np.sqrt(np.mean(coef**2, axis=0)), "root mean square coefficient"
    nested = bool(model.paths_) and isinstance(model.paths_[0], list)
    selected = model.paths_[output] if nested else model.paths_
    drawn = _heaviest(selected) if positions is None else selected
    on_paths = sorted({node for path in drawn for node in path.nodes})

    whole = positions is not None or dag.n_nodes <= WHOLE_GRAPH_UP_TO
    graph = _subgraph(dag, list(range(dag.n_nodes)) if whole else on_paths, drawn)
    layout, where = _lay_out(graph, dag, positions), np.zeros((dag.n_nodes, 2))
    where[list(graph)] = layout.places
    names = dag.names or range(dag.n_nodes)
    if dag.names is None and model._state.column_names is not None:
        names = model.coef_names_[model.node_columns_]
    labels = [name_of(names[node]) for node in on_paths]
    ax = ax or new_axes(1, layout.figure_size(labels))[0]
    radius = _draw(ax, graph, where, w, drawn, quantity, arrows=not dag.arbitrary_directions)

    notes = [] if selected else ["No path was selected."]
    if len(drawn) < len(selected):
        notes.append(f"The {len(drawn):,} heaviest of {len(selected):,} paths.")
    ax.set_xlabel(" ".join(notes) or " ", size="small")  # Keeps its room while names are placed.
    if n_unnamed := write_names(ax, where[on_paths], labels, radius, np.abs(w[on_paths])):
        notes.append(f"No room for {n_unnamed:,} of {len(labels):,} names.")
    ax.set_xlabel(" ".join(notes))
    return ax


def _heaviest(selected: list[WeightedPath]) -> list[WeightedPath]:
    nodes: set[int] = set()
    for count, path in enumerate(selected):
        nodes.update(path.nodes)
        if count and len(nodes) > MAX_NODES:
            return selected[:count]
    return selected


def _subgraph(dag: DAG, nodes: list[int], drawn: list[WeightedPath]) -> nx.DiGraph:
    graph = nx.empty_graph(nodes, nx.DiGraph)
    inside = dag.edges[np.isin(dag.edges, nodes).all(axis=1)]
    graph.add_edges_from(inside.tolist(), length=LINK_LENGTH)
    graph.add_edges_from((arc for path in drawn for arc in pairwise(path.nodes)), length=1.0)
    return graph


def _lay_out(graph: nx.DiGraph, dag: DAG, positions: ArrayLike | None) -> Layout:
    if positions is not None:
        if (places := check_finite("positions", positions)).shape != (dag.n_nodes, 2):
            raise ValueError(f"positions has shape {places.shape}, expected ({dag.n_nodes}, 2).")
        return Layout(places, np.zeros(2))
    if len(graph) < 2:
        return Layout(np.zeros((len(graph), 2)), np.zeros(2))
    return (None if dag.arbitrary_directions else in_layers(graph)) or spread_out(graph)


def _draw(
    ax: Any,
    graph: nx.DiGraph,
    where: Floats,
    w: Floats,
    drawn: list[WeightedPath],
    quantity: str,
    arrows: bool,
) -> float:
    """Draw the edges, the paths and the nodes, and return the nodes' radius in points."""
    square_points = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
    area = min(200.0, 0.04 * square_points / max(len(graph), 1))
    nx.draw_networkx_edges(graph, where, ax=ax, edge_color="0.87", width=0.7, arrows=False)
    for number, path in reversed(list(enumerate(drawn))):  # The heaviest ends up on top.
        colour, width = (
            PATH_COLOURS[number % len(PATH_COLOURS)],
            1 + 2 * path.weight / drawn[0].weight,
        )
        if len(path.nodes) == 1:
            ring = {"facecolors": "none", "edgecolors": colour, "linewidths": width, "zorder": 2}
            ax.scatter(*where[path.nodes[0]], s=(np.sqrt(area) + 3 + width) ** 2, **ring)
        style = {"edge_color": colour, "width": width, "node_size": area, "arrows": arrows}
        nx.draw_networkx_edges(graph, where, list(pairwise(path.nodes)), ax=ax, **style)

    nodes, limit = list(graph), np.abs(w).max() or 1.0
    outlines = np.where(np.isin(nodes, [v for path in drawn for v in path.nodes]), "black", "0.8")
    scale, low = ("RdBu_r", -limit) if quantity == "coefficient" else ("Reds", 0.0)
    colours = {"cmap": scale, "vmin": low, "vmax": limit, "edgecolors": outlines.tolist()}
    dots = ax.scatter(*where[nodes].T, s=area, c=w[nodes], linewidths=0.7, zorder=3, **colours)
    add_colour_bar(dots, [ax], quantity)
    ax.set(xticks=[], yticks=[], frame_on=False)
    if nodes:  # Each call to networkx has padded the limits.
        ax.ignore_existing_data_limits = True
        ax.update_datalim(where[nodes])
        ax.margins(MARGIN * ax.figure.dpi / ax.bbox.width, MARGIN * ax.figure.dpi / ax.bbox.height)
    return float(np.sqrt(area) / 2)
