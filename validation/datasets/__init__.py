"""Data for the checks, experiments and benchmarks: public sets on disk, and seeded generators."""

from validation.datasets.panels import load_panel
from validation.datasets.public import (
    HELD_OUT_IMAGES,
    LETTER_PAIRS,
    TUNING_IMAGES,
    SharedRows,
    TaskRows,
    Tumours,
    load_dag,
    load_gene_network,
    load_highway,
    load_image,
    load_isoprenoid,
    load_landmine,
    load_letters,
    load_metro,
    load_school,
    load_tumours,
)
from validation.datasets.scanb import load_scanb, load_scanb_target
from validation.datasets.spectra import load_spectra
from validation.datasets.synthetic import (
    SyntheticTasks,
    chain_dag,
    clustered_tasks,
    draw_rows,
    han_zhang,
    large_scale_free_dag,
    noisy_patches,
    scale_free_dag,
)

__all__ = [
    "HELD_OUT_IMAGES",
    "LETTER_PAIRS",
    "TUNING_IMAGES",
    "SharedRows",
    "SyntheticTasks",
    "TaskRows",
    "Tumours",
    "chain_dag",
    "clustered_tasks",
    "draw_rows",
    "han_zhang",
    "large_scale_free_dag",
    "load_dag",
    "load_gene_network",
    "load_highway",
    "load_image",
    "load_isoprenoid",
    "load_landmine",
    "load_letters",
    "load_metro",
    "load_panel",
    "load_scanb",
    "load_scanb_target",
    "load_school",
    "load_spectra",
    "load_tumours",
    "noisy_patches",
    "scale_free_dag",
]
