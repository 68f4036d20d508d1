"""Ridge and elastic net; penalised logistic regression for classes."""

from typing import Any

from catbench.base.specs import Range
from catbench.models.base import Family, Knobs, ParameterRules, Recipe, Shape, between, logistic_penalty
from catbench.models.paths import ENET_PENALTIES, RIDGE_PENALTIES
from catbench.models.reweighting import reweighted

# Solvers stop early: held-out scores settle long before the coefficients do.
_LOGISTIC_SOLVER = {"max_iter": 200, "tol": 3e-4}
_SAGA_ROW_VISITS, _SAGA_EPOCHS, _SAGA_TOLERANCE = 1e5, (8, 50), 1e-2
_DESCENT_SOLVER = {"max_iter": 100, "tol": 1e-3, "selection": "random"}
_WIDEST_GRAM = 2_000  # Past this many columns, their products cost more than they save.
_PENALTY_PER_COLUMN, _WELL_FED_ROWS = 0.15, 1_000  # Past that many rows, a column needs less and less.
_ENET_PENALTY, _ENET_L1_RATIO = 0.6, 0.3  # Lighter than ridge's, since the lasso part shrinks too.


def ridge_estimator(shape: Shape, alpha: float, sparse: bool) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if shape.classes:
        solver = "saga" if shape.given.get("l1_ratio") else "lbfgs"
        return LogisticRegression(solver=solver, random_state=shape.seed, **logistic_penalty(alpha), **_LOGISTIC_SOLVER)
    solver = "lbfgs" if shape.given.get("positive") else "lsqr" if sparse else "cholesky"
    return Ridge(alpha=alpha, solver=solver, random_state=shape.seed)


def _takes_sparse(shape: Shape) -> bool:
    return shape.mostly_zeros and shape.given.get("solver") not in ("svd", "cholesky", "saga")


def _conditioned(shape: Shape) -> bool:
    """Conditioning may turn a column round, and with it the sign of its coefficient."""
    return not shape.given.get("positive")


def _ridge_library(shape: Shape) -> Recipe:
    from sklearn.linear_model import LogisticRegression, Ridge

    return Recipe(LogisticRegression() if shape.classes else Ridge(), sparse=_takes_sparse(shape), double=True)


def _penalty(shape: Shape) -> float:
    """More columns need more shrinking, and more rows less."""
    return 1 + shape.filled * _PENALTY_PER_COLUMN * min(1, _WELL_FED_ROWS / shape.weighted_rows)


def _ridge_knobs(shape: Shape) -> Knobs:
    return {"alpha": round(_penalty(shape), 2)}


def _ridge(shape: Shape, knobs: Knobs) -> Recipe:
    sparse = _takes_sparse(shape)
    estimator = ridge_estimator(shape, knobs["alpha"], sparse)
    return reweighted(shape, Recipe(estimator, sparse, _conditioned(shape), double=True))


def _enet_library(shape: Shape) -> Recipe:
    from sklearn.linear_model import ElasticNet, LogisticRegression

    logistic = LogisticRegression(solver="saga", l1_ratio=0.5, random_state=shape.seed)
    return Recipe(logistic if shape.classes else ElasticNet(), sparse=shape.mostly_zeros, double=True)


def _enet_knobs(shape: Shape) -> Knobs:
    return {"alpha": float(f"{_ENET_PENALTY * _penalty(shape) / shape.weighted_rows:.3g}"), "l1_ratio": _ENET_L1_RATIO}


def _enet(shape: Shape, knobs: Knobs) -> Recipe:
    from sklearn.linear_model import ElasticNet, LogisticRegression

    alpha, l1_ratio = knobs["alpha"], knobs["l1_ratio"]
    if shape.classes:
        logistic = LogisticRegression(
            **logistic_penalty(alpha * shape.weighted_rows),
            l1_ratio=l1_ratio,
            solver="saga",
            max_iter=between(_SAGA_EPOCHS[0], _SAGA_ROW_VISITS / shape.rows, _SAGA_EPOCHS[1]),
            tol=_SAGA_TOLERANCE,
            random_state=shape.seed,
        )
        return Recipe(logistic, shape.mostly_zeros, conditioned=True)
    gram = not shape.mostly_zeros and shape.width < min(shape.rows, _WIDEST_GRAM)
    estimator = ElasticNet(alpha, l1_ratio=l1_ratio, precompute=gram, random_state=shape.seed, **_DESCENT_SOLVER)
    # With an intercept, each sparse column's update touches every row. The indicators can supply one.
    estimator.set_params(fit_intercept=not shape.mostly_zeros)
    return reweighted(shape, Recipe(estimator, shape.mostly_zeros, _conditioned(shape), double=True))


_MODULES = ("sklearn.linear_model",)
_RULES = ParameterRules(overrides={"C": "alpha"})
RIDGE = Family(
    "ridge",
    _MODULES,
    _ridge_library,
    _ridge_knobs,
    _ridge,
    {"alpha": Range(0.03, 1000.0)},
    RIDGE_PENALTIES,
    rules=_RULES,
    is_random=False,
)
ENET = Family(
    "enet",
    _MODULES,
    _enet_library,
    _enet_knobs,
    _enet,
    {"alpha": Range(3e-5, 0.3), "l1_ratio": Range(0.02, 1.0)},
    ENET_PENALTIES,
    rules=_RULES,
    is_random=False,
)
