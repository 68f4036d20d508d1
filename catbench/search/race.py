"""Spend fits where the answer is: samples before whole splits, and further splits only for open questions.

Every decision follows from scores alone, so it depends on neither the clock nor the number of workers.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from catbench.base.results import Key
from catbench.runner.runner import Runner
from catbench.search.grid import Effort, Grid
from catbench.stats.estimates import ALPHA
from catbench.stats.pairs import Pairs
from catbench.stats.verdicts import is_equivalent

_EARLY_ALPHA = 0.02  # Stricter than a verdict's, since the data is looked at again. benchmarks/verdicts.py has the sum.
_RACE_CHECKPOINTS = (4, 6, 9, 13, 20, 30, 50, 100)
_STEADY_ROWS = 5000  # Held-out rows that pin a score down. The leader runs until it has these, or all there are.
_LUCKY_ROWS = 2500  # On fewer rows, the luck of the folds can decide between close rivals.
_FINALISTS = 3  # Rivals that go on once every row has been held out. Further splits add no rows, so few are worth it.
_CHEAP_ROWS = 1200  # Up to here a fit costs so little that rivals which are nearly shown to be worse go on too.
_NEARLY = 0.3
_FEW_MODELS = 3  # Someone who names this few wants each one's best encoding too.

_FIRST_SAMPLE = 4000  # Past the sizes at which models switch to their settings for long tables.
_HURRIED_SAMPLE = 1000  # Under a time budget, so that every cell has a figure early.
_GROWTH = 5
_SMALLEST_SAVING = 3.5  # A sample is taken only if the split is this many times as long.
_PROMOTED_SHARE, _FEWEST_PROMOTED = 0.15, 3
_SECOND_LOOK_ROWS = 350_000  # Past this, a sample of 100,000 has had that look, and every fit is dear.
_SMALL_GRID = 8  # So few cells would nearly all be promoted anyway.


def race_all_splits(grid: Grid, runner: Runner) -> None:
    """`--race`: the leader runs every split, and the others until they are settled."""
    checkpoints = [*(count for count in _RACE_CHECKPOINTS if count < len(grid.splits)), len(grid.splits)]
    grid.run(runner, dict.fromkeys(grid.keys, Effort(checkpoints[0])))
    _race(grid, runner, checkpoints, leader_splits=len(grid.splits), champion_splits=1, covered=len(grid.splits))


def settle(grid: Grid, runner: Runner, covered: int) -> None:
    """The default. The first `covered` splits hold every row out once."""
    keys, sizes = grid.keys, _sample_sizes(grid)
    for step, rows in enumerate([*sizes, None]):
        if step:
            keys = _promoted(grid, sizes[:step])
        while keys:
            grid.run(runner, dict.fromkeys(keys, Effort(1, rows)))
            keys = _neighbours_of_best(grid, rows) if (rows or len(grid.splits[0].train)) <= _SECOND_LOOK_ROWS else []
    held_out = np.cumsum([len(split.test) for split in grid.splits])
    steady = min(int(np.searchsorted(held_out, _STEADY_ROWS)) + 1, covered)
    last = len(grid.splits) if held_out[covered - 1] < _LUCKY_ROWS else covered
    checkpoints = sorted({count for count in (1, 2, steady, covered, last) if count <= last})
    _race(grid, runner, checkpoints, leader_splits=steady, champion_splits=steady, covered=covered)


def _race(
    grid: Grid, runner: Runner, checkpoints: list[int], leader_splits: int, champion_splits: int, covered: int
) -> None:
    margin, is_cheap = grid.experiment.settings.margin, len(grid.experiment.dataset) <= _CHEAP_ROWS
    while losses := grid.losses():
        keys, pairs = list(losses), Pairs(list(losses.values()))
        contests = [list(range(len(keys)))]
        if 1 < len(grid.models) <= _FEW_MODELS:
            contests += [[place for place, key in enumerate(keys) if key[1] == model.label] for model in grid.models]
        wanted = pairs.counts.copy()
        for among in filter(None, contests):
            leader = min(among, key=pairs.levels.__getitem__)
            for place in _open_rivals(pairs, leader, among, margin, covered, is_cheap):
                further = next((count for count in checkpoints if count > pairs.counts[place]), checkpoints[-1])
                wanted[place] = max(int(wanted[place]), further)
            wanted[leader] = wanted[among].max(initial=leader_splits if among is contests[0] else 1)
        # Encodings are set against each other at their best, so those cells should share their splits.
        for key in _firsts((keys[place] for place in np.argsort(pairs.levels, kind="stable")), _method):
            wanted[keys.index(key)] = max(int(wanted[keys.index(key)]), champion_splits)
        if (wanted == pairs.counts).all():
            return
        grid.run(runner, {key: Effort(int(count)) for key, count in zip(keys, wanted, strict=True)})


def _open_rivals(pairs: Pairs, leader: int, among: list[int], margin: float, covered: int, is_cheap: bool) -> list[int]:
    """Those about which more splits could still say something that matters, the closest first."""
    rivals, scale = [], pairs.levels[leader]
    for rank, place in enumerate(sorted(set(among) - {leader}, key=lambda place: (pairs.levels[place], place))):
        if (estimate := pairs.estimate(place, leader)) is not None:
            may_win = -estimate.interval[0] > margin / 2 * scale
            is_known = is_equivalent(estimate, margin, scale) or estimate.reach() <= margin / 2 * scale
            if (is_known and not may_win) or (p_value := pairs.p_value(place, among)) < _EARLY_ALPHA:
                continue
            is_finalist = (may_win and rank < _FINALISTS) or (is_cheap and ALPHA <= p_value < _NEARLY)
            if pairs.counts[place] >= covered and not is_finalist:
                continue
        rivals.append(place)
    return rivals


def _sample_sizes(grid: Grid) -> list[int]:
    rows, sizes = len(grid.splits[0].train), list[int]()
    size = _HURRIED_SAMPLE if grid.deadline else _FIRST_SAMPLE
    while size * _SMALLEST_SAVING <= rows and (len(grid.keys) > _SMALL_GRID or grid.deadline):
        sizes.append(size)
        size *= _GROWTH
    return sizes


def _promoted(grid: Grid, sizes: Sequence[int]) -> list[Key]:
    """The best few, and each encoding's best, since one that needs many rows per level looks poor on a sample."""
    now = _mean_losses(grid, sizes[-1])
    before = _mean_losses(grid, sizes[-2]) if len(sizes) > 1 else {}
    # A cell that gained more from the last step is likely to gain more from the next.
    hoped = {key: loss - max(before.get(key, loss) - loss, 0) / 2 for key, loss in now.items()}
    ranked = sorted(hoped, key=hoped.__getitem__)
    keys = [*ranked[: max(round(_PROMOTED_SHARE * len(ranked)), _FEWEST_PROMOTED)], *_firsts(ranked, _method)]
    # One sample shows no slope, so every model gets a second size.
    return list(dict.fromkeys(keys if before else [*keys, *_firsts(ranked, _model)]))


def _neighbours_of_best(grid: Grid, rows: int | None) -> list[Key]:
    """What a smaller sample may have ruled out wrongly: the leading encodings under the leading models."""
    losses = _mean_losses(grid, rows)
    if not (ranked := sorted(losses, key=losses.__getitem__)):
        return []
    methods, models = ([part(key) for key in _firsts(ranked, part)] for part in (_method, _model))
    near = [*((method, models[0]) for method in methods), *((methods[0], model) for model in models[:3])]
    return [key for key in grid.keys if key in near and key not in losses]


def _mean_losses(grid: Grid, rows: int | None) -> dict[Key, float]:
    return {key: float(losses.splits.mean()) for key, losses in grid.losses(rows).items()}


def _firsts(ranked: Iterable[Key], part: Callable[[Key], str]) -> list[Key]:
    firsts: dict[str, Key] = {}
    for key in ranked:
        firsts.setdefault(part(key), key)
    return list(firsts.values())


def _method(key: Key) -> str:
    return key[0]


def _model(key: Key) -> str:
    return key[1]
