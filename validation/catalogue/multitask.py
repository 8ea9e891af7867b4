"""Recipes for multi-task problems."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

import fastpath
from formulations.losses import OF_RESIDUALS
from validation.catalogue import ingredients
from validation.catalogue.cases import ROUTES, FitCase, at_strength
from validation.catalogue.ingredients import (
    DESIGNS,
    GRAPHS,
    REGRESSION_LOSSES,
    SCALES,
    SIZES,
    STRENGTHS,
    TASK_GRAPHS,
    THRESHOLDS,
    UNITS,
    pick,
)


@dataclass(frozen=True)
class Tasks:
    """Data for tasks that fall into two groups."""

    seed: int = 0
    n_tasks: int = 8
    n_features: int = 5
    rows: tuple[int, int] = (20, 20)  # The fewest and the most in a task.
    design: str = "gaussian"
    loss: str = "squared"  # Any regression loss, "logistic", or "labels": squared, on classes.
    fit_intercept: bool = True
    shared: bool = False
    weighted: bool = False
    x_scale: float = 1.0
    y_scale: float = 1.0
    units: str = "plain"
    counts: float = 1.0  # The typical size of Poisson targets.
    exposure: bool = False  # Whether the scores have an offset.

    @classmethod
    def draw(cls, random: Generator) -> Self:
        tasks, features, rows = {
            "small": (
                (1, 2, 3, 4, 5, 6, 8),
                (1, 2, 3, 4, 6),
                ((1, 4), (1, 12), (3, 3), (8, 8), (10, 16)),
            ),
            "wide": ((2, 4), (40, 100), ((5, 15),)),
            "medium": ((20, 40), (5, 10), ((3, 3), (10, 60))),
        }[pick(random, *SIZES)]
        return cls(
            seed=int(random.integers(10**6)),
            n_tasks=pick(random, *tasks),
            n_features=pick(random, *features),
            rows=pick(random, *rows),
            design=pick(random, "gaussian", *DESIGNS),
            loss=pick(random, "squared", "squared", "squared", "logistic", "logistic", "labels"),
            fit_intercept=pick(random, True, True, False),
            shared=pick(random, False, False, False, True),
            weighted=pick(random, False, False, True),
            x_scale=pick(random, *SCALES),
            y_scale=pick(random, *SCALES),
            units=pick(random, *UNITS),
            counts=pick(random, 0.3, 3.0, 3000.0),
            exposure=pick(random, False, True),
        )

    def data(self) -> dict[str, Any]:
        """The keyword arguments of `fit`."""
        random = np.random.default_rng(self.seed)
        m, d = self.n_tasks, self.n_features
        sizes = random.integers(self.rows[0], self.rows[1] + 1, m)
        sizes[0] = max(sizes[0], 2)
        tasks = random.permutation(np.repeat(np.arange(m), sizes))
        X = ingredients.design(self.design, sizes[0] if self.shared else len(tasks), d, random)
        W = random.standard_normal((2, d))[np.arange(m) % 2] + 0.1 * random.standard_normal((m, d))
        scores = X @ W.T if self.shared else np.vecdot(X, W[tasks])[:, None]
        data: dict[str, Any] = {}
        if self.exposure and self.loss != "labels":
            data["offset"] = np.log(ingredients.exposures(len(X), random))
        counts = self.counts * np.exp(data.get("offset", 0))
        y = ingredients.response(self.loss, scores, random, counts)

        data["y"] = y
        if self.loss in OF_RESIDUALS:
            data = {name: self.y_scale * values for name, values in data.items()}
        if not self.shared or m == 1:
            data["tasks"] = np.zeros(len(X), int) if self.shared else tasks
        if self.weighted:
            data["sample_weight"] = ingredients.sample_weights(len(X), random)
            if not self.shared:  # Every task keeps a row, so that the task graph still fits.
                data["sample_weight"][np.unique(tasks, return_index=True)[1]] += 0.5
        data["X"] = self.x_scale * ingredients.in_units(self.units, X, random)
        return data


@dataclass(frozen=True)
class MeTaG(Tasks):
    """Problem (3)."""

    strength: float = 0.4
    n_levels: int = 3
    l2: float = 0.0
    task_graph: str = "all"
    solver: str = "auto"
    route: str = "cold"
    intercept_l2: float = 0.0
    plain_alpha: bool = True  # Whether `strength` refers to the data before they are given units.
    threshold: float = 0.5
    standardize: bool = False

    @classmethod
    def draw(cls, random: Generator) -> Self:
        tasks = Tasks.draw(random)
        tasks = replace(tasks, loss=pick(random, *[tasks.loss] * 5, "poisson", "huber", "gamma"))
        return cls(
            **asdict(tasks),
            strength=pick(random, *STRENGTHS),
            n_levels=pick(random, 1, 1, 2, 3),
            l2=pick(
                random, *[1e-4 if tasks.loss in ("logistic", "poisson") else 0.0] * 4, 1e-2, 1.0
            ),
            task_graph=pick(random, "all", "all", *TASK_GRAPHS),
            route=pick(random, "cold", "cold", *ROUTES),
            plain_alpha=pick(random, True, True, False),
            intercept_l2=pick(random, 0.0, 0.0, 0.0, 1e-3, 1.0),
            threshold=pick(random, *THRESHOLDS),
            standardize=pick(random, False, False, True),
        )

    def build(self) -> FitCase:
        reference = replace(self, units="plain") if self.plain_alpha else self
        case = at_strength(self._model(), reference.data(), self.strength, self._unit, self.route)
        return replace(case, data=self.data())

    @property
    def _unit(self) -> float:
        """The natural size of alpha."""
        x_scale = 1.0 if self.standardize else self.x_scale
        return x_scale * (self.y_scale if self.loss in OF_RESIDUALS else 1.0)

    def _model(self) -> Any:
        random = np.random.default_rng(self.seed)
        options: dict[str, Any] = {
            "n_levels": self.n_levels,
            "l2": self.l2 * (1.0 if self.standardize else self.x_scale**2),
            "standardize": self.standardize,
            "task_graph": ingredients.task_graph(self.task_graph, self.n_tasks, random),
            "fit_intercept": self.fit_intercept,
            "intercept_l2": self.intercept_l2,
            "solver": self.solver,
            "tol": 1e-4 if self.solver == "spg" else 1e-6,
        }
        if self.solver == "spg":  # On raw units it seldom converges, but its gap must be true.
            options["max_iter"] = 20_000 if self.units == "plain" else 300
        if self.loss in REGRESSION_LOSSES:
            loss = ingredients.regression_loss(self.loss, self.threshold * self.y_scale)
            return fastpath.MeTaGRegressor(loss=loss, **options)
        return fastpath.MeTaGClassifier(
            loss="logistic" if self.loss == "logistic" else "squared",
            class_weight="balanced" if self.weighted else None,
            **options,
        )


@dataclass(frozen=True)
class Joint(MeTaG):
    """Problem (3) with paths of features that the tasks share."""

    n_features: int = 12
    feature_graph: str | None = "random"
    feature_strength: float = 0.2  # Roughly a share of the feature_alpha that selects nothing.
    gamma: float = 4.0

    @classmethod
    def draw(cls, random: Generator) -> Self:
        recipe = super().draw(random)
        graph = pick(random, None, "random", *GRAPHS)
        return replace(
            recipe,
            n_features=recipe.n_features * (pick(random, 1, 3) if recipe.n_features < 10 else 1),
            feature_graph="grid" if graph == "complete" and recipe.n_features > 20 else graph,
            feature_strength=pick(random, *STRENGTHS),
            gamma=pick(random, 0.0, 1.0, 4.0, 64.0),
        )

    def build(self) -> FitCase:
        model, random = self._model(), np.random.default_rng(self.seed)
        # Without a graph, a feature enters at about its correlation with y, which is near one.
        feature_alpha = self.feature_strength * self._unit / np.sqrt(self.n_features)
        if self.feature_graph is not None:
            dag = ingredients.graph(self.feature_graph, self.n_features, random)
            model.set_params(feature_graph=dag, gamma=self.gamma)
            feature_alpha /= 1 + self.gamma / 2
        alpha = self.strength * self._unit / self.n_tasks**2
        return FitCase(
            model.set_params(alpha=alpha, feature_alpha=feature_alpha), self.data(), self.route
        )


@dataclass(frozen=True)
class SPG(MeTaG):
    """Problem (3) by the paper's first-order method, which needs a loss of bounded curvature."""

    solver: str = "spg"

    @classmethod
    def draw(cls, random: Generator) -> Self:
        recipe = super().draw(random)
        return replace(recipe, loss="squared") if recipe.loss in ("poisson", "gamma") else recipe


