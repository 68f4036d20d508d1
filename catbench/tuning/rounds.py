"""Run many searches side by side, a round at a time, so that every encoding gets the same number of trials."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from catbench.experiment.jobs import Job, Record
from catbench.experiment.runner import Runner
from catbench.experiment.splits import Split
from catbench.experiment.study import Study
from catbench.models.base import Knobs
from catbench.models.registry import Candidate
from catbench.tuning.search import Search, Trial


@dataclass(eq=False)
class Tuner:
    """The search for one pipeline on one set of rows."""

    method: str
    candidate: Candidate
    folds: list[Split]
    scored_on: list[Split]  # Their held-out rows are in none of the folds.
    search: Search | None = None
    best: Knobs = field(default_factory=dict)
    best_loss: float = float("inf")
    default_losses: list[float] = field(default_factory=list)
    best_seconds: float = 0.0  # For one fit.
    trials: int = 0


def run_round(study: Study, runner: Runner, tuners: list[Tuner], deadline: float | None) -> bool:
    """One more trial for each tuner, the defaults first. Returns whether another round could do anything."""
    asked = {tuner: tuner.search.ask() if tuner.search else Trial({}, False, None) for tuner in tuners}
    trials = [(tuner, trial) for tuner, trial in asked.items() if trial]
    records: dict[int, list[Record]] = defaultdict(list)

    def jobs() -> Iterator[Job]:
        for number, (tuner, trial) in enumerate(trials):
            candidate = replace(tuner.candidate.with_params(trial.params), label=str(number))
            for fold in tuner.folds:
                yield study.job(tuner.method, fold, [candidate], reuse=True, trace=trial.traced, deadline=deadline)

    for record in runner.run(jobs()):
        records[int(record.model)].append(record)
    # A trial that the clock cut off under one encoding is dropped under all of them.
    late = {trials[number][0].candidate.label for number in records if any(r.status == "late" for r in records[number])}
    for number, (tuner, trial) in enumerate(trials):
        if tuner.candidate.label not in late:
            _settle(study, tuner, trial, sorted(records[number], key=lambda record: record.split))
    return bool(trials) and not late


def _settle(study: Study, tuner: Tuner, trial: Trial, records: list[Record]) -> None:
    tuner.trials += 1
    if any(record.status != "ok" for record in records):
        if tuner.search:
            tuner.search.tell(trial, None)
        return
    metric, params = study.objective.metric, trial.params
    losses = [metric.loss(record.score) for record in records]
    if (path := tuner.candidate.model.path) and len({len(record.path) for record in records}) == 1 and records[0].path:
        steps = zip(*(record.path for record in records), strict=True)
        step = min(steps, key=lambda step: fmean(metric.loss(score) for _, score in step))
        losses, params = [metric.loss(score) for _, score in step], params | {path.knob: step[0][0]}
    loss = fmean(losses)
    tuner.default_losses = tuner.default_losses or losses
    if loss < tuner.best_loss and (not params or _clearly_lower(losses, tuner.default_losses)):
        tuner.best, tuner.best_loss = params, loss
        tuner.best_seconds = fmean(record.seconds for record in records)
    if tuner.search:
        tuner.search.tell(trial, loss)
    else:
        identity = (study.settings.seed, tuner.method, tuner.candidate.label, tuner.scored_on[0].index)
        tuner.search = Search(tuner.candidate, records[0].params, loss, identity, paths=True)


def _clearly_lower(losses: list[float], default: list[float]) -> bool:
    """By more than its standard error. The best of many trials is often just the luckiest."""
    gains = [theirs - own for own, theirs in zip(losses, default, strict=True)]
    return fmean(gains) > (stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else 0)
