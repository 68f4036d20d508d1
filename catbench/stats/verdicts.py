"""Which cell is best, and which differences are real."""

from itertools import combinations

import numpy as np

from catbench.base.metrics import Metric
from catbench.base.results import Blend, Cell, Difference
from catbench.stats.estimates import ALPHA, Estimate, corrected, holm


def losses(cell: Cell | Blend, metric: Metric) -> np.ndarray:
    return np.array([metric.loss(score) for score in cell.scores])


def paired(first: np.ndarray, second: np.ndarray, overlap: float) -> Estimate | None:
    """First minus second, on the splits that both have."""
    shared = min(len(first), len(second))
    return corrected(first[:shared] - second[:shared], overlap) if shared > 1 else None


def judge(cells: list[Cell], metric: Metric, overlap: float, margin: float) -> float | None:
    """Set each cell's verdict. Returns the relative difference that could typically have been shown."""
    judged = [cell for cell in cells if cell.status == "ok" and not cell.optimistic]
    if not judged:
        return None
    loss = [losses(cell, metric) for cell in judged]
    # A cell that a race stopped has been tried on fewer splits, and is not a contender.
    best = min(range(len(judged)), key=lambda index: (judged[index].stopped_early, loss[index].mean()))
    judged[best].verdict = "best"

    # The best is picked after the fact, so any pair could have been the one tested: adjust over all of them.
    pairs = list(combinations(range(len(judged)), 2))
    estimates = [paired(loss[first], loss[second], overlap) for first, second in pairs]
    adjusted = dict(zip(pairs, holm(np.array([e.p_value if e else 1.0 for e in estimates])), strict=True))
    scale, reaches = abs(float(loss[best].mean())), []
    for index, cell in enumerate(judged):
        if index == best:
            continue
        cell.verdict = "undecided"
        if (estimate := paired(loss[index], loss[best], overlap)) is None:
            cell.behind = float(loss[index][0] - loss[best][0])
            continue
        cell.behind, cell.interval = estimate.mean, estimate.interval
        cell.p_value = float(adjusted[min(index, best), max(index, best)])
        if max(map(abs, cell.interval)) <= margin * scale:
            cell.verdict = "equivalent"
        elif cell.p_value < ALPHA and cell.behind > 0:
            cell.verdict = "worse"
        elif not cell.stopped_early:
            reaches.append(estimate.reach(ALPHA / len(pairs)))
    return float(np.median(reaches)) / scale if reaches and scale else None


def encoding_differences(cells: list[Cell], metric: Metric, overlap: float) -> list[Difference]:
    by_method: dict[str, dict[str, np.ndarray]] = {}
    for cell in cells:
        if cell.status == "ok" and not cell.optimistic:
            by_method.setdefault(cell.method, {})[cell.model] = losses(cell, metric)
    reference, differences = next(iter(by_method), ""), []
    for method in list(by_method)[1:]:
        if not (models := [model for model in by_method[method] if model in by_method[reference]]):
            continue
        shared = min(len(by_method[side][model]) for side in (method, reference) for model in models)
        own, base = (
            np.mean([by_method[side][model][:shared] for model in models], axis=0) for side in (method, reference)
        )
        estimate, difference = paired(own, base, overlap), float((own - base).mean())
        differences.append(
            Difference(
                method=method,
                reference=reference,
                models=models,
                difference=difference,
                relative=difference / float(base.mean()) if base.mean() else None,
                interval=estimate.interval if estimate else None,
                p_value=estimate.p_value if estimate else None,
            )
        )
    return differences


def clearly_behind(cells: list[Cell], metric: Metric) -> list[Cell]:
    """For a race: the cells that one-sided tests put behind the leader.

    The question is only who would lead after more splits of these rows, so their overlap needs no correction.
    """
    loss = [losses(cell, metric) for cell in cells]
    leader = min(loss, key=np.mean)
    estimates = [paired(own, leader, overlap=0) for own in loss]
    return [cell for cell, e in zip(cells, estimates, strict=True) if e and e.mean > e.reach(2 * ALPHA)]
