"""Free text as numbers: TF-IDF of its words and word pairs, reduced to its main directions and to the target's."""

from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from catbench.base.weights import of_rows
from catbench.data.dataset import Dataset
from catbench.data.texts import Texts
from catbench.encoders.base import FOLDS, Role, Training

_COMPONENTS = 24  # They are for interactions and distances. The score holds what a linear model would find in the rest.
_FEWEST_ROWS = 2  # A term in a single text says nothing about any other.
_MOST_TERMS = 30_000  # Keeps a saved model to about 3 MB a column.
_PENALTY = 2.0  # Rows of TF-IDF have unit length, so one penalty suits any text. From 1 to 3 scored alike.
_MOST_SVD_ROWS = 20_000  # The main directions hardly move after this many.


class Embedding(Struct, frozen=True):
    """One text column's frozen TF-IDF, and a linear map from it."""

    number: int  # Place in schema.numbers.
    terms: np.ndarray  # Columns of Texts.counts.
    idf: np.ndarray
    weights: np.ndarray  # Terms × outputs: the components, then the scores.
    offsets: np.ndarray
    scores: list[str]  # A label for each score.

    @property
    def labels(self) -> list[str]:
        return [*(f"svd{place + 1}" for place in range(len(self.offsets) - len(self.scores))), *self.scores]

    @property
    def roles(self) -> list[Role]:
        return ["effect" if label in self.scores else "component" for label in self.labels]

    def apply(self, rows: Dataset) -> np.ndarray:
        if not (len(rows) and len(self.terms) and rows.texts.by_key):  # Gaps alone need no slow import.
            return np.tile(self.offsets, (len(rows), 1))
        weighting = _weighting()
        weighting.idf_ = self.idf
        counts = rows.texts.counts(rows.numbers[:, self.number])[:, self.terms]
        return weighting.transform(counts) @ self.weights + self.offsets


def fit_embedding(rows: Dataset, number: int, training: Training) -> tuple[Embedding, np.ndarray]:
    """With the training rows' values, whose scores are cross-fitted. Done once for all the encodings of a split."""
    folds = None if training.response is None else training.folds
    fit = partial(_fit, rows.texts, rows.numbers[:, number], number, training)
    return rows.once(f"text {number}", fit, training.response, folds)


def _fit(texts: Texts, keys: np.ndarray, number: int, training: Training) -> tuple[Embedding, np.ndarray]:
    counts = texts.counts(keys)
    holders = np.bincount(counts.indices, minlength=1)
    shared = np.flatnonzero(holders >= _FEWEST_ROWS)
    terms = np.sort(shared[np.argsort(-holders[shared], kind="stable")[:_MOST_TERMS]]).astype(np.int32)
    if not len(terms):
        nothing = np.empty(0, np.float32)
        return Embedding(number, terms, nothing, nothing.reshape(0, 0), nothing, []), nothing.reshape(len(keys), 0)
    weighting = _weighting()
    tfidf = weighting.fit_transform(counts[:, terms])
    parts, scores = [_components(tfidf)], []
    if training.response is not None and len(np.unique(training.folds)) > 1:
        parts.append(_scores(tfidf, training.response, training.folds, training.weights))
        scores = [f"score_{label}" for label in training.classes] if len(training.classes) > 2 else ["score"]
    weights, offsets, values = (np.hstack(part).astype(np.float32) for part in zip(*parts, strict=True))
    return Embedding(number, terms, weighting.idf_, weights, offsets, scores), values


def _weighting() -> Any:
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer(sublinear_tf=True)


def _components(tfidf: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, offsets and values. Together the components vary as much as one standardised number."""
    from sklearn.utils.extmath import randomized_svd

    sample = tfidf[:: tfidf.shape[0] // _MOST_SVD_ROWS + 1]
    weights = randomized_svd(sample, min(_COMPONENTS, *sample.shape), n_iter=2, random_state=0)[2].T
    values = tfidf @ weights
    centre, spread = values.mean(axis=0), float(np.sqrt(values.var(axis=0).sum()))
    spread = spread if spread > 1e-6 else 1.0
    return weights / spread, -centre / spread, (values - centre) / spread


def _scores(
    tfidf: Any, response: np.ndarray, folds: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A ridge fit per fold. New rows get the mean of the fits, which is as shrunk as what training rows get."""
    from sklearn.linear_model import ridge_regression

    # Every fold shrinks to the same mean: one per fold would tell a model which fold a row is in.
    prior = np.average(response, axis=0, weights=weights)
    deviations, values, fits = response - prior, np.empty(response.shape), []
    for fold in range(FOLDS):
        if (held := folds == fold).any():
            fit = ridge_regression(
                tfidf[~held],
                deviations[~held],
                _PENALTY,
                sample_weight=of_rows(weights, ~held),
                solver="lsqr",
                tol=1e-2,
            )
            fits.append(fit.reshape(len(prior), -1).T)
            values[held] = tfidf[held] @ fits[-1] + prior
    return np.mean(fits, axis=0), prior, values
