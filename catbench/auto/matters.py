"""How much each column's encoding matters to one model, measured inside a split's training rows."""

from dataclasses import replace

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.weights import linearised
from catbench.data.dataset import Dataset
from catbench.data.splits import folds
from catbench.encoders.features import FeaturePlan, response_of
from catbench.models.fitting import Encoded
from catbench.models.objective import Objective
from catbench.models.pipeline import Pipeline
from catbench.models.registry import Candidate

_FOLDS = 4  # Only the last is held out, which under a time column is the latest.
_FEWEST_UNITS = 4  # Held out. Fewer say nothing.
_MEASURED_ROWS = 50_000  # Bounds the time on long tables.
_PRIOR_ROWS = 5  # Shrinks the mean error of a small level, which is mostly noise.


def recoverable_shares(
    rows: Dataset, places: dict[str, int], plan: FeaturePlan, candidate: Candidate, objective: Objective
) -> dict[str, float]:
    """Per column, the share of the loss under arbitrary codes that correcting for its levels removes."""
    plan = replace(plan, per_column=plan.per_column | dict.fromkeys(places, "numeric"))
    try:
        training, held_out = inner_rows(rows, objective.seed)
        if (len(held_out) if held_out.units is None else len(np.unique(held_out.units))) < _FEWEST_UNITS:
            return {}
        encoded = Encoded(training, plan, objective, (0, "inner"))
        pipeline = Pipeline(encoded.features, encoded.fit(candidate).learner)
    except CatbenchError:  # Too few rows to split, or past a known limit. Any other fault stops the real fit too.
        return {}
    known = training.take(np.arange(0, len(training), len(training) // _MEASURED_ROWS + 1))
    known_errors, errors = (_errors(pipeline, own, objective) for own in (known, held_out))
    shares = {}
    for name, place in places.items():
        share = _correctable(known.codes[:, place], known_errors, held_out.codes[:, place], errors)
        # Losses on numbers are on the scale of the errors, and log loss is nearer that of their squares.
        shares[name] = share if rows.schema.classes else 1 - (1 - share) ** 0.5
    return shares


def inner_rows(rows: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    inner = folds(rows, np.arange(len(rows)), _FOLDS, seed)[-1]
    return rows.take(inner.train), rows.take(inner.test)


def _errors(pipeline: Pipeline, rows: Dataset, objective: Objective) -> np.ndarray:
    """Rows × outputs, centred, on the scale that the model fits."""
    predicted, truth = pipeline.predict(replace(rows, exposures=None)), response_of(rows, objective.log_target)
    assert truth is not None
    if objective.log_target:
        predicted = np.log1p(np.maximum(predicted, 0))
    errors = linearised(truth - predicted.reshape(len(rows), -1)[:, -truth.shape[1] :], rows.rate_weights)
    return errors - errors.mean(axis=0)


def _correctable(known_codes: np.ndarray, known_errors: np.ndarray, codes: np.ndarray, errors: np.ndarray) -> float:
    """The share of the squared errors that the mean error of each level's other rows accounts for."""
    every, size = np.concatenate([known_codes, codes]), int(codes.max()) + 1
    sums = np.column_stack([np.bincount(every, output) for output in np.vstack([known_errors, errors]).T])
    correction = (sums[codes] - errors) / (np.bincount(every)[codes, None] - 1 + _PRIOR_ROWS)
    # No encoding can help with a level that training lacks.
    correction[np.bincount(known_codes, minlength=size)[codes] == 0] = 0
    if (agreement := float((correction * errors).sum())) <= 0:
        return 0.0
    return float(np.clip(agreement**2 / (correction**2).sum() / (errors**2).sum() - 1 / len(codes), 0, 1))