@dataclass(frozen=True)
class TaskTree(Tasks):
    """A task tree, learned and then refitted. Its `loss` may be "multinomial" too."""

    common: bool = False  # Whether the first feature is common to all tasks.
    gaps: bool = False  # Whether a 2-D y has missing values.

    @classmethod
    def draw(cls, random: Generator) -> Self:
        tasks = Tasks.draw(random)
        loss = pick(random, *[tasks.loss] * 3, "poisson", "multinomial")
        common, gaps = (pick(random, False, False, True) for _ in range(2))
        tasks = replace(tasks, loss=loss, exposure=tasks.exposure and loss == "poisson")
        return cls(**asdict(tasks), common=common, gaps=gaps)

    def data(self) -> dict[str, Any]:
        data = Tasks.data(replace(self, loss="squared") if self.loss == "multinomial" else self)
        if self.loss == "multinomial":
            ranks = np.argsort(np.argsort(data["y"], axis=None)).reshape(data["y"].shape)
            data["y"] = 3 * ranks // ranks.size
        if self.gaps and "tasks" not in data and not self.weighted:
            rows, columns = np.indices(data["y"].shape)
            data["y"] = np.where((rows > 1) & ((rows + columns) % 4 == 0), np.nan, data["y"])
        return data

    def build(self) -> FitCase:
        if self.loss in ("squared", "poisson"):
            model = fastpath.TaskTreeRegressor(loss=self.loss)
        else:
            model = fastpath.TaskTreeClassifier(class_weight="balanced" if self.weighted else None)
        common = [0] if self.common else None
        model.set_params(fit_intercept=self.fit_intercept, common_features=common, cv=None)
        return FitCase(model, self.data())
