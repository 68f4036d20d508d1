"""Decide, as results come in, which pipeline to try next and which to give up on."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from catbench.base.seeds import random_stream
from catbench.data.splits import Split
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.records import Record
from catbench.runner.runner import Runner
from catbench.search.ensembling.budget import Budget
from catbench.search.ensembling.members import Contender, out_of_fold
from catbench.search.ensembling.weights import fit_weights

if TYPE_CHECKING:
    from catbench.search.tuning.sampler import Sampler, Trial

_MOST_VARIANTS = 1000
_HOPELESS = 1.02  # A variant this far behind its original on the first fold gets no more folds.
_COSTLY_SHARE = 0.1

Key = tuple[str, str]


class Trials:
    """Each contender runs one fold first. That shows its cost, and whether the other folds are worth it.

    Under a time budget, spare time goes to variants of the members with most weight. A better one takes its
    original's place.
    """

    def __init__(
        self, experiment: Experiment, contenders: list[Contender], folds: list[Split], budget: Budget | None
    ) -> None:
        self.experiment, self.folds, self.budget = experiment, folds, budget
        self.contenders = {contender.key: contender for contender in contenders}
        self._untried = deque(contenders)
        self._running: list[Contender] = []
        self._ready: deque[tuple[Contender, Split]] = deque()
        self._searches: dict[Key, Sampler] = {}
        self._variants: dict[Contender, Trial] = {}
        self._weights: dict[Key, float] = {}
        self._end = budget.end if budget else None
        self._stream = random_stream(experiment.settings.seed, "variants")
        self._lock = threading.Lock()  # joblib asks for jobs from its own threads.

    @property
    def complete(self) -> list[Contender]:
        return [contender for contender in self.contenders.values() if contender.is_complete(self.folds)]

    def final_seconds(self, contender: Contender) -> float:
        return (
            1.15 * contender.fit_seconds * len(self.experiment.dataset) / fmean(len(fold.train) for fold in self.folds)
        )

    def run(self, runner: Runner) -> None:
        done, before = 0, -1
        while done > before:
            before = done
            for record in runner.run(self._jobs()):
                done += 1
                with self._lock:
                    self._take(record)
                if self.budget:
                    self.experiment.watcher.progress(self.budget.seconds - self.budget.left(), self.budget.seconds)
                else:
                    self.experiment.watcher.progress(done, len(self.contenders) * (len(self.folds) + 1))

    def _jobs(self) -> Iterator[Job]:
        while True:
            with self._lock:
                job = self._next_job()
            if job is None:
                return
            yield job

    def _next_job(self) -> Job | None:
        # Until one pipeline is whole there is no model at all, so nothing is cut short.
        deadline = self._end if self._weights else None
        if deadline and time.time() > deadline:
            return None
        if self._ready:
            contender, fold = self._ready.popleft()
        elif self.budget and not self._weights and len(self._running) >= 2 * self.budget.workers and self._is_waiting():
            return None
        elif new := self._untried.popleft() if self._untried else self._variant():
            contender, fold = new, self.folds[0]
            self._running.append(contender)
            if self.budget and len(self._running) > 1:
                now = time.time()
                deadline = min(self._end or now, now + max(2.5, self._spare_seconds() / len(self.folds)))
        else:
            return None
        return self.experiment.job(
            contender.method,
            fold,
            [contender.candidate],
            keep_predictions=True,
            reuse=True,
            deadline=deadline,
            owner=contender,
        )

    def _is_waiting(self) -> bool:
        return any(not contender.records for contender in self._running)

    def _spare_seconds(self) -> float:
        """Worker time that no job has been promised."""
        assert self.budget and self._end
        promised = sum(contender.fit_seconds for contender, _ in self._ready)
        return (self._end - time.time()) * self.budget.workers - promised

    def _take(self, record: Record) -> None:
        contender = record.owner
        contender.records[record.split] = record
        if record.split == 0 and record.status == "ok" and self._is_worth_finishing(contender):
            self._ready.extend((contender, fold) for fold in self.folds[1:])
        elif record.status != "ok" or record.split == 0:
            self._ready = deque(item for item in self._ready if item[0] is not contender)
            self._settle_variant(contender)
        if contender.is_complete(self.folds):
            self._settle_variant(contender)
            self._reweigh()

    def _is_worth_finishing(self, contender: Contender) -> bool:
        if not self.budget or not (self._weights or self._ready):
            return True
        share = contender.fit_seconds * len(self.folds) / max(self._spare_seconds(), 1e-9)
        if contender in self._variants:
            return share < 1 and self._relative_loss(contender) < _HOPELESS
        if _COSTLY_SHARE < share < 1 and self.experiment.settings.strategy == "stack":
            evidence = out_of_fold(self.experiment, [*self.complete, contender], self.folds[:1])
            return bool(fit_weights("stack", evidence)[-1])
        return share < 1

    def _reweigh(self) -> None:
        if self.budget:
            members = self.complete
            weights = fit_weights(self.experiment.settings.strategy, out_of_fold(self.experiment, members, self.folds))
            self._weights = {member.key: weight for member, weight in zip(members, weights, strict=True) if weight}
            self._end = self.budget.trials_end(weights, np.array([self.final_seconds(member) for member in members]))

    def _variant(self) -> Contender | None:
        from catbench.search.tuning.sampler import Sampler

        if not self._weights or len(self._running) > _MOST_VARIANTS:
            return None
        spare = self._spare_seconds() / len(self.folds)
        members = [
            m for m in self.complete if m.base.preset == "default" and m.base.model.space and m.fit_seconds < spare
        ]
        if not members:
            return None
        appeal = np.array([(self._weights.get(m.key, 0) + 0.02) / (m.fit_seconds + 0.02) ** 0.3 for m in members])
        original = members[self._stream.choice(len(members), p=appeal / appeal.sum())]
        if original.key not in self._searches:
            start, identity = original.records[0].params, (self.experiment.settings.seed, *original.key)
            self._searches[original.key] = Sampler(original.base, start, self._loss(original), identity, paths=False)
        if (trial := self._searches[original.key].ask()) is None:
            return None
        variant = Contender(original.method, original.base, original.settings | trial.params)
        self._variants[variant] = trial
        return variant

    def _settle_variant(self, variant: Contender) -> None:
        if (trial := self._variants.pop(variant, None)) is None:
            return
        scored = all(record.status == "ok" for record in variant.records.values())
        loss = self._relative_loss(variant) * self._loss(self.contenders[variant.key]) if scored else None
        self._searches[variant.key].tell(trial, loss)
        if variant.is_complete(self.folds) and self._relative_loss(variant) < 1:
            self.contenders[variant.key] = variant

    def _relative_loss(self, variant: Contender) -> float:
        """Over that of the pipeline that it would replace, on the folds that it has run."""
        original, loss = self.contenders[variant.key], self.experiment.objective.metric.loss
        own, theirs = (sum(loss(side.records[fold].score) for fold in variant.records) for side in (variant, original))
        return own / theirs if theirs else np.inf

    def _loss(self, contender: Contender) -> float:
        return fmean(self.experiment.objective.metric.loss(record.score) for record in contender.records.values())
