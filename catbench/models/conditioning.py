"""Put columns on comparable scales for models that add them up or measure distances. Trees need none of it."""

from dataclasses import replace

import numpy as np
from msgspec import Struct

from catbench.encoders.matrix import Matrix

_SAMPLE_ROWS = 20_000  # Enough to judge a column's shape.
_CACHED_CELLS = 32_000  # So many at a time stay in the processor's cache.
_SKEWED = 0.5  # Skewness from which a logarithm is tried.
_TAIL = 4.0  # Standard deviations; a value further out would rule every distance.
_ALLOWANCE = 0.01  # In correlation. It favours taming where the target hardly tells the two apart.
_LEAST_WEIGHT = 0.4  # A number that looks useless alone may still matter with others.
_RANK_SPREAD = 0.7  # An arbitrary order says less than a measured number.
_EFFECT_SPREAD = 1.5  # A target mean says more.
_NOISE_DISCOUNT = 4  # Where the spread is mostly noise, this measures effects against half of the mean instead.


class Conditioner(Struct, frozen=True):
    columns: np.ndarray
    # Where `direction` is not zero, x becomes ln(1 + max(direction · (x - origin), 0)).
    origin: np.ndarray
    direction: np.ndarray
    centre: np.ndarray
    factor: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def apply(self, matrix: Matrix) -> Matrix:
        values, step = matrix.values.copy(), _CACHED_CELLS // (len(self.columns) + 1) + 1
        for start in range(0, len(values), step):
            part = values[start : start + step]
            chosen = _logged(part[:, self.columns].astype(np.float64), self.origin, self.direction)
            chosen -= self.centre
            chosen *= self.factor
            part[:, self.columns] = np.clip(chosen, self.low, self.high, out=chosen)
        return replace(matrix, values=values)


def fit_conditioner(matrix: Matrix, response: np.ndarray, noise: float = 0.0) -> Conditioner:
    """A long-tailed number is logged and clipped only if that makes it follow the target more closely.

    `noise` is as in a Shape.
    """
    columns = np.flatnonzero(np.isin(matrix.roles, ("number", "rank", "effect")))
    roles, step = matrix.roles[columns], len(matrix) // _SAMPLE_ROWS + 1
    raw, response = matrix.values[::step, columns].astype(np.float64), response[::step]

    plain = _standardised(raw)
    skew = (plain * plain * plain).mean(axis=0)
    origin = np.where(skew > 0, raw.min(axis=0), raw.max(axis=0))
    reach = (raw.mean(axis=0) - origin) / 2
    skewed = (np.abs(skew) > _SKEWED) & (roles != "effect") & (reach != 0)
    direction = np.divide(1, reach, out=np.zeros_like(reach), where=skewed)
    tamed = _standardised(np.clip(_standardised(_logged(raw, origin, direction)), -_TAIL, _TAIL))
    response = response - response.mean(axis=0)
    allowance = _ALLOWANCE * len(raw) * np.linalg.norm(response.std(axis=0))
    tame = np.linalg.norm(tamed.T @ response, axis=1) + allowance >= np.linalg.norm(plain.T @ response, axis=1)
    tame &= roles != "effect"
    direction = direction * tame

    final = _logged(raw, origin, direction)
    centre = final.mean(axis=0)
    factor = np.where(roles == "rank", _RANK_SPREAD, 1) / _spread(final)
    relevance = np.linalg.norm(_standardised(final).T @ response, axis=1) * (roles == "number")
    # Numbers that hardly follow the target count for less in a distance, but never for nothing.
    weight = np.clip(np.sqrt(2 * relevance / (relevance.max(initial=0) or 1)), _LEAST_WEIGHT, 1)
    factor *= np.where(roles == "number", weight, 1)
    # Target means keep their sizes relative to each other, so a weak column stays small.
    signal = np.linalg.norm(response.std(axis=0)) / (1 + _NOISE_DISCOUNT * noise) ** 0.5
    factor[roles == "effect"] = _EFFECT_SPREAD / (signal or 1)
    furthest = np.abs((final - centre) * factor).max(axis=0, initial=0)
    tail = _TAIL * _spread(final) * factor
    limit = np.where(tame & (furthest > tail), tail, 2 * furthest)
    return Conditioner(columns, origin, direction, centre, factor, -limit, limit)


def _logged(values: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    result, which = values.copy(), direction != 0
    result[:, which] = np.log1p(np.maximum((values[:, which] - origin[which]) * direction[which], 0))
    return result


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / _spread(values)


def _spread(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    return np.where(spread > 1e-12, spread, 1)
