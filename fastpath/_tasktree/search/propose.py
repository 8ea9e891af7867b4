"""Propose a partition of a sketch's units: cut a Ward tree, then move units one at a time."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import kernel
from fastpath._tasktree.partitions import members_of, parents_of, renumber
from fastpath._tasktree.search.sketch import Grouping, Sketch, log_odds, score_grouping

MAX_SWEEPS = 10
SIDE_BY_SIDE, POINTS_PER_PART = (2, 3, 4), 4  # How many parts are sought in a long cloud.
_SCORE = attrgetter("score")
WELL_SEEN = 0.5  # An axis whose errors are less of the units' variance.
MAX_LEAVES = 1000  # Of one Ward tree, which compares all pairs. Other units join the nearest leaf.


def propose(sketch: Sketch, current: Grouping | None = None, count: int = 0) -> Grouping | None:
    """Return the best partition found strictly between units and parents, if there is one.

    A `count` fixes the number of parts that the search starts from.
    """
    fewest, n_units = len(sketch.parent_means) + 1, len(sketch.parents)
    if n_units <= fewest:
        return None
    families = members_of(sketch.parents) if fewest > 2 else [np.arange(n_units)]
    most = min(sum(min(len(family), MAX_LEAVES) for family in families), n_units - 1)
    if count:
        fewest = most = min(max(count, fewest), most)
    trees = [_links(view, families) for view in _views(sketch)]
    starts = [_best_cut(sketch, links, fewest, most) for links in trees] + [current] * bool(current)
    found = [_polish(sketch, start) for start in starts if start]
    if len(families) == 1 and sketch.n_free:
        counts = [most] if count else SIDE_BY_SIDE
        cuts = (_cut(trees[1], n_units, n) for n in counts if POINTS_PER_PART * n <= n_units)
        found += [_side_by_side(sketch, labels) for labels in cuts]
    return max(found, key=_SCORE)


def _side_by_side(sketch: Sketch, labels: Ints) -> Grouping:
    """Improve a partition by turning the well seen axes to those along which its parts are thin."""
    seen = np.flatnonzero(sketch.errors[:, : sketch.n_free + 1].mean(axis=0) < WELL_SEEN)
    turn = np.eye(len(sketch.axes))
    for _ in range(MAX_SWEEPS):
        members = np.eye(labels.max() + 1)[labels]
        points = sketch.estimates[:, seen]
        within = points - members @ (members.T @ points / members.sum(axis=0)[:, None])
        turn[seen[:, None], seen] = np.linalg.eigh(within.T @ within).eigenvectors
        turned = sketch._replace(
            estimates=sketch.estimates @ turn,
            errors=sketch.errors @ turn**2,
            parent_means=sketch.parent_means @ turn,
        )
        grouping = score_grouping(turned, labels, np.zeros(len(members.T), dtype=np.int64))
        chosen = log_odds(turned, grouping).argmax(axis=1)
        if (chosen == labels).all() or not np.bincount(chosen, minlength=len(members.T)).all():
            break
        labels = chosen
    return grouping


def _views(sketch: Sketch) -> list[Floats]:
    """Return the units as points, in each metric in which groups may show."""
    # Every unit gets the same spread, so that noisy ones do not pass for groups of their own, and
    # each axis counts as far as it is observed.
    precision = 1 / (sketch.errors + sketch.variances)
    points = (sketch.estimates - sketch.parent_means[sketch.parents]) * np.sqrt(precision)
    points *= np.sqrt(precision.mean(axis=0) * np.square(sketch.axes).sum(axis=0))
    # Groups that lie side by side in a long cloud show without its first axis.
    return [points, points[:, 1:]] if sketch.n_free else [points]


def _links(points: Floats, families: list[Ints]) -> Ints:
    """Cluster each family. Return Ward's merges in order: a unit that stays, one that joins."""
    from scipy.cluster import hierarchy, vq  # They are slow to import, and only a fit needs them.

    heights, links = [], []
    for family in families:
        if len(family) > MAX_LEAVES:
            family, others = np.split(np.random.default_rng(0).permutation(family), [MAX_LEAVES])
            nearest = family[vq.vq(points[others], points[family])[0]]
            links.append(np.column_stack([nearest, others]))
            heights.append(np.full(len(others), -1.0))
        if len(family) > 1:
            linkage = hierarchy.linkage(points[family], "ward")
            links.append(family[_delegates(linkage)])
            heights.append(linkage[:, 2])
    return np.concatenate(links)[np.argsort(np.concatenate(heights), kind="stable")]


@kernel
def _delegates(linkage: Floats) -> Ints:
    """Return a leaf of each of the two clusters of each merge."""
    n_leaves, pairs = len(linkage) + 1, np.empty((len(linkage), 2), dtype=np.int64)
    for merge in range(len(linkage)):
        for side in range(2):
            cluster = int(linkage[merge, side])
            pairs[merge, side] = cluster if cluster < n_leaves else pairs[cluster - n_leaves, 0]
    return pairs


@kernel
def _cut(links: Ints, n_units: int, n_parts: int) -> Ints:
    """Return the partition that the first links leave."""
    labels, count = np.zeros(n_units, dtype=np.int64), 0
    for link in range(n_units - n_parts):
        labels[links[link, 1]] = -1
    for unit in range(n_units):
        if not labels[unit]:
            labels[unit], count = count, count + 1
    for link in range(n_units - n_parts - 1, -1, -1):  # A unit that stays may join another later.
        labels[links[link, 1]] = labels[links[link, 0]]
    return labels


def _best_cut(sketch: Sketch, links: Ints, fewest: int, most: int) -> Grouping:
    """Search the number of parts on a geometric grid, and then in ever smaller steps."""

    def best_of(counts: Iterable[int]) -> Grouping:
        cuts = (_cut(links, len(sketch.parents), min(max(n, fewest), most)) for n in counts)
        found = (score_grouping(sketch, cut, parents_of(cut, sketch.parents)) for cut in cuts)
        return max(found, key=_SCORE)

    best = best_of(fewest - 1 + 2**k for k in range(int(most - fewest).bit_length() + 1))
    step = len(best.homes) - fewest + 1
    while step := step // 2:
        best = max(best, best_of(len(best.homes) + k for k in (-step, step)), key=_SCORE)
    return best


def _polish(sketch: Sketch, grouping: Grouping) -> Grouping:
    """Move units to the parts that predict them best, of any parent, while the score rises."""
    for _ in range(MAX_SWEEPS):
        chosen, n_parents = log_odds(sketch, grouping).argmax(axis=1), len(sketch.parent_means)
        if (chosen == grouping.labels).all():
            break
        homes = parents_of(labels := renumber(chosen), grouping.homes[chosen])
        if len(np.unique(homes)) < n_parents or len(homes) == n_parents:
            break  # The level would leave a parent empty, or coincide with the parents'.
        if (moved := score_grouping(sketch, labels, homes)).score <= grouping.score:
            break
        grouping = moved
    return grouping
