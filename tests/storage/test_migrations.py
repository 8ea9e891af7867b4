"""What any release stored, by `save` or by pickle, loads whole and goes on working."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import d2_tweedie_score

import fastpath

from ..stored.samples import SALES, X, answers, samples

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore:The best .* is at the end of its grid",
    "ignore:No task labels",
    "ignore:All of these rows. tasks get the common model",
)

SAMPLES = samples()
FILES = [
    file
    for archive in sorted(Path(__file__).parents[1].glob("stored/*.zip"))
    for file in zipfile.Path(archive).iterdir()
    if file.suffix != ".json"
]
FITTED = [file for file in FILES if file.stem in SAMPLES and SAMPLES[file.stem].X is not None]
# Refitting is slow, so it takes one file of each model: that of `save`, which comes last.
ONE_OF_EACH = list({(file.root, file.stem): file for file in FITTED}.values())


def each(files):
    ids = [f"{Path(file.root.filename).stem}/{file.name}" for file in files]
    return pytest.mark.parametrize("file", files, ids=ids)


def read(file, folder):
    if file.suffix == ".pickle":
        return pickle.loads(file.read_bytes())
    (folder / file.name).write_bytes(file.read_bytes())
    return fastpath.load(folder / file.name)


def recorded(file):
    return json.loads((file.parent / f"{file.stem}.json").read_text())


def assert_includes(found, expected, where=""):
    """Later releases may add parameters and attributes."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), where
        for key, item in expected.items():
            assert_includes(found[key], item, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for ours, theirs in zip(found, expected, strict=True):
            assert_includes(ours, theirs, where)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True), where
    else:
        assert (found, type(found)) == (expected, type(expected)), where


@each(FILES)
def test_it_answers_as_it_did_and_can_be_stored_again(file, tmp_path):
    expected = recorded(file)
    stored = read(file, tmp_path)
    copies = [stored, pickle.loads(pickle.dumps(stored))]
    if (file.parent / f"{file.stem}.fastpath").exists():
        fastpath.save(stored, tmp_path / "again")
        copies.append(fastpath.load(tmp_path / "again"))
    for copy in copies:
        assert_includes(answers(copy, SAMPLES.get(file.stem)), expected)
        assert type(stored).__name__ in repr(copy) or not hasattr(stored, "fit")


@each([file for file in FILES if file.stem.startswith("unfitted")])
def test_parameters_added_since_have_their_defaults(file, tmp_path):
    stored = read(file, tmp_path)
    expected = recorded(file)["holds"]
    defaults = answers(SAMPLES[file.stem].estimator)["holds"]
    added = {name: value for name, value in defaults.items() if name not in expected}
    assert_includes(answers(clone(stored))["holds"], expected | added)


@each(ONE_OF_EACH)
def test_it_refits_like_its_clone(file, tmp_path):
    sample, stored = SAMPLES[file.stem], read(file, tmp_path)
    fresh, refitted = sample.fit(clone(stored)), sample.fit(stored)
    retired = {"penalties_", "intercept_penalty_"}
    assert recorded(file)["holds"].keys() - retired <= answers(fresh)["holds"].keys()
    if hasattr(stored, "supports_"):
        np.testing.assert_array_equal(refitted.supports_, fresh.supports_)
        assert refitted.get_support()[0]
    else:
        score = refitted.score(sample.X, sample.y, **sample.labels)
        assert score == pytest.approx(fresh.score(sample.X, sample.y, **sample.labels), abs=1e-3)
        if power := {"poisson": 1, "gamma": 2}.get(str(getattr(stored, "loss", ""))):
            # R^2 would hang on the few largest amounts.
            predicted = refitted.predict(sample.X, **sample.labels)
            score = d2_tweedie_score(sample.y, predicted, power=power)
        assert score > 0.6


@each([file for file in FITTED if file.stem.startswith("tree")])
def test_a_tree_places_new_tasks(file, tmp_path):
    """The new task has the rows of the last known one."""
    sample, tree = SAMPLES[file.stem], read(file, tmp_path)
    if sample.y.ndim == 2:
        grown = tree.place_tasks(X, sample.y[:, -1:])
    elif sample.X is SALES:
        grown = tree.place_tasks(SALES[5::6].assign(shop="Überlingen"), sample.y[5::6])
    else:
        grown = tree.place_tasks(X[5::6], sample.y[5::6], np.full(30, 6))
    np.testing.assert_array_equal(grown.coef_[:-1], tree.coef_)
    assert np.linalg.norm(grown.coef_[-1] - tree.coef_[-1]) < 0.25 * np.linalg.norm(tree.coef_[-1])
