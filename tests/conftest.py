"""One small problem for every estimator of the library, and a way to run fresh interpreters."""

import os

# Before numpy loads: the tests run on several workers, which BLAS threads would only fight.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import fastpath

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compile before the workers start, or each would compile every kernel for itself."""
    if config.getoption("numprocesses", None):
        calls = "precompile('pathcoding', 'joint')", "precompile('metag', 'tasktree')"
        commands = ([sys.executable, "-c", f"import fastpath; fastpath.{call}"] for call in calls)
        assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0, 0]


GRID = fastpath.DAG.grid(2, 3)
SEARCH = {"alphas": 3, "cv": 2}
PARAMETERS = {
    "MeTaGRegressor": {"task_column": 0},
    "MeTaGClassifier": {"task_column": 0},
    "MeTaGRegressorCV": {"task_column": 0, **SEARCH},
    "MeTaGClassifierCV": {"task_column": 0, "l2": 0.01, **SEARCH},
    "TaskTreeRegressor": {"task_column": 0, "cv": 2, "n_levels": 3},
    "TaskTreeClassifier": {"task_column": 0, "cv": 2, "n_levels": 3},
    "PathCodingRegressor": {"dag": GRID, "covariates": [0], "convex": False},
    "PathCodingClassifier": {"dag": GRID, "covariates": [0]},
    "PathCodingRegressorCV": {"dag": GRID, "covariates": [0], "gammas": [1, 4], **SEARCH},
    "PathCodingClassifierCV": {"dag": GRID, "covariates": [0], "gammas": [1, 4], **SEARCH},
    "PathCodingCox": {"dag": GRID, "covariates": [0]},
    "PathCodingCoxCV": {"dag": GRID, "covariates": [0], "gammas": [1, 4], **SEARCH},
    "StabilitySelection": {
        "estimator": fastpath.PathCodingRegressor(alpha=0.03),
        "n_resamples": 4,
        "max_false": None,
    },
}


class Example:
    """An unfitted estimator with its data. The first column of X holds the tasks."""

    def __init__(self, name):
        random, tasks = np.random.default_rng(0), np.arange(120) % 4
        self.model = getattr(fastpath, name)(**PARAMETERS[name])
        self.X = np.column_stack([tasks, random.normal(size=(120, 6))])
        self.y = self.X[:, 1] + 2 * (tasks > 1) * self.X[:, 2] + 0.5 * random.normal(size=120)
        if "Classifier" in name:
            self.y = np.where(self.y > 0, "yes", "no")
        if "Cox" in name:
            self.y = np.rec.fromarrays([np.arange(120) % 5 > 0, np.exp(self.y)])

    def output(self, model):
        """Return the most detailed answer of a fitted model, which must not be trivial."""
        if hasattr(model, "supports_"):
            values = np.append(model.supports_, model.transform(self.X))
        else:
            values = getattr(model, "predict_proba", model.predict)(self.X)
        assert len(np.unique(values)) > len(self.X) / 2
        return np.append(values, getattr(model, "cv_loss_", []))


@pytest.fixture(params=PARAMETERS)
def example(request):
    return Example(request.param)


@pytest.fixture(
    params=[name for name in PARAMETERS if name.endswith(("CV", "Selection")) or "Tree" in name]
)
def parallel_example(request):
    return Example(request.param)


@pytest.fixture
def examples():
    return [Example(name) for name in PARAMETERS]


@pytest.fixture
def python():
    """Start a script in a new interpreter, which is killed if the test leaves it running."""
    processes = []

    def start(script, *, root=Path(fastpath.__file__).parents[1], **variables):
        environment = os.environ | {"PYTHONPATH": str(root)} | variables
        command = [sys.executable, "-c", script]
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen(command, cwd=root, env=environment, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
