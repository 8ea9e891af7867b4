"""X stored column by column, for solvers that work on a few columns at a time.

A *feature* is a column of X, less its centre, held as a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fastpath._shared.arrays import EPSILON, Floats, Ints, Matrix
from fastpath._shared.design.base import Design
from fastpath._shared.losses.curvature import row_products


class ColumnStore(ABC):
    """The one copy of X, which all designs on its rows share."""

    features: Matrix
    centres: Floats

    @abstractmethod
    def gather(self, columns: Ints, rows: Ints | None, factors: Floats) -> Matrix:
        """Return these features, on these rows of X or on all, each times its factor."""

    @abstractmethod
    def products(self, values: Floats) -> Floats:
        """Return `values @ features.T`."""

    @abstractmethod
    def dots(self, outputs: Ints, columns: Ints, values: Floats, squared: bool) -> Floats:
        """Return `products(values)[outputs, columns]`, or the same of the features' squares."""

    @abstractmethod
    def add_multiples(self, outputs: Ints, columns: Ints, coef: Floats, scores: Floats) -> None:
        """Add feature `columns[e]` times `coef[e]` to `scores[outputs[e]]`, for each e."""

    @abstractmethod
    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return each feature's mean and variance, which is exactly zero for a constant.

        The weights sum to one.
        """


class ColumnDesign(Design):
    """Some rows of a store, which may repeat, with each column divided by its `scale`."""

    def __init__(
        self,
        store: ColumnStore,
        weights: Floats,
        rows: Ints | None = None,
        *,
        has_intercept: bool = False,
        standardize: bool = False,
    ) -> None:
        self.store, self.weights, self.rows = store, weights, rows
        means, variances = store.moments(self.on_all_rows(weights[None])[0])
        norms = np.sqrt(variances + means**2)
        spreads = np.sqrt(variances) if has_intercept else norms
        # What standardising divides by: one for a column that is constant but for its last digit.
        self.spreads = np.where(spreads > EPSILON * np.abs(store.centres + means), spreads, 1.0)
        self.scale = self.spreads if standardize else np.ones(len(spreads))
        # A column may be constant on these rows alone. Beside an intercept, it counts as zero.
        self.factors = (spreads > 0) / self.scale
        self.centres = store.centres * self.factors
        self.norms = norms * self.factors  # The root mean square of each feature.

    def take(self, columns: Ints) -> Matrix:
        """Return a copy of these features, which is sparse if X is."""
        return self.store.gather(columns, self.rows, self.factors[columns])

    def times(self, coef: Floats) -> Floats:
        outputs, columns = np.divmod(np.flatnonzero(coef != 0), coef.shape[1])
        scores = np.zeros((len(coef), self.store.features.shape[1]))
        multiples = coef[outputs, columns] * self.factors[columns]
        self.store.add_multiples(outputs, columns, multiples, scores)
        return self.on_own_rows(scores)

    def transposed_times(self, values: Floats) -> Floats:
        return self.store.products(self.on_all_rows(values)) * self.factors

    def gram(self) -> Floats:
        """Return the features' inner products under the weights."""
        roots = np.sqrt(self.on_all_rows(self.weights[None]))
        return (
            row_products([self.store.features], list(roots)) * self.factors * self.factors[:, None]
        )

    def raw_norms(self, columns: Ints) -> Floats:
        """Return the root mean squares before centring, which set the size of X's own rounding."""
        return np.hypot(self.norms[columns], self.centres[columns])

    def on_all_rows(self, values: Floats) -> Floats:
        """Sum values of the design's rows into those of the store."""
        if self.rows is None:
            return np.ascontiguousarray(values)
        return np.array([np.bincount(self.rows, v, self.store.features.shape[1]) for v in values])

    def on_own_rows(self, scores: Floats) -> Floats:
        """Pick the design's rows from scores on those of the store."""
        return scores if self.rows is None else scores.take(self.rows, axis=1)


def transposed_times_together(pairs: Sequence[tuple[ColumnDesign, Floats]]) -> list[Floats]:
    """Return each `design.transposed_times(values)`, by one pass over X if they share it."""
    if len(pairs) <= 1 or len({design.store for design, _ in pairs}) > 1:
        return [design.transposed_times(values) for design, values in pairs]
    store = pairs[0][0].store
    products = store.products(np.concatenate([design.on_all_rows(v) for design, v in pairs]))
    results, end = [], 0
    for design, values in pairs:
        start, end = end, end + len(values)
        results.append(products[start:end] * design.factors)
    return results


def as_array(features: Matrix) -> Floats:
    """Return dense features."""
    return features.toarray() if sparse.issparse(features) else features
