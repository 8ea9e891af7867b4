"""Coefficients as a sum of signed paths.

An *atom* is a vector with entries in [-1, 1] on one path and zeros elsewhere, and costs what the
path costs. By the lemma of Mairal & Yu, psi(w) is the least cost of writing w as a sum of atoms
with non-negative weights.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints, sum_by


class Atoms(NamedTuple):
    """Atom i has the entries `signs` at `nodes`, in the places `bounds[i]:bounds[i + 1]`."""

    bounds: Ints
    nodes: Ints
    signs: Floats
    costs: Floats  # One for each atom, as are the weights.
    weights: Floats

    @classmethod
    def of_nodes(cls, w: Floats, costs: Floats) -> "Atoms":
        """Give each non-zero of w an atom of its own."""
        nodes = np.flatnonzero(w)
        bounds = np.arange(len(nodes) + 1)
        return cls(bounds, nodes, np.sign(w[nodes]), costs[nodes], np.abs(w[nodes]))

    @property
    def lengths(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def total(self, n_nodes: int) -> Floats:
        """Return the sum."""
        terms = self.signs * self.weights.repeat(self.lengths)
        return sum_by(self.nodes, terms, n_nodes).astype(np.float64, copy=False)

    def through(self, marked: Bools) -> Bools:
        """Mark the atoms that have an entry at a marked node."""
        return np.diff(np.append(0, marked[self.nodes].cumsum())[self.bounds]) > 0

    def only(self, kept: Bools) -> "Atoms":
        """Return some of the atoms."""
        own, bounds = kept.repeat(self.lengths), np.append(0, self.lengths[kept].cumsum())
        return Atoms(bounds, self.nodes[own], self.signs[own], self.costs[kept], self.weights[kept])

    def joined(self, other: "Atoms") -> "Atoms":
        """Return these atoms and then the others."""
        other = other._replace(bounds=other.bounds[1:] + len(self.nodes))
        return Atoms._make(map(np.concatenate, zip(self, other, strict=True)))

    def toward(self, other: "Atoms", share: float) -> "Atoms":
        """Return `1 - share` of these atoms and `share` of the others, with repeats merged."""
        both, first = self.joined(other), []
        firsts: dict[tuple[bytes, bytes, float], int] = {}
        for i, (start, end) in enumerate(pairwise(both.bounds.tolist())):
            key = both.nodes[start:end].tobytes(), both.signs[start:end].tobytes(), both.costs[i]
            first.append(firsts.setdefault(key, i))
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        weights = sum_by(np.array(first, dtype=np.int64), weights, len(first)).astype(np.float64)
        return both._replace(weights=weights).only(weights > 0)


class Cover(NamedTuple):
    """Coefficients, with the cost of a flow that covers them: psi at the optimum, never less."""

    w: Floats
    psi: float
    atoms: Atoms | None  # That flow's paths, if they are known.

    @classmethod
    def of(cls, atoms: Atoms, n_nodes: int) -> "Cover":
        """Sum the atoms, which keeps zeros exact."""
        return cls(atoms.total(n_nodes), float(atoms.weights.dot(atoms.costs)), atoms)

    def on(self, nodes: Ints) -> "Cover":
        """Renumber it within these sorted nodes, which hold all of it."""
        atoms = self.atoms and self.atoms._replace(nodes=nodes.searchsorted(self.atoms.nodes))
        return Cover(self.w[nodes], self.psi, atoms)

    def among(self, nodes: Ints, n_nodes: int) -> "Cover":
        """Undo `on`."""
        w = np.zeros(n_nodes)
        w[nodes] = self.w
        return Cover(w, self.psi, self.atoms and self.atoms._replace(nodes=nodes[self.atoms.nodes]))
