"""Propose a partition of a sketch's units: cut a Ward tree, then move units one at a time."""

from operator import attrgetter

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.jit import kernel
from fastpath._tasktree.partitions import members_of, parents_of, renumber
from fastpath._tasktree.search.sketch import Grouping, Sketch, log_odds, score_grouping

MAX_SWEEPS, PATIENCE = 10, 5  # Polishing ends if so many more such sweeps would not be enough.
HOPELESS = 0.05  # In nats for each unit: no nearby cut makes up for more.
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
    # With more parts, most units would be alone: the level would be theirs by another name.
    most = max(min(n_units // 2 + 2, n_units - 1, MAX_LEAVES), fewest)
    if count:
        fewest = most = min(max(count, fewest), n_units - 1)
    trees = [_links(view, families) for view in _views(sketch)]
    found = [_polish(sketch, _best_cut(sketch, links, fewest, most)) for links in trees]
    found += [] if current is None else [_polish(sketch, current)]
    for n in ([count] if count else SIDE_BY_SIDE) if len(families) == 1 and sketch.n_free else ():
        if POINTS_PER_PART * n <= n_units:
            found.append(_polish(sketch, _cut(sketch, trees[1], n), turns=True))
    return max(found, key=_SCORE)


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
def _labels(links: Ints, n_units: int, n_parts: int) -> Ints:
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


def _cut(sketch: Sketch, links: Ints, n_parts: int) -> Grouping:
    labels = _labels(links, len(sketch.parents), n_parts)
    return score_grouping(sketch, labels, parents_of(labels, sketch.parents))


def _best_cut(sketch: Sketch, links: Ints, fewest: int, most: int) -> Grouping:
    """Search the number of parts on a geometric grid, and then, if there is hope, more finely."""
    counts = {min(fewest - 1 + 2**k, most) for k in range(int(most - fewest).bit_length() + 1)}
    best = max((_cut(sketch, links, count) for count in sorted(counts)), key=_SCORE)
    step = len(best.homes) - fewest + 1
    while (step := step // 2) and best.score > sketch.score - HOPELESS * len(sketch.parents):
        counts = {min(max(len(best.homes) + k, fewest), most) for k in (-step, step)}
        best = max(best, *(_cut(sketch, links, count) for count in counts), key=_SCORE)
    return best


def _polish(sketch: Sketch, best: Grouping, *, turns: bool = False) -> Grouping:
    """Move units to the parts that predict them best, while the parts may yet beat having none."""
    labels, homes, n_parents = best.labels, best.homes, len(sketch.parent_means)
    for sweep in range(MAX_SWEEPS):
        view = _turned(sketch, labels) if turns else sketch
        moved = score_grouping(view, labels, homes) if turns or sweep else best
        gain, best = moved.score - best.score, max(best, moved, key=_SCORE)
        if sweep and (gain <= 0 or best.score + PATIENCE * gain < sketch.score):
            break
        if ((chosen := log_odds(view, moved).argmax(axis=1)) == labels).all():
            break
        homes = parents_of(labels := renumber(chosen), homes[chosen])
        if len(homes) == n_parents or not np.bincount(homes, minlength=n_parents).all():
            break  # The level would coincide with the parents', or leave one of them empty.
    return best


def _turned(sketch: Sketch, labels: Ints) -> Sketch:
    """Turn the well seen axes to those along which the parts are thin, and may lie side by side."""
    seen = np.flatnonzero(sketch.errors[:, : sketch.n_free + 1].mean(axis=0) < WELL_SEEN)
    members, points = np.eye(labels.max() + 1)[labels], sketch.estimates[:, seen]
    within, turn = (
        points - members @ ((members / members.sum(axis=0)).T @ points),
        np.eye(len(sketch.axes)),
    )
    turn[seen[:, None], seen] = np.linalg.eigh(within.T @ within).eigenvectors
    estimates, means = sketch.estimates @ turn, sketch.parent_means @ turn
    return sketch._replace(estimates=estimates, errors=sketch.errors @ turn**2, parent_means=means)
