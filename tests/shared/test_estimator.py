"""What holds of every estimator."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from fastpath import PathCodingRegressor


def test_inputs_and_parameters_are_never_modified(example):
    data = [example.X, example.y, 1.0 + np.arange(len(example.y)) % 3]
    before, parameters = copy.deepcopy(data), pickle.dumps(example.model.get_params())
    example.output(example.model.fit(data[0], data[1], sample_weight=data[2]))
    np.testing.assert_equal(data, before)
    assert pickle.dumps(example.model.get_params()) == parameters
    assert all(array.flags.writeable for array in data)


def test_pickle_and_clone(example):
    expected = example.output(example.model.fit(example.X, example.y))
    np.testing.assert_array_equal(
        example.output(pickle.loads(pickle.dumps(example.model))), expected
    )
    np.testing.assert_array_equal(
        example.output(clone(example.model).fit(example.X, example.y)), expected
    )


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_data_whose_products_leave_the_range_of_floats_are_refused(example, unit):
    data = {"X": example.X, "y": example.y, "sample_weight": np.ones(len(example.y))}
    for name in [name for name, values in data.items() if values.dtype == float]:
        scaled = unit * data[name]
        if name == "X" and hasattr(example.model, "task_column"):
            scaled[:, 0] = example.X[:, 0]  # The labels of the tasks.
        with pytest.raises(ValueError, match=f"largest entry of {name} .* Rescale"):
            example.model.fit(**data | {name: scaled})


def test_an_assigned_attribute_is_what_predicts_and_is_stored():
    X = np.random.default_rng(0).normal(size=(20, 2))
    model = PathCodingRegressor(alpha=0.01).fit(X, X[:, 0])
    model.coef_, model.intercept_ = np.array([0.0, 2.0]), 1.0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), 2 * X[:, 1] + 1)
