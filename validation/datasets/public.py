"""The public data sets, read from a folder that is laid out as docs/data.md describes."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fastpath import DAG
from fastpath._shared.arrays import Floats, Ints

Folder = str | Path | None
Study = Literal["vijver295", "veer97"]

LETTER_PAIRS = ("c/e", "g/y", "m/n", "a/g", "a/o", "f/t", "h/n")
TUNING_IMAGES = ("house", "peppers", "cameraman")
HELD_OUT_IMAGES = (
    *("lena", "barbara", "boat", "hill", "couple"),
    *("man", "fingerprint", "bridge", "flintstones"),
)


class TaskRows(NamedTuple):
    """Multi-task data in which each row belongs to one task."""

    X: Floats
    y: np.ndarray
    tasks: np.ndarray


class SharedRows(NamedTuple):
    """Multi-task data in which the tasks share X, and each is a column of y."""

    X: Floats
    y: Floats


class Tumours(NamedTuple):
    """Gene expression, whether each tumour spread, and the network on X's columns."""

    X: Floats
    y: Ints
    dag: DAG


def load_school(folder: Folder) -> TaskRows:
    """Exam scores of 15,362 pupils in 139 schools; 27 features, without the constant one."""
    table = _read_table(folder, "school/school.csv.gz")
    return TaskRows(
        _floats(table.loc[:, "x1":"x27"]), _floats(table.score), table.school.to_numpy()
    )


def load_landmine(folder: Folder) -> TaskRows:
    """Mine (1) or clutter (0) for 14,820 radar signatures with 9 features, in 29 fields."""
    table = _read_table(folder, "landmine/landmine.csv.gz")
    return TaskRows(_floats(table.loc[:, "x1":]), table.mine.to_numpy(), table.field.to_numpy())


def load_letters(folder: Folder, per_class: int = 1000, seed: int = 0) -> TaskRows:
    """Han & Zhang's seven pairs of letters, with up to `per_class` random images of each letter.

    The task of a row is a string such as "c/e", and y is 1 for the pair's second letter.
    """
    table = _read_table(folder, "ocr_letters/letters.csv.gz")
    random = np.random.default_rng(seed)
    rows, labels, tasks = [], [], []
    for pair in LETTER_PAIRS:
        for label, letter in enumerate(pair.split("/")):
            chosen = random.permutation(np.flatnonzero(table.letter == letter))[:per_class]
            rows += chosen.tolist()
            labels += [label] * len(chosen)
            tasks += [pair] * len(chosen)
    return TaskRows(_floats(table.loc[rows, "p0_0":]), np.array(labels), np.array(tasks))


def load_isoprenoid(folder: Folder, *, standardize: bool = True) -> SharedRows:
    """18 plastidial genes against 21 mevalonate genes in 118 arrays, as logarithms."""
    logs = np.log(_read_table(folder, "isoprenoid/expression.csv"))
    logs = (logs - logs.mean()) / logs.std() if standardize else logs
    genes = _read_table(folder, "isoprenoid/genes.csv").set_index("pathway").gene
    return SharedRows(_floats(logs[genes["mevalonate"]]), _floats(logs[genes["plastidial"]]))


def load_metro(folder: Folder) -> Floats:
    """Passenger counts of the Hangzhou metro, with axes (25 days, 108 slots, 80 stations)."""
    table = _read_table(folder, "traffic/hangzhou_metro.csv.gz").sort_values(["day", "slot"])
    return _floats(table.loc[:, "s0":]).reshape(table.day.nunique(), table.slot.nunique(), -1)


def load_highway(folder: Folder) -> Floats:
    """720 vehicle counts at each of 7 highway stations."""
    return _floats(_read_table(folder, "traffic/highway_7_stations.csv"))


def load_gene_network(folder: Folder) -> DAG:
    """42,587 links among 7,910 genes, as arcs from the lower Entrez id to the higher."""
    links = _read_table(folder, "breast_cancer/network_edges.csv.gz")
    return _dag_on(np.unique(links), links)


def load_tumours(folder: Folder, study: Study) -> Tumours:
    """Breast tumours: 295 with 474 genes ("vijver295"), or 97 with 5,032 genes ("veer97").

    X holds log ratios. A missing one becomes 0, "no change", which borrows from no other row.
    Arcs run from the lower Entrez id to the higher.
    """
    table = _read_table(folder, f"breast_cancer/{study}_expression.csv.gz")
    suffix = {"vijver295": "csv", "veer97": "csv.gz"}[study]
    links = _read_table(folder, f"breast_cancer/{study}_edges.{suffix}")
    genes = table.filter(regex=r"^\d+$")
    dag = _dag_on(genes.columns.astype(int), links)
    return Tumours(np.nan_to_num(_floats(genes)), table.metastasis.to_numpy(), dag)


def load_dag(folder: Folder, name: Literal["gene_ontology", "cran_dependencies"]) -> DAG:
    """The Gene Ontology (42,442 terms) or the dependencies among 14,138 CRAN packages."""
    return DAG.from_edges(_read_table(folder, f"dags/{name}.csv.gz"))


def load_image(folder: Folder, name: str) -> Floats:
    """One of the twelve greyscale test images, from 0 to 255."""
    from skimage.io import imread

    return imread(_find(folder, f"denoising_images/{name}.png")).astype(np.float64)


def _find(folder: Folder, name: str) -> Path:
    advice = "docs/data.md says where each data set comes from and how to lay out the folder."
    if folder is None:
        raise FileNotFoundError(f"{name} is needed: name its folder with --data. {advice}")
    path = Path(folder, name)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. {advice}")
    return path


def _read_table(folder: Folder, name: str) -> Any:
    import pandas as pd

    return pd.read_csv(_find(folder, name))


def _floats(table: Any) -> Floats:
    return np.array(table, dtype=np.float64, order="C")


def _dag_on(genes: Any, links: Any) -> DAG:
    ids = {gene: i for i, gene in enumerate(genes)}
    return DAG.from_edges(links.map(ids.__getitem__), names=genes)
