"""What `TaskTreeRegressor` and `TaskTreeClassifier` share: the steps of `fit`."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_choice, check_count, check_flag, check_number
from fastpath._shared.inputs.features import source_columns
from fastpath._shared.inputs.labels import encode_labels
from fastpath._shared.inputs.targets import class_factors
from fastpath._shared.inputs.task_schema import Folding, TaskInput
from fastpath._shared.inputs.tasks import read_tasks
from fastpath._shared.losses import Logistic, Multinomial, RowLoss
from fastpath._shared.multitask import UNSEEN_TASKS
from fastpath._shared.parallel import parallel_map
from fastpath._shared.selection.folds import Fold, Samples, make_folds
from fastpath._tasktree import report
from fastpath._tasktree.fitted import FittedTaskTree
from fastpath._tasktree.inference.shape import enrich
from fastpath._tasktree.inference.variances import Tuned, tune
from fastpath._tasktree.known_groups import distinct_levels, read_hierarchy
from fastpath._tasktree.learn import first_tuning, settle
from fastpath._tasktree.panel import Panel
from fastpath._tasktree.refit import solve
from fastpath._tasktree.residuals import widening
from fastpath._tasktree.search.held_out import fold_losses, membership, stability, supported_depth
from fastpath._tasktree.search.moves import climb, resize, weigh_deviations
from fastpath._tasktree.state import TaskTreeState, model_fields
from fastpath._tasktree.units import standard_units


class TaskTree(FittedTaskTree):
    """Nested groups of tasks, each level shrunk towards its parent."""

    n_levels: int | None
    common_features: Any
    fit_intercept: bool
    cv: Any
    tol: float
    max_iter: int
    random_state: Any
    n_jobs: int | None
    verbose: int

    def _fit(self, X: Any, y: Any, tasks: Any, weights: Any, groups: Any, **reading: Any) -> Self:
        """Search for the tree, check it on held-out rows, and solve the problem that it defines."""
        tol = check_number("tol", self.tol, strict=True)
        max_iter = check_count("max_iter", self.max_iter)
        check_choice("unseen_tasks", self.unseen_tasks, UNSEEN_TASKS)
        if isinstance(self.cv, int):
            check_count("cv", self.cv, minimum=2)
        folding = None if self.cv is None else Folding(self.cv, groups, self.random_state)
        class_weight = reading.pop("class_weight", None)
        reading |= {"code_text": True, "allow_gaps": True, "allow_empty": True, "folding": folding}
        given = read_tasks(X, y, tasks, weights, task_column=self.task_column, **reading)
        if groups is not None and given.entry_folds is None:
            encode_labels("groups", groups, given.table.shape[0])  # Even if no fold is needed.
        shifts = _class_shifts(given, class_weight)
        panel = self._panel(given, reading.get("loss"))
        found = first_tuning(panel, self._first_levels(given), self.n_levels == 1)
        settled, found = found.prior, enrich(found)
        cloud = found.prior
        if self.hierarchy is None and cloud.tasks_deviate:
            found = climb(found)
            found = found if self.n_levels is None else resize(found, self.n_levels)
        elif self.n_levels not in (None, 1):
            raise ValueError(f"n_levels={self.n_levels} needs a feature that may vary by task.")

        folds = []
        # Default folds only serve to doubt learned groups. The user's own are always scored.
        is_users = groups is not None or not isinstance(self.cv, Integral)
        if folding and (is_users or (found.prior.depth and self.hierarchy is None)):
            samples = Samples.of_tasks(given, y, groups)
            folds = make_folds(self.cv, samples, self.random_state, required=False)
        found, cv_loss = self._check(panel, found, folds, given.schema.layout == "columns")
        recurrence = np.ones(found.prior.groups.shape)
        if found.prior.depth and self.hierarchy is None:
            recurrence[1:-1] = stability(panel, cloud, found.posterior, folds)
        tuned, doubt = weigh_deviations(found) if self.n_levels is None else (found, 0.0)
        tuned = tuned if tuned.prior is settled else settle(panel, tuned)

        prior, covariances = tuned.prior, tuned.covariances()
        # If the tasks share their slopes, intervals allow for their not doing so.
        for level, other in enumerate(found.posterior.covariances() if doubt else ()):
            moves = found.posterior.levels[level].means - tuned.posterior.levels[level].means
            other += moves[:, None] * moves[..., None]
            covariances[level] += doubt * (other - covariances[level])
        chances = membership(found.posterior) if self.hierarchy is None else recurrence
        state = TaskTreeState(
            **vars(given.schema),
            **self._solve(panel, tuned, covariances, given, tol, max_iter),
            loss=panel.loss.name,
            has_offset=given.data.offset is not None,
            is_averaged=True,
            class_shifts_=shifts,
            n_levels_=prior.n_levels,
            groups_=prior.groups[: prior.n_levels],
            membership_=chances[: prior.n_levels],
            stability_=recurrence[: prior.n_levels],
            cv_loss_=cv_loss,
        )
        return self._adopt(state)

    def _panel(self, given: TaskInput, loss: RowLoss | None) -> Panel:
        data, classes = given.data, given.schema.class_labels
        n_outputs = 1 if classes is None or len(classes) == 2 else len(classes)
        data = replace(data, weights=data.weights * (given.n_rows / data.weights.sum()))
        if not (check_flag("fit_intercept", self.fit_intercept) or data.n_features):
            raise ValueError("X has no features, so there is nothing to fit without fit_intercept.")
        units = standard_units(data, self._common(given), bool(self.fit_intercept), n_outputs)
        return Panel.of(data, loss or (Logistic() if n_outputs == 1 else Multinomial()), units)

    def _common(self, given: TaskInput) -> Bools:
        """Mark the features that come from the columns in `common_features`."""
        schema = given.schema
        if self.common_features is None:
            return np.zeros(given.data.n_features, dtype=bool)
        columns = given.table.locate_all("common_features", self.common_features)
        if schema.task_position in columns:
            raise ValueError("common_features lists task_column, which is not a feature.")
        sources = source_columns(schema.n_features_in_, schema.task_position, schema.categories)
        return np.isin(sources, columns)

    def _first_levels(self, given: TaskInput) -> Ints:
        """Return the known levels, or else the root and the tasks as one cloud about it."""
        m = given.data.n_tasks
        if self.n_levels is not None and self.hierarchy is not None:
            raise ValueError("Give n_levels or hierarchy, not both: a hierarchy fixes the levels.")
        if self.n_levels is not None and check_count("n_levels", self.n_levels) > m:
            raise ValueError(f"n_levels={self.n_levels} is more than the {m} task(s) allow.")
        if self.hierarchy is None:
            return np.array([np.zeros(m, dtype=np.int64), np.arange(m)])
        return distinct_levels(read_hierarchy(self.hierarchy, given.schema.tasks_))

    def _check(
        self, panel: Panel, found: Tuned, folds: list[Fold], shared_rows: bool
    ) -> tuple[Tuned, Floats]:
        """Return the levels that the folds leave standing, and their losses at each depth."""
        depth, priors, is_learned = found.prior.depth, [found.prior], self.hierarchy is None
        if not folds:
            return found, np.zeros((depth + 1, 0))
        for level in range(depth, 0, -1):
            priors.insert(0, priors[0].without(level))
        score = partial(fold_losses, panel, found.posterior.models, priors)
        losses = [
            *parallel_map(score, folds, n_jobs=self.n_jobs, verbose=self.verbose, label="Folds")
        ]
        kept = supported_depth(losses, shared_rows=shared_rows)
        if kept < depth and is_learned and self.n_levels is None:
            found = enrich(tune(found.likelihood, priors[kept], found.rules))
        return found, np.transpose([fold[:-1].sum(axis=1) / fold[-1].sum() for fold in losses])

    def _solve(
        self,
        panel: Panel,
        tuned: Tuned,
        covariances: list[Floats],
        given: TaskInput,
        tol: float,
        max_iter: int,
    ) -> dict[str, Any]:
        """Solve the convex problem of this prior, and return the fields that follow from it."""
        (*by_group, by_task), tree, variances = covariances, tuned.posterior, None
        if not panel.loss.is_quadratic:  # A joint mode would bias the root, so it is held.
            tree, variances = tree.held(), panel.variances(by_task)
        solution = solve(panel, tree, variances, tol, max_iter)
        solution.warn_if_short(type(self).__name__, tol, list(given.schema.coef_names_))

        fields = report.prior_fields(panel, tuned, tree.prior)
        # The rows of a Dask frame are stand-ins, whose residuals say nothing.
        if given.schema.class_labels is None and given.entry_folds is None:
            fields |= widening(solution.detail.panel, tuned, solution.detail.models)
        wide = by_task * fields.get("inflation", 1.0) + fields.get("drift", 0.0)
        unit = fields["noise_variance_"] / fields["total_weight_"]
        return {
            **fields,
            **model_fields(panel.units, tuned.prior.n_levels, solution.detail.tables, wide),
            **report.marginal_fields(panel, tuned, tree),
            **report.unseen_fields(panel, tuned.posterior, by_task),
            "task_covariances": by_task,
            "group_covariances": np.array([own.mean(axis=0) for own in by_group]),
            "objective_": unit * solution.objective,
            "dual_gap_": unit * solution.gap,
            "n_iter_": solution.n_iter,
        }


def _class_shifts(given: TaskInput, class_weight: Any) -> Floats | None:
    """Weighting a class multiplies its odds, which is all that a well-specified fit would learn."""
    if (labels := given.schema.class_labels) is None:
        return None
    codes = given.data.y.astype(np.int64)
    logs = np.log(class_factors(class_weight, labels, codes, given.data.weights))
    return np.diff(logs) if len(logs) == 2 else logs - logs.mean()
