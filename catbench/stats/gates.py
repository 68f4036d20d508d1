"""Whether a result is good enough to pass: against an earlier result, a constant, or a plain threshold."""

import math
from dataclasses import dataclass, replace

import numpy as np

from catbench.base.results import Blend, Cell, Check, Result
from catbench.stats.batch import Batch
from catbench.stats.estimates import ALPHA, Estimate, corrected, paired, unpaired_difference

TOO_FEW = "too few rows to tell"
_LARGE_CHANGE = 0.25  # A rise in loss this large is never called noise. If it cannot be proved, rows are lacking.
# Two-sided. It is below ALPHA because a lucky held-out score raises the false alarms of every later batch.
_BATCH_ALPHA = 0.02
_LEAST_GAIN = 0.01  # Of a constant's loss. A model that gains less is no better.
_ROUGH_ERRORS = 3.0  # Standard errors. A grid has dozens of such cells, and none should fail by luck.


@dataclass(frozen=True)
class _Scores:
    result: Result
    scored: Cell | Blend

    @property
    def losses(self) -> np.ndarray:
        return np.array([self.result.scoring.loss(score) for score in self.scored.scores])

    @property
    def overlap(self) -> float:
        return self.result.splits.test_rows / self.result.splits.train_rows

    @property
    def rows(self) -> float:
        """About how many different rows were scored."""
        return min(self.result.dataset.rows, len(self.scored.scores) * self.result.splits.test_rows)

    @property
    def estimate(self) -> Estimate | None:
        # A blend errs on much the same rows as its best member.
        cell = self.scored if isinstance(self.scored, Cell) else self.result.best
        if cell and cell.error:
            return Estimate(float(self.losses.mean()), cell.error, max(self.result.splits.test_rows - 1, 1))
        if len(self.losses) > 1:
            return corrected(self.losses, self.overlap)
        # `evaluate` has one score, and its spread is the standard error.
        error, freedom = self.scored.std, self.result.splits.test_rows - 1
        return None if error is None else Estimate(float(self.losses[0]), error, freedom)


def against_baseline(result: Result, baseline: Result, tolerance: float) -> list[Check]:
    """One check for each cell that the baseline scored and this run tried."""
    tried = [(now, before) for before in baseline.cells if before.status == "ok" and (now := result.cell(*before.key))]
    checks, best = [], baseline.best
    for now, before in tried:
        # The best cell has half the risk of a false alarm, and the others share the rest.
        alpha = ALPHA if before is best else ALPHA / max(len(tried) - 1, 1)
        own = _Scores(result, now)
        checks.append(_check(now.name, own, own.estimate, _Scores(baseline, before), tolerance, alpha))
    return checks


def against_reference(result: Result, batch: Batch, reference: Result, tolerance: float) -> Check:
    """A saved model's fresh score against the reference's for the same pipeline, or else its recommended one."""
    (now,) = result.cells
    before, estimate = _counterpart(now, reference), batch.loss
    if usual := before.estimate:
        # A batch can lack the rare rows that make a score uncertain, so it is given at least the reference's noise.
        estimate = replace(estimate, error=max(estimate.error, usual.error * math.sqrt(before.rows / batch.rows)))
    return _check(now.name, _Scores(result, now), estimate, before, tolerance, _BATCH_ALPHA)


