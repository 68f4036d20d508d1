"""A metric that the user names as `module:function`, with scikit-learn's signature."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct, structs

from catbench.base.errors import CatbenchError
from catbench.base.imports import code_version, imported_object, package_of
from catbench.base.prints import prints_aside
from catbench.base.seeds import random_stream
from catbench.base.specs import Spec

_OURS = ("greater_is_better", "response_method")  # Named as in make_scorer. Other parameters go to the function.
_PROBABILITY_WORDS = ("prob", "score")  # As in y_proba and y_score.
_TRIED_ROWS = 2000


class ImportedMetric(Struct, frozen=True):
    """All that a saved result or model needs to know of the function, so that neither has to import it."""

    higher_is_better: bool = False
    perfect: float = 1.0
    on_labels: bool = False
    version: str = ""  # Of its code, so that an edit empties the cache.
    allowed: bool = False  # The user has named it or its package. Whatever reads a file sets this anew.

    def score(
        self, spec: Spec, positive: int | None, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
    ) -> float:
        if not self.allowed:
            raise CatbenchError(
                f"The model is scored by {spec.name}, and using it imports code. "
                f"If you trust the file, pass --allow-import {package_of(spec.name)}"
            )
        if positive is not None:
            truth = (truth == positive).astype(int)
            predicted = predicted[:, positive] if predicted.ndim == 2 else (predicted == positive).astype(int)
        function, params = _function(spec), {name: value for name, value in spec.params.items() if name not in _OURS}
        if weights is not None:
            params["sample_weight"] = weights
        if predicted.ndim == 2 and "labels" in inspect.signature(function).parameters:
            params.setdefault("labels", np.arange(predicted.shape[1]))
        try:
            with warnings.catch_warnings(action="ignore"), prints_aside():
                return float(function(truth.copy(), predicted.copy(), **params))
        except Exception as error:
            raise CatbenchError(
                f"The metric {spec.name} failed ({type(error).__name__}: {' '.join(str(error).split())[:200]}). "
                "It must take y_true, y_pred and, under --weight, sample_weight, and return one number."
            ) from None


def examine_metric(spec: Spec, truth: np.ndarray, classes: int, positive: int | None) -> ImportedMetric:
    """Import the function, and learn its direction from how it scores right answers and wrong ones."""
    second = [*inspect.signature(_function(spec)).parameters, "", ""][1]
    usual = "predict_proba" if any(word in second for word in _PROBABILITY_WORDS) else "predict"
    response, higher = spec.params.get("response_method", usual), spec.params.get("greater_is_better")
    if response not in ("predict", "predict_proba") or not isinstance(higher, bool | None):
        raise CatbenchError("response_method is predict or predict_proba, and greater_is_better is true or false.")
    metric = ImportedMetric(
        on_labels=bool(classes) and response == "predict", version=code_version(spec.name), allowed=True
    )
    if len(truth) > _TRIED_ROWS:
        of_each_class = np.arange(classes, dtype=truth.dtype)
        truth = np.concatenate([random_stream("metric").choice(truth, _TRIED_ROWS), of_each_class])
    if not classes:
        right, wrong = truth, (truth + truth.mean()) / 2
    elif metric.on_labels:
        right, wrong = truth, (truth + 1) % classes
    else:
        right = np.eye(classes)[truth].clip(1e-12, 1 - 1e-12)  # The function may take logarithms.
        wrong = np.roll(right, 1, axis=1)
    perfect, poor = (metric.score(spec, positive, truth, answers, None) for answers in (right, wrong))
    if not np.isfinite(perfect):
        raise CatbenchError(f"The metric {spec.name} gives {perfect} for the right answers. It must give a number.")
    if higher is None and not (perfect > poor or perfect < poor):
        raise CatbenchError(
            f"The metric {spec.name} does not tell right answers from wrong ones. Classes reach it as 0, 1, 2… "
            f"If it is sound, give its direction: '{spec.name}(greater_is_better=true)'."
        )
    return structs.replace(metric, higher_is_better=perfect > poor if higher is None else higher, perfect=perfect)


def _function(spec: Spec) -> Callable[..., Any]:
    found = imported_object(spec.name)
    try:
        if not inspect.isclass(found) and len(inspect.signature(found).parameters) >= 2:
            return found
    except TypeError, ValueError:
        pass
    raise CatbenchError(f"{spec.name} is not a function of y_true and y_pred, so it cannot be a metric.")
