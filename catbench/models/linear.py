"""Ridge and elastic net; penalised logistic regression for classes."""

import math
from typing import Any

from catbench.models.base import Family, Knobs, Range, Recipe, Shape, between
from catbench.models.paths import ENET_PENALTIES, RIDGE_PENALTIES


def ridge_estimator(shape: Shape, alpha: float, sparse: bool) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if shape.classes:
        return LogisticRegression(C=1 / alpha if alpha else math.inf, max_iter=200, tol=3e-4)
    return Ridge(alpha=alpha, solver="lsqr" if sparse else "cholesky", tol=1e-4)


def _ridge_library(shape: Shape) -> Recipe:
    from sklearn.linear_model import LogisticRegression, Ridge

    return Recipe(LogisticRegression() if shape.classes else Ridge(), sparse=shape.mostly_zeros, double=True)


def _penalty(shape: Shape) -> float:
    """More columns need more shrinking, and more rows less."""
    return 1 + shape.filled * min(0.15, 150 / shape.rows)


def _ridge_knobs(shape: Shape) -> Knobs:
    return {"alpha": round(_penalty(shape), 2)}


def _ridge(shape: Shape, knobs: Knobs) -> Recipe:
    sparse = shape.mostly_zeros
    return Recipe(ridge_estimator(shape, knobs["alpha"], sparse), sparse, conditioned=True, double=True)


def _enet_library(shape: Shape) -> Recipe:
    from sklearn.linear_model import ElasticNet, LogisticRegression

    logistic = LogisticRegression(solver="saga", l1_ratio=0.5, random_state=shape.seed)
    return Recipe(logistic if shape.classes else ElasticNet(), sparse=shape.mostly_zeros, double=True)


def _enet_knobs(shape: Shape) -> Knobs:
    return {"alpha": float(f"{0.6 * _penalty(shape) / shape.rows:.3g}"), "l1_ratio": 0.3}


def _enet(shape: Shape, knobs: Knobs) -> Recipe:
    from sklearn.linear_model import ElasticNet, LogisticRegression

    alpha, l1_ratio = knobs["alpha"], knobs["l1_ratio"]
    if shape.classes:
        strength = 1 / (alpha * shape.rows) if alpha else math.inf
        logistic = LogisticRegression(
            C=strength,
            l1_ratio=l1_ratio,
            solver="saga",
            max_iter=between(8, 1e5 / shape.rows, 50),
            tol=1e-2,
            random_state=shape.seed,
        )
        return Recipe(logistic, shape.mostly_zeros, conditioned=True)
    gram = not shape.mostly_zeros and shape.width < min(shape.rows, 2000)
    estimator = ElasticNet(
        alpha, l1_ratio=l1_ratio, precompute=gram, max_iter=100, tol=1e-3, selection="random", random_state=shape.seed
    )
    # With an intercept, each sparse column's update touches every row. The indicators can supply one.
    estimator.set_params(fit_intercept=not shape.mostly_zeros)
    return Recipe(estimator, shape.mostly_zeros, conditioned=True, double=True)


_MODULES = ("sklearn.linear_model",)
RIDGE = Family("ridge", _MODULES, _ridge_library, _ridge_knobs, _ridge, {"alpha": Range(0.03, 1000.0)}, RIDGE_PENALTIES)
ENET = Family(
    "enet",
    _MODULES,
    _enet_library,
    _enet_knobs,
    _enet,
    {"alpha": Range(3e-5, 0.3), "l1_ratio": Range(0.02, 1.0)},
    ENET_PENALTIES,
)
