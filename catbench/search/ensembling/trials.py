"""Score pipelines out of fold, in an order that leaves a usable model whenever the time ends.

Every pipeline runs the first fold before any runs a second, and those first fits are kept. So there is always an
ensemble whose score is known, and the further folds and the fits on all rows only improve on it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import median

from catbench.data.splits import Split, folds_to_hold_out, sampled
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.runner import Runner
from catbench.search.ensembling.budget import Budget
from catbench.search.ensembling.members import Contender, out_of_fold
from catbench.search.ensembling.portfolio import variants
from catbench.search.ensembling.weights import fit_weights

# Held-out rows. With fewer than the first, more folds help more than more pipelines. Past the second they do not help.
_NEEDED_ROWS, _ENOUGH_ROWS = 2_000, 20_000
_LEAD_SHARE = 0.6  # Of the time left: the most that the first pipeline's folds may take.
_TRUSTED_GROWTH, _PROBE_GROWTH = 12, 4  # A sample's time says little about one that is over 12 times as large.
_LEAST_GROWTH = 1.5  # A sample that is not this much larger is not worth another fit.
_SHORTEST_WAIT = 2.0  # Seconds. Ending a fit costs a new worker, which takes about as long.
REFIT_COST = 1.35  # Of a fold's time: a quarter more rows, and more rounds.
_BAGGING_COST = 2.0  # Of one fit on all rows for each member.


class Trials:
    def __init__(
        self, experiment: Experiment, contenders: list[Contender], folds: list[Split], budget: Budget, every_fold: bool
    ) -> None:
        """With `every_fold`, what is scored at all is scored on all of the folds."""
        self.experiment, self.budget, self.contenders = experiment, budget, list(contenders)
        self._untried, self._every_fold = deque(contenders), every_fold
        self._whole = len(folds[0].train)
        self._sample_rows: int | None = None
        self._weights: dict[Contender, float] = {}
        self._done = 0
        self.all_folds = folds if every_fold else self._enough(folds)
        self.folds = self.all_folds[:1]  # Those that every pipeline in the pool has run.

    @property
    def pool(self) -> list[Contender]:
        return [contender for contender in self.contenders if contender.has_run(self.folds) and not contender.is_broken]

    def run(self, runner: Runner, with_variants: bool) -> None:
        self._probe(runner)
        self._collect(runner, self._first_folds())
        while self._untried and not self.pool:
            self._collect(runner, self._first_folds())
        if with_variants and self.budget.is_set and self._weights and self._spare(is_extra=True) > 0:
            self._untried.extend(variants(self._weights, self.experiment.settings.seed))
            self._collect(runner, self._first_folds())
        if self.pool:
            self._further_folds(runner)

    def _enough(self, folds: list[Split]) -> list[Split]:
        """Predicting takes time too, so a long table's fold is cut to what the weights need."""
        most = int(min(max(self.budget.blind_rows(self.experiment.dataset), _NEEDED_ROWS), 2 * _ENOUGH_ROWS))
        cut = [replace(fold, test=sampled(fold, most, self.experiment.settings.seed).test) for fold in folds]
        return cut[: folds_to_hold_out(_ENOUGH_ROWS, cut)]

    def _probe(self, runner: Runner) -> None:
        """Time the first pipeline on growing samples, to find how many rows the budget can pay for."""
        rows, lead = self.budget.blind_rows(self.experiment.dataset), self._untried[0]
        if rows * _LEAST_GROWTH >= self._whole:
            return
        while True:
            self._sample_rows = rows = int(rows)
            self._collect(runner, [self._first_job(lead, math.inf if self.pool else None)])
            if not self.pool or lead.sample_rows != rows:
                self._sample_rows = lead.sample_rows or rows
                return
            in_turn = math.ceil(len(self.all_folds) / self.budget.workers) if self._every_fold else 1
            affordable = rows * _LEAD_SHARE * self.budget.left() / (lead.seconds * in_turn)
            if min(affordable, self._whole) < _TRUSTED_GROWTH * rows:
                break
            rows *= _PROBE_GROWTH
        if affordable >= _LEAST_GROWTH * rows:
            self._sample_rows = int(affordable) if affordable < self._whole else None
        else:
            self._untried.popleft()

    def _first_folds(self) -> Iterator[Job]:
        # Until one pipeline has been scored there is no model at all, so one is not cut short.
        if not self.pool:
            yield self._first_job(self._untried.popleft(), None)
        while self._untried and self.budget.left():
            contender = self._untried.popleft()
            later = self._later_cost(contender.is_extra)
            affordable = min(self._spare(contender.is_extra) / (1 + later), self.budget.left())
            if contender.records:  # The pipeline that was timed on a sample.
                yield self._first_job(contender, math.inf)
            elif self._expected_seconds(contender) <= affordable:
                if contender not in self.contenders:
                    self.contenders.append(contender)
                yield self._first_job(contender, max(affordable, _SHORTEST_WAIT))

    def _expected_seconds(self, contender: Contender) -> float:
        timed = [own for own in self.pool if own.sample_rows == self._sample_rows] or self.pool
        rows = self._sample_rows or self._whole
        paces = [own.seconds / own.cost * rows / (own.sample_rows or self._whole) for own in timed]
        return contender.cost * median(paces or [0])

    def _later_cost(self, is_extra: bool) -> float:
        """What a member will still take after its first fold, as a multiple of that."""
        folds = len(self.all_folds) if is_extra or self._every_fold else folds_to_hold_out(_NEEDED_ROWS, self.all_folds)
        return folds - 1 + (0 if self._sample_rows else REFIT_COST * (_BAGGING_COST if is_extra else 1))

    def _spare(self, is_extra: bool) -> float:
        """Worker time that the members so far will not need."""
        return self.budget.work_left() - self._later_cost(is_extra) * sum(own.seconds for own in self._weights)

    def _further_folds(self, runner: Runner) -> None:
        members = sorted(self._weights, key=lambda member: -self._weights[member])
        others = sorted((own for own in self.pool if own not in members), key=lambda own: own.seconds)
        spare = self.budget.work_left() - sum(REFIT_COST * own.seconds for own in members if not own.sample_rows)
        count = len(self.all_folds) - 1
        if not self._every_fold:
            count = int(min(count, max(spare, 0) / sum(member.seconds for member in members)))
        if not count:
            return
        chosen = [members[0]]
        for contender in (*members[1:], *others):
            if count * sum(own.seconds for own in (*chosen, contender)) <= spare:
                chosen.append(contender)
        folds = self.all_folds[: 1 + count]
        deadline = self.budget.deadline(spare / self.budget.workers)
        jobs = (
            self._job(own, fold, own.sample_rows, None if self._every_fold and own is members[0] else deadline)
            for fold in folds[1:]
            for own in sorted(chosen, key=lambda own: -own.seconds)
        )
        self._collect(runner, jobs)
        # If the time ran out, fewer folds are better than fewer members.
        sound = [own for own in members if own in chosen and not own.is_broken]
        needed = (sound[:1] if self._every_fold else sound) or chosen
        self.folds = max(
            (folds[:n] for n in range(1, len(folds) + 1) if all(own.has_run(folds[:n]) for own in needed)), key=len
        )

    def _first_job(self, contender: Contender, within: float | None) -> Job:
        deadline = None if within is None else self.budget.deadline()
        job = self._job(contender, self.all_folds[0], self._sample_rows, deadline)
        return replace(job, keep_pipeline=True, allowance=within or math.inf)

    def _job(self, contender: Contender, fold: Split, rows: int | None, deadline: float | None) -> Job:
        split = replace(fold, train=sampled(fold, rows, self.experiment.settings.seed).train) if rows else fold
        candidate = contender.candidate if fold.index else contender.first
        return self.experiment.job(
            contender.method,
            split,
            [candidate],
            keep_predictions=True,
            reuse=True,
            deadline=deadline,
            owner=(contender, rows),
        )

    def _collect(self, runner: Runner, jobs: Iterable[Job]) -> None:
        budget, progress = self.budget, self.experiment.watcher.progress
        for record in runner.run(jobs):
            contender, rows = record.owner
            if record.status == "ok" or record.split not in contender.records:
                contender.records[record.split], contender.sample_rows = record, rows
            if record.status == "ok" and not record.split:
                pool = self.pool
                weights = fit_weights(self.experiment.settings.strategy, out_of_fold(self.experiment, pool, self.folds))
                self._weights = {member: weight for member, weight in zip(pool, weights, strict=True) if weight}
            self._done += 1
            if budget.is_set:
                progress(budget.seconds - budget.left(), budget.seconds)
            else:
                progress(self._done, len(self.contenders) * (len(self.all_folds) + 1))
