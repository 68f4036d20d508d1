"""Models built on distances between rows: nearest neighbours and support vectors."""

from functools import partial
from typing import Any

import numpy as np

from catbench.base.errors import KnownLimitError
from catbench.base.specs import Range
from catbench.models.base import LARGE_CELLS, Family, Knobs, ParameterRules, Recipe, Shape, between, refusal
from catbench.models.linear import ridge_estimator
from catbench.models.neighbours import Neighbours, Rows
from catbench.models.reweighting import reweighted

_MOST_NEIGHBOUR_ROWS = 30_000  # Each prediction measures its distance to all of them.
_NEIGHBOURS, _CLASS_NEIGHBOURS = (3, 8), (5, 40)  # Fewest and most. Class shares need more rows than a mean.
_NEIGHBOURS_PER_NOISE, _MOST_NEIGHBOURS = 8, 100  # A target that is mostly zero needs more again.
_MOST_EXACT_ROWS = 2_000  # The exact kernel's cost grows with the square of the rows.
_MOST_LIBRARY_SVR_ROWS = 50_000
_LANDMARKS, _FEWER_LANDMARKS = 640, 200  # Fewer where the linear model is solved by iteration.
_WIDEST_DENSE = 1_000
_C, _GAMMA_SCALE, _EPSILON_SCALE = 1.5, 0.5, 0.1  # A wide kernel, as one-hot rows lie far apart.
_RIDGE_PENALTY = 0.15  # Over C: fits about as tightly as the exact machine does.
_TOLERANCE = 1e-2  # Held-out scores settle long before the solver does.
_CALIBRATION_FOLDS = 3
# The parameters that mean the same on landmarks. Any other needs the exact kernel.
_APPROXIMATED = {"C", "gamma", "gamma_scale", "epsilon", "epsilon_scale", "landmarks", "class_weight", "random_state"}


def _neighbours(shape: Shape, **params: Any) -> Any:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    return (KNeighborsClassifier if shape.classes else KNeighborsRegressor)(**params)


def _as_stored(model: Any) -> Neighbours | None:
    """scikit-learn settles ties by the rows' order, and one-hot rows tie all the time."""
    if model.effective_metric_ not in ("euclidean", "l2"):
        return None
    count = min(model.n_neighbors, len(model._y))
    classifies = hasattr(model, "classes_")
    answers = np.eye(len(model.classes_), dtype=np.float32)[model._y] if classifies else model._y[:, None]
    return Neighbours(Rows.of(model._fit_X), answers, count, model.weights == "distance", shares_ties=True)


def _knn_library(shape: Shape) -> Recipe:
    return Recipe(_neighbours(shape), sparse=shape.mostly_zeros, stand_in=_as_stored, takes_weights=False)


def _knn_knobs(shape: Shape) -> Knobs:
    fewest, most = _CLASS_NEIGHBOURS if shape.classes else _NEIGHBOURS
    most = between(most, _NEIGHBOURS_PER_NOISE * shape.noise, _MOST_NEIGHBOURS)
    return {"n_neighbors": between(fewest, shape.rows**0.5, most)}


def _knn(shape: Shape, knobs: Knobs) -> Recipe:
    count = min(knobs["n_neighbors"], shape.rows)
    estimator = _neighbours(shape, n_neighbors=count, weights="distance", algorithm="brute")
    recipe = Recipe(estimator, shape.mostly_zeros, conditioned=True, smoothing=1 / (count + 1), stand_in=_as_stored)
    recipe.takes_weights = False
    if max(shape.rows, shape.weighted_rows) > _MOST_NEIGHBOUR_ROWS:
        recipe.fit = partial(_fit_on_sample, seed=shape.seed)
        recipe.note = f"approximation: neighbours come from a sample of {_MOST_NEIGHBOUR_ROWS:,} training rows"
    return recipe


def _fit_on_sample(estimator: Any, x: Any, y: np.ndarray, weights: None, seed: int) -> None:
    rows = np.random.default_rng(seed).choice(len(y), min(len(y), _MOST_NEIGHBOUR_ROWS), replace=False)
    if y.dtype.kind == "i":
        rows = np.union1d(rows, np.unique(y, return_index=True)[1])
    estimator.fit(x[rows], y[rows])


def _calibrated(classifier: Any, folds: Any) -> Any:
    from sklearn.calibration import CalibratedClassifierCV

    return CalibratedClassifierCV(classifier, cv=folds, ensemble=False)


def _check_exact(shape: Shape, remedy: str) -> None:
    if shape.rows > _MOST_LIBRARY_SVR_ROWS:
        raise KnownLimitError(f"the exact kernel takes hours past {_MOST_LIBRARY_SVR_ROWS:,} rows; {remedy}")


def _svr_library(shape: Shape) -> Recipe:
    from sklearn.svm import SVC, SVR

    _check_exact(shape, "--params default approximates it")
    return Recipe(_calibrated(SVC(), 5) if shape.classes else SVR(), sparse=shape.mostly_zeros, fewest_per_class=5)


