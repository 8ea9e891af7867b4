"""`save` and `load`."""

import json
import os
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastpath
from fastpath import DAG, MeTaGRegressor, PathCodingRegressor, PathCodingRegressorCV, load, save
from fastpath._storage import schema

VERSION_1 = Path(__file__).parents[1] / "stored" / "version-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastpath"


def reloaded(model, path):
    save(model, path)
    return load(path)


def rewrite(path, change):
    """Apply `change` to the manifest, and leave a valid ZIP file."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_every_estimator_comes_back_whole(example, path):
    assert repr(reloaded(example.model, path)) == repr(example.model)
    model = example.model.fit(example.X, example.y)
    loaded = reloaded(model, path)
    np.testing.assert_array_equal(example.output(loaded), example.output(model))
    assert {k: type(v) for k, v in vars(loaded).items()} == {
        k: type(v) for k, v in vars(model).items()
    }
    np.testing.assert_equal(loaded.__getstate__()["state"], model.__getstate__()["state"])
    assert repr(loaded) == repr(model)


def test_the_format_lists_every_estimator():
    exported = [name for name in fastpath.__all__ if hasattr(getattr(fastpath, name), "fit")]
    assert sorted(exported) == sorted(schema.ESTIMATORS)


@pytest.mark.parametrize(
    "example",
    sorted({file.stem for file in VERSION_1.glob("*.fastpath")} - {"PathPenalty"}),
    indirect=True,
)
def test_version_1_files_still_predict_what_they_did(example):
    name = type(example.model).__name__
    model = load(VERSION_1 / f"{name}.fastpath")
    with np.load(VERSION_1 / "outputs.npz") as recorded:
        example.X = recorded["X"]
        np.testing.assert_allclose(example.output(model), recorded[name], rtol=1e-9, atol=1e-12)


def test_a_version_1_penalty_still_has_its_value():
    penalty = load(VERSION_1 / "PathPenalty.fastpath")
    assert penalty.dag.names == ("a", 7157, (1, 2))
    assert penalty.value([1, 1, 2]) == 3 * 2 + 0.5 + 0.25 + 2 * 1


def test_graphs_and_penalties(path):
    dag = DAG.orient(nx.DiGraph([("a", 7157), (7157, (1, 2)), ((1, 2), "a"), ("a", "a")]))
    penalty = fastpath.PathPenalty(dag, convex=False, stop_costs=[0, np.inf, 2])
    loaded = reloaded(penalty, path)
    assert loaded.dag == reloaded(dag, path) == dag
    assert repr(loaded) == repr(penalty)
    assert not loaded.dag.arbitrary_directions
    assert reloaded(DAG.orient(nx.path_graph(3)), path).arbitrary_directions
    assert loaded.value([1, 0, 3]) == penalty.value([1, 0, 3]) > 0


@pytest.mark.parametrize(
    "task_graph",
    [
        nx.Graph([(0, 1, {"weight": 3.0}), (2, 3), (1, 2)]),
        sparse.csr_matrix(np.eye(4)[::-1]),
        pd.DataFrame(np.eye(4)[::-1], index=[1, 0, 2, 3], columns=[1, 0, 2, 3]),
    ],
)
@pytest.mark.parametrize("example", ["MeTaGRegressor"], indirect=True)
def test_a_loaded_task_graph_gives_the_same_fit(task_graph, example, path):
    model = example.model.set_params(task_graph=task_graph, alpha=0.05)
    expected = model.fit(example.X, example.y).coef_
    np.testing.assert_array_equal(reloaded(model, path).fit(example.X, example.y).coef_, expected)


@pytest.mark.parametrize("name", schema.SPLITTERS)
def test_splitters(name, path):
    required = {"LeavePOut": [2], "LeavePGroupsOut": [2], "PredefinedSplit": [[0, 1, 1]]}
    splitter = getattr(model_selection, name)(*required.get(name, []))
    assert repr(reloaded(PathCodingRegressorCV(cv=splitter), path).cv) == repr(splitter)


def test_other_kinds_of_parameter(path):
    model = PathCodingRegressorCV(
        gammas=range(3),
        covariates=pd.Index(["age"]),
        start_costs=pd.Series([1.0, 2.0]),
        stop_costs=float("inf"),
        l2=np.float32(0.5),
        random_state=np.random.RandomState(3),
    )
    loaded = reloaded(model, path)
    assert loaded.random_state.rand() == model.random_state.rand()
    assert (loaded.gammas, loaded.stop_costs, loaded.l2) == (range(3), np.inf, 0.5)
    assert list(loaded.covariates) == ["age"]
    assert loaded.start_costs.equals(model.start_costs)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ([PathCodingRegressor()], "got list"),
        (make_pipeline(FunctionTransformer(os.getcwd)), r"model\.steps\.func holds a builtin"),
        (MeTaGRegressor(task_graph=np.zeros(1, [(f"f{k}", "f8") for k in range(2000)])), "again"),
        (type("PathCodingRegressor", (PathCodingRegressor,), {})(), "Subclasses"),
        (PathCodingRegressorCV(cv=iter([])), r"model\.cv holds a list_iterator"),
    ],
)
def test_what_needs_pickle_is_refused(model, message, path):
    with pytest.raises(TypeError, match=message):
        save(model, path)
    assert not list(path.parent.iterdir())


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    save(DAG.grid(2, 2), path)

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(DAG.grid(3, 3), path)
    assert load(path) == DAG.grid(2, 2)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes here.")
def test_only_regular_files_are_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    for target in pipe, link, tmp_path:
        with pytest.raises(OSError, match="a folder, a pipe or a device"):
            save(DAG.grid(2, 2), target)
    assert pipe.is_fifo()
    assert sorted(tmp_path.iterdir()) == [link, pipe]


def test_a_model_too_large_to_load_is_not_saved(path, monkeypatch):
    dag = DAG.grid(100, 100)
    monkeypatch.setenv("FASTPATH_MAX_MEMORY_GB", "0.0001")
    with pytest.raises(MemoryError, match="Saving and loading"):
        save(dag, path)


def test_a_version_1_file_that_lost_its_random_state_still_loads(path):
    path.write_bytes((VERSION_1 / "MeTaGRegressorCV.fastpath").read_bytes())
    lost = {"type": "random_state", "state": ["bit_generator", "state", "has_gauss", "gauss"]}
    rewrite(path, lambda manifest: manifest["model"]["parameters"].update(random_state=lost))
    with pytest.warns(UserWarning, match="random_state"):
        assert load(path).coef_.any()


def test_a_truncated_or_damaged_file_is_never_misread(path):
    dag = DAG.grid(3, 3)
    save(dag, path)
    content, n_refused = path.read_bytes(), 0
    for position in range(len(content)):
        path.write_bytes(content[:position])
        with pytest.raises(ValueError, match="truncated, damaged"):
            load(path)
        path.write_bytes(
            content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :]
        )
        try:
            assert load(path) == dag  # The bit was in a time stamp or the like.
        except ValueError:
            n_refused += 1
    assert n_refused > len(content) / 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=99, model=None), "version 99.*Upgrade"),
        (lambda manifest: manifest.update(format="other"), "not a file that fastpath.save wrote"),
        (lambda manifest: manifest["model"].update(name="load"), "no class 'load'"),
        (lambda manifest: manifest["model"]["parameters"]["dag"].update(n_nodes=2), "damaged"),
    ],
)
def test_a_newer_or_foreign_file_is_refused(change, message, path):
    save(PathCodingRegressor(DAG.grid(2, 2)), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_the_file_holds_only_json_and_plain_arrays():
    with zipfile.ZipFile(VERSION_1 / "PathCodingClassifierCV.fastpath") as archive:
        manifest, *arrays = archive.namelist()
        assert json.loads(archive.read(manifest))["version"] == 1
        assert {
            np.load(archive.open(name), allow_pickle=False).dtype.kind for name in arrays
        } <= set("biufU")
