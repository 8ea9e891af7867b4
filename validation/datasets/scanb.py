"""The SCAN-B tumours, joined to the gene network by the genes' symbols."""

from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from fastpath._shared.arrays import Floats
from validation.datasets.public import Folder, _read_table


class ScanB(NamedTuple):
    """Two frames with a row for each tumour, and the undirected network on the genes."""

    expression: Any
    clinical: Any
    network: nx.Graph


def load_scanb(folder: Folder) -> ScanB:
    """400 breast tumours, on the 4,222 genes of the network's largest connected part."""
    expression = _read_table(folder, "scanb/expression.csv.gz").set_index("sample")
    clinical = _read_table(folder, "scanb/clinical.csv").set_index("sample")
    symbols = _read_table(folder, "breast_cancer/network_genes.csv").set_index("entrez").symbol
    links = _read_table(folder, "breast_cancer/network_edges.csv.gz").map(symbols.to_dict().get)
    network = nx.Graph(links[links.isin(expression.columns).all(axis=1)].to_numpy().tolist())
    largest = max(nx.connected_components(network), key=len)
    network.remove_nodes_from(set(network) - largest)
    return ScanB(expression[list(network)], clinical.loc[expression.index], network)


def load_scanb_target(folder: Folder, target: str) -> tuple[Floats, Any, nx.Graph]:
    """The genes, a target and the network on their positions.

    "two classes" is tumour grade 3 against the others, "five classes" the subtype, and "survival"
    records of (event, time).
    """
    expression, clinical, network = load_scanb(folder)
    survival = clinical.overall_survival_event == 1, clinical.overall_survival_days
    y = {
        "two classes": np.asarray(clinical.nhg == "G3", int),
        "five classes": np.unique(clinical.pam50_subtype, return_inverse=True)[1],
        "survival": np.rec.fromarrays(survival, dtype=[("event", bool), ("time", float)]),
    }[target]
    known = clinical.nhg.notna().to_numpy() | (target != "two classes")
    return expression.to_numpy()[known], y[known], nx.convert_node_labels_to_integers(network)
