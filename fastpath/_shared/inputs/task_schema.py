"""What a multi-task model knows of its input: the tasks, the features and the classes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.inputs.columns import Columns
from fastpath._shared.inputs.features import Categories, Features, feature_names
from fastpath._shared.inputs.labels import Labels, objects
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.task_data import TaskData


@dataclass(frozen=True, kw_only=True)
class TaskSchema(Columns):
    """What a multi-task model knows from its input alone."""

    tasks_: Labels
    coef_names_: Labels
    layout: str  # How `fit` was told the tasks: "labels", "columns" of y, or "single".
    task_position: int | None
    categories: Categories = field(default_factory=dict)
    classes_: Labels | None = None  # For a 2-D y, scikit-learn expects these to number the columns.
    class_labels: Labels | None = None
    class_factors: Floats | None = None

    @staticmethod
    def describe(
        table: Table, task_position: int | None, categories: Categories, tasks: Labels, layout: str
    ) -> "TaskSchema":
        """Return the schema of a regression on this table."""
        columns = Columns.of(table)
        return TaskSchema(
            **vars(columns),
            tasks_=tasks,
            coef_names_=objects(feature_names(columns.display_names, task_position, categories)),
            layout=layout,
            task_position=task_position,
            categories=categories,
        )

    @property
    def needed_columns(self) -> Bools | None:
        """Mark the columns without which a frame cannot be predicted; None for all."""
        return None

    def features(self, X: Any, owner: str, needed: Bools | None = None) -> Features:
        """Find the features in a new X. A frame may lack columns that are not `needed`."""
        table = Table(X, allow_empty=not self.n_features_in_)
        places = self.locate(table, owner, needed)
        return Features(table, self.task_position, self.categories, places)


class Folding(NamedTuple):
    """How an estimator will make folds, which must be known before rows are summarised."""

    cv: Any
    groups: Any
    random_state: Any


class TaskInput(NamedTuple):
    """The checked arguments of `fit`."""

    data: TaskData
    schema: TaskSchema
    table: Table
    n_rows: float  # As `count_rows` gives it for the sample weights of the user's entries.
    entry_folds: Ints | None = None  # Assigned in advance, where `data` only stands in for those.
