"""Which cell is best, overall and for each model, and which differences are real."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from catbench.base.results import Cell, Difference, Key, Verdict
from catbench.stats.estimates import ALPHA, Estimate
from catbench.stats.pairs import Losses, Pairs


@dataclass
class Judgement:
    """The fields of a Result that concern several cells."""

    differences: list[Difference] = field(default_factory=list)
    detectable: float | None = None
    possible_gain: float | None = None


def judge(cells: list[Cell], losses: Mapping[Key, Losses], margin: float, favourite: Key | None = None) -> Judgement:
    """Set each cell's verdicts. Only cells that trained on as many rows are set against each other.

    A `favourite`, which other rows have picked, is the best unless these show that it is worse.
    """
    by_rows: dict[float, list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.status == "ok" and not cell.optimistic:
            cell.verdict = cell.model_verdict = "undecided"
            by_rows[cell.sample_rows or np.inf].append(cell)
    # A cell can get all rows for its encoding's sake alone. So a model is judged at the size where it did best.
    judged = [cell for equals in by_rows.values() for cell in equals]
    sizes = {cell.model: cell.sample_rows for cell in sorted(judged, key=lambda cell: -losses[cell.key].splits.mean())}
    judgement = None
    for _, equals in sorted(by_rows.items(), reverse=True):
        pairs = Pairs([losses[cell.key] for cell in equals])
        for place in (place for place, cell in enumerate(equals) if cell.key == favourite):
            if pairs.p_value(place, range(len(equals))) >= ALPHA:
                pairs.best = place
        sizes |= {} if judgement else {equals[pairs.best].model: equals[0].sample_rows}
        for model in {cell.model for cell in equals if sizes[cell.model] == cell.sample_rows}:
            own = [place for place, cell in enumerate(equals) if cell.model == model]
            leader = pairs.best if pairs.best in own else min(own, key=pairs.levels.__getitem__)
            for place in own:
                equals[place].model_verdict = _verdict(equals[place], pairs, place, leader, own, margin)[0]
        judgement = judgement or _judge_all(equals, pairs, margin)
    return judgement or Judgement()


def is_equivalent(estimate: Estimate, margin: float, scale: float) -> bool:
    return max(map(abs, estimate.interval)) <= margin * abs(scale)


def _verdict(
    cell: Cell, pairs: Pairs, place: int, leader: int, among: list[int], margin: float
) -> tuple[Verdict, float | None]:
    if place == leader:
        return "best", None
    if (estimate := pairs.estimate(place, leader)) is None:
        return "undecided", None
    p_value = pairs.p_value(place, among)
    if is_equivalent(estimate, margin, pairs.levels[leader]):
        return "equivalent", p_value
    # Learning curves cross, so a sample proves nothing about the whole table.
    return "worse" if p_value < ALPHA and estimate.mean > 0 and not cell.sample_rows else "undecided", p_value


def _judge_all(cells: list[Cell], pairs: Pairs, margin: float) -> Judgement:
    everyone, scale = list(range(len(cells))), abs(float(pairs.levels[pairs.best]))
    reaches, gains = [], []
    for place, cell in enumerate(cells):
        cell.verdict, cell.p_value = _verdict(cell, pairs, place, pairs.best, everyone, margin)
        if cell.model == cells[pairs.best].model and cell.model_verdict == "worse":
            cell.model_verdict = cell.verdict  # Two answers about the same pair must agree, so the warier one stands.
        if place == pairs.best:
            continue
        cell.behind = float(pairs.gaps[place, pairs.best])
        if estimate := pairs.estimate(place, pairs.best):
            cell.interval = estimate.interval
            gains.append(0.0 if cell.verdict == "worse" else max(-cell.interval[0], 0.0))
            if cell.verdict == "undecided":
                reaches.append(estimate.reach(2 * ALPHA / len(cells)))
    return Judgement(
        _encoding_differences(cells, pairs),
        float(np.median(reaches)) / scale if reaches and scale else None,
        max(gains) / scale if gains and scale else None,
    )


def _encoding_differences(cells: list[Cell], pairs: Pairs) -> list[Difference]:
    """Each encoding is shown with the model that suits it, so that one model's weakness is not held against it."""
    champions: dict[str, int] = {}
    for place, cell in enumerate(cells):
        champions[cell.method] = min(champions.get(cell.method, place), place, key=pairs.levels.__getitem__)
    champions[cells[pairs.best].method] = pairs.best
    (reference, first), *others = champions.items()
    differences = []
    for method, place in others:
        estimate, gap, scale = pairs.estimate(place, first), float(pairs.gaps[place, first]), float(pairs.levels[first])
        differences.append(
            Difference(
                method=method,
                reference=reference,
                models=[cells[place].model],
                reference_model=cells[first].model,
                difference=gap,
                relative=gap / scale if scale else None,
                interval=estimate.interval if estimate else None,
                p_value=estimate.p_value if estimate else None,
            )
        )
    return differences
