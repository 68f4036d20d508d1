"""Whether a result is good enough to pass: against an earlier result, or against a plain threshold."""

import math
from dataclasses import dataclass

import numpy as np

from catbench.base.results import Blend, Cell, Check, Result
from catbench.stats.estimates import Estimate, corrected, paired, unpaired_difference

# On other rows a score moves by chance, so a loss that cannot be proved passes, but never a loss above these.
# One batch of fresh rows is noisier than a mean over splits.
LARGEST_UNPROVEN = {"compare": 0.15, "evaluate": 0.25}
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
    def estimate(self) -> Estimate | None:
        if isinstance(self.scored, Cell) and self.scored.error:
            return Estimate(float(self.losses.mean()), self.scored.error, max(self.result.splits.test_rows - 1, 1))
        if len(self.losses) > 1:
            return corrected(self.losses, self.overlap)
        # `evaluate` has one score, and its standard error from resampling the rows.
        error, freedom = self.scored.std, self.result.splits.test_rows - 1
        return None if error is None else Estimate(float(self.losses[0]), error, freedom)


def against_baseline(result: Result, baseline: Result, tolerance: float) -> list[Check]:
    """One check for each cell that the baseline scored and this run tried."""
    checks = []
    for before in baseline.cells:
        if before.status != "ok" or (now := result.cell(before.method, before.model)) is None:
            continue
        checks.append(_check(now.name, _Scores(result, now), _Scores(baseline, before), tolerance))
    return checks


def against_reference(result: Result, reference: Result, tolerance: float) -> Check:
    """A saved model's fresh score against the reference's for the same pipeline, or else its recommended one."""
    (now,) = result.cells
    same = reference.cell(now.method, now.model)
    chosen = (blend for blend in reference.blends if blend.chosen)
    before = same if same and same.status == "ok" else next(chosen, reference.best)
    assert before is not None
    return _check(now.name, _Scores(result, now), _Scores(reference, before), tolerance)


def against_threshold(result: Result, threshold: float | None) -> list[Check]:
    if threshold is None:
        return []
    metric, score = result.scoring, result.best.mean if result.best else None
    passed = score is not None and metric.loss(score) <= metric.loss(threshold)
    reason = "met" if passed else "nothing was scored" if score is None else "not met"
    return [Check(name="threshold", passed=passed, reason=reason, reference=threshold, score=score)]


def _check(name: str, now: _Scores, before: _Scores, tolerance: float) -> Check:
    if not now.scored.scores:
        return Check(name=name, passed=False, reason="stopped running", reference=before.scored.mean)
    shared = min(len(now.losses), len(before.losses))
    ours, theirs = (side.result.splits.fingerprints[:shared] for side in (now, before))
    if is_paired := bool(ours) and ours == theirs:
        own, base, estimate = (
            now.losses[:shared],
            before.losses[:shared],
            paired(now.losses, before.losses, now.overlap),
        )
    else:
        own, base, (first, second) = now.losses, before.losses, (now.estimate, before.estimate)
        estimate = unpaired_difference(first, second) if first and second else None
    metric, scale = now.result.scoring, max(float(base.mean()), 1e-12)
    change = float(own.mean() - base.mean()) / scale
    interval = (estimate.interval[0] / scale, estimate.interval[1] / scale) if estimate else None
    may_be_chance = not is_paired and interval is not None and interval[0] <= 0
    # A loser that was stopped after a split or two moves by chance whenever anything changes.
    is_rough = isinstance(before.scored, Cell) and before.scored.stopped_early and before.estimate is not None
    if change <= tolerance + 1e-9:  # Another processor may sum in another order.
        passed, reason = True, "ok"
    elif (
        is_rough
        and change * scale
        <= _ROUGH_ERRORS * math.hypot(*(side.estimate.error for side in (now, before) if side.estimate))
    ) or (may_be_chance and change <= LARGEST_UNPROVEN[now.result.command]):
        passed, reason = True, "within noise"
    else:
        passed, reason = False, "too large to pass" if may_be_chance else "worse"
    # Turning a loss back into a score is the same step again.
    reference, score = (metric.loss(float(side.mean())) for side in (base, own))
    return Check(
        name=name,
        passed=passed,
        reason=reason,
        reference=reference,
        score=score,
        change=change,
        interval=interval,
        paired=is_paired,
    )
