"""The parts of their docstrings that the MeTaG estimators have in common."""

from fastpath._shared import docstrings

_PARTS = {
    "alpha": """
        alpha : float, optional
            lambda_1. From `alpha_max` upwards all tasks fuse, and 0 fits each alone. The default
            is the share of `alpha_max` at which noise would start to part them.""",
    "levels": """
        n_levels : int, default=3
            The number of components, H.
        level_ratio : float, default=1.2
            The paper's phi, at least 1.""",
    "loss": """
        loss : {"squared", "poisson", "gamma"} or Huber, default="squared"
            For counts, "poisson" replaces `(y - z)^2` by `exp(z) - y z + y log(y) - y`; for
            positive amounts, "gamma" by `y exp(-z) + z - log(y) - 1`. Both predict `exp(z)`.""",
    "classes": """
        loss : {"logistic", "squared"}, default="logistic"
            `log(1 + exp(-y z))`, or the paper's `(y - z)^2`, whose probability is
            `(1 + tanh(z)) / 2`.
        class_weight : dict or "balanced", optional
            Multiplies `sample_weight`. "balanced" counts the rows of all tasks together.""",
    "options": """
        l2 : float, optional
            The strength of the ridge term. A CV estimator also takes several, and chooses one.
            By default it is chosen with alpha. Beside a given alpha it is 0, except under the
            logistic loss: there it is one over the number of rows, for a standardised column.
        task_graph : array-like, sparse matrix, data frame or networkx graph, optional
            Symmetric, non-negative weights c_ij; by default all 1. A matrix is in the order of
            `tasks_`. A data frame or a graph is matched to the tasks by label.
        fit_intercept : bool, default=True
            Whether each task has its own intercept.
        intercept_l2 : float, optional
            Shrinks the intercepts together, by adding `intercept_l2 / 2 * (x @ w_i + b_i - c)^2` to
            each task's loss. Here x is the mean of all rows, and c its score when all rows are
            fitted as one task. By default it is chosen with alpha. Beside a given alpha it is 0,
            unless a task has one class or no counts: then it is one over the rows of a task.
        tol : float, default=1e-6
            Stop when `dual_gap_ <= tol * objective_`; a fit that stops short of it warns.
        max_iter : int, optional
            The most steps to take: by default 200, or 200,000 for `solver="spg"`. With
            `feature_alpha` it counts rounds of ten steps, and is by default 2,000.
        task_column : str or int, optional
            The column of X that holds the task labels. Use it in pipelines and searches.
        unseen_tasks : {"error", "common"}, default="error"
            Whether a task that `fit` did not see is an error, or gets a typical task's model.""",
    "features": """
        feature_graph : DAG or undirected networkx graph, optional
            A node for each feature, matched to the columns of a frame by name. Features are then
            selected along its paths, for all tasks at once. An undirected graph gets the
            directions that path coding learns from all tasks pooled.
        feature_alpha : float or "auto", optional
            The strength of that selection; 0 switches it off. With no graph it weighs the sum of
            the s_j, as in the multi-task lasso. "auto", the default if there is a graph, chooses it
            by cross-validation, with alpha and gamma unless they are given. A CV estimator also
            takes several values.
        gamma : float, optional
            The price of opening a path of `feature_graph`. A CV estimator also takes several, and
            by default chooses it. Beside a given `feature_alpha` it is otherwise 4.""",
    "selected": """
        feature_alpha_ : float
            The value that was used; 0 if features were not selected.
        gamma_ : float
            The value that was used. Like the next three, it exists if `feature_graph` was used.
        dag_ : DAG
            The graph, with the directions that were used.
        node_columns_ : ndarray of shape (n_features,)
            The column of `coef_` that belongs to each node of `dag_`.
        paths_ : list of WeightedPath
            A cheapest cover of the s_j by paths of `dag_`, heaviest first.""",
    "solver": """
        solver : {"auto", "spg"}, default="auto"
            "auto" is a Newton method on the last level. "spg" is the paper's Algorithms 1 and 2.
        smoothing : float, optional
            A fixed mu for "spg", whose raw iterates are then returned. By default mu is lowered
            until `tol` is met.
        warm_start : bool, default=False
            Whether `fit` starts from the last `coef_`.""",
    "classification": """
        classes_ : ndarray of shape (2,)
            The sorted labels; the later one is y = +1.""",
    "fitted": """
        tasks_ : ndarray of shape (n_tasks,)
            The sorted task labels, or the columns of a 2-D y.
        coef_ : ndarray of shape (n_tasks, n_features)
        intercept_ : ndarray of shape (n_tasks,)
        components_ : ndarray of shape (n_levels, n_tasks, n_features)
            They sum to `coef_`. The first is the tasks' mean and the last holds all variation,
            unless `smoothing` is set.
        groups_ : ndarray of shape (n_levels, n_tasks)
            Tasks share a label where their rows of that component are exactly equal.
        intercept_l2_ : float
            The value that was used.""",
    "searched": """
        best_estimator_ : estimator
            The same model as a fitted estimator with the values chosen.
        alphas_ : ndarray of shape (n_alphas,)
            The values that were tried, decreasing.
        cv_loss_ : ndarray of shape (n_alphas, n_folds)
            The weighted mean loss of each fold's held-out rows, or minus the `scoring`, at `l2_`
            and `intercept_l2_`.""",
    "references": """
        L. Han and Y. Zhang, "Learning Multi-Level Task Groups in Multi-Task Learning", AAAI
        2015.""",
}


def fill_docstring(cls: docstrings.Class) -> docstrings.Class:
    """Fill in these parts and the shared ones."""
    return docstrings.fill_docstring(cls, _PARTS)
