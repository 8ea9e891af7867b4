"""`python -m validation bench`: fastpath beside its peers, with every timed answer checked."""

import argparse
import json
import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from fastpath import precompile
from validation.bench import (
    calls,
    cores,
    fits,
    lasso,
    out_of_core,
    penalties,
    photo,
    scale,
    searches,
    start_up,
    tasks,
)
from validation.bench.options import Options
from validation.bench.report import Row, Table, duration

Benchmark = Callable[[Options], Iterable[Row]]

# A section is one table of docs/performance.md.
SECTIONS: dict[str, dict[str, Benchmark]] = {
    "searches": {
        **{name: partial(searches.on_tumours, name) for name in searches.TUMOUR_CASES},
        "sparse-search": searches.on_sparse_grid,
        "whole-grid": searches.against_whole_grid,
    },
    "tasks": {
        "joint-fit": tasks.joint_fit,
        "joint-search": tasks.joint_search,
        "joint-genes": tasks.joint_on_genes,
        "tree-small": partial(tasks.tree, 50, 15, 3),
        "tree-many": partial(tasks.tree, 2000, 20, 5),
        "tree-wide": partial(tasks.tree, 1000, 60, 50),
    },
    "calls": {
        "panels": calls.panels,
        "stability": calls.stability,
        "phi-search": calls.phi_search,
        "losses": calls.losses,
        "inputs": calls.inputs,
        "warm-start": calls.warm_start,
        "psi-dense": calls.psi_dense,
        "psi-classes": calls.psi_classes,
        "metag-clustering": calls.metag_clustering,
    },
    "lasso": {f"lasso-{name}": partial(lasso.without_graph, name) for name in lasso.LASSO_CASES},
    "grid": {f"grid-{name}": partial(lasso.on_grid, name) for name in lasso.GRID_CASES},
    "cvxpy": {"metag-fit": fits.metag_fit, "psi-fit": fits.psi_fit},
    "serving": {"load-and-predict": start_up.serving},
    "start-up": {"compile": start_up.start_up},
    "prox": {
        "psi-patches": partial(penalties.prox_on_patches, True),
        "psi-scale-free": partial(penalties.prox_on_scale_free, True),
        "phi-patches": partial(penalties.prox_on_patches, False),
        "phi-scale-free": partial(penalties.prox_on_scale_free, False),
        "psi-value": penalties.psi_value,
    },
    "scale": {
        "all-pairs": scale.all_pairs,
        "neighbours": scale.neighbours,
        "large-tree": scale.large_tree,
        "million-nodes": scale.million_nodes,
        "chain": scale.chain,
        "large-grid": scale.large_grid,
        "psi-fit-growth": scale.psi_fit,
    },
    "memory": {
        "rows": scale.many_rows,
        "features": scale.many_features,
        "ontology": scale.ontology,
    },
    "dask": {"parquet": out_of_core.parquet},
    "cores": {"cores": cores.two_cores},
    "photo": {"photo": photo.photo},
}
NEED_DATA = {*searches.TUMOUR_CASES, "panels", "stability", "phi-search", "joint-genes", "ontology"}
# These take over half an hour in all, so they run only if they, their section or "all" is named.
LONG = {
    *("lasso-sparse-squared", "lasso-sparse-logistic", "grid-sparse22500-logistic"),
    *(name for section in ("prox", "scale", "memory", "dask") for name in SECTIONS[section]),
    *("tree-wide", "photo"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    listing = "; ".join(f"{section} ({', '.join(names)})" for section, names in SECTIONS.items())
    parser.add_argument(
        "names",
        nargs="*",
        default="short",
        choices=[
            "short",
            "all",
            *SECTIONS,
            *(name for names in SECTIONS.values() for name in names),
        ],
        metavar="NAME",
        help=f"sections or benchmarks; by default the short ones: {listing}",
    )
    parser.add_argument("--data", type=Path, help="the folder of data sets (docs/data.md)")
    parser.add_argument("--output", type=Path, default=Path("results"), help="default: results")
    parser.add_argument(
        "--limit",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="stop a fit in the first five sections after so long (default: 60)",
    )
    parser.add_argument(
        "--alone",
        action="store_true",
        help="there, leave out the peers",
    )


def run(arguments: argparse.Namespace) -> int:
    """Print and save the figures. A wrong answer gives status 1."""
    options = Options(arguments.data, arguments.output, arguments.limit, arguments.alone)
    options.output.mkdir(parents=True, exist_ok=True)
    asked = {"short"} if arguments.names == "short" else set(arguments.names)
    if not options.alone:
        precompile()

    print(f"Python {platform.python_version()} on {platform.platform()}")
    rows, left_out, start = [], [], time.perf_counter()
    with threadpool_limits(1):
        for section, benchmarks in SECTIONS.items():
            table = Table(options.output / f"{section}.md")
            for name, benchmark in benchmarks.items():
                if not asked & {"all", section, name} and ("short" not in asked or name in LONG):
                    continue
                if name in NEED_DATA - asked and not options.data:
                    left_out.append(name)
                    continue
                for row in benchmark(options):
                    table.add(row)
                    rows.append(row)

    (options.output / "bench.json").write_text(json.dumps(list(map(asdict, rows)), indent=1))
    n_wrong, elapsed = sum(not row.correct for row in rows), duration(time.perf_counter() - start)
    print(f"\nWrong answers: {n_wrong}. Took {elapsed}. Saved in {options.output}.")
    if left_out:
        print(f"Not run without --data: {', '.join(left_out)}.")
    return int(n_wrong > 0)
