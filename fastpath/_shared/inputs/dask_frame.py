"""A Dask frame as multi-task input. Workers summarise its rows, and the client never sees one.

A first pass finds the labels and counts their rows, from which the client assigns the same folds as
it would in memory. A second reduces each task's rows in each fold to a `Scatter`, and the model is
fitted to the few weighted rows that stand in for it. After a shuffle the two passes may meet the
rows in different orders, which changes only the draw of the folds.
"""

import copy
from collections.abc import Iterator
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned  # What Dask's own assign goes by.
from dask.dataframe.utils import has_known_categories, meta_nonempty

from fastpath._shared.arrays import Ints
from fastpath._shared.checks import check_magnitude, check_memory
from fastpath._shared.inputs.features import read_levels
from fastpath._shared.inputs.labels import (
    Labels,
    check_labels,
    declared_levels,
    number_labels,
    objects,
)
from fastpath._shared.inputs.partition import (
    CHANGED,
    ONE_FRAME,
    Census,
    Summariser,
    attach,
    attached,
)
from fastpath._shared.inputs.scatter import Scatter
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.task_data import TaskData
from fastpath._shared.inputs.task_schema import Folding, TaskInput, TaskSchema
from fastpath._shared.selection.dealing import assign_folds, count_folds, number_units

NEEDS_TASK_COLUMN = "A Dask frame must hold its task labels: set task_column, and pass no tasks."


