"""Check fastpath on many random problems, with bounds checking on, and count false certificates."""

import argparse
import os
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from tqdm import tqdm

from formulations import OracleError
from formulations.solver import WORST_ERROR
from validation.catalogue import SPG, Joint, MeTaG, PathFit, Prox, Recipe, TaskTree
from validation.catalogue.cases import FitCase
from validation.verification import kinds
from validation.verification.report import (
    BOUND_CHECK,
    DIGITS_CHECK,
    ORACLE_CHECK,
    ORACLE_ERROR,
    Check,
)

FAMILIES: dict[str, Callable[[np.random.Generator], Recipe]] = {
    "metag": MeTaG.draw,
    "spg": SPG.draw,
    "joint": Joint.draw,
    "tree": TaskTree.draw,
    "prox": Prox.draw,
    "fit": PathFit.draw,
    "psi": lambda random: replace(PathFit.draw(random), convex=True),  # Phi has no certificate.
}
AGREED, WARNED, UNDECIDED = "agreed", "stopped short with a warning", "left undecided"
IMPRECISE = "with objective_ right only to within the gap"
FALSE, FAILED = "FALSE CERTIFICATES", "FAILED OTHERWISE"
# The checks that a fit's own account of its error must pass, however far it got.
CERTIFICATE_CHECKS = {"objective_", "dual_gap_", "warns if short of tol"}
# What a fit that has warned need not pass.
ACCURACY_CHECKS = {"converged", "optimal", "optimal on its support", "stationary"}
EVIDENCE_CHECKS = {ORACLE_CHECK, BOUND_CHECK}
# With more entries in X the oracle takes seconds, and is not asked what a bound leaves open.
ORACLE_UP_TO = 3_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `python -m validation fuzz`."""
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--count", type=int, default=10_000, help="instances of each family")
    parser.add_argument("--start", type=int, default=0, help="number of the first instance")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument(
        "--oracle", action="store_true", help="ask the oracle even where a bound has decided"
    )
    parser.add_argument("--output", type=Path, default=Path("results"), help="folder for kernels")


def run(arguments: argparse.Namespace) -> int:
    """Print a reproducer for each failure and a tally for each family; return 1 on any failure."""
    # numba reads these at import, hence new processes. Its cache does not record whether a kernel
    # checks bounds, hence a folder that holds checked kernels only.
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    os.environ["NUMBA_CACHE_DIR"] = str(arguments.output.resolve() / "bounds-checked-kernels")
    numbers = range(arguments.start, arguments.start + arguments.count)
    check, failed = partial(judge, use_oracle=arguments.oracle), False
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as workers:
        for family in arguments.only:
            recipes = [FAMILIES[family](np.random.default_rng(number)) for number in numbers]
            outcomes = tqdm(workers.map(check, recipes), family, len(recipes), disable=None)
            tally = Counter(dict.fromkeys((AGREED, WARNED, IMPRECISE, UNDECIDED, FALSE, FAILED), 0))
            for number, recipe, (verdict, why) in zip(numbers, recipes, outcomes, strict=True):
                tally[verdict] += 1
                if verdict != AGREED:
                    tqdm.write(f"{family} {number} {verdict}: judge({recipe})\n{why}\n")
            print(f"{family}: " + ", ".join(f"{n:,} {verdict}" for verdict, n in tally.items()))
            failed |= tally[FALSE] + tally[FAILED] > 0 or not tally[AGREED]
    return int(failed)


def judge(recipe: Recipe, use_oracle: bool = False) -> tuple[str, str]:
    """Return the verdict on one instance, and the reason."""
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            warnings.simplefilter("ignore", UserWarning)  # Advice on the data, which are nasty.
            checks = _checks(recipe, use_oracle)
    except OracleError as error:  # It could not even state the objective.
        return UNDECIDED, str(error)
    except Exception:  # Any error on valid input is a finding, an IndexError above all.
        return FAILED, traceback.format_exc(limit=-3)
    failed = {check.name for check in checks if not check.passed}
    why = "\n".join(f"{name}: {detail}" for name, passed, detail in checks if not passed)
    if "common score" in why:  # The fit warned that its objective itself is in doubt.
        return UNDECIDED, why
    if failed & CERTIFICATE_CHECKS:
        return FALSE, why
    if "converged" in failed and failed <= ACCURACY_CHECKS | EVIDENCE_CHECKS | {DIGITS_CHECK}:
        return WARNED, why
    if failed - EVIDENCE_CHECKS == {DIGITS_CHECK}:
        return IMPRECISE, why
    return (FAILED if failed - EVIDENCE_CHECKS else UNDECIDED if failed else AGREED), why


def _checks(recipe: Recipe, use_oracle: bool) -> tuple[Check, ...]:
    """A lower bound's checks if it confirms a convex fit's gap, and otherwise the oracle's."""
    case = recipe.build()
    if not (isinstance(case, FitCase) and kinds.is_convex(case.model)):
        return case.check().checks
    fit, warned = case.solve_and_listen()
    report = case.judge(fit, warned, BOUND_CHECK)
    is_open = report.checks[0].name == BOUND_CHECK and not warned
    if not -ORACLE_ERROR <= report.objective_difference <= report.dual_gap + ORACLE_ERROR:
        detail = (
            f"it confirms only {report.objective_difference:.1e} of a gap of {report.dual_gap:.1e}"
        )
        report, is_open = report.extended([Check(BOUND_CHECK, False, detail)]), True
    if not (use_oracle or is_open) or np.prod(case.data["X"].shape) > ORACLE_UP_TO:
        return report.checks
    try:
        second = case.judge(fit, warned, ORACLE_CHECK)
    except OracleError:
        return report.checks
    if second.checks[0].name == ORACLE_CHECK:
        return report.checks
    # The oracle's optimum also puts the bound itself to the test.
    is_sound = report.objective_difference >= second.objective_difference - WORST_ERROR[0]
    sound = Check("lower bound", is_sound, f"the oracle reaches {second.oracle_objective:.10g}")
    return (*second.checks, sound, *(c for c in report.checks if c.name != BOUND_CHECK))
