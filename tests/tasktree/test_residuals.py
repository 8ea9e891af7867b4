from validation.catalogue import TaskTree


def test_residuals_with_no_freedom_left_widen_nothing():
    shape = {"n_tasks": 20, "n_features": 10, "rows": (3, 3), "shared": True, "weighted": True}
    columns = {"design": "collinear", "units": "powers", "common": True}
    case = TaskTree(
        213227, loss="poisson", counts=3000.0, exposure=True, **shape, **columns
    ).build()
    model = case.model.fit(**case.data)
    means, std = model.predict(case.data["X"], offset=case.data["offset"], return_std=True)
    # A mean that rests on one count of weight w adds 1 / w of a count's variance, less what
    # the prior takes away.
    weights = case.data["sample_weight"]
    weights = weights * weights.sum() / (weights @ weights)
    shares = (std**2 / means - 1) * weights[:, None]
    assert 0.25 < shares.min() <= shares.max() < 1.01
