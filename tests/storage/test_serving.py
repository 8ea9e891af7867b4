"""A prediction needs no solver, so it imports none of the solvers' heavy dependencies."""

import numpy as np

import fastpath

SCRIPT = """
import pathlib, sys
import numpy as np
import fastpath

X = np.load("{folder}/X.npy")
for file in pathlib.Path("{folder}").glob("*.fastpath"):
    model = fastpath.load(file)
    (getattr(model, "predict", None) or model.transform)(X)
print(sorted({{"numba", "networkx", "matplotlib", "dask", "tqdm"}} & sys.modules.keys()))
"""


def test_loading_and_predicting_import_no_compiler(examples, python, tmp_path):
    unsorted = fastpath.DAG.from_edges([(3, 0), (0, 1), (5, 2)])
    for number, example in enumerate(examples):
        if "dag" in example.model.get_params():
            example.model.set_params(dag=unsorted)
        fastpath.save(example.model.fit(example.X, example.y), tmp_path / f"{number}.fastpath")
    np.save(tmp_path / "X.npy", examples[0].X)
    assert python(SCRIPT.format(folder=tmp_path.as_posix())).communicate() == ("[]\n", "")
