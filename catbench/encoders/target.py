"""Methods built on each level's mean of the target."""

import numpy as np

from catbench.base.losses import pinball
from catbench.base.metrics import row_shares
from catbench.base.weights import linearised
from catbench.encoders.base import FOLDS, Category, Code
from catbench.encoders.unsupervised import indicator_code

# A column with many levels is treated as noise unless its level means differ by this many standard errors.
_MANY_LEVELS = 30
_EVIDENCE = 3.0
_SMOOTHING_RANGE = (0.5, 100.0)  # In rows. The estimate is noisy, so no level is trusted wholly or not at all.
_FREAK_SHARE = 0.01  # At either end. They move no quantile, so they must not hide the levels' differences.
_CLEAR_GAIN = 0.95  # In loss. A mean is steadier than a median, so it stays where the two nearly agree.
_TIE = 1e-6  # Of a level's weight: above the error of a long sum.


def target_mean(category: Category, smoothing: float | None = None) -> Code:
    table, cross_fitted = shrunk_means(category, smoothing)
    classes = category.training.classes
    if quantile := category.training.quantile:
        quantiles = shrunk_quantiles(category, quantile, smoothing)
        y, shares = category.response[:, 0], row_shares(len(category.codes), category.training.weights)
        plain, own = (shares @ pinball(y, values[:, 0], shares, quantile) for values in (cross_fitted, quantiles[1]))
        if own < _CLEAR_GAIN * plain:
            table, cross_fitted = quantiles
    return Code("effect", classes if len(classes) > 2 else [""], table, cross_fitted)


def cluster(category: Category, groups: int = 8) -> Code:
    from sklearn.cluster import KMeans

    table, cross_fitted = shrunk_means(category)
    means = table[:-1]
    size = min(groups, len(np.unique(means.round(9), axis=0)))
    model = KMeans(size, n_init=1, random_state=0).fit(means, sample_weight=category.sizes)
    place = np.argsort(np.argsort(model.cluster_centers_[:, 0]))
    slots = place[model.labels_]
    code = indicator_code(slots, [f"group{group + 1}" for group in range(size)])
    code.cross_fitted = place[model.predict(cross_fitted.astype(np.float64))].astype(np.int32)[:, None]
    return code


def shrunk_means(category: Category, smoothing: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The table of means with its row for unseen levels, and each training row's mean over the other folds."""
    response, codes, levels = category.response, category.codes, len(category.levels)
    weights = category.training.weights
    prior = np.average(response, axis=0, weights=weights)
    table = np.tile(prior, (levels + 1, 1))
    cross_fitted = np.empty(response.shape, np.float32)
    slots = codes * FOLDS + category.training.folds
    counts = np.bincount(slots, weights, levels * FOLDS).reshape(levels, FOLDS)
    other_counts = category.sizes[:, None] - counts
    for output in range(response.shape[1]):
        deviation = response[:, output] - prior[output]
        sums = np.bincount(slots, deviation if weights is None else deviation * weights, levels * FOLDS).reshape(
            levels, FOLDS
        )
        totals = sums.sum(axis=1)
        weight = smoothing_for(category, deviation, totals) if smoothing is None else smoothing
        table[:-1, output] += totals / (category.sizes + weight)
        # Every fold shrinks to the same prior: a prior per fold would tell a model which fold a row is in.
        others = (totals[:, None] - sums) / np.maximum(other_counts + weight, 1e-12)
        cross_fitted[:, output] = prior[output] + others.ravel()[slots]
    return table, cross_fitted


def shrunk_quantiles(category: Category, quantile: float, smoothing: float | None) -> tuple[np.ndarray, np.ndarray]:
    """As `shrunk_means`, for a metric that rewards a quantile."""
    y, codes, training = category.response[:, 0], category.codes, category.training
    weights = np.ones(len(y)) if training.weights is None else training.weights
    prior = np.quantile(y, quantile, weights=weights, method="inverted_cdf")
    if smoothing is None:
        tamed = np.clip(y, *np.quantile(y, [_FREAK_SHARE, 1 - _FREAK_SHARE]))
        deviation = tamed - np.average(tamed, weights=weights)
        smoothing = smoothing_for(category, deviation, np.bincount(codes, deviation * weights))
    order = np.lexsort((y, codes))

    def by_level(used: np.ndarray) -> np.ndarray:
        rows = order[used[order]]
        sizes = np.bincount(codes[rows], weights[rows], len(category.levels))
        if not len(rows):
            return np.full(len(sizes), prior)
        wanted = np.cumsum(sizes) - sizes * (1 - quantile)
        # Halfway between two rows where the quantile falls between them.
        places = (np.searchsorted(np.cumsum(weights[rows]), wanted + side * _TIE * sizes) for side in (-1, 1))
        found = np.mean([y[rows].take(place, mode="clip") for place in places], axis=0)
        return prior + (found - prior) * sizes / np.maximum(sizes + smoothing, 1e-12)

    others = np.array([by_level(training.folds != fold) for fold in range(FOLDS)], np.float32)
    return np.append(by_level(np.ones(len(y), bool)), prior)[:, None], others[training.folds, codes][:, None]


def smoothing_for(category: Category, deviation: np.ndarray, totals: np.ndarray) -> float:
    """In units of weight. `totals` are the levels' weighted sums. A heavy row is still only one piece of evidence."""
    weights = category.training.weights
    unit = 1.0 if weights is None else float(weights.mean())
    return unit * estimated_smoothing(category.counts, totals / unit, linearised(deviation[:, None], weights)[:, 0])


def estimated_smoothing(counts: np.ndarray, totals: np.ndarray, deviation: np.ndarray) -> float:
    """Variance within levels over variance between them: the rows it takes to outweigh the prior."""
    rows, levels = len(deviation), len(counts)
    if levels < 2 or rows == levels:
        return np.inf
    between, within, chance = _mean_squares(counts, totals, deviation)
    if levels > _MANY_LEVELS and between <= within * np.exp(_EVIDENCE * chance):
        return np.inf
    if between <= within:
        return _SMOOTHING_RANGE[1]
    typical_count = (rows - float(counts @ counts) / rows) / (levels - 1)
    return float(np.clip(within * typical_count / (between - within), *_SMOOTHING_RANGE))


def explained_share(codes: np.ndarray, values: np.ndarray) -> float:
    """The share of the variance of rows × outputs that lies between levels, less what chance would put there."""
    counts = np.bincount(codes)
    seen = np.flatnonzero(counts)
    if not 1 < len(seen) < len(codes):
        return 0.0
    deviations = (values - values.mean(axis=0)).T
    parts = [_mean_squares(counts[seen], np.bincount(codes, deviation)[seen], deviation) for deviation in deviations]
    total = float(deviations.var(axis=1, ddof=1).mean())
    return max(1 - float(np.mean([within for _, within, _ in parts])) / total, 0.0) if total else 0.0


def _mean_squares(counts: np.ndarray, totals: np.ndarray, deviation: np.ndarray) -> tuple[float, float, float]:
    """One-way ANOVA: between levels, within them, and the standard error of their ratio's logarithm."""
    rows, levels = len(deviation), len(counts)
    explained = float((totals**2 / counts).sum())
    within = max(float(deviation @ deviation) - explained, 0.0) / (rows - levels)
    return explained / (levels - 1), within, (2 / (levels - 1) + 2 / (rows - levels)) ** 0.5
