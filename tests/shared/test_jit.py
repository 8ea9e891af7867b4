"""Kernels are never stale, and run from a zip file or with no compiler."""

import errno
import shutil
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import numba
import pytest

import fastpath

HEADER = "from fastpath._shared.jit import kernel\n"
SOURCES = {
    "__init__": "",
    "constants": """
import numpy as np
from typing import NamedTuple
SCALE = 2.0
TABLE = np.zeros(2000)
TABLE[1000] = 7.0
class Pair(NamedTuple):
    a: float; b: float
""",
    "shifts": "SHIFT = 5.0",
    "inner": f"""{HEADER}from toy.constants import SCALE, TABLE, Pair
from toy import shifts
@kernel
def inner(x):
    return SCALE * x + shifts.SHIFT + TABLE[1000] + Pair(1.0, 3.0).a + 100
""",
    "middle": f"{HEADER}from toy.inner import inner\n@kernel\ndef middle(x): return inner(x)",
    "outer": f"{HEADER}from toy.middle import middle\n@kernel\ndef outer(x): return middle(x)",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "source" / "toy").mkdir(parents=True)
    for name, source in SOURCES.items():
        (tmp_path / "source" / "toy" / f"{name}.py").write_text(source)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "source" / "toy"


def run(root):
    """Import the toy package afresh, and return its result and whether that was cached."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        invalidate_caches()
        try:
            outer = import_module("toy.outer").outer
            return outer(1.0), bool(outer.dispatcher.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]


def test_a_change_two_imports_away_recompiles(toy):
    assert [run(toy.parent), run(toy.parent)] == [(115, False), (115, True)]
    for name, old, new, expected in [
        ("constants", "2.0", "3.0", 116),
        ("constants", "7.0", "8.0", 117),
        ("constants", "a: float; b", "b: float; a", 119),
        ("shifts", "5.0", "6.0", 120),
        ("inner", "+ 100", "+ 200", 220),
    ]:
        file = toy / f"{name}.py"
        file.write_text(file.read_text().replace(old, new))
        assert run(toy.parent) == (expected, False)


@pytest.mark.skipif(sys.platform != "linux", reason="The user's cache folder is set as on Linux.")
@pytest.mark.parametrize("writable", [True, False])
def test_a_zipped_kernel_is_cached_where_it_can_be(writable, toy, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "toy", "zip", toy.parent)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path if writable else toy / "inner.py"))
    assert [run(archive), run(archive)] == [(115, False), (115, writable)]


FITS = """
import networkx as nx
import numpy as np
from fastpath import *

X, tasks = np.random.default_rng(0).normal(size=(48, 6)), np.arange(48) % 4
y, grid = X[:, 0] + X[:, 1] * (tasks > 1) + 0.3 * X[::-1, 2], DAG.grid(2, 3)
models = [
    MeTaGRegressor(0.05).fit(X, y, tasks),
    MeTaGClassifier(0.01, l2=0.01, task_graph=nx.path_graph(4)).fit(X, y > 0, tasks),
    TaskTreeRegressor(cv=None).fit(X, y, tasks),
    PathCodingRegressor(grid, 0.02).fit(X, y),
    PathCodingRegressor(grid, 0.02, convex=False).fit(X, y),
]
penalties = [PathPenalty(grid, convex=convex) for convex in (True, False)]
results = [model.objective_ for model in models]
results += [each.value(w) for each in penalties for w in each.prox(X[:6], 0.1)]
"""


def test_the_zipped_library_gives_the_same_results_with_no_compiler(python, tmp_path):
    package = Path(fastpath.__file__).parent
    shutil.copytree(package, tmp_path / "copy/fastpath", ignore=shutil.ignore_patterns("__py*"))
    archive = shutil.make_archive(tmp_path / "library", "zip", tmp_path / "copy")
    script = FITS + "assert 'library.zip' in __import__('fastpath').__file__; print(*results)"
    process = python(script, root=tmp_path, PYTHONPATH=archive, NUMBA_DISABLE_JIT="1")
    compiled = {}
    exec(FITS, compiled)
    output, errors = process.communicate()
    assert errors == ""
    assert list(map(float, output.split())) == pytest.approx(compiled["results"], rel=1e-5)


def test_a_full_disk_only_costs_the_cache(toy, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", write)
    assert [run(toy.parent), run(toy.parent)] == [(115, False), (115, False)]
