"""Repeat an experiment from the papers, print our figures beside theirs, and save the plots."""

import argparse
from importlib import import_module
from pathlib import Path

from validation.reproduce.settings import Settings

# Each is a module here with a function `run(settings)`. It is imported only when it runs, so that
# the other commands need neither matplotlib nor pandas.
EXPERIMENTS = {
    "defaults": "every estimator with no options, beside tuned baselines; needs --data",
    "synthetic": "Han & Zhang's Table 1 and Figure 1",
    "levels": "Han & Zhang's Figure 2",
    "isoprenoid": "Han & Zhang's Figures 3(a) and 3(c); needs --data",
    "traffic": "Han & Zhang's Figures 3(b) and 3(d), on a metro; needs --data",
    "letters": "Han & Zhang's Table 2 and Figure 3(e); needs --data",
    "denoising": "Mairal & Yu's table of PSNR; needs --data",
    "breast-cancer": "Mairal & Yu's gene selection; needs --data",
    "networks": "learned directions, phi's search and survival; needs --data",
    "joint": "the joint model on planted walks, subtypes and the isoprenoid genes; needs --data",
    "tree-recovery": "the task tree on known hierarchies, and on new tasks",
    "mixed-models": "the task tree beside gpboost on real panels; needs --data",
    "tree-calibration": "the task tree's false groups, intervals and stability, in simulation",
    "tree-real": "the task tree on four real data sets; needs --data",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options of `python -m validation reproduce`."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "experiments:\n" + "\n".join(
        f"  {name:<20}  {summary}" for name, summary in EXPERIMENTS.items()
    )
    parser.add_argument("name", choices=EXPERIMENTS, metavar="NAME", help="the experiment")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the data sets (docs/data.md)")
    parser.add_argument("--quick", action="store_true", help="a small version, for a first look")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--jobs", type=int, default=1, help="workers; default: 1")
    parser.add_argument("--output", type=Path, default=Path("results"), help="default: results")


def run(arguments: argparse.Namespace) -> int:
    """Run one experiment."""
    arguments.output.mkdir(parents=True, exist_ok=True)
    experiment = import_module(f"{__name__}.{arguments.name.replace('-', '_')}")
    experiment.run(
        Settings(arguments.data, arguments.output, arguments.quick, arguments.seed, arguments.jobs)
    )
    if arguments.quick:
        print("This was the quick version: its figures are not comparable with published ones.")
    return 0
