"""Every estimator with no options, on real data in its own units, beside a tuned baseline."""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.preprocessing import StandardScaler

import fastpath
from fastpath._shared.arrays import Floats
from validation.bench.fit_checks import cox_loss
from validation.reproduce.baselines import FOR_ONE_TASK, FOR_TASKS
from validation.reproduce.settings import Settings, print_table
from validation.reproduce.trials import TRIALS, Data, Trial

MARGIN = 0.02  # An excess counts if it is above this by two standard errors.
COLUMNS = "search", "task tree", "fixed alpha"


def run(settings: Settings) -> None:
    """Print how far each estimator's test loss is above that of the best baseline."""
    rows = []
    for name, trial in TRIALS.items():
        data = trial.load(settings.data)
        for size in trial.sizes[: 1 if settings.quick else 2]:
            one_split = partial(split_losses, trial, data, size)
            results = settings.repeat(one_split, name, trial.n_splits)
            rows.append([name, f"{size:,}", *compare(results)])
    title = f"Test loss over the baseline's, in %, ± a standard error; bold is over {MARGIN:.0%}"
    print_table(title, ["data", "rows a task", "baseline", "its loss", *COLUMNS], rows)


def compare(results: list[dict[str, float]]) -> list[str]:
    """Return the best baseline, its loss and each estimator's excess, paired by split."""
    losses = {name: np.array([result[name] for result in results]) for name in results[0]}
    best = min((name for name in losses if name not in COLUMNS), key=lambda n: losses[n].mean())
    cells = [best, f"{losses[best].mean():.4g}"]
    for name in COLUMNS:
        if name not in losses:
            cells.append("")
            continue
        excess = (losses[name] - losses[best]) / losses[best].mean()
        noise = excess.std(ddof=1) / np.sqrt(len(excess)) if len(excess) > 1 else np.nan
        text = f"{100 * excess.mean():+.1f} ± {100 * noise:.1f}".removesuffix(" ± nan")
        cells.append(f"**{text}**" if excess.mean() - 2 * noise > MARGIN else text)
    return cells


def split_losses(
    trial: Trial, data: Data, size: int, seed: int, columns: Iterable[str] = COLUMNS
) -> dict[str, float]:
    """Return the test loss of each estimator and each baseline on one split."""
    train, test = trial.split(data, size, seed)
    models, predictions = _estimators(trial.loss, data), {}
    scaler = StandardScaler().fit(train.X)
    scaled = [rows._replace(X=scaler.transform(rows.X)) for rows in (train, test)]
    with warnings.catch_warnings(action="ignore"):
        for name in models.keys() & columns:
            model = models[name].fit(train.X, train.y, **_tasks(train))
            predict = model.predict_proba if trial.loss == "logistic" else model.predict
            predictions[name] = predict(test.X, **_tasks(test))
        for name, baseline in (FOR_TASKS if data.has_tasks else FOR_ONE_TASK).items():
            predictions[name] = baseline(trial.loss, *scaled)
    return {name: _loss(trial.loss, test.y, values) for name, values in predictions.items()}


def _estimators(loss: str, data: Data) -> dict[str, Any]:
    """They are told only the graph, and that counts are counts."""
    kind = {"logistic": "Classifier", "cox": "Cox"}.get(loss, "Regressor")
    options: dict[str, Any] = {"loss": loss} if loss == "poisson" else {}
    if data.has_tasks:
        names = f"MeTaG{kind}CV", f"TaskTree{kind}", f"MeTaG{kind}"
    else:
        names, options["dag"] = (f"PathCoding{kind}CV", "", f"PathCoding{kind}"), data.dag
    pairs = zip(COLUMNS, names, strict=True)
    return {column: getattr(fastpath, name)(**options) for column, name in pairs if name}


def _tasks(rows: Data) -> dict[str, Any]:
    return {} if rows.tasks is None else {"tasks": rows.tasks}


def _loss(loss: str, y: Any, predicted: Floats) -> float:
    if loss == "cox":
        return cox_loss(predicted, y)
    if loss == "logistic":
        return float(log_loss(y, predicted, labels=range(predicted.shape[1])))
    return float((mean_poisson_deviance if loss == "poisson" else mean_squared_error)(y, predicted))
