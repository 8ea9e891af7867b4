"""Check coefficients from other software, given as CSV files.

The exit status is 0 if they are optimal, 1 if not, 2 for bad input and 3 if it cannot be decided.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import fastpath
from formulations import OracleError
from validation.files.readers import read_coef, read_dag, read_data, read_task_graph
from validation.files.table import Table
from validation.verification.estimators import verify_answer
from validation.verification.report import Report

STATUS = {"OK": 0, "FAILED": 1, "UNDECIDED": 3}
BAD_INPUT = 2
LOSSES = ("squared", "huber", "poisson", "gamma", "logistic", "cox")
# Options that only one kind of problem has.
OF_METAG = ("task_graph", "n_levels", "level_ratio", "intercept_l2", "feature_alpha")
OF_PATH_CODING = ("covariates", "positive", "event", "ties")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `python -m validation verify`."""
    add = parser.add_argument_group("files, each with a header").add_argument
    add(
        "table", type=Path, metavar="DATA", help="a row for each sample; other columns are features"
    )
    add("coef", type=Path, metavar="COEF", help="features' names, then a column for each model")
    add("--edges", type=Path, metavar="FILE", help="arcs between features: source, target")
    add("--task-graph", type=Path, metavar="FILE", help="pairs of tasks: source, target, weight")
    add("--delimiter", default=",", help="between cells; by default a comma, or 'tab'")
    add = parser.add_argument_group("columns of DATA").add_argument
    add("--target", required=True, metavar="NAME", help="y; for the Cox loss, the time")
    add("--event", metavar="NAME", help="1 where the time ends in an event, for the Cox loss")
    add("--tasks", metavar="NAME", help="each row's task, which makes the model MeTaG")
    add("--weights", metavar="NAME")
    add("--offset", metavar="NAME")
    add("--covariates", nargs="+", metavar="NAME", help="features that are not penalised")
    add("--ignore", nargs="+", default=[], metavar="NAME", help="columns to leave out, such as ids")
    add = parser.add_argument_group("the problem, as in the estimators").add_argument
    add("--alpha", type=float, required=True)
    add("--loss", choices=LOSSES, default="squared", help="logistic takes any number of classes")
    add("--threshold", type=float, help="of Huber's loss")
    add("--ties", choices=("efron", "breslow"))
    add("--gamma", type=float, help="by default 4 with --edges, and 0 without: the lasso")
    add("--l2", type=float, default=0.0)
    add("--standardize", action="store_true")
    add("--positive", action="store_true", default=None)
    add("--n-levels", type=int)
    add("--level-ratio", type=float)
    add("--intercept-l2", type=float)
    add("--feature-alpha", type=float)
    add("--no-intercept", action="store_true", help="COEF then has no row named intercept")
    add("--tol", type=float, default=1e-6, help="the relative excess of the objective that passes")


def run(arguments: argparse.Namespace) -> int:
    """Print the report, or one line on what is wrong with the input."""
    try:
        report = _verify(arguments)
    except (ValueError, OracleError) as error:
        print("error:", " ".join(str(error).split()), file=sys.stderr)
        return STATUS["UNDECIDED"] if isinstance(error, OracleError) else BAD_INPUT
    print(report)
    return STATUS[report.verdict]


def _verify(arguments: argparse.Namespace) -> Report:
    _check_options(arguments)
    delimiter = "\t" if arguments.delimiter == "tab" else arguments.delimiter
    table, coef = Table(arguments.table, delimiter), Table(arguments.coef, delimiter)
    data, classes = read_data(table, arguments)
    names = data.feature_names
    options: dict[str, Any] = {}
    tasks = None if data.tasks is None else sorted(set(data.tasks))
    if arguments.covariates:
        options["covariates"] = table.find("its features", names, arguments.covariates, spare=True)
    if arguments.edges:
        nodes = [name for name in names if name not in (arguments.covariates or ())]
        options["feature_graph" if tasks else "dag"] = read_dag(
            Table(arguments.edges, delimiter), nodes
        )
    if arguments.task_graph and tasks:
        options["task_graph"] = read_task_graph(Table(arguments.task_graph, delimiter), tasks)
    has_intercept = not arguments.no_intercept and arguments.loss != "cox"
    models = tasks or (classes if len(classes) > 2 else None)
    answer = read_coef(coef, names, models, has_intercept)
    return verify_answer(_model(arguments, options), data, answer, arguments.tol)


def _check_options(arguments: argparse.Namespace) -> None:
    """Refuse options that would have no effect, or that lack their partner."""
    given = {name for name, value in vars(arguments).items() if value is not None}
    if misplaced := given & set(OF_PATH_CODING if arguments.tasks else OF_METAG):
        option = min(misplaced).replace("_", "-")
        raise ValueError(f"--{option} applies only with{'out' * bool(arguments.tasks)} --tasks.")
    for loss, name in ("huber", "threshold"), ("cox", "event"):
        if (arguments.loss == loss) != (name in given):
            raise ValueError(f"--loss {loss} and --{name} go together.")
    if arguments.ties and arguments.loss != "cox":
        raise ValueError("--ties applies only with --loss cox.")
    if arguments.tasks and arguments.edges and not arguments.feature_alpha:
        raise ValueError("With --tasks, --edges needs --feature-alpha.")
    if arguments.tasks and "gamma" in given and not arguments.edges:
        raise ValueError("With --tasks, --gamma needs --edges.")
    if len(arguments.delimiter) != 1 and arguments.delimiter != "tab":
        raise ValueError("--delimiter must be one character, or 'tab'.")


def _model(arguments: argparse.Namespace, options: dict[str, Any]) -> Any:
    """An estimator that states the problem. No ridge term is left for it to choose."""
    settings, loss = vars(arguments), arguments.loss
    plain = "alpha", "l2", "standardize", "gamma", "positive", "ties", *OF_METAG[1:]
    options |= {name: settings[name] for name in plain if settings[name] is not None}
    if arguments.tasks:
        options.setdefault("intercept_l2", 0.0)
    elif not arguments.edges:
        options.setdefault("gamma", 0.0)
    if loss == "cox":
        return fastpath.PathCodingCox(**options)
    options["fit_intercept"] = not arguments.no_intercept
    if loss == "logistic":
        return (fastpath.MeTaGClassifier if arguments.tasks else fastpath.PathCodingClassifier)(
            **options
        )
    options["loss"] = fastpath.Huber(arguments.threshold) if loss == "huber" else loss
    return (fastpath.MeTaGRegressor if arguments.tasks else fastpath.PathCodingRegressor)(**options)
