"""What the tables of `python -m validation verify` mean."""

import argparse
from typing import Any

import networkx as nx
import numpy as np

import fastpath
from formulations.names import check_event_name
from validation.files.table import Table
from validation.verification.inputs import Answer, Data

INTERCEPT = ("intercept", "(intercept)")


def read_data(table: Table, arguments: argparse.Namespace) -> tuple[Data, list[str]]:
    """The arguments of a fit, and the classes in their order, if there are any."""
    roles = {
        role: getattr(arguments, role) for role in ("target", "event", "tasks", "weights", "offset")
    }
    at = {role: table.columns([name])[0] for role, name in roles.items() if name is not None}
    taken = {*at.values(), *table.columns(arguments.ignore)}
    features = [j for j, name in enumerate(table.header) if name and j not in taken]
    if not features:
        raise table.error("it has no column left for a feature")

    def numbers(role: str) -> Any:
        return table.numbers([at[role]])[:, 0] if role in at else None

    classes: list[str] = []
    if arguments.loss == "logistic":
        labels = table.labels(at["target"])
        classes = sorted(set(labels), key=_by_value)
        if len(classes) < 2 or (len(classes) > 2 and arguments.tasks):
            raise table.error(f"column {arguments.target!r} has {len(classes)} class(es), not two")
        y = np.array([classes.index(label) for label in labels])
    else:
        y = numbers("target")
        if (arguments.loss == "poisson" and y.min() < 0) or (
            arguments.loss == "gamma" and y.min() <= 0
        ):
            raise table.error(
                f"line {table.lines[y.argmin()]} has {y.min():g} in column {arguments.target!r}, "
                f"which the {arguments.loss} loss cannot take"
            )
    if arguments.event:
        check_event_name(arguments.event)
        if not np.isin(events := numbers("event"), (0, 1)).all() or not events.any():
            raise table.error(f"column {arguments.event!r} must be 1 at an event, and else 0")
        y = np.rec.fromarrays([events > 0, y], dtype=[("event", bool), ("time", float)])
    if (weights := numbers("weights")) is not None and (weights.min() < 0 or not weights.any()):
        raise table.error(f"the weights in column {arguments.weights!r} are negative or all zero")
    tasks = table.labels(at["tasks"]) if "tasks" in at else None
    names = [table.header[j] for j in features]
    return Data(table.numbers(features), y, tasks, weights, numbers("offset"), names), classes


def _by_value(label: str) -> tuple[float, str]:
    try:
        return float(label), label
    except ValueError:
        return np.inf, label


def read_coef(
    table: Table, names: list[str], models: list[str] | None, has_intercept: bool
) -> Answer:
    """One column names the features. One more follows, or one for each task or class."""
    named = [j for j, name in enumerate(table.header) if name]
    columns = table.columns(models) if models else named[-1:]
    others = [j for j in named if j not in columns] or [0]
    if len(others) > 1 or others == columns:
        wanted = "one for each task or class" if models else "their coefficients"
        raise table.error(f"it must have a column of the features' names, {wanted}, and no more")
    labels = table.labels(others[0])
    labels = [
        INTERCEPT[0] if label.casefold() in INTERCEPT and label not in names else label
        for label in labels
    ]
    if INTERCEPT[0] in names and has_intercept:
        raise table.error("a feature is named 'intercept': use --ignore or --no-intercept")
    if (INTERCEPT[0] in labels) != has_intercept and INTERCEPT[0] not in names:
        raise table.error(
            "it needs a row named 'intercept', or else --no-intercept"
            if has_intercept
            else "it has an intercept, but the problem has none"
        )
    rows = table.find("its rows", labels, names + [INTERCEPT[0]] * has_intercept, spare=False)
    values = table.numbers(columns)[rows]
    return Answer(values[: len(names)].T, values[-1] if has_intercept else None)


def _ends(table: Table, what: str, names: list[str]) -> list[tuple[int, int]]:
    """The positions in `names` of each row's source and target."""
    header, position = (
        [name.casefold() for name in table.header],
        {n: k for k, n in enumerate(names)},
    )
    known = [pair for pair in (("source", "target"), ("from", "to")) if set(pair) <= set(header)]
    if len(known) != 1:
        raise table.error("its header must name the columns source and target, or from and to")
    ends = [table.labels(header.index(name)) for name in known[0]]
    for line, *pair in zip(table.lines, *ends, strict=True):
        if unknown := [name for name in pair if name not in position]:
            raise table.error(f"line {line} has {unknown[0]!r}, which is no {what} of the data")
    return [(position[tail], position[head]) for tail, head in zip(*ends, strict=True)]


def read_dag(table: Table, nodes: list[str]) -> fastpath.DAG:
    """The graph on all penalised features. Those on no arc stand alone."""
    graph = nx.DiGraph(_ends(table, "penalised feature", nodes))
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [nodes[tail] for tail, _ in nx.find_cycle(graph)]
        raise table.error(f"its arcs have the cycle {' -> '.join([*cycle, cycle[0]])}")
    return fastpath.DAG.from_edges(np.array(graph.edges), n_nodes=len(nodes))


def read_task_graph(table: Table, tasks: list[str]) -> nx.Graph:
    header, graph = [name.casefold() for name in table.header], nx.empty_graph(tasks)
    if others := set(header) - {"", "source", "target", "from", "to", "weight"}:
        raise table.error(f"its column {min(others)!r} is unknown; name the weights 'weight'")
    weights = np.ones(len(table.rows))
    if "weight" in header:
        weights = table.numbers([header.index("weight")])[:, 0]
    for line, (i, j), weight in zip(table.lines, _ends(table, "task", tasks), weights, strict=True):
        if (
            weight < 0
            or graph.get_edge_data(tasks[i], tasks[j], {"weight": weight})["weight"] != weight
        ):
            raise table.error(f"line {line} has a negative weight, or a second one for its pair")
        graph.add_edge(tasks[i], tasks[j], weight=weight)
    return graph
