"""The experiments' metrics, splits and baselines, on data that need no download."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import MultiTaskLasso

from fastpath import DAG
from validation.__main__ import main
from validation.datasets import SharedRows, han_zhang
from validation.reproduce import (
    EXPERIMENTS,
    defaults,
    gene_selectors,
    isoprenoid,
    methods,
    splits,
    synthetic,
    trials,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 6))
SHARED = SharedRows(X, X[:, :2] @ RANDOM.normal(size=(2, 4)) + 0.3 * RANDOM.normal(size=(50, 4)))


def test_the_metrics_have_the_values_that_table_1_implies():
    data = han_zhang(50)
    assert synthetic.metrics(methods.Fit(data.components), data) == (0, 3, 1)
    all_apart = methods.Fit(RANDOM.normal(size=(1, 32, 100)))
    assert synthetic.metrics(all_apart, data)[1:] == (32, pytest.approx(0.645, abs=5e-4))


def test_a_split_parts_the_rows_and_centres_on_training_alone():
    parts = splits.split(SHARED, 0.4, seed=0)
    assert [len(rows.y) for rows in parts[:3]] == [80, 40, 80]
    y = np.concatenate([rows.y[rows.tasks == 3] for rows in parts[:3]]) + parts.y_means[3]
    assert_allclose(np.sort(y), np.sort(SHARED.y[:, 3]))
    assert_allclose(parts.train.X.mean(axis=0), 0, atol=1e-12)
    assert np.abs(parts.test.X.mean(axis=0)).max() > 0.01


def test_feature_learning_on_a_shared_x_is_the_multi_task_lasso():
    train = splits.split(SHARED, 0.6, seed=0).train
    design, targets = train.X[:30], train.y.reshape(4, 30).T
    alpha = 0.5 * np.linalg.norm(design.T @ targets / 30, axis=1).max()
    (ours,) = islice(methods.feature_learning(train), 1)
    assert_allclose(ours.coef, MultiTaskLasso(alpha).fit(design, targets).coef_, atol=2e-3)


def test_pairs_selects_linked_genes_together():
    y = (X[:, 0] + X[:, 1] + 0.5 * RANDOM.normal(size=50) > 0).astype(int)
    coef, _ = gene_selectors.pairs(X, y, DAG.from_edges([(0, 1), (2, 3)], 6), 3)
    assert min(coef[:2]) > np.abs(coef[2:]).max()


def test_an_experiment_prints_its_table_and_saves_its_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(isoprenoid, "load_isoprenoid", lambda folder: SHARED)
    monkeypatch.setattr(methods, "SPG_STEPS", 100)
    assert main(["reproduce", "isoprenoid", "--quick", "--output", str(tmp_path)]) == 0
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "ridge" in line]
    pooled, separate = (float(row[2]) for row in rows)
    assert separate < 0.2 < pooled
    assert (tmp_path / "figure-3-isoprenoid.png").stat().st_size > 10_000


@pytest.mark.parametrize("name", [name for name, text in EXPERIMENTS.items() if "--data" in text])
def test_missing_data_points_to_the_docs(name, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["reproduce", name, "--output", str(tmp_path)])
    assert "docs/data.md" in capsys.readouterr().err


def test_only_an_excess_beyond_the_noise_of_the_splits_is_marked():
    results = [
        {"weak": 9.0, "strong": base, "search": 1.1 * base, "task tree": base + luck}
        for base, luck in [(1.0, 0.5), (1.1, -0.2), (0.9, 0.0)]
    ]
    assert defaults.compare(results) == ["strong", "1", "**+10.0 ± 0.6**", "+10.0 ± 20.8", ""]


def test_the_baselines_for_tasks_pool_and_separate():
    tasks = np.arange(50) % 2
    data = trials.Data(1e3 * X, (2 * tasks - 1) * X[:, 0] + 5 * tasks, tasks)
    trial = trials.Trial(lambda folder: data, "squared", (15, 30))
    assert [len(rows.y) for rows in trial.split(data, 30, seed=0)] == [38, 12]
    losses = defaults.split_losses(trial, data, 15, seed=0, columns=["search"])
    assert max(losses["search"], losses["separate ridge"]) < 0.01 < 1 < losses["pooled ridge"]
