"""Propose a partition of a sketch's units: cut a Ward tree, then move units one at a time."""

from operator import attrgetter

import numpy as np

from fastpath._shared.arrays import Floats, Ints
from fastpath._shared.groups import group_means
from fastpath._shared.jit import row_kernel
from fastpath._tasktree.partitions import first_members, parents_of
from fastpath._tasktree.search.sketch import Grouping, Sketch, log_odds, score_grouping

MAX_SWEEPS, PATIENCE = 10, 5  # Polishing ends if so many more such sweeps would not be enough.
HOPELESS = 0.05  # In nats for each unit: no nearby cut makes up for more.
SIDE_BY_SIDE, POINTS_PER_PART = (2, 3, 4), 4  # How many parts are sought in a long cloud.
_SCORE = attrgetter("score")
WELL_SEEN = 0.5  # An axis whose errors are less of the units' variance.
MAX_LEAVES = 1000  # Of one Ward tree, which compares all pairs. Other units join the nearest leaf.


def propose(sketch: Sketch, count: int = 0) -> Grouping | None:
    """Return the best partition found strictly between units and parents, if there is one.

    A `count` fixes the number of parts that the search starts from.
    """
    fewest, n_units = len(sketch.parent_means) + 1, len(sketch.parents)
    if n_units <= fewest:
        return None
    # With more parts, most units would be alone: the level would be theirs by another name.
    most = max(min(n_units // 2 + 2, n_units - 1, MAX_LEAVES), fewest)
    if count:
        fewest = most = min(max(count, fewest), n_units - 1)
    # Every unit gets the same spread, so that noisy ones do not pass for groups of their own, and
    # each axis counts as far as it is observed.
    precision = 1 / (sketch.errors + sketch.variances)
    points = (sketch.estimates - sketch.parent_means[sketch.parents]) * np.sqrt(precision)
    points *= np.sqrt(precision.mean(axis=0) * np.square(sketch.axes).sum(axis=0))
    found = [_polish(sketch, _best_cut(sketch, Dendrogram(sketch, points), fewest, most))]
    counts = [n for n in ([count] if count else SIDE_BY_SIDE) if POINTS_PER_PART * n <= n_units]
    if counts and sketch.n_free and len(sketch.parent_means) == 1:
        across = Dendrogram(sketch, points[:, 1:])  # A long cloud hides groups side by side in it.
        found += [_polish(sketch, across.cut(n), turns=True) for n in counts]
    return max(found, key=_SCORE)


class Dendrogram:
    """Ward's tree of a sketch's units, in which those of different parents merge last."""

    def __init__(self, sketch: Sketch, points: Floats) -> None:
        # Slow to import, and only a fit needs them.
        from scipy.cluster import hierarchy, vq

        apart = 2 * np.linalg.norm(points) or 1.0  # More than the height of any other merge.
        points = leaves = np.column_stack([points, apart * sketch.parents])
        self.sketch, self.nearest = sketch, np.arange(len(points))
        if len(points) > (n_leaves := MAX_LEAVES + len(sketch.parent_means)):
            keys = np.random.default_rng(0).random(len(points))
            keys[first_members(sketch.parents)] = -1.0
            leaves = points[chosen := np.argsort(keys)[:n_leaves]]
            self.nearest = vq.vq(points, leaves)[0].astype(np.int64)
            self.nearest[chosen] = np.arange(n_leaves)  # Even if two leaves coincide.
        self.merges = hierarchy.linkage(leaves, "ward")[:, :2].astype(np.int64)

    def cut(self, n_parts: int) -> Grouping:
        _label(self.merges, n_parts, labels := np.zeros(2 * len(self.merges) + 1, dtype=np.int64))
        labels = labels[self.nearest]
        return score_grouping(self.sketch, labels, parents_of(labels, self.sketch.parents))


@row_kernel
def _label(merges: Ints, n_parts: int, labels: Ints) -> None:
    """Hand labels down the clusters. Undoing one of the last merges starts a new part."""
    for undone in range(1, len(merges) + 1):
        labels[merges[-undone, 0]] = labels[-undone]
        labels[merges[-undone, 1]] = undone if undone < n_parts else labels[-undone]


def _best_cut(sketch: Sketch, tree: Dendrogram, fewest: int, most: int) -> Grouping:
    """Search the number of parts on a geometric grid, and then, if there is hope, more finely."""
    counts = {min(fewest - 1 + 2**k, most) for k in range(int(most - fewest).bit_length() + 1)}
    best = max(map(tree.cut, sorted(counts)), key=_SCORE)
    step = len(best.homes) - fewest + 1
    while (step := step // 2) and best.score > sketch.score - HOPELESS * len(sketch.parents):
        counts = {min(max(len(best.homes) + k, fewest), most) for k in (-step, step)}
        best = max(best, *map(tree.cut, counts), key=_SCORE)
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
        is_used = np.bincount(chosen, minlength=len(homes)) > 0
        labels, homes = (is_used.cumsum() - 1)[chosen], homes[is_used]
        if len(homes) == n_parents or not np.bincount(homes, minlength=n_parents).all():
            break  # The level would coincide with the parents', or leave one of them empty.
    return best


def _turned(sketch: Sketch, labels: Ints) -> Sketch:
    """Turn the well seen axes to those along which the parts are thin, and may lie side by side."""
    seen = np.flatnonzero(sketch.errors[:, : sketch.n_free + 1].mean(axis=0) < WELL_SEEN)
    means = group_means(sketch.estimates, labels)
    within, turn = (sketch.estimates - means[labels])[:, seen], np.eye(len(sketch.axes))
    turn[seen[:, None], seen] = np.linalg.eigh(within.T @ within).eigenvectors
    estimates, means = sketch.estimates @ turn, sketch.parent_means @ turn
    return sketch._replace(estimates=estimates, errors=sketch.errors @ turn**2, parent_means=means)
