"""The parts of their docstrings that the estimators of all models have in common."""

from textwrap import dedent, indent
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_PARTS = {
    "standardize": """
        standardize : bool or "auto", default="auto"
            Whether the penalties act on each coefficient times the standard deviation of its
            column, so that units do not matter. "auto" does so whenever the library chooses alpha.
            `coef_` is in the units of X either way.""",
    "search": """
        alphas : int or array-like, default=30
            The values to try, or how many to space geometrically down from `alpha_max`.
        eps : float, optional
            The smallest alpha over the largest, if `alphas` is a count. By default the search goes
            down until the held-out loss has turned, and solves folds only as well as that needs.
            With `eps`, or with a list of alphas, it solves every fold at every alpha to `tol`.
        cv : int, splitter or iterable of (train, test) indices, default=5
            A number of folds is shuffled, and stratified by task, or else by class.
        selection : {"min", "1se"}, default="min"
            Choose the least held-out loss, or else go from there to the largest alpha whose loss
            is within one standard error of it.
        scoring : str or callable, optional
            A scikit-learn scorer, such as "roc_auc", to maximise in place of the model's loss.""",
    "workers": """
        n_jobs : int, optional
            The number of joblib workers. The result does not depend on it.
        verbose : int, default=0
            Show a progress bar.
        random_state : int, RandomState or None, default=0
            Seeds the choice of rows.""",
    "solved": """
        alpha_, l2_ : float
            The values that were used, whether given or chosen.
        scale_ : ndarray of shape (n_features,)
            What standardising divided each column by; ones if it was not done.
        coef_names_ : ndarray of shape (n_features,)
            The name of each column of `coef_`.
        objective_ : float
            The objective at the solution.
        dual_gap_ : float
            An upper bound on `objective_` minus the optimum.
        n_iter_ : int
        n_features_in_ : int
        feature_names_in_ : ndarray of shape (n_features_in_,)
            Only if the columns of X are named by strings.""",
}


def fill_docstring(cls: Class, parts: dict[str, str]) -> Class:
    """Replace each `{name}` in the class's docstring by the part of that name."""
    if cls.__doc__:  # Under `python -OO` there is none.
        margin = "    " if "\n    Parameters" in cls.__doc__ else ""  # Python 3.13 dedents.
        texts = (_PARTS | parts).items()
        cls.__doc__ = cls.__doc__.format(**{k: indent(dedent(v), margin).strip() for k, v in texts})
    return cls
