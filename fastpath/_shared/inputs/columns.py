"""The columns that `fit` saw, and finding them in another table."""

from dataclasses import dataclass

import numpy as np

from fastpath._shared.arrays import Bools, Ints
from fastpath._shared.estimator import State
from fastpath._shared.inputs.labels import Labels, objects
from fastpath._shared.inputs.match import Axis, match
from fastpath._shared.inputs.table import KEEP_NAMES, Table


@dataclass(frozen=True, kw_only=True)
class Columns(State):
    """The columns of the X that `fit` was given."""

    n_features_in_: int
    feature_names_in_: Labels | None = None  # As in scikit-learn, only if all are strings.
    column_names: list[str] | None = None  # A frame's labels of any type, as text.

    @staticmethod
    def of(table: Table) -> "Columns":
        """Describe a table."""
        is_named = table.labels and all(isinstance(label, str) for label in table.labels)
        return Columns(
            n_features_in_=table.shape[1],
            feature_names_in_=objects(table.names or ()) if is_named else None,
            column_names=table.names,
        )

    @property
    def display_names(self) -> list[str]:
        """A name for each column: its own, or else x0, x1 and so on."""
        return self.column_names or [f"x{position}" for position in range(self.n_features_in_)]

    def locate(self, table: Table, owner: str, needed: Bools | None = None) -> Ints:
        """Return where each column is in `table`; -1 if a frame lacks one that is not `needed`."""
        if table.shape[1] == self.n_features_in_ and table.names == self.column_names:
            return np.arange(self.n_features_in_)
        seen = Axis("the columns seen in fit", self.n_features_in_, self.column_names)
        given = Axis("the columns of X", table.shape[1], table.names)
        if given.size != seen.size and not (seen.is_named and given.is_named):
            raise ValueError(  # In scikit-learn's words.
                f"X has {given.size} features, but {owner} is expecting {seen.size} features as "
                "input."
            )
        if not seen.is_named:
            way_out = "Fit on a frame too, or pass X.to_numpy() if the order is that of fit."
        else:
            way_out = "" if given.is_named else f"Pass a frame with those names. {KEEP_NAMES}"
        return match(seen, given, way_out, needed=needed)
