"""Fit the models on real data and on the catalogue, and have the oracle confirm every answer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale
from tqdm import tqdm

import fastpath
from formulations import OracleError
from validation import datasets
from validation.catalogue import CATALOGUE
from validation.catalogue.cases import FitCase, ProxCase, at_strength
from validation.verification.report import Report

Builders = dict[str, Callable[[], FitCase | ProxCase]]

ROW = "{:<33} {:>12} {:>8} {:>9} {:>9} {:>9} {:>8}  {}"
HEADER = ROW.format(
    "problem", "objective", "gap", "vs oracle", "fastpath", "oracle", "speed-up", ""
)
LEGEND = """\
gap: the relative duality gap that a convex fit reports. vs oracle: the relative difference between
objectives. Times: a whole fit or prox once compiled, against the oracle's solver alone; on small
problems, fastpath's is mostly the checking of input. The oracle is given a task tree's groups and a
phi fit's support, so those rows have no speed-up."""


def run(folder: Path | None) -> int:
    """Print a row for each problem as it is checked; return 1 if any disagrees."""
    problems = _digits() | {name: recipe.build for name, recipe in CATALOGUE.items()}
    if folder is not None:
        problems |= _public_data(folder)
    print("The first use of each solver compiles it, which takes a while.\n\n" + HEADER.rstrip())
    failures = []
    for name in (progress := tqdm(problems, leave=False, disable=None)):
        progress.set_description(name)
        try:
            report = problems[name]().check(time_fit=True, evidence="oracle")
        except (OracleError, Warning) as error:
            failures.append(f"{name}: {error}")
            progress.write(ROW.format(name, *"------", "FAILED"))
            continue
        progress.write(_row(name, report))
        if not report.ok:
            failures.append(f"{name}\n{report}")
    print("", LEGEND, *failures, sep="\n")
    print(f"\n{len(problems) - len(failures)} of {len(problems)} problems agree with the oracle.")
    return int(bool(failures))


def _row(name: str, report: Report) -> str:
    speed_up = report.oracle_time / report.fit_time
    same_work = not report.problem.startswith(("task tree", "phi fit"))
    return ROW.format(
        name,
        f"{report.objective:.7g}",
        "-" if np.isnan(report.dual_gap) else f"{report.dual_gap:.0e}",
        f"{report.objective_difference:.0e}",
        f"{1e3 * report.fit_time:,.1f} ms",
        f"{1e3 * report.oracle_time:,.0f} ms",
        f"{speed_up:,.{int(speed_up < 10)}f}x" if same_work else "-",
        "ok" if report.ok else "FAILED",
    )


def _fit(model: Any, strength: float, **data: Any) -> Callable[[], FitCase]:
    return partial(at_strength, model, data, strength)


def _digits() -> Builders:
    """Problems on the 8 x 8 handwritten digits that scikit-learn ships."""
    pixels, digit = load_digits(return_X_y=True)
    pixels, grid = pixels / 16, fastpath.DAG.grid(8, 8)
    # Each digit is a task: fill in a central pixel from the other 63.
    filling = {"X": np.delete(pixels, 36, axis=1), "y": pixels[:, 36], "tasks": digit}
    # Each of the pairs 0/1, 2/3, ..., 8/9 is a task: tell the two apart.
    pairs = {"X": pixels[:600], "y": digit[:600] % 2, "tasks": digit[:600] // 2}
    is_3_or_8 = np.isin(digit, (3, 8))
    three_or_eight = {"X": pixels[is_3_or_8], "y": digit[is_3_or_8]}
    return {
        "digits: MeTaG": _fit(fastpath.MeTaGRegressor(), 0.3, **filling),
        "digits: MeTaG, logistic": _fit(fastpath.MeTaGClassifier(), 0.3, **pairs),
        "digits: task tree": partial(FitCase, fastpath.TaskTreeRegressor(), filling),
        "digits: psi fit": _fit(fastpath.PathCodingRegressor(grid), 0.1, X=pixels, y=digit),
        "digits: psi fit, logistic": _fit(
            fastpath.PathCodingClassifier(grid), 0.1, **three_or_eight
        ),
        "digits: phi fit": _fit(
            fastpath.PathCodingRegressor(grid, convex=False), 0.1, X=pixels, y=digit
        ),
    }


def _public_data(folder: Path) -> Builders:
    """Problems on the school data, the isoprenoid genes and the breast-cancer network."""
    school = datasets.load_school(folder)._asdict()
    genes = datasets.load_isoprenoid(folder)._asdict()
    problems: Builders = {
        "isoprenoid: MeTaG": _fit(fastpath.MeTaGRegressor(), 0.3, **genes),
        "isoprenoid: MeTaG by SPG": _fit(
            fastpath.MeTaGRegressor(solver="spg", tol=1e-4), 0.3, **genes
        ),
        "school: task tree": partial(FitCase, fastpath.TaskTreeRegressor(), school),
        "school: MeTaG": _fit(fastpath.MeTaGRegressor(), 0.1, **school),
    }
    for cohort in ("vijver295", "veer97"):
        X, y, dag = datasets.load_tumours(folder, cohort)
        # X is an array in the order of the nodes, which therefore need no names.
        model = fastpath.PathCodingClassifier(fastpath.DAG.from_edges(dag.edges, dag.n_nodes))
        problems[f"{cohort}: psi fit, logistic"] = _fit(model, 0.5, X=scale(X), y=y)
    network = datasets.load_gene_network(folder)
    u = np.random.default_rng(0).standard_normal(network.n_nodes)
    for name, convex, alpha in (("psi", True, 0.959), ("phi", False, 0.714)):
        penalty = fastpath.PathPenalty(network, convex=convex)
        problems[f"gene network: {name} prox"] = partial(ProxCase, penalty, u, alpha)
    return problems
