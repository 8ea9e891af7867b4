"""A hierarchy that the user already knows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastpath._shared.arrays import Ints
from fastpath._shared.inputs.labels import Labels, encode_labels, find_labels, objects
from fastpath._shared.inputs.match import Axis, match
from fastpath._tasktree.partitions import renumber


def read_hierarchy(hierarchy: Any, tasks: Labels) -> Ints:
    """Return the root and then each given level, as `groups`.

    A label names a group within its parent, so district 1 of two regions is two districts.
    """
    if isinstance(hierarchy, Mapping):
        keys = Axis.named("the keys of hierarchy", hierarchy)
        found = match(
            Axis.named("the tasks", tasks), keys, "Give each task an entry.", allow_others=True
        )
        entries = objects(hierarchy.values())[found]
        paths = [tuple(path) if np.ndim(path) else (path,) for path in entries]
        if len(set(map(len, paths))) > 1:
            raise ValueError("hierarchy must give every task the same number of labels.")
        levels = list(zip(*paths, strict=True))
    elif hasattr(hierarchy, "iloc"):
        raise TypeError(
            "hierarchy must be a dict or an array. For a frame indexed by task, pass "
            "dict(zip(frame.index, frame.to_numpy().tolist()))."
        )
    else:
        table = np.atleast_2d(np.asarray(hierarchy, dtype=object))
        if table.ndim != 2 or table.shape[1] != len(tasks):
            raise ValueError(
                f"hierarchy has shape {table.shape}. Give a dict from task to labels, or an array "
                f"like groups_, with a row for each level and {len(tasks)} columns."
            )
        levels = list(table)

    groups = [np.zeros(len(tasks), dtype=np.int64)]
    for labels in levels:
        _, codes = encode_labels("hierarchy", labels, len(tasks))
        groups.append(renumber(groups[-1] * len(tasks) + codes))
    return np.array(groups)


def distinct_levels(groups: Ints) -> Ints:
    """Return the root, each level that splits a group but not into all tasks, and the tasks."""
    m = groups.shape[1]
    counts = groups.max(axis=1) + 1
    splitting = (np.diff(counts, prepend=1) > 0) & (counts < m)
    return np.vstack([groups[0], groups[splitting], np.arange(m)])


def known_homes(hierarchy: Any, tasks: Labels, groups: Ints, newcomers: Labels) -> Ints:
    """Return the finest group that `hierarchy` declares for each newcomer, or -1.

    The groups of all levels are numbered in turn, from the root down.
    """
    homes = np.full(len(newcomers), -1)
    if not isinstance(hierarchy, Mapping):
        return homes
    old, new = (np.flatnonzero(find_labels(side, hierarchy) >= 0) for side in (tasks, newcomers))
    given = read_hierarchy(hierarchy, objects([*tasks[old], *newcomers[new]]))
    fitted, starts = given[:, : len(old)], np.cumsum([0, *groups.max(axis=1) + 1])
    for newcomer, path in zip(new, given.T[len(old) :], strict=True):
        kin = fitted == path[:, None]
        n_shared = kin.any(axis=1).sum()
        # Levels that split nothing are gone.
        level = min(len(distinct_levels(fitted[:n_shared])), len(groups)) - 2
        homes[newcomer] = starts[level] + groups[level, old[kin[n_shared - 1].argmax()]]
    return homes
