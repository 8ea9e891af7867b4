"""Recipes for path-coding problems."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

import fastpath
from formulations.losses import OF_RESIDUALS
from validation.catalogue import ingredients
from validation.catalogue.cases import ROUTES, FitCase, ProxCase, at_strength
from validation.catalogue.ingredients import (
    COSTS,
    DESIGNS,
    GRAPHS,
    REGRESSION_LOSSES,
    SCALES,
    SIGNALS,
    SIZES,
    STRENGTHS,
    THRESHOLDS,
    UNITS,
    pick,
)


@dataclass(frozen=True)
class Prox:
    """The prox, value, paths and dual norm of a path penalty."""

    seed: int = 0
    n_nodes: int = 40
    graph: str = "random"
    costs: str = "gamma"
    gamma: float = 4.0
    convex: bool = True
    signal: str = "gaussian"
    alpha: float = 0.3  # For a signal of size one.
    positive: bool = False
    scale: float = 1.0

    @classmethod
    def draw(cls, random: Generator) -> Self:
        return cls(
            seed=int(random.integers(10**6)),
            n_nodes=pick(random, 1, 2, 3, 5, 8, 12, 16, 25, 40),
            graph=pick(random, "random", "random", "grid", *GRAPHS),
            costs=pick(random, "gamma", *COSTS),
            gamma=pick(random, 0.0, 0.5, 1.0, 4.0, 64.0),
            convex=pick(random, True, True, False),
            signal=pick(random, "gaussian", *SIGNALS),
            alpha=pick(random, 0.0, 1e-4, 0.01, 0.05, 0.1, 0.125, 0.25, 0.3, 0.5, 1.0, 10.0),
            positive=pick(random, False, False, True),
            scale=pick(random, *SCALES),
        )

    def build(self) -> ProxCase:
        random = np.random.default_rng(self.seed)
        dag = ingredients.graph(self.graph, self.n_nodes, random)
        costs = ingredients.costs(self.costs, dag, random)
        penalty = fastpath.PathPenalty(dag, self.gamma, self.convex, **costs)
        u = self.scale * ingredients.signal(self.signal, self.n_nodes, random)
        return ProxCase(
            penalty, u, self.alpha * self.scale ** (1 if self.convex else 2), self.positive
        )


@dataclass(frozen=True)
class PathFit:
    """A path-coding fit whose true support is the first third of the topological order."""

    seed: int = 0
    n_nodes: int = 25
    n_rows: int = 40
    graph: str = "random"
    costs: str = "gamma"
    gamma: float = 4.0
    convex: bool = True
    design: str = "gaussian"
    loss: str = "squared"
    n_scores: int = 1  # Targets or, for the multinomial loss, classes.
    strength: float = 0.2
    l2: float = 0.0
    positive: bool = False
    n_covariates: int = 0
    fit_intercept: bool = True
    sparse: bool = False
    weighted: bool = False
    x_scale: float = 1.0
    y_scale: float = 1.0
    route: str = "cold"
    units: str = "plain"
    plain_alpha: bool = True  # Whether `strength` refers to the data before they are given units.
    counts: float = 1.0  # The typical size of Poisson targets.
    exposure: bool = False  # Whether the scores have an offset.
    reorient: bool = False
    threshold: float = 0.5
    ties: str = "efron"
    standardize: bool = False

    @classmethod
    def draw(cls, random: Generator) -> Self:
        loss = pick(
            random, "squared", "logistic", "logistic", "multinomial", "cox", *REGRESSION_LOSSES
        )
        convex, costs = pick(random, True, True, True, False), pick(random, "gamma", *COSTS)
        nodes, rows = {
            "small": ((1, 2, 4, 6, 9, 12, 20), (4, 8, 15, 30)),
            "wide": ((100, 400), (15, 30)),
            "medium": ((25, 64), (300, 1000)),
        }[pick(random, *SIZES)]
        n_nodes, n_rows = pick(random, *nodes), pick(random, *rows)
        route = pick(random, "cold", "cold", *ROUTES[: None if convex else 3])
        graph = pick(random, "random", "random", *GRAPHS)
        # Coefficients that are not penalised can separate the classes, and then no fit is best.
        needs_ridge = loss not in OF_RESIDUALS and (costs == "free" or not convex)
        return cls(
            seed=int(random.integers(10**6)),
            n_nodes=n_nodes,
            n_rows=n_rows,
            graph="grid" if graph == "complete" and n_nodes > 20 else graph,
            costs=costs,
            gamma=pick(random, 0.0, 1.0, 4.0, 64.0),
            convex=convex,
            design=pick(random, "gaussian", *DESIGNS),
            loss=loss,
            n_scores={"multinomial": 3, "squared": pick(random, 1, 1, 2)}.get(loss, 1),
            strength=pick(random, *STRENGTHS),
            l2=pick(random, 1e-3, 0.1) if needs_ridge else pick(random, 0.0, 0.0, 0.0, 1e-3, 0.1),
            positive=pick(random, False, False, False, True),
            n_covariates=pick(random, 0, 0, 1, 2) if loss == "squared" or n_rows >= 30 else 0,
            fit_intercept=pick(random, True, True, False),
            sparse=pick(random, False, False, True),
            weighted=pick(random, False, False, True),
            x_scale=pick(random, *SCALES),
            y_scale=pick(random, *SCALES),
            route=route,
            units=pick(random, *UNITS),
            plain_alpha=pick(random, True, True, False),
            counts=pick(random, 0.3, 3.0, 3000.0),
            exposure=pick(random, False, True),
            reorient=route != "path" and pick(random, *[False] * 9, True),
            threshold=pick(random, *THRESHOLDS),
            ties=pick(random, "efron", "efron", "breslow"),
            standardize=pick(random, False, False, True),
        )

    def build(self) -> FitCase:
        model, data, unit = self._problem()
        reference = replace(self, units="plain")._problem()[1] if self.plain_alpha else data
        return replace(at_strength(model, reference, self.strength, unit, self.route), data=data)

    def _problem(self) -> tuple[Any, dict[str, Any], float]:
        """The estimator, the keyword arguments of its `fit`, and the natural size of alpha."""
        random = np.random.default_rng(self.seed)
        dag = ingredients.graph(self.graph, self.n_nodes, random)
        X = ingredients.design(self.design, self.n_rows, self.n_nodes, random)
        support = dag.topological_order[: 1 + self.n_nodes // 3]
        scores = X[:, support] @ random.normal(0.5, 1.0, (len(support), self.n_scores))
        data: dict[str, Any] = {}
        if self.exposure and self.loss != "multinomial":  # It would cancel between classes.
            data["offset"] = np.log(ingredients.exposures(self.n_rows, random))
        counts = self.counts * np.exp(data.get("offset", 0))
        y = ingredients.response(self.loss, scores, random, counts)
        ages = random.normal(50, 10, (self.n_rows, self.n_covariates))
        scalable = self.loss in (REGRESSION_LOSSES if self.fit_intercept else OF_RESIDUALS)
        y_scale, x_scale = self.y_scale if scalable else 1, 1 if self.standardize else self.x_scale
        if self.exposure and self.loss in OF_RESIDUALS:
            data["offset"] *= y_scale

        data["y"] = y_scale * y if scalable else y
        if self.weighted:
            data["sample_weight"] = ingredients.sample_weights(self.n_rows, random)
        options: dict[str, Any] = {
            "l2": self.l2 * x_scale**2 * (y_scale if self.loss == "poisson" else 1),
            "positive": self.positive,
            "standardize": self.standardize,
            "fit_intercept": self.fit_intercept,
            "covariates": list(range(self.n_covariates)) or None,
            **ingredients.costs(self.costs, dag, random),
        }
        if self.loss in REGRESSION_LOSSES:
            loss = ingredients.regression_loss(self.loss, self.threshold * y_scale)
            model = fastpath.PathCodingRegressor(loss=loss, **options)
        elif self.loss == "cox":
            del options["fit_intercept"]
            model = fastpath.PathCodingCox(ties=self.ties, **options)
        else:
            class_weight = "balanced" if self.weighted else None
            model = fastpath.PathCodingClassifier(class_weight=class_weight, **options)
        model.set_params(dag=dag, gamma=self.gamma, convex=self.convex, reorient=self.reorient)
        y_scale = 1 if self.loss == "gamma" else y_scale
        unit = x_scale * y_scale if self.convex else y_scale ** (1 + (self.loss in OF_RESIDUALS))
        X = np.hstack([ages, self.x_scale * ingredients.in_units(self.units, X, random)])
        return model, {"X": sparse.csr_array(X) if self.sparse else X, **data}, unit