def read_dask_frame(
    X: Any,
    y: Any,
    tasks: Any,
    sample_weight: Any,
    task_column: object,
    code_text: bool,
    folding: Folding | None,
) -> TaskInput:
    """Return input that the squared loss cannot tell from the frame's own rows."""
    if task_column is None or tasks is not None:
        raise ValueError(NEEDS_TASK_COLUMN)
    table = Table(meta_nonempty(X._meta))
    n_columns, position = table.shape[1], table.locate("task_column", task_column)
    if (n_folds := count_folds(folding.cv) if folding else 1) is None:
        raise ValueError(
            "With a Dask frame, cv must be a number of folds. Pass groups to shape them."
        )
    groups: Any = folding.groups if folding else None
    optional = {"sample_weight": sample_weight, "groups": groups}
    frame = _join(X, y=y, **{name: each for name, each in optional.items() if each is not None})
    parts = frame.to_delayed()

    count = dask.delayed(Census.of)
    counted = dask.compute(*(count(part, n_columns, position, code_text) for part in parts))
    if not (censuses := [census for census in counted if census]):
        raise ValueError("X has no row of positive weight.")
    tasks, task_codes = _unite("task_column", [census.tasks for census in censuses])
    check_labels("task_column", tasks, _declared(X._meta.iloc[:, position], tasks))
    sizes = np.zeros(len(tasks), dtype=np.int64)
    for census, codes in zip(censuses, task_codes, strict=True):
        sizes[codes] += census.sizes
    categories = {}
    for k in sorted({k for census in censuses for k in census.levels}):
        name = table.describe_column(k)
        levels = _unite(name, [census.levels[k] for census in censuses if k in census.levels])[0]
        declared = _declared(X._meta.iloc[:, k], levels)
        categories[k] = read_levels(name, levels, declared, sizes.sum())
    schema = TaskSchema.describe(table, position, categories, tasks, "labels")
    n_bytes = 32.0 * len(tasks) * n_folds * (len(schema.coef_names_) + 2) ** 2
    check_memory(n_bytes, f"Summarising {len(tasks)} tasks", "Use fewer features or folds")

    row_folds: Iterator[Any] = iter(())
    group_folds = None
    if folding and groups is None:
        row_folds = _row_folds(censuses, task_codes, sizes, n_folds, folding.random_state)
    elif folding:
        group_folds = _group_folds(censuses, task_codes, n_folds, folding.random_state)
        check_labels("groups", group_folds[0], _declared(groups._meta, group_folds[0]))
    summariser = Summariser(n_columns, position, categories, tasks, n_folds, group_folds)
    # One copy of all labels, not one a partition.
    shared = dask.delayed(summariser, traverse=False)
    scatters = [
        shared.scatter(part, next(row_folds, None) if census else None)
        for part, census in zip(parts, counted, strict=True)
    ]
    rows, weights, cells = _merge(scatters).compute().stand_ins()
    if len(np.unique(cells // n_folds)) < len(tasks):
        raise ValueError(CHANGED)
    check_magnitude("y", rows[:, -1])
    bounds = np.searchsorted(cells, n_folds * np.arange(len(tasks) + 1))
    data = TaskData(rows[:, :-1].copy(), np.arange(len(rows)), rows[:, -1].copy(), weights, bounds)
    n_rows = np.rint(total := weights.sum())
    if any(census.has_fractions for census in censuses):  # As in `count_rows`.
        n_rows = total**2 / sum(census.weight_squares for census in censuses)
    return TaskInput(data, schema, table, float(n_rows), cells % n_folds)


def lazy_predictions(model: Any, schema: TaskSchema, X: Any, tasks: Any) -> Any:
    """Return a Dask series of the predictions that `model` makes now, whatever becomes of it."""
    if schema.task_position is None or tasks is not None:
        raise ValueError(NEEDS_TASK_COLUMN)
    schema.locate(Table(meta_nonempty(X._meta)), type(model).__name__, schema.needed_columns)
    return X.map_partitions(_predict_partition, copy.copy(model), meta=("prediction", float))


def _predict_partition(part: Any, model: Any) -> Any:
    predicted = model.predict(part) if len(part) else []
    return pd.Series(predicted, part.index, dtype=float, name="prediction")


def lazy_r2(predicted: Any, y: Any, sample_weight: Any) -> float:
    """Return the R² of a Dask series of predictions, in one pass."""
    weights = predicted * 0 + 1 if sample_weight is None else sample_weight
    parts = _join(predicted.to_frame("predicted"), y=y, sample_weight=weights).to_delayed()
    total = _merge([dask.delayed(_scatter_of_errors)(part) for part in parts]).compute()
    spread, error_spread = np.square(total.roots[0]).sum(axis=0)
    return float(1 - (error_spread + total.weights[0] * total.means[0, 1] ** 2) / spread)


def _scatter_of_errors(part: Any) -> Scatter:
    predicted, y, weights = part[part[attached("sample_weight")] != 0].to_numpy(float).T
    return Scatter.of(np.column_stack([y, y - predicted]), weights, np.zeros(len(y), np.int64))


def _join(X: Any, **series: Any) -> Any:
    """Return X with these series as further columns, paired in one computation or by index."""
    given = X
    for name, values in series.items():
        if not isinstance(values, dd.Series):
            raise TypeError(f"X is a Dask frame, so {name} must be a Dask series of its rows.")
        is_one_computation = are_co_aligned(given.expr, values.expr)
        is_sorted = X.known_divisions and values.known_divisions
        if is_sorted and X.divisions != values.divisions:
            values = values.repartition(divisions=X.divisions, force=True)
        # Merges and file readers number each partition's rows anew, which identifies none.
        has_key = is_sorted or all(X._meta.index.names + values._meta.index.names)
        if values.npartitions != X.npartitions or not (is_one_computation or has_key):
            raise ValueError(
                f"X and {name} are computed apart, so their rows may come in different orders, "
                f"and no sorted index pairs them. {ONE_FRAME}"
            )
        meta = attach(X._meta, values._meta, name, is_one_computation)
        X = X.map_partitions(attach, values, name, is_one_computation, meta=meta)
    return X


def _merge(scatters: list[Any]) -> Any:
    """Merge in a balanced tree, whose shape, and so whose rounding, no scheduler can change."""
    if len(scatters) == 1:
        return scatters[0]
    half = len(scatters) // 2
    return dask.delayed(Scatter.merged)(_merge(scatters[:half]), _merge(scatters[half:]))


def _unite(name: str, labels: list[Labels]) -> tuple[Labels, list[Ints]]:
    """Return the labels of all partitions, and where each partition's own are among them."""
    is_uniform = len({own.dtype for own in labels}) == 1
    pooled = np.concatenate(labels) if is_uniform else objects(x for own in labels for x in own)
    united, codes = number_labels(name, pooled)
    return united, np.split(codes, np.cumsum([len(own) for own in labels])[:-1])


def _declared(meta: Any, levels: Labels) -> list[Any]:
    """Return a categorical's levels in order; sorted, if Dask does not know them in advance."""
    declared = declared_levels(meta)
    return list(levels) if declared and not has_known_categories(meta) else declared


def _row_folds(
    censuses: list[Census], task_codes: list[Ints], sizes: Ints, n_folds: int, random_state: Any
) -> Iterator[Any]:
    """Yield the folds of each partition's rows, in order of task: one byte a row."""
    tasks = np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes)))
    check_memory((tasks.itemsize + 2.0) * sizes.sum(), "Assigning rows to folds", "Pass groups")
    folds = assign_folds(np.repeat(tasks, sizes), n_folds, random_state)
    next_rows = np.cumsum(sizes) - sizes
    for census, codes in zip(censuses, task_codes, strict=True):
        runs = zip(next_rows[codes], census.sizes, strict=True)
        yield np.concatenate([folds[start : start + size] for start, size in runs])
        next_rows[codes] += census.sizes


def _group_folds(
    censuses: list[Census], task_codes: list[Ints], n_folds: int, random_state: Any
) -> tuple[Labels, Ints]:
    """Return the groups, and the fold of each."""
    groups, group_codes = _unite("groups", [census.groups for census in censuses])
    pairs = [census.pairs for census in censuses]
    tasks = np.concatenate([codes[own[:, 0]] for codes, own in zip(task_codes, pairs, strict=True)])
    owners = np.concatenate([c[own[:, 1]] for c, own in zip(group_codes, pairs, strict=True)])
    order = np.argsort(tasks, kind="stable")
    firsts = order[number_units(owners[order])[1]]
    folds = np.empty(len(groups), dtype=np.int64)
    folds[owners[firsts]] = assign_folds(tasks[firsts], n_folds, random_state)
    return groups, folds
