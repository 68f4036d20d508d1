"""Score each way of combining the pipelines, on rows that did not set its weights."""

from statistics import fmean
from typing import get_args

import numpy as np

from catbench.base.results import Blend, Member
from catbench.base.settings import Strategy
from catbench.data.splits import Split
from catbench.runner.experiment import Experiment
from catbench.runner.records import spread, total_ratio, totals_of
from catbench.search.ensembling.members import Contender, out_of_fold
from catbench.search.ensembling.weights import fit_mix, fit_weights

_PARTS = 3  # Into which a lone fold's rows are dealt.


def score_blends(
    experiment: Experiment, pool: list[Contender], folds: list[Split]
) -> tuple[list[Blend], list[np.ndarray]]:
    """Per encoding, then across them. Also returns each fold's predictions from the chosen one."""
    blends, held_out = [], []
    for method in [*dict.fromkeys(member.method for member in pool), None]:
        for strategy in get_args(Strategy):
            blend, predictions = _blend(experiment, strategy, method, pool, folds)
            blends.append(blend)
            if method is None and strategy == experiment.settings.strategy:
                blend.chosen, held_out = True, predictions
    return blends, held_out


def _blend(
    experiment: Experiment, strategy: Strategy, method: str | None, pool: list[Contender], folds: list[Split]
) -> tuple[Blend, list[np.ndarray]]:
    pool = [member for member in pool if method in (None, member.method)]
    evidence = out_of_fold(experiment, pool, folds)
    fold = np.repeat(np.arange(len(folds)), [len(split.test) for split in folds])
    part, blended = fold if folds[1:] else _parts(experiment, folds[0].test), np.empty_like(evidence.predictions[0])
    for own in (part == index for index in np.unique(part)):
        mix = fit_mix("mean", evidence) if own.all() else fit_mix(strategy, evidence.of_rows(~own))
        blended[own] = mix.predict(evidence.of_rows(own))
    predictions = [blended[fold == index] for index in range(len(folds))]
    scores = [evidence.of_rows(fold == index).score(own) for index, own in enumerate(predictions)]
    weights = zip(pool, fit_weights(strategy, evidence).tolist(), strict=True)
    members = [Member(method=own.method, model=own.first.label, weight=weight) for own, weight in weights if weight]
    blend = Blend(
        strategy=strategy, method=method, mean=fmean(scores), std=spread(scores), scores=scores, members=members
    )
    if not experiment.dataset.schema.classes:
        blend.total_ratio = total_ratio([totals_of(evidence.truth, blended, evidence.row_weights)])
    return blend, predictions


def _parts(experiment: Experiment, rows: np.ndarray) -> np.ndarray:
    units = experiment.dataset.units
    return (np.arange(len(rows)) if units is None else np.unique(units[rows], return_inverse=True)[1]) % _PARTS
