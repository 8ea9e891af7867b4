"""`python -m validation verify` reads files as R and spreadsheets write them, or says why not."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from fastpath import DAG, Huber, MeTaGRegressor, PathCodingClassifier, PathCodingCox
from validation.__main__ import main

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.standard_normal((60, 4)).round(3), columns=["TP53", "ESR1", "MYC", "7157"])
Y = (2 * X.TP53 - X.MYC + RANDOM.standard_normal(60)).round(3)
LASSO = ["data.csv", "coef.csv", "--target", "y", "--alpha", "0.1"]


def write_coef(coef, intercept, models=("s0",)):
    table = pd.DataFrame(np.atleast_2d(coef).T, X.columns, models)
    if intercept is not None:
        table.loc["(Intercept)"] = intercept
    table[::-1].to_csv("coef.csv", quoting=2)


@pytest.fixture(autouse=True)
def lasso_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lasso = Lasso(0.1, tol=1e-12).fit(X, Y)
    X.assign(y=Y).to_csv("data.csv", lineterminator="\r\n", encoding="utf-8-sig")
    write_coef(lasso.coef_, lasso.intercept_)
    Path("edges.csv").write_text("to, from\nMYC, TP53\n\nESR1 ,MYC\n")


def test_the_status_is_the_verdict(capsys):
    assert main(["verify", *LASSO]) == 0
    assert main(["verify", *LASSO[:-1], "6"]) == 1
    assert "optimal for alpha=0.1 (1/60 of the stated one)" in capsys.readouterr().out
    assert main(["verify", *LASSO, "--edges", "edges.csv"]) == 1


def test_classes_on_a_graph_with_a_covariate():
    grade = np.array([10, 9, 11])[np.digitize(Y, [-1, 1])]
    dag = DAG.from_edges([("TP53", "MYC"), ("MYC", "ESR1")])
    fit = PathCodingClassifier(dag, 0.01, covariates=["7157"]).fit(X, grade)
    X.assign(y=grade, id="p").to_csv("data.csv", index=False)
    write_coef(fit.coef_, fit.intercept_, fit.classes_)
    options = [
        "--loss",
        "logistic",
        "--edges",
        "edges.csv",
        "--covariates",
        "7157",
        "--ignore",
        "id",
    ]
    assert main(["verify", *LASSO[:-1], "0.01", *options]) == 0


def test_survival():
    outcomes = pd.DataFrame({"y": np.ceil(np.exp(-Y / 2)), "died": X.ESR1 < 1})
    X.join(outcomes).to_csv("data.csv")
    write_coef(PathCodingCox(alpha=0.1, gamma=0).fit(X, outcomes).coef_, None)
    assert main(["verify", *LASSO, "--loss", "cox", "--event", "died"]) == 0
    assert main(["verify", *LASSO, "--loss", "cox", "--event", "died", "--ties", "breslow"]) == 1


def test_tasks_and_their_graph():
    site, graph = np.tile(["York", "Bath", "Hull"], 20), nx.path_graph(["Bath", "York", "Hull"])
    fit = MeTaGRegressor(0.1, task_graph=graph, loss=Huber(1.0)).fit(X, Y, site, offset=X.MYC)
    X.assign(y=Y, site=site, known=X.MYC).to_csv("data.csv")
    write_coef(fit.coef_[::-1], fit.intercept_[::-1], fit.tasks_[::-1])
    nx.to_pandas_edgelist(graph).to_csv("pairs.csv")
    options = ["--tasks", "site", "--offset", "known", "--loss", "huber", "--threshold", "1"]
    assert main(["verify", *LASSO, *options, "--task-graph", "pairs.csv"]) == 0
    assert main(["verify", *LASSO, *options]) == 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("data.csv", None, "No such file"),
        ("data.csv", "", "needs a header"),
        ("data.csv", "a;y\n1;2\n", "--delimiter"),
        ("data.csv", "a,y\n1,2\n3\n", "line 3 has 1 cells"),
        ("data.csv", "a,y\n1,2\nNA,3\n", "line 3 has 'NA' in column 'a'"),
        ("data.csv", 'a,y\n"1,5",2\n', "with a point"),
        ("data.csv", "a,Y\n1,2\n", "lack the name 'y', although 'Y' looks like it"),
        ("data.csv", "a,,y\n1,2,3\n", "column 2 has no name"),
        ("data.csv", "a,a,y\n1,2,3\n", "two columns are named 'a'"),
        ("data.csv", "a,y\n1,2\n".encode("utf-16"), "UTF-8"),
        ("coef.csv", "name,w\nTP53,1\nintercept,0\n", "lack the name 'ESR1'"),
        ("coef.csv", "name,w\nTP53,1\n", "needs a row named 'intercept'"),
        ("coef.csv", "name,w,v\nTP53,1,2\n", "and no more"),
        ("edges.csv", "TP53,MYC\nMYC,ESR1\n", "source and target"),
        ("edges.csv", "from,to\nTP53,BRCA1\n", "line 2 has 'BRCA1'"),
        ("edges.csv", "from,to\nTP53,MYC\nMYC,TP53\n", "cycle TP53 -> MYC -> TP53"),
    ],
)
def test_a_bad_file_gets_one_line(name, text, cause, capsys):
    Path(name).unlink()
    if text is not None:
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    assert main(["verify", *LASSO, "--edges", "edges.csv"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {name}: ")
    assert cause in line


@pytest.mark.parametrize("options", ["--n-levels 2", "--threshold 1", "--l2 -1", "--alpha nan"])
def test_a_bad_option_gets_one_line(options, capsys):
    assert main(["verify", *LASSO, *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert options.split()[0].strip("-") in line
