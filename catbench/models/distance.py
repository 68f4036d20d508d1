"""Models built on distances between rows: nearest neighbours and support vectors."""

from functools import partial
from typing import Any

import numpy as np

from catbench.base.errors import KnownLimitError
from catbench.models.base import Family, Knobs, Range, Recipe, Shape, between
from catbench.models.linear import ridge_estimator

_MOST_NEIGHBOUR_ROWS = 30_000
_MOST_EXACT_ROWS = 2_000
_MOST_LIBRARY_SVR_ROWS = 50_000


def _neighbours(shape: Shape, **params: Any) -> Any:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    return (KNeighborsClassifier if shape.classes else KNeighborsRegressor)(**params)


def _knn_library(shape: Shape) -> Recipe:
    return Recipe(_neighbours(shape), sparse=shape.mostly_zeros)


def _knn_knobs(shape: Shape) -> Knobs:
    return {"n_neighbors": between(5, shape.rows**0.5, 40) if shape.classes else between(3, shape.rows**0.5, 8)}


def _knn(shape: Shape, knobs: Knobs) -> Recipe:
    count = min(knobs["n_neighbors"], shape.rows)
    estimator = _neighbours(shape, n_neighbors=count, weights="distance", algorithm="brute")
    recipe = Recipe(estimator, shape.mostly_zeros, conditioned=True, smoothing=1 / (count + 1))
    if shape.rows > _MOST_NEIGHBOUR_ROWS:
        recipe.fit = partial(_fit_on_sample, seed=shape.seed)
        recipe.note = f"approximation: neighbours come from a sample of {_MOST_NEIGHBOUR_ROWS:,} training rows"
    return recipe


def _fit_on_sample(estimator: Any, x: Any, y: np.ndarray, seed: int) -> None:
    rows = np.random.default_rng(seed).choice(len(y), _MOST_NEIGHBOUR_ROWS, replace=False)
    if y.dtype.kind == "i":
        rows = np.union1d(rows, np.unique(y, return_index=True)[1])
    estimator.fit(x[rows], y[rows])


def _calibrated(classifier: Any, folds: int) -> Any:
    from sklearn.calibration import CalibratedClassifierCV

    return CalibratedClassifierCV(classifier, cv=folds, ensemble=False)


def _svr_library(shape: Shape) -> Recipe:
    from sklearn.svm import SVC, SVR

    if shape.rows > _MOST_LIBRARY_SVR_ROWS:
        raise KnownLimitError(
            f"the exact kernel takes hours past {_MOST_LIBRARY_SVR_ROWS:,} rows; --params default approximates it"
        )
    return Recipe(_calibrated(SVC(), 5) if shape.classes else SVR(), sparse=shape.mostly_zeros, fewest_per_class=5)


def _is_vast(shape: Shape) -> bool:
    """Too wide or too large to solve quickly as a dense matrix."""
    return shape.mostly_zeros and (shape.width > 1000 or shape.rows * shape.width > 5e7)


def _svr_knobs(shape: Shape) -> Knobs:
    return {
        "C": 1.5,
        "gamma_scale": 0.5,
        "epsilon": 0.1,
        "landmarks": 0 if shape.rows <= _MOST_EXACT_ROWS else 200 if shape.classes or _is_vast(shape) else 500,
    }


def _svr(shape: Shape, knobs: Knobs) -> Recipe:
    from sklearn.svm import SVC, SVR

    from catbench.models.kernels import LandmarkFeatures, fit_with_kernel

    sparse = shape.mostly_zeros
    if landmarks := min(knobs["landmarks"], shape.rows):
        from sklearn.pipeline import make_pipeline

        wide = _is_vast(shape)
        features = LandmarkFeatures(landmarks, knobs["gamma_scale"], wide, shape.seed)
        estimator = make_pipeline(features, ridge_estimator(shape, 0.15 / knobs["C"], wide))
        note = f"approximation: a Nyström kernel on {landmarks} rows, under a linear model"
        return Recipe(estimator, sparse, conditioned=True, note=note)
    machine = (
        _calibrated(SVC(C=knobs["C"]), 3) if shape.classes else SVR(C=knobs["C"], epsilon=knobs["epsilon"], tol=1e-2)
    )
    fit = partial(fit_with_kernel, gamma_scale=knobs["gamma_scale"])
    return Recipe(machine, sparse, conditioned=True, fewest_per_class=3, fit=fit)


KNN = Family("knn", ("sklearn.neighbors",), _knn_library, _knn_knobs, _knn, {"n_neighbors": Range(1, 100)})
SVR = Family(
    "svr",
    ("sklearn.svm", "sklearn.calibration", "catbench.models.kernels"),
    _svr_library,
    _svr_knobs,
    _svr,
    {"C": Range(0.1, 50.0), "gamma_scale": Range(0.02, 4.0), "epsilon": Range(0.02, 0.5)},
)
