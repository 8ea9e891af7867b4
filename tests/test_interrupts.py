"""Ctrl-C reaches Python soon, whatever a long fit is doing."""

import signal
import time
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import fastpath

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")


def path_coding(size, convex):
    random, side = np.random.default_rng(0), 4 + size // 5
    X = sparse.random_array((20 + 4 * size, side**2), density=20 / (20 + size), random_state=random)
    y = X @ random.normal(size=side**2)
    return fastpath.PathCodingRegressor(fastpath.DAG.grid(side, side), 1e-6, convex=convex), X, y


def multi_task(size, kind, **parameters):
    random, tasks = np.random.default_rng(0), np.arange(40 * (size + 4)) // 40
    X = random.normal(size=(len(tasks), 30))
    y = np.vecdot(X, random.normal(size=(size + 4, 30))[tasks])
    model = kind(task_column=0, **parameters)
    return model, np.column_stack([tasks, X]), y > 0 if "Classifier" in kind.__name__ else y


FITS = {
    "psi": lambda size: path_coding(size, True),
    "phi": lambda size: path_coding(size, False),
    "metag": lambda size: multi_task(size, fastpath.MeTaGClassifierCV, cv=2),
    "tree": lambda size: multi_task(size, fastpath.TaskTreeClassifier),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FITS)
def test_ctrl_c_stops_a_long_fit_and_keeps_the_last_one(name):
    # Signal handlers run only between kernels. This one notes when it gets its turns, on the CPU's
    # clock so that a busy machine does not matter, and then acts as Ctrl-C's handler does.
    model, X, y = FITS[name](0)
    before = model.fit(X, y).coef_
    long_model, X, y = FITS[name](1000)
    model.set_params(**long_model.get_params())
    turns = [time.thread_time()]

    def take_turn(number, frame):
        turns.append(time.thread_time())
        if turns[-1] > turns[0] + 2:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGPROF, take_turn)
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert max(later - earlier for earlier, later in pairwise(turns)) < 1.5
    assert model.coef_ is before
