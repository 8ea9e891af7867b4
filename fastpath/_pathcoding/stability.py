"""Stability selection: how often each feature is selected when the rows are resampled."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags

from fastpath._pathcoding.docstrings import fill_docstring
from fastpath._pathcoding.limited_path import Bound, pose_path
from fastpath._pathcoding.resampling import (
    Selection,
    SubsampleFitter,
    draw_rows,
    select_limited,
    split_pipeline,
)
from fastpath._shared.arrays import Bools, Floats, Ints
from fastpath._shared.checks import check_count, check_number
from fastpath._shared.estimator import Estimator
from fastpath._shared.inputs.columns import Columns
from fastpath._shared.inputs.labels import Labels, objects
from fastpath._shared.inputs.match import match_rows
from fastpath._shared.inputs.table import Table
from fastpath._shared.inputs.targets import read_weights
from fastpath._shared.parallel import parallel_map
from fastpath._shared.penalized import Arguments
from fastpath._shared.selection.cross_validated import CrossValidated
from fastpath._shared.solution import worst_of

IN_STEP = 10  # Subsamples that share each pass over X. More would only hold more memory.


@dataclass(frozen=True, kw_only=True)
class StabilityState(Columns):
    """The attributes that `StabilitySelection` documents."""

    supports_: Bools
    frequencies_: Floats
    stability_: float
    coef_names_: Labels
    is_node: Bools | None = None
    coefs: Floats | None = None  # Of each fit, if they have one output.


@fill_docstring
class StabilitySelection(SelectorMixin, MetaEstimatorMixin, Estimator[StabilityState]):
    """Keep the features that a model selects on most subsamples of the rows.

    Each fit may select only so many nodes that at most `max_false` of those kept are expected to be
    noise; see `false_selection_bound`. Everything is learned afresh from each subsample: a
    pipeline's steps, the columns' scales, a search's alpha and gamma, and the graph's directions.

    Parameters
    ----------
    estimator : path-coding estimator, MeTaG's joint model, or Pipeline that ends in one
        On each subsample, its alpha falls until the limit is reached, but not below an alpha that
        it is given or that its search chooses; in the joint model, `feature_alpha` does. A
        pipeline may scale, impute, drop and reorder columns, but each node must keep the name of a
        column of X.
    max_false : float or None, default=1.0
        The bound on the expected number of stable nodes that are unrelated to y. None sets no
        limit, and fits the estimator as it is; with `threshold=0.5`, that is Mairal & Yu's measure.
    n_resamples : int, default=100
        The number of subsamples.
    sample_fraction : float, default=0.5
        The share of the rows or groups that is drawn, without replacement: of each task, of each
        class for a classifier, and of the events and the censored for a Cox model.
    threshold : float, default=0.75
        A feature is stable if it is selected in more than this share of the fits. It must
        be above 0.5, unless `max_false` is None.
    {workers}

    Attributes
    ----------
    supports_ : ndarray of shape (n_resamples, n_features_in_)
        Whether each fit selected each column of X, for any target, class or task.
    frequencies_ : ndarray of shape (n_features_in_,)
        The share of the fits that selected each column.
    stability_ : float
        The share of the nodes ever selected that are stable; zero if none was selected.
    coef_names_ : ndarray of shape (n_features_in_,)
        The name of each column.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the columns of X are named by strings.

    References
    ----------
    N. Meinshausen and P. Bühlmann, "Stability selection", J. R. Stat. Soc. B 72(4), 2010.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpath import DAG, PathCodingRegressor
    >>> X = np.random.default_rng(0).standard_normal((100, 50))
    >>> selector = StabilitySelection(PathCodingRegressor(DAG.grid(1, 50)), n_resamples=20)
    >>> selector.fit(X, X[:, 3] - X[:, 4] + X[:, 5]).get_support(indices=True)
    array([3, 4, 5])
    >>> selector.false_selection_bound() <= 1
    True
    """

    _state_type = StabilityState

    def __init__(
        self,
        estimator: Any,
        *,
        max_false: float | None = 1.0,
        n_resamples: int = 100,
        sample_fraction: float = 0.5,
        threshold: float = 0.75,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = isinstance(self.estimator, Pipeline)
        tags.target_tags = copy.copy(get_tags(split_pipeline(self.estimator)[1]).target_tags)
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        tasks: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator to each subsample.

        Parameters
        ----------
        X, y, sample_weight, tasks, offset
            As in the estimator's own `fit`. In a pipeline, only the last step sees the last three.
        groups : array-like of shape (n_samples,), optional
            Rows with one label are drawn together, and a CV estimator keeps them in one fold.

        Returns
        -------
        self
        """
        threshold = _check_threshold(self.threshold)
        match_rows(X=X, y=y, sample_weight=sample_weight, tasks=tasks, groups=groups, offset=offset)
        table = Table(X, accept_sparse=True)
        columns, weights = Columns.of(table), read_weights(sample_weight, table.shape[0])
        arguments = Arguments(table.native, y, weights, offset, tasks, groups)
        model, count = (
            split_pipeline(self.estimator)[1],
            check_count("n_resamples", self.n_resamples),
        )
        subsamples = draw_rows(
            model, table, arguments, self.sample_fraction, count, self.random_state
        )
        fits = self._fit_each(arguments, subsamples, columns.display_names)
        if shortfalls := [fit.shortfall for fit in fits if fit.shortfall]:
            worst_of(shortfalls).warn_if_short(
                "A subsample's fit", model.tol, columns.display_names
            )
        supports = np.array([fit.coef != 0 for fit in fits])
        names, is_node = objects(columns.display_names), np.zeros(table.shape[1], dtype=bool)
        for _, _, node_columns, node_names, _ in fits:
            is_node[node_columns] = True
            if table.names is None and node_names is not None:
                names[node_columns] = objects(node_names)
        frequencies, has_one_output = supports.mean(axis=0), fits[0].has_one_output
        of_nodes = frequencies[is_node]
        state = StabilityState(
            **vars(columns),
            supports_=supports,
            frequencies_=frequencies,
            stability_=float((of_nodes > threshold).sum() / max(np.count_nonzero(of_nodes), 1)),
            coef_names_=names,
            is_node=is_node,
            coefs=np.array([fit.coef for fit in fits]) if has_one_output else None,
        )
        return self._adopt(state)

    def transform(self, X: Any) -> Any:
        """Return the stable columns of X, in the order in which `fit` saw them."""
        table = Table(X, accept_sparse=True)
        places = self._state.locate(table, type(self).__name__)
        if not np.array_equal(places, np.arange(table.shape[1])):
            X = _safe_indexing(X, places, axis=1)
        return super().transform(X)

    def summary(self) -> Any:
        """Return a pandas frame with a row for each feature ever selected, the commonest first.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature, with `frequency`, and `stable` if that is above `threshold`. For a
            model with one output, `coefficient` is the mean over the fits that selected the
            feature, and `positive` the share of them in which it was above zero.
        """
        import pandas as pd

        state = self._state
        order = np.argsort(-state.frequencies_, kind="stable")[: state.supports_.any(axis=0).sum()]
        table = {"frequency": state.frequencies_[order], "stable": self._get_support_mask()[order]}
        if state.coefs is not None:
            coefs, counts = state.coefs[:, order], state.supports_[:, order].sum(axis=0)
            table["coefficient"] = coefs.sum(axis=0) / counts
            table["positive"] = (coefs > 0).sum(axis=0) / counts
        names = pd.Index(state.coef_names_[order], name="feature", tupleize_cols=False)
        return pd.DataFrame(table, names)

    def false_selection_bound(self, threshold: float | None = None) -> float:
        """Bound the expected number of stable nodes that are unrelated to y.

        Meinshausen and Bühlmann's bound is `q**2 / ((2*threshold - 1) * p)`, where a fit selects q
        of the p nodes on average. It assumes that the rows or groups are independent, that the
        unrelated nodes are exchangeable (none is likelier to be selected than another), and that
        the model does no worse than a random choice. Hubs, nodes beside a true path, and columns
        that are correlated with a true one are not exchangeable with the rest. Take it as a guide.

        Parameters
        ----------
        threshold : float, optional
            Above 0.5. By default the selector's own.

        Returns
        -------
        float
        """
        state = self._state
        threshold = self._check_conditions(self.threshold if threshold is None else threshold, "")
        if state.is_node is None:
            raise ValueError("This stored fit does not say which columns are nodes. Fit it again.")
        n_selected = state.supports_[:, state.is_node].sum() / len(state.supports_)
        return float(n_selected**2 / ((2 * threshold - 1) * state.is_node.sum()))

    def _check_conditions(self, threshold: float, way_out: str) -> float:
        if (threshold := _check_threshold(threshold)) <= 0.5 or self.sample_fraction > 0.5:
            raise ValueError(
                "The bound on false selections needs a threshold above 0.5 and a sample_fraction "
                f"of at most 0.5, got {threshold} and {self.sample_fraction}.{way_out}"
            )
        return threshold

    def _fit_each(
        self, arguments: Arguments, subsamples: list[Ints], names: list[str]
    ) -> list[Selection]:
        (transformers, model), bound = split_pipeline(self.estimator), None
        if self.max_false is not None:
            threshold = self._check_conditions(self.threshold, " Set max_false=None to do without.")
            bound = Bound(check_number("max_false", self.max_false, strict=True), threshold)
        run = partial(parallel_map, n_jobs=self.n_jobs, verbose=self.verbose, label="Resampling")
        if bound is None or transformers or isinstance(model, CrossValidated):
            fitter = SubsampleFitter(self.estimator, arguments, names, bound)
            return list(run(fitter, subsamples, prefer="processes"))
        # Nothing stands between X and the solver, so X is read once.
        posed, path = pose_path(model, arguments, bound)
        entries = [np.flatnonzero(np.isin(posed.samples.positions, rows)) for rows in subsamples]
        teams = [entries[first : first + IN_STEP] for first in range(0, len(entries), IN_STEP)]
        by_team = run(partial(select_limited, model, posed, path), teams)
        return [selection for team in by_team for selection in team]

    def _get_support_mask(self) -> Bools:
        return self._state.frequencies_ > _check_threshold(self.threshold)


def _check_threshold(threshold: float) -> float:
    if (threshold := check_number("threshold", threshold)) >= 1:
        raise ValueError(f"threshold must be less than 1, got {threshold}.")
    return threshold
