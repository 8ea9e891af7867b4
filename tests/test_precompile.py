"""What is imported and compiled, and where."""

import shutil
from pathlib import Path

import fastpath


def test_fastpath_loads_neither_the_oracle_nor_matplotlib(python):
    script = """
import sys
from fastpath import *
import fastpath.plot
print(sorted({"cvxpy", "formulations", "validation", "matplotlib"} & set(sys.modules)))
"""
    assert python(script).communicate() == ("[]\n", "")


def test_an_install_with_no_writable_cache(python, tmp_path):
    # Files stand where the cache folders would go, which stops even the superuser.
    package = tmp_path / "fastpath"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastpath.__file__).parent, package, ignore=ignore)
    for source in list(package.rglob("*.py")):
        (source.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "cache")
    before = sorted(tmp_path.rglob("*"))
    script = """
import numpy as np
from fastpath import *
import fastpath
w = PathPenalty(DAG.grid(2, 2), convex=False).prox(np.array([3.0, 0.1, 0.0, 0.0]), 0.1)
print(fastpath.__file__, w.tolist() == [3, 0, 0, 0])
"""
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    output = python(script, root=tmp_path, **variables).communicate()
    assert output == (f"{package / '__init__.py'} True\n", "")
    assert sorted(tmp_path.rglob("*")) == before


def test_precompile_leaves_nothing_to_compile(python):
    script = """
import gc
import numba
import fastpath
from validation.catalogue import CATALOGUE

def compiled():
    kernels = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return {(each.__name__, signature) for each in kernels for signature in each.signatures}

fastpath.precompile()
before = compiled()
for recipe in CATALOGUE.values():
    recipe.build().solve()
print(len(before) > 20, sorted(name for name, _ in compiled() - before))
"""
    assert python(script).communicate()[0] == "True []\n"