def _is_vast(shape: Shape) -> bool:
    """Too wide or too large to solve quickly as a dense matrix."""
    return shape.mostly_zeros and (shape.width > _WIDEST_DENSE or shape.rows * shape.width > LARGE_CELLS)


def _needing_exact(given: Knobs) -> list[str]:
    return [name for name in given if name not in _APPROXIMATED or (name == "gamma" and isinstance(given[name], str))]


def _svr_knobs(shape: Shape) -> Knobs:
    # The exact machine aims at a median, which says little of a mean of counts or claims.
    exact = (shape.rows <= _MOST_EXACT_ROWS and not shape.power) or _needing_exact(shape.given)
    iterated = shape.classes or shape.power or _is_vast(shape)
    landmarks = 0 if exact else _FEWER_LANDMARKS if iterated else _LANDMARKS
    knobs: Knobs = {"C": _C, "gamma_scale": _GAMMA_SCALE, "landmarks": landmarks}
    if not shape.classes and not shape.given.get("landmarks", landmarks):
        knobs["epsilon_scale"] = _EPSILON_SCALE
    own = ("gamma",) if shape.classes else ("gamma", "epsilon", "epsilon_scale")
    return knobs | {name: shape.given[name] for name in own if name in shape.given}


def _svr(shape: Shape, knobs: Knobs) -> Recipe:
    epsilon = knobs["epsilon"] / shape.target_scale if "epsilon" in knobs else knobs.get("epsilon_scale")
    return (_on_landmarks if knobs["landmarks"] else _exact)(shape, knobs, epsilon)


def _on_landmarks(shape: Shape, knobs: Knobs, epsilon: float | None) -> Recipe:
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVR

    from catbench.models.kernels import LandmarkFeatures, fit_in_blocks

    if needy := _needing_exact(shape.given):
        raise refusal(needy[0], shape.given[needy[0]], "it needs the exact kernel, so leave out landmarks")
    landmarks, wide, penalty = min(knobs["landmarks"], shape.rows), _is_vast(shape), _RIDGE_PENALTY / knobs["C"]
    features = LandmarkFeatures(landmarks, knobs.get("gamma"), knobs["gamma_scale"], wide, shape.seed)
    if epsilon is None:
        model = ridge_estimator(shape, penalty, wide)
    else:
        # The same ridge, but blind to errors within epsilon.
        model = LinearSVR(epsilon=epsilon, C=0.5 / penalty, loss="squared_epsilon_insensitive", dual=False)
    note = f"approximation: a Nyström kernel on {landmarks} rows, under a linear model"
    recipe = Recipe(make_pipeline(features, model), shape.mostly_zeros, conditioned=True, note=note)
    if wide and epsilon is None and not shape.classes:
        recipe.fit = fit_in_blocks
    return reweighted(shape, recipe) if epsilon is None else recipe


def _exact(shape: Shape, knobs: Knobs, epsilon: float | None) -> Recipe:
    from sklearn.model_selection import StratifiedKFold
    from sklearn.svm import SVC, SVR

    from catbench.models.kernels import fit_with_kernel

    _check_exact(shape, "these parameters rule out the approximation")
    params = {"C": knobs["C"], "gamma": knobs.get("gamma", "scale")}
    if shape.classes:
        # Shuffled, since the final fit gets the rows in the file's order, which may be sorted.
        machine = _calibrated(SVC(**params), StratifiedKFold(_CALIBRATION_FOLDS, shuffle=True, random_state=shape.seed))
    else:
        machine = SVR(epsilon=epsilon, tol=_TOLERANCE, **params)
    recipe = Recipe(machine, shape.mostly_zeros, conditioned=True, fewest_per_class=_CALIBRATION_FOLDS)
    if "gamma" not in knobs:
        precomputed = shape.rows <= _MOST_EXACT_ROWS and shape.given.get("kernel", "rbf") == "rbf"
        recipe.fit = partial(fit_with_kernel, gamma_scale=knobs["gamma_scale"], precomputed=precomputed)
    return recipe


KNN = Family(
    "knn",
    ("sklearn.neighbors",),
    _knn_library,
    _knn_knobs,
    _knn,
    {"n_neighbors": Range(1, 100)},
    column_use="measures",
    is_random=False,
)
SVR = Family(
    "svr",
    ("sklearn.svm", "sklearn.calibration", "catbench.models.kernels"),
    _svr_library,
    _svr_knobs,
    _svr,
    {"C": Range(0.1, 50.0), "gamma_scale": Range(0.02, 4.0), "epsilon_scale": Range(0.02, 0.5)},
    rules=ParameterRules(overrides={"gamma": "gamma_scale", "epsilon": "epsilon_scale"}),
    starts=({"C": 4.0, "gamma_scale": 0.15}, {"C": 1.5, "gamma_scale": 0.2}, {"C": 5.0, "gamma_scale": 1.0}),
    is_random=False,
)
