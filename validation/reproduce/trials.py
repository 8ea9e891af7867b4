"""The real data sets on which the defaults are tried, in their own units, and their splits."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from fastpath import DAG
from fastpath._shared.arrays import Floats, Ints
from validation import datasets
from validation.datasets.public import Folder, Study

MOST_TEST_ROWS = 200  # Of a task.


class Data(NamedTuple):
    """Rows with their tasks, rows that a column of y for each task shares, or rows of one task."""

    X: Floats
    y: Any
    tasks: Ints | None = None
    dag: DAG | None = None

    @property
    def has_tasks(self) -> bool:
        return self.tasks is not None or self.y.ndim == 2

    def take(self, rows: Ints) -> "Data":
        tasks = None if self.tasks is None else self.tasks[rows]
        return Data(self.X[rows], self.y[rows], tasks, self.dag)


class Trial(NamedTuple):
    """`sizes` are few and many rows to train on, for each task."""

    load: Callable[[Folder], Data]
    loss: str
    sizes: tuple[int, int]
    n_splits: int = 4  # Fewer where fits are slow and test rows are many.

    def split(self, data: Data, size: int, seed: int) -> tuple[Data, Data]:
        """Draw the rows at random. A task with few keeps a quarter of them to test on."""
        if data.tasks is None:
            strata = {"logistic": data.y, "cox": getattr(data.y, "event", None)}.get(self.loss)
            rows = np.arange(len(data.y))
            train, test = train_test_split(
                rows, train_size=size, stratify=strata, random_state=seed
            )
            return data.take(train), data.take(test)
        random, parts = np.random.default_rng(seed), []
        for task in np.unique(data.tasks):
            rows = random.permutation(np.flatnonzero(data.tasks == task))
            n_train = min(size, len(rows) - len(rows) // 4)
            parts.append((rows[:n_train], rows[n_train : n_train + MOST_TEST_ROWS]))
        train, test = map(np.concatenate, zip(*parts, strict=True))
        return data.take(train), data.take(test)


def _scanb(target: str, folder: Folder) -> Data:
    X, y, network = datasets.load_scanb_target(folder, target)
    return Data(X, y, dag=DAG.orient(network))


def _tumours(study: Study, folder: Folder) -> Data:
    X, y, dag = datasets.load_tumours(folder, study)
    return Data(X, y, dag=DAG.orient(dag.edges, dag.n_nodes, directed=False))


def _spectra(folder: Folder) -> Data:
    X, y = datasets.load_spectra(folder)
    return Data(X, y, dag=DAG.grid(1, X.shape[1]))


def _metro(folder: Folder) -> Data:
    counts = datasets.load_metro(folder)
    return Data(counts[:, :-1, ::2].reshape(-1, 40), counts[:, 1:, 1::2].reshape(-1, 40))


def _by_task(load: Callable[[Folder], datasets.TaskRows], folder: Folder) -> Data:
    X, y, tasks = load(folder)
    return Data(X, y, np.unique(tasks, return_inverse=True)[1])


def _panel(name: str, folder: Folder) -> Data:
    return Data(*datasets.load_panel(folder, name))


def _shared_panel(name: str, folder: Folder) -> Data:
    X, y, tasks = datasets.load_panel(folder, name)
    return Data(X[tasks == 0], np.column_stack([y[tasks == task] for task in np.unique(tasks)]))


def _isoprenoid(folder: Folder) -> Data:
    return Data(*datasets.load_isoprenoid(folder, standardize=False))


def _as_one_task(name: str, folder: Folder) -> Data:
    return TRIALS[name].load(folder)._replace(tasks=None)


TRIALS = {
    "gasoline": Trial(_spectra, "squared", (20, 48)),
    "tumour grade": Trial(partial(_scanb, "two classes"), "logistic", (60, 300)),
    "tumour subtype": Trial(partial(_scanb, "five classes"), "logistic", (100, 300)),
    "tumour survival": Trial(partial(_scanb, "survival"), "cox", (150, 300)),
    "295 tumours": Trial(partial(_tumours, "vijver295"), "logistic", (60, 236)),
    "97 tumours": Trial(partial(_tumours, "veer97"), "logistic", (40, 78)),
    "parkinsons, pooled": Trial(partial(_as_one_task, "parkinsons"), "squared", (50, 3000)),
    "school, pooled": Trial(partial(_as_one_task, "school"), "squared", (50, 5000)),
    "landmine, pooled": Trial(partial(_as_one_task, "landmine"), "logistic", (200, 5000)),
    "isoprenoid": Trial(_isoprenoid, "squared", (24, 71)),
    "metro": Trial(_metro, "squared", (50, 1000)),
    "sarcos": Trial(partial(_shared_panel, "sarcos"), "squared", (30, 1000)),
    "computer_survey": Trial(partial(_shared_panel, "computer_survey"), "squared", (8, 16)),
    "school": Trial(partial(_by_task, datasets.load_school), "squared", (8, 80)),
    "exam": Trial(partial(_panel, "exam"), "squared", (5, 50)),
    "sleepstudy": Trial(partial(_panel, "sleepstudy"), "squared", (3, 8)),
    "cheese": Trial(partial(_panel, "cheese"), "squared", (5, 45)),
    "oj_tropicana": Trial(partial(_panel, "oj_tropicana"), "squared", (8, 80)),
    "parkinsons": Trial(partial(_panel, "parkinsons"), "squared", (8, 100)),
    "contraception": Trial(partial(_panel, "contraception"), "logistic", (5, 40)),
    "verbagg": Trial(partial(_panel, "verbagg"), "logistic", (5, 18)),
    "landmine": Trial(partial(_by_task, datasets.load_landmine), "logistic", (20, 300)),
    "letters": Trial(partial(_by_task, datasets.load_letters), "logistic", (30, 300), 2),
    "detailing": Trial(partial(_panel, "detailing"), "poisson", (4, 17), 2),
}
