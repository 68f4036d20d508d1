"""Run many searches side by side, a round at a time, so that every encoding gets the same number of trials."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean, stdev

from catbench.data.splits import Split
from catbench.models.base import Knobs
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.records import Record
from catbench.runner.runner import Runner
from catbench.search.tuning.sampler import Sampler, Trial


@dataclass(eq=False)
class Tuner:
    """The search for one pipeline on one set of rows."""

    method: str
    candidate: Candidate
    folds: list[Split]
    scored_on: list[Split]  # Their held-out rows are in none of the folds.
    sampler: Sampler | None = None
    best: Knobs = field(default_factory=dict)
    best_loss: float = float("inf")
    default_losses: list[float] = field(default_factory=list)
    best_seconds: float = 0.0  # For one fit.
    trials: int = 0


def run_round(experiment: Experiment, runner: Runner, tuners: list[Tuner], deadline: float | None) -> bool:
    """One more trial for each tuner, the defaults first. Returns whether another round could do anything."""
    asked = {tuner: tuner.sampler.ask() if tuner.sampler else Trial({}, False, None) for tuner in tuners}
    trials = [(tuner, trial) for tuner, trial in asked.items() if trial]
    jobs = (
        experiment.job(
            tuner.method,
            fold,
            [tuner.candidate.with_params(trial.params)],
            reuse=True,
            trace=trial.traced,
            deadline=deadline,
            owner=tuner,
        )
        for tuner, trial in trials
        for fold in tuner.folds
    )
    records: dict[Tuner, list[Record]] = defaultdict(list)
    for record in runner.run(jobs):
        records[record.owner].append(record)
    # A trial that the clock cut off under one encoding is dropped under all of them.
    late = {record.model for own in records.values() for record in own if record.status == "late"}
    for tuner, trial in trials:
        if tuner.candidate.label not in late:
            _settle(experiment, tuner, trial, sorted(records[tuner], key=lambda record: record.split))
    return bool(trials) and not late


def _settle(experiment: Experiment, tuner: Tuner, trial: Trial, records: list[Record]) -> None:
    tuner.trials += 1
    if any(record.status != "ok" for record in records):
        if tuner.sampler:
            tuner.sampler.tell(trial, None)
        return
    metric, params = experiment.objective.metric, trial.params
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
    if tuner.sampler:
        tuner.sampler.tell(trial, loss)
    else:
        identity = (experiment.settings.seed, tuner.method, tuner.candidate.label, tuner.scored_on[0].index)
        # A path holds least-squares fits, with no correction.
        paths = not (metric.power or experiment.objective.quantile)
        tuner.sampler = Sampler(tuner.candidate, records[0].params, loss, identity, paths)


def _clearly_lower(losses: list[float], default: list[float]) -> bool:
    """By more than its standard error. The best of many trials is often just the luckiest."""
    gains = [theirs - own for own, theirs in zip(losses, default, strict=True)]
    return fmean(gains) > (stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else 0)