def against_constant(result: Result, batch: Batch, trained: Result, uniform: bool) -> Check:
    """A model that gains nothing on the batch fails unless chance explains that. So does one that never gained.

    `uniform` says that every row has the same target, in a batch too large for that to be chance.
    """
    before, behind = _counterpart(result.cells[0], trained), batch.behind_constant
    scale, usual_scale = (max(loss, 1e-12) for loss in (batch.constant_loss, trained.scoring.loss(trained.constant)))
    gain, promised = -behind.mean / scale, 1 - before.losses.mean() / usual_scale
    interval = (behind.interval[0] / scale, behind.interval[1] / scale) if behind.freedom else None
    can_tell = interval is not None and not batch.is_small
    # A batch that is easy for a constant lacks the large rows on which a model may gain. The promise had luck too.
    widening = max(usual_scale / scale, 1) * math.sqrt(1 + batch.rows / before.rows)
    shortfall = max(promised, _LEAST_GAIN) - gain
    if uniform:
        passed, reason = False, "every row has the same target"
    elif can_tell and behind.interval[1] < 0:
        passed, reason = True, "better"
    elif can_tell and gain < _LEAST_GAIN and shortfall * scale > behind.reach(_BATCH_ALPHA) * widening:
        passed, reason = False, "no better than a constant"
    elif promised <= 0:
        passed, reason = False, "no better than a constant, even in training"
    else:
        passed, reason = True, TOO_FEW
    return Check(
        name="constant",
        passed=passed,
        reason=reason,
        reference=result.constant,
        score=result.cells[0].mean,
        change=-gain,
        interval=interval,
        paired=True,
    )


def against_total(result: Result, total_ratio: float) -> list[Check]:
    """A deviance falls when claims go missing, so it would pass that fault as a gain."""
    fell = any(shift.what == "target" and float(shift.now or 0) < float(shift.before or 0) for shift in result.shifts)
    if not (result.scoring.power and fell and total_ratio > 1 + _LARGE_CHANGE):
        return []
    return [Check(name="total", passed=False, reason=f"predictions are {total_ratio:.1f} times the actual total")]


def against_threshold(result: Result, threshold: float | None) -> list[Check]:
    if threshold is None:
        return []
    metric, score = result.scoring, result.best.mean if result.best else None
    passed = score is not None and metric.loss(score) <= metric.loss(threshold)
    reason = "met" if passed else "nothing was scored" if score is None else "not met"
    return [Check(name="threshold", passed=passed, reason=reason, reference=threshold, score=score)]


def _counterpart(cell: Cell, reference: Result) -> _Scores:
    same, chosen = reference.cell(*cell.key), (blend for blend in reference.blends if blend.chosen)
    found = next(chosen, same if same and same.status == "ok" else reference.best)
    assert found is not None
    return _Scores(reference, found)


def _check(name: str, now: _Scores, alone: Estimate | None, before: _Scores, tolerance: float, alpha: float) -> Check:
    """`alone` is the loss now with its error, for when the two sides cannot be paired."""
    if not now.scored.scores:
        return Check(name=name, passed=False, reason="stopped running", reference=before.scored.mean)
    shared = min(len(now.losses), len(before.losses))
    ours, theirs = (side.result.splits.fingerprints[:shared] for side in (now, before))
    if is_paired := bool(ours) and ours == theirs:
        own, base = now.losses[:shared], before.losses[:shared]
        estimate = paired(own, base, now.overlap)
    else:
        own, base = now.losses, before.losses
        estimate = unpaired_difference(alone, before.estimate) if alone and before.estimate else None
    estimate = estimate if estimate and estimate.freedom >= 1 else None
    metric, scale, rise = now.result.scoring, max(float(base.mean()), 1e-12), float(own.mean() - base.mean())
    if not is_paired:
        noise = estimate.reach(alpha) if estimate else math.inf
    elif isinstance(before.scored, Cell) and before.scored.stopped_early and before.estimate:
        # A loser that was stopped after a split or two moves by chance whenever anything changes.
        noise = _ROUGH_ERRORS * math.hypot(before.estimate.error, alone.error if alone else 0)
    else:
        noise = 0
    if rise / scale <= tolerance + 1e-9:  # Another processor may sum in another order.
        passed, reason = True, "ok"
    elif rise <= noise:
        passed, reason = True, "within noise" if is_paired or rise / scale <= _LARGE_CHANGE else TOO_FEW
    else:
        passed, reason = False, "worse"
    # Turning a loss back into a score is the same step again.
    reference, score = (metric.loss(float(side.mean())) for side in (base, own))
    return Check(
        name=name,
        passed=passed,
        reason=reason,
        reference=reference,
        score=score,
        change=rise / scale,
        interval=(estimate.interval[0] / scale, estimate.interval[1] / scale) if estimate else None,
        paired=is_paired,
    )
