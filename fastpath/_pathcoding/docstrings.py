"""The parts of their docstrings that the path-coding estimators have in common."""

from fastpath._shared import docstrings

_PARTS = {
    "dag": """
        dag : DAG or networkx.Graph, optional
            One node for each column of X that is not a covariate. If the nodes have names and X
            is a data frame, they are matched by name; otherwise by position. By default there are
            no arcs, and psi is `gamma + 1` times the L1 norm. An undirected networkx graph implies
            `reorient=True`.""",
    "strengths": """
        alpha : float, optional
            The weight of the penalty. From `alpha_max` upwards no path is selected. The default
            is the share of `alpha_max` at which noise would start to enter.
        gamma : float, default=4.0
            A path g costs `gamma + |g|`, so a larger gamma favours fewer and longer paths.""",
    "convex": """
        convex : bool, default=True
            True is psi, solved to a certified optimum. False is phi, whose fit is the best that a
            search over supports finds. It is optimal on its own support, and has no gap.""",
    "loss": """
        loss : {"squared", "poisson", "gamma"} or Huber, default="squared"
            `(y - z)^2 / 2`; for counts, `exp(z) - y*z + y*log(y) - y`; for positive amounts,
            `y*exp(-z) + z - log(y) - 1`. The last two predict `exp(z)`.""",
    "ties": """
        ties : {"efron", "breslow"}, default="efron"
            The rule for events at the same time. Breslow's shrinks the coefficients where there
            are many.""",
    "class_weight": """
        class_weight : dict or "balanced", optional
            Multiplies the sample weights. "balanced" gives every class the same total weight.""",
    "intercept": """
        fit_intercept : bool, default=True
            The intercept is not penalised.""",
    "options": """
        l2 : float, optional
            The weight of the ridge term. A CV estimator also takes several, and chooses one. The
            default is 0, except where phi or a refit of classes, counts or times could grow
            without end: there it is one over the number of rows, for a standardised column.
        positive : bool, default=False
            Keep the coefficients of the nodes non-negative.
        covariates : list of str or int, optional
            Names or positions of the columns of X that are not nodes. Their coefficients have no
            penalty, no ridge term and no sign constraint.
        start_costs, arc_costs, stop_costs : float or array-like, optional
            As in `PathPenalty`. Nodes on a path of zero cost are not penalised, and nodes on no
            path of finite cost keep a zero coefficient.
        tol : float, default=1e-6
            A psi fit stops when `dual_gap_ <= tol * objective_`, and warns if it cannot.
        max_iter : int, default=200
            The most working sets (psi) or changes of support (phi) for one alpha.
        reorient : bool, default=False
            Take the graph as undirected, and choose directions together with the coefficients. The
            objective is then no higher than with the given directions. Costs follow their edges.
        refit : bool, default=False
            Fit the selected features again with alpha = 0, which undoes psi's shrinkage. With
            several outputs, each gets every feature that any selected. The ridge term stays.""",
    "warm_start": """
        warm_start : bool, default=False
            Start `fit` from the last solution. Phi then searches from there alone, which is quicker
            but may end at another support.
        max_features : int, optional
            With `refit`, refit only that many of the largest coefficients.""",
    "gammas": """
        gammas : float or array-like, optional
            The values to try; 0 is the lasso. By default 0, 1, 4, 16 and 64, until one is clearly
            beaten. Only the first is used where gamma cannot change the selection: without arcs,
            or with `start_costs`.
        max_features : int, optional
            The most nodes that may have a coefficient. With `refit`, every fit keeps that many of
            its largest. Otherwise alpha is chosen among those whose fit is small enough.""",
    "regression": """
        coef_ : ndarray of shape (n_features_in_,) or (n_targets, n_features_in_)
            In the order of X's columns, covariates included.
        intercept_ : float or ndarray of shape (n_targets,)""",
    "classification": """
        classes_ : ndarray of shape (n_classes,)
        coef_ : ndarray of shape (1, n_features_in_) or (n_classes, n_features_in_)
            In the order of X's columns, covariates included. One row for two classes.
        intercept_ : ndarray of shape (1,) or (n_classes,)""",
    "survival": """
        coef_ : ndarray of shape (n_features_in_,)
            Log hazard ratios, in the order of X's columns, covariates included.
        intercept_ : float
            Zero: the baseline hazard takes its place.
        event_times_ : ndarray of shape (n_times,)
            The distinct times of the events.
        log_baseline_hazard_ : ndarray of shape (n_times,)
            The logarithm of the cumulative hazard at those times, for a risk score of zero.""",
    "fitted": """
        paths_ : list of WeightedPath
            The selected paths as node ids of `dag_`, heaviest first. With a 2-D y or more than two
            classes, one such list for each row of `coef_`.
        dag_ : DAG
            The graph that was used: with any learned directions, and without the nodes that X
            lacks. Its arcs are in the order of the given ones.
        costs_ : dict
            `start_costs`, `arc_costs` and `stop_costs`, laid out for `dag_`.
        shrunk_coef_, shrunk_intercept_, shrunk_l2_
            Only with `refit`: the penalised solution and its ridge term, which `objective_` and
            `dual_gap_` describe.
        node_columns_ : ndarray of shape (n_nodes,)
            The column of X that belongs to each node.
        gamma_ : float
            The value that was used.""",
    "searched": """
        best_estimator_ : estimator
            The same model as a fitted estimator with the values chosen.
        gammas_ : ndarray of shape (n_gammas,)
        alphas_ : ndarray of shape (n_gammas, n_alphas)
            The values that were tried, as far down as the search went for any gamma.
        cv_loss_ : ndarray of shape (n_gammas, n_alphas, n_folds)
            The weighted mean loss on each fold's held-out rows, or minus the `scoring`, at `l2_`.
            It is infinite where the search had already stopped.
        frequencies_ : ndarray of shape (n_features_in_,)
            The share of the folds that selected each column at the values chosen.""",
    "references": """
        J. Mairal and B. Yu, "Path Coding Penalties for Directed Acyclic Graphs", 4th NIPS Workshop
        on Optimization for Machine Learning (OPT), 2011.""",
}


def fill_docstring(cls: docstrings.Class) -> docstrings.Class:
    """Fill in these parts and the shared ones."""
    return docstrings.fill_docstring(cls, _PARTS)
